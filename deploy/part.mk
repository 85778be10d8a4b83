# The man pages and completions; `make install` and `make uninstall`, which honour PREFIX and
# DESTDIR; and `make deb`.

PYTHON ?= /usr/bin/python3
UNIT_DIR ?= $(PREFIX)/lib/systemd/system
BASH_DIR ?= $(PREFIX)/share/bash-completion/completions
ZSH_DIR ?= $(PREFIX)/share/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)
FISH_DIR ?= $(PREFIX)/share/fish/vendor_completions.d
MAINTAINER ?= The faulttrace authors <authors@faulttrace.invalid>

MAN_PAGES := $(addprefix $(BUILD)/,$(wildcard deploy/man/*))
COMPLETIONS := $(addprefix $(BUILD)/,$(wildcard deploy/completions/*))

.PHONY: install uninstall deb

# They are made from what the programs print, so not when building for another CPU.
all: $(if $(CROSS),,$(MAN_PAGES) $(COMPLETIONS))

$(MAN_PAGES) $(COMPLETIONS): $(BUILD)/%: % tools/helpers/from_help.py $(BUILD)/faulttrace \
		$(BUILD)/faulttraced $(wildcard docs/*)
	@command -v $(PYTHON) >/dev/null || { $(call SAY_MISSING, python3); }
	@mkdir -p $(@D)
	$(PYTHON) -I tools/helpers/from_help.py $(BUILD) $< > $@

# Each is KIND:FILE:DESTINATION. A template gets the version and the prefix filled in.
SHARE = $(PREFIX)/share/faulttrace
MANUAL = $(PREFIX)/share/doc/faulttrace
INSTALLED = program:$(BUILD)/faulttrace:$(PREFIX)/bin/faulttrace \
	program:$(BUILD)/faulttraced:$(PREFIX)/sbin/faulttraced \
	template:deploy/faulttraced.service:$(UNIT_DIR)/faulttraced.service \
	data:deploy/faulttraced.preset:$(UNIT_DIR)-preset/80-faulttraced.preset \
	$(foreach page,$(MAN_PAGES), \
		template:$(page):$(PREFIX)/share/man/man$(subst .,,$(suffix $(page)))/$(notdir $(page))) \
	data:$(BUILD)/deploy/completions/faulttrace.zsh:$(ZSH_DIR)/_faulttrace \
	$(foreach program,faulttrace faulttraced, \
		data:$(BUILD)/deploy/completions/faulttrace.bash:$(BASH_DIR)/$(program) \
		data:$(BUILD)/deploy/completions/faulttrace.fish:$(FISH_DIR)/$(program).fish) \
	$(foreach file,deploy/faulttraced.conf deploy/alerts.yml docs/records.schema.json, \
		data:$(file):$(SHARE)/$(notdir $(file))) \
	$(foreach file,$(wildcard tools/scripts/*.d),data:$(file):$(SHARE)/scripts/$(notdir $(file))) \
	$(foreach file,README.md LICENSE $(wildcard docs/*.*),data:$(file):$(MANUAL)/$(file))

field = $(word $(1),$(subst :, ,$(2)))
destination = '$(DESTDIR)$(call field,3,$(1))'
install_program = install -D -m 755 $(1) $(2)
install_data = install -D -m 644 $(1) $(2)
install_template = sed 's|/usr/local|@PREFIX@|; s|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' \
	$(1) | install -D -m 644 /dev/stdin $(2)

define install_file
$(call install_$(call field,1,$(1)),$(call field,2,$(1)),$(call destination,$(1)))

endef

install: all $(MAN_PAGES) $(COMPLETIONS)
	$(foreach entry,$(INSTALLED),$(call install_file,$(entry)))

# It leaves the configuration and the store.
uninstall:
	rm -f $(foreach entry,$(INSTALLED),$(call destination,$(entry)))
	for directory in $(SHARE)/scripts $(SHARE) $(MANUAL)/docs $(MANUAL); do \
		[ ! -d '$(DESTDIR)'$$directory ] || rmdir --ignore-fail-on-non-empty '$(DESTDIR)'$$directory; \
	done

DEB_DIR ?= $(BUILD)/deb
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)

# debhelper works in a directory of its own, and packs what `make` has built.
deb: all
	@command -v dh >/dev/null || ! echo 'make deb needs debhelper: sudo tools/setup package' >&2
	rm -rf $(DEB_DIR)/work $(DEB_DIR)/faulttrace*.deb
	mkdir -p $(DEB_DIR)/work
	cp -R deploy/debian $(DEB_DIR)/work/
	cd $(DEB_DIR)/work && sed -i -e 's|@VERSION@|$(VERSION)|' -e 's|@MAINTAINER@|$(MAINTAINER)|' \
		-e 's|@DATE@|$(shell date -uR -d @$(SOURCE_DATE_EPOCH))|' debian/changelog debian/control
	sed -n '/^Redistribution/,/SUCH DAMAGE/{s/^$$/./;s/^/ /;p}' LICENSE \
		>> $(DEB_DIR)/work/debian/copyright
	cd $(DEB_DIR)/work && MAKEFLAGS= TREE='$(CURDIR)' DEB_RULES_REQUIRES_ROOT=no debian/rules binary
	rm -rf $(DEB_DIR)/work

include deploy/static.mk deploy/image.mk
