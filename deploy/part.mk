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

all: $(MAN_PAGES) $(COMPLETIONS)

$(MAN_PAGES) $(COMPLETIONS): $(BUILD)/%: % tools/from_help.py $(BUILD)/faulttrace \
		$(BUILD)/faulttraced $(wildcard docs/*)
	@mkdir -p $(@D)
	$(PYTHON) -I tools/from_help.py $(BUILD) $< > $@

# Each is MODE:FILE:DESTINATION. A template gets the version and the prefix filled in.
SHARE = $(PREFIX)/share/faulttrace
MANUAL = $(PREFIX)/share/doc/faulttrace
INSTALLED = 755:$(BUILD)/faulttrace:$(PREFIX)/bin/faulttrace \
	755:$(BUILD)/faulttraced:$(PREFIX)/sbin/faulttraced \
	template:deploy/faulttraced.service:$(UNIT_DIR)/faulttraced.service \
	644:deploy/faulttraced.preset:$(UNIT_DIR)-preset/80-faulttraced.preset \
	$(foreach page,$(MAN_PAGES), \
		template:$(page):$(PREFIX)/share/man/man$(subst .,,$(suffix $(page)))/$(notdir $(page))) \
	644:$(BUILD)/deploy/completions/faulttrace.zsh:$(ZSH_DIR)/_faulttrace \
	$(foreach program,faulttrace faulttraced, \
		644:$(BUILD)/deploy/completions/faulttrace.bash:$(BASH_DIR)/$(program) \
		644:$(BUILD)/deploy/completions/faulttrace.fish:$(FISH_DIR)/$(program).fish) \
	$(foreach file,deploy/faulttraced.conf deploy/alerts.yml docs/records.schema.json, \
		644:$(file):$(SHARE)/$(notdir $(file))) \
	$(foreach file,$(wildcard tools/scripts/*.d),644:$(file):$(SHARE)/scripts/$(notdir $(file))) \
	$(foreach file,README.md LICENSE $(wildcard docs/*.*),644:$(file):$(MANUAL)/$(file))

field = $(word $(1),$(subst :, ,$(2)))
destination = '$(DESTDIR)$(call field,3,$(1))'

define install_file
$(if $(filter template:%,$(1)),sed -e 's|/usr/local|$(PREFIX)|' -e 's|@PREFIX@|$(PREFIX)|' \
	-e 's|@VERSION@|$(VERSION)|' $(call field,2,$(1)) | install -D -m 644 /dev/stdin,install -D \
	-m $(call field,1,$(1)) $(call field,2,$(1))) $(call destination,$(1))

endef

install: all
	$(foreach entry,$(INSTALLED),$(call install_file,$(entry)))

# It leaves the configuration and the store.
uninstall:
	rm -f $(foreach entry,$(INSTALLED),$(call destination,$(entry)))
	for directory in $(SHARE)/scripts $(SHARE) $(MANUAL)/docs $(MANUAL); do \
		[ ! -d '$(DESTDIR)'$$directory ] || rmdir --ignore-fail-on-non-empty '$(DESTDIR)'$$directory; \
	done

DEB_DIR ?= $(BUILD)/deb
DEB_DATE = $(shell date -uR -d @$(or $(SOURCE_DATE_EPOCH),$(shell git log -1 --format=%ct 2>/dev/null),$(shell date +%s)))

# debhelper works in a directory of its own, and packs what `make` has built.
deb: all
	@command -v dh >/dev/null || { echo 'make deb needs debhelper: sudo tools/setup package' >&2; exit 1; }
	rm -rf $(DEB_DIR)/work $(DEB_DIR)/faulttrace*_*
	mkdir -p $(DEB_DIR)/work
	cp -R deploy/debian $(DEB_DIR)/work/
	cd $(DEB_DIR)/work && sed -i -e 's|@VERSION@|$(VERSION)|' -e 's|@MAINTAINER@|$(MAINTAINER)|' \
		-e 's|@DATE@|$(DEB_DATE)|' debian/changelog debian/control
	sed -n '/^Redistribution/,/SUCH DAMAGE/{s/^$$/./;s/^/ /;p}' LICENSE >> $(DEB_DIR)/work/debian/copyright
	cd $(DEB_DIR)/work && TREE='$(CURDIR)' dpkg-buildpackage --build=binary --no-sign --no-pre-clean
	rm -rf $(DEB_DIR)/work
