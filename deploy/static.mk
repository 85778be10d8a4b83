# `make static`: faulttrace as one file that needs no other. It has the ordinary build's objects,
# but for those in deploy/static/, which stand in for all that would load a shared library.

STATIC := $(BUILD)/static
STATIC_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard deploy/static/*.c))
STATIC_IF_MISSING := $(BUILD)/deploy/static/elfutils_trees.o
STATIC_LINKED := $(LINKED) sqlite3:libsqlite3-dev libzstd:libzstd-dev
STATIC_ARCHIVES := bpf:libbpf-dev dw:libdw-dev elf:libelf-dev lzma:liblzma-dev z:zlib1g-dev \
	deflate:libdeflate-dev bz2:libbz2-dev sqlite3:libsqlite3-dev zstd:libzstd-dev c:libc6-dev
# glibc warns of any other function that needs its shared libraries, which then fails the link.
STATIC_REPLACED := dlopen getpwnam getpwuid initgroups getservbyport

# Debian has no static Zydis, so that is compiled from this release's source package.
ZYDIS_SOURCE := $(STATIC)/zydis-source
ZYDIS_PARTS := Decoder DecoderData Formatter FormatterATT FormatterBase FormatterBuffer \
	FormatterIntel MetaInfo Mnemonic Register SharedData String Utils
ZYDIS_OBJECTS := $(ZYDIS_PARTS:%=$(STATIC)/zydis/%.o)
DEBIAN_SUITE ?= $(shell sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)

.PHONY: static

static: $(STATIC)/faulttrace

$(STATIC)/faulttrace: $(BUILD)/user/cli/main.o $(filter-out $(STATIC_IF_MISSING),$(STATIC_OBJECTS)) \
		$(BUILD)/libfaulttrace.a $(ZYDIS_OBJECTS) $(STATIC)/missing.a
	$(CC) $(CFLAGS) $(LDFLAGS) -static-pie -Wl,--strip-debug,--gc-sections,--fatal-warnings \
		$(STATIC_REPLACED:%=-Wl,--wrap=%) -o $@ $(filter-out %/missing.a,$^) -Wl,--start-group \
		$(call pkg_config,--static --libs,$(STATIC_LINKED)) -liberty -Wl,--end-group \
		$(STATIC)/missing.a -pthread

$(STATIC)/missing.a: $(STATIC_IF_MISSING)
	$(AR) rcs $@ $^

$(STATIC_OBJECTS): | $(STATIC)/packages-found

$(STATIC)/packages-found: | $(BUILD)/libraries-found
	@missing=; \
	for entry in $(STATIC_ARCHIVES); do \
		[ -f "$$($(CC) -print-file-name=lib$${entry%:*}.a)" ] || missing="$$missing $${entry#*:}"; \
	done; \
	command -v dpkg-source >/dev/null || missing="$$missing dpkg-dev"; \
	[ -z "$$missing" ] || { \
		echo "make static needs these Debian packages:$$missing" >&2; \
		echo "Install them with: sudo tools/setup static" >&2; exit 1; }
	@mkdir -p $(@D) && touch $@

# The source must be of the release whose headers the other objects were compiled with.
$(STATIC)/zydis-found: | $(STATIC)/packages-found
	folder=$$(XDG_CACHE_HOME='$(abspath build/sources)' \
		tools/helpers/unpack-debian $(DEBIAN_SUITE) src:zydis) && \
		ln -sfnr "$$folder/source" $(ZYDIS_SOURCE)
	@version() { $(CC) "$$@" -imacros Zydis/Zydis.h -dM -E - </dev/null | grep -w ZYDIS_VERSION; }; \
	[ "$$(version)" = "$$(version -I$(ZYDIS_SOURCE)/include)" ] || { \
		echo "The installed Zydis is not that of Debian's $(DEBIAN_SUITE)." >&2; \
		echo "Upgrade libzydis-dev and remove build/sources, or set DEBIAN_SUITE." >&2; exit 1; }
	@touch $@

$(ZYDIS_OBJECTS): $(STATIC)/zydis/%.o: $(STATIC)/zydis-found
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -g0 -w -ffunction-sections -fdata-sections -DNDEBUG \
		-DZYDIS_STATIC_BUILD -DZYCORE_STATIC_BUILD -I$(ZYDIS_SOURCE)/include \
		-I$(ZYDIS_SOURCE)/src -c -o $@ $(ZYDIS_SOURCE)/src/$*.c

-include $(STATIC_OBJECTS:.o=.d)
