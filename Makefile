# `make` builds build/faulttrace and build/faulttraced. `sudo tools/setup` installs what that needs.

VERSION := 0.1.0
PREFIX ?= /usr/local
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
BUILD ?= build
GENERATED ?= $(BUILD)/generated

CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)

# Hardened as Debian's packages are, so that `make deb` can use the same objects.
CFLAGS ?= -O2 -g -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LDFLAGS ?= -Wl,-z,relro,-z,now
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wmissing-prototypes -Wno-unused-parameter \
	-Wno-missing-field-initializers
INCLUDES := -Iuser -Iinclude -Iinclude/$(ARCH) -Iuser/arch/$(ARCH)/host -isystem $(GENERATED)
DEFINES := -std=gnu11 -D_GNU_SOURCE -DFAULTTRACE_VERSION='"$(VERSION)"'
COMPILE = $(CC) $(DEFINES) $(INCLUDES) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -pthread -MMD -MP
LIBS := -lbpf -ldw -lelf -llzma -lz -ldeflate -lZydis -liberty -pthread
# SQLite, libcurl and Jansson are loaded when they are first needed: see user/base/library.h.
DAEMON_LIBS := -lmicrohttpd -lseccomp -lsystemd
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -Ibpf -Ibpf/$(ARCH) -Iinclude -Iinclude/$(ARCH) \
	-I/usr/include/$(ARCH)-linux-gnu -Wall -Wextra -Werror -Wno-unused-parameter

SOURCES := $(wildcard user/*/*.c user/*/*/*.c user/runtime/*/*/*.c user/arch/$(ARCH)/host/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
SKELETONS := $(patsubst bpf/%.bpf.c,$(GENERATED)/%.skel.h,$(wildcard bpf/*.bpf.c))
SYSCALL_NAMES := $(GENERATED)/syscall_names_x86_64.h

.PHONY: all bench clean print-flags print-bpf-flags
.DELETE_ON_ERROR:

all: $(BUILD)/faulttrace $(BUILD)/faulttraced

# From an archive, each program takes only what it uses.
$(BUILD)/libfaulttrace.a: $(filter-out %/main.o,$(OBJECTS))
	rm -f $@
	$(AR) rcsT $@ $^

$(BUILD)/faulttrace: $(BUILD)/user/cli/main.o $(BUILD)/libfaulttrace.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/faulttraced: $(BUILD)/user/daemon/main.o $(BUILD)/libfaulttrace.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) $(DAEMON_LIBS)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# The dependency files leave out generated headers, which are system headers to the compiler.
$(patsubst %.c,$(BUILD)/%.o,$(shell grep -lE 'skel\.h|tracer_parts\.h' $(SOURCES))): $(SKELETONS)

$(BUILD)/user/arch/x86_64/x86_64.o: $(SYSCALL_NAMES)
$(BUILD)/user/dlang/library.o: $(wildcard user/dlang/library/*.d)

$(SYSCALL_NAMES):
	@mkdir -p $(@D)
	echo '#include <asm/unistd_64.h>' | $(CC) -dM -E - \
		| sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p' > $@

# Linking the object to itself drops its DWARF and keeps its BTF.
$(GENERATED)/%.skel.h: bpf/%.bpf.c $(wildcard bpf/*.h bpf/*/*.h include/*.h include/*/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c -o $(@D)/$*.debug.o $<
	$(BPFTOOL) gen object $(@D)/$*.bpf.o $(@D)/$*.debug.o
	$(BPFTOOL) gen skeleton $(@D)/$*.bpf.o name $*_bpf > $@

bench:
	tools/bench

clean:
	rm -rf $(BUILD)

print-flags:
	@echo $(DEFINES:-DFAULTTRACE_VERSION=%=-DFAULTTRACE_VERSION='"0"') $(INCLUDES)

print-bpf-flags:
	@echo $(BPF_FLAGS)

# Parts that have a build of their own.
include $(wildcard */part.mk tools/*/part.mk)

-include $(OBJECTS:.o=.d)
