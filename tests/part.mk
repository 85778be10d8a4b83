# What the tests need built: the unit tests, a build with sanitizers, and the fuzzers.

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/%,$(wildcard tests/fuzz/fuzz_*.c))
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: unit-tests for-arm64 sanitized fuzzers fuzz-targets

unit-tests: $(UNIT_TESTS)

$(BUILD)/tests/unit/%: tests/unit/%.c $(BUILD)/libfaulttrace.a
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) -o $@ $< $(BUILD)/libfaulttrace.a $(LIBS) -lcmocka

for-arm64:
	$(MAKE) ARCH=arm64

sanitized: $(SKELETONS)
	$(MAKE) BUILD=$(BUILD)/sanitized GENERATED=$(GENERATED) CFLAGS='$(SANITIZE)' \
		$(BUILD)/sanitized/faulttrace $(BUILD)/sanitized/faulttraced unit-tests

fuzzers: $(SKELETONS)
	$(MAKE) BUILD=$(BUILD)/fuzz GENERATED=$(GENERATED) CC=$(CLANG) \
		CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' fuzz-targets

fuzz-targets: $(FUZZERS)

$(BUILD)/fuzz_%: tests/fuzz/fuzz_%.c $(BUILD)/libfaulttrace.a
	$(COMPILE) -fsanitize=fuzzer $(LDFLAGS) -o $@ $< $(BUILD)/libfaulttrace.a $(LIBS) $(DAEMON_LIBS)

# It answers each request itself, and so opens no socket.
$(BUILD)/fuzz_servers: override LDFLAGS += -Wl,--wrap=http_send,--wrap=pthread_create

-include $(UNIT_TESTS:=.d) $(FUZZERS:=.d)
