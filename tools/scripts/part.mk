.PHONY: install-scripts

install: install-scripts

install-scripts:
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/faulttrace/scripts tools/scripts/*.d
