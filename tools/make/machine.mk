# Which CPU to build for. ARCH is Debian's name for it, and MACHINE the kernel's. For another CPU
# than this one, CROSS is the compiler's prefix, and SYSROOT has that CPU's libraries.

MACHINE_amd64 := x86_64
MACHINE_arm64 := aarch64
THIS_MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
MACHINE := $(if $(ARCH),$(MACHINE_$(ARCH)),$(THIS_MACHINE))

ifeq ($(filter x86_64 aarch64,$(MACHINE)),)
$(error faulttrace builds for ARCH=amd64 and ARCH=arm64, not for $(or $(ARCH),$(THIS_MACHINE)))
endif

ifneq ($(MACHINE),$(THIS_MACHINE))
CROSS := $(MACHINE)-linux-gnu-
ifeq ($(shell command -v $(CROSS)gcc),)
$(error there is no $(CROSS)gcc; install it with: sudo tools/setup $(ARCH))
endif
SYSROOT ?= $(shell tools/helpers/sysroot $(ARCH))
SYSROOT := $(or $(SYSROOT),$(error could not fetch the libraries for $(ARCH)))
CC := $(CROSS)gcc --sysroot=$(SYSROOT)
AR := $(CROSS)ar
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(MACHINE)-linux-gnu/pkgconfig $(PKG_CONFIG)
endif

# A saved crash names its system call on any machine, so every build has both CPUs' numbers.
SYSCALL_HEADER_x86_64 := -imacros $(firstword $(wildcard \
	$(addsuffix /asm/unistd_64.h,/usr/include/x86_64-linux-gnu /usr/x86_64-linux-gnu/include)) \
	asm/unistd_64.h)
SYSCALL_HEADER_aarch64 := -imacros asm-generic/unistd.h $(addprefix -D__ARCH_WANT_, \
	RENAMEAT NEW_STAT SET_GET_RLIMIT TIME32_SYSCALLS SYS_CLONE3 MEMFD_SECRET)
