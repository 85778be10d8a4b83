# The libraries, found through pkg-config where they offer it. Each is MODULE:DEBIAN_PACKAGE.

LINKED := libbpf:libbpf-dev libdw:libdw-dev libelf:libelf-dev liblzma:liblzma-dev zlib:zlib1g-dev \
	libdeflate:libdeflate-dev
DAEMON_LINKED := libmicrohttpd:libmicrohttpd-dev libseccomp:libseccomp-dev libsystemd:libsystemd-dev
# These are loaded when they are first needed: see user/base/library.h.
LOADED := sqlite3:libsqlite3-dev libcurl:libcurl4-openssl-dev jansson:libjansson-dev \
	libdebuginfod:libdebuginfod-dev
# These offer only a header.
UNLISTED := Zydis/Zydis.h:libzydis-dev libiberty/demangle.h:libiberty-dev

modules = $(foreach entry,$(1),$(firstword $(subst :, ,$(entry))))
pkg_config = $(shell $(PKG_CONFIG) $(1) $(call modules,$(2)) 2>/dev/null)

# As system folders, whose warnings are not ours, and after the compiler's own.
LIBRARY_INCLUDES := $(patsubst -I%,-idirafter %, \
	$(call pkg_config,--cflags-only-I,$(LINKED) $(DAEMON_LINKED) $(LOADED)))
BPF_INCLUDES := $(if $(SYSROOT),--sysroot=$(SYSROOT)) -I$(SYSROOT)/usr/include/$(MACHINE)-linux-gnu \
	$(patsubst -I%,-idirafter %,$(call pkg_config,--cflags-only-I,libbpf))
LIBS := $(call pkg_config,--libs,$(LINKED)) -lZydis -liberty -pthread
DAEMON_LIBS := $(call pkg_config,--libs,$(DAEMON_LINKED))

SAY_MISSING = echo "The build needs these Debian packages, or their like:$(1)" >&2; \
	echo "Install them with: sudo tools/setup" >&2; exit 1

# A command that names each missing package, and fails if there is one.
CHECK_LIBRARIES = missing=; \
	for entry in $(firstword $(CC)):gcc $(CLANG):clang $(BPFTOOL):bpftool \
			$(lastword $(PKG_CONFIG)):pkgconf; do \
		command -v $${entry%:*} >/dev/null || missing="$$missing $${entry\#*:}"; \
	done; \
	[ -n "$$missing" ] || for entry in $(LINKED) $(DAEMON_LINKED) $(LOADED) $(UNLISTED); do \
		case $${entry%:*} in \
		*.h) $(CC) $(CPPFLAGS) -include $${entry%:*} -E -o /dev/null - </dev/null 2>/dev/null ;; \
		*) $(PKG_CONFIG) --exists $${entry%:*} ;; \
		esac || missing="$$missing $${entry\#*:}"; \
	done; \
	$(CC) $(SYSCALL_HEADER_x86_64) -E -o /dev/null - </dev/null 2>/dev/null || \
		missing="$$missing linux-libc-dev-amd64-cross"; \
	[ -z "$$missing" ] || { $(call SAY_MISSING,$$missing); }
