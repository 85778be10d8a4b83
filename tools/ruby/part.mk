# The Ruby extension, where Ruby's headers and sys/sdt.h are installed.

ruby_config = $(shell ruby -rrbconfig -e 'print RbConfig::CONFIG["$(1)"]' 2>/dev/null)
RUBY_HEADERS := $(if $(CROSS),,$(call ruby_config,rubyhdrdir))
RUBY_FLAGS = -isystem $(RUBY_HEADERS) -isystem $(call ruby_config,rubyarchhdrdir)
RUBY_EXTENSION := $(BUILD)/ruby/faulttrace.so
# Where `ruby -rfaulttrace` looks without being told.
RUBY_DIR ?= $(call ruby_config,$(if $(filter /usr,$(PREFIX)),vendor,$(if $(filter /usr/local,$(PREFIX)),site,no))archdir)

.PHONY: install-ruby uninstall-ruby print-ruby-flags

ifneq ($(and $(wildcard $(RUBY_HEADERS)/ruby.h),$(wildcard /usr/include/sys/sdt.h /usr/include/*/sys/sdt.h)),)
all: $(RUBY_EXTENSION)
install: install-ruby
endif

$(RUBY_EXTENSION): tools/ruby/faulttrace.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(RUBY_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -shared -fPIC -o $@ $<

install-ruby: $(RUBY_EXTENSION)
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/lib/faulttrace/ruby' $<
	$(if $(RUBY_DIR),install -d '$(DESTDIR)$(RUBY_DIR)')
	$(if $(RUBY_DIR),ln -sf $(PREFIX)/lib/faulttrace/ruby/faulttrace.so '$(DESTDIR)$(RUBY_DIR)')

uninstall: uninstall-ruby

uninstall-ruby:
	$(if $(RUBY_DIR),rm -f '$(DESTDIR)$(RUBY_DIR)/faulttrace.so')
	rm -rf '$(DESTDIR)$(PREFIX)/lib/faulttrace'

print-ruby-flags:
	@echo $(RUBY_FLAGS)
