# `make install`, which honours PREFIX and DESTDIR.

UNIT_DIR ?= $(PREFIX)/lib/systemd/system

.PHONY: install

install: all
	install -D -m 755 $(BUILD)/faulttrace $(DESTDIR)$(PREFIX)/bin/faulttrace
	install -D -m 755 $(BUILD)/faulttraced $(DESTDIR)$(PREFIX)/sbin/faulttraced
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/faulttrace deploy/faulttraced.conf \
		deploy/alerts.yml
	install -d $(DESTDIR)$(UNIT_DIR)
	sed 's|/usr/local|$(PREFIX)|' deploy/faulttraced.service \
		> $(DESTDIR)$(UNIT_DIR)/faulttraced.service
