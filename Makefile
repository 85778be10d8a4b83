# `make` builds build/faulttrace and build/faulttraced. `sudo tools/setup` installs what that needs.
#   ARCH=arm64  builds for that CPU, in build/arm64, after `sudo tools/setup arm64`
#   WERROR=1    makes warnings errors, as the tests do

VERSION := 0.1.0
PREFIX ?= /usr/local
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
PKG_CONFIG ?= pkg-config

include tools/make/machine.mk
include tools/make/libraries.mk

BUILD ?= build$(if $(ARCH),/$(ARCH))
GENERATED ?= $(BUILD)/generated

# Hardened as Debian's packages are, so that `make deb` can use the same objects.
CFLAGS ?= -O2 -g -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LDFLAGS ?= -Wl,-z,relro,-z,now
BPF_WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror) -Wno-unused-parameter
WARNINGS := $(BPF_WARNINGS) -Wshadow -Wformat=2 -Wmissing-prototypes -Wno-missing-field-initializers
INCLUDES := -Iuser -Iinclude -Iinclude/$(MACHINE) -Iuser/arch/$(MACHINE)/host -isystem $(GENERATED) \
	$(LIBRARY_INCLUDES)
DEFINES := -std=gnu11 -D_GNU_SOURCE -DFAULTTRACE_VERSION='"$(VERSION)"'
COMPILE = $(CC) $(DEFINES) $(INCLUDES) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -pthread -MMD -MP
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -Ibpf -Ibpf/$(MACHINE) -Iinclude \
	-Iinclude/$(MACHINE) $(BPF_INCLUDES) $(BPF_WARNINGS)

SOURCES := $(wildcard user/*/*.c user/*/*/*.c user/runtime/*/*/*.c user/arch/$(MACHINE)/host/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
SKELETONS := $(patsubst bpf/%.bpf.c,$(GENERATED)/%.skel.h,$(wildcard bpf/*.bpf.c))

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

$(BUILD)/%.o: %.c | $(BUILD)/libraries-found
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# The dependency files leave out generated headers, which are system headers to the compiler.
$(patsubst %.c,$(BUILD)/%.o,$(shell grep -lE 'skel\.h|tracer_parts\.h' $(SOURCES))): $(SKELETONS)

$(BUILD)/user/arch/x86_64/x86_64.o: $(GENERATED)/syscall_names_x86_64.h
$(BUILD)/user/arch/aarch64/aarch64.o: $(GENERATED)/syscall_names_aarch64.h
$(BUILD)/user/dlang/library.o: $(wildcard user/dlang/library/*.d)

$(BUILD)/libraries-found:
	@$(CHECK_LIBRARIES)
	@mkdir -p $(@D) && touch $@

# The first pass lists the calls, and the second expands their numbers.
$(GENERATED)/syscall_names_%.h: | $(BUILD)/libraries-found
	@mkdir -p $(@D)
	$(CC) $(SYSCALL_HEADER_$*) -dM -E - </dev/null \
		| sed -n '/__NR_syscalls\|specific/d; s/^#define \(__NR_\([a-z0-9_]*\)\) .*/[\1] = "\2",/p' \
		| $(CC) $(SYSCALL_HEADER_$*) -P -E -o $@ -

# Linking the object to itself drops its DWARF and keeps its BTF.
$(GENERATED)/%.skel.h: bpf/%.bpf.c $(wildcard bpf/*.h bpf/*/*.h include/*.h include/*/*.h) \
		| $(BUILD)/libraries-found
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
