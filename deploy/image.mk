# `make image`: both programs and their libraries, as an OCI archive.

IMAGE := $(BUILD)/faulttrace-image.tar
IMAGE_NAME ?= localhost/faulttrace:$(VERSION)
IMAGE_ARCH := $(or $(ARCH),$(if $(filter aarch64,$(MACHINE)),arm64,amd64))
# What the programs load on first use. Their ELF headers name the rest.
IMAGE_LOADED := libsqlite3.so.0 libcurl.so.4 libjansson.so.4 libzstd.so.1 libdebuginfod.so.1
# Libraries' packages are renamed between releases, so they are found through those of the headers.
IMAGE_HEADERS := $(foreach entry,$(LINKED) $(DAEMON_LINKED) $(LOADED) $(UNLISTED), \
	$(call field,2,$(entry))) libzstd-dev
IMAGE_FILES := $(BUILD)/image/faulttrace:usr/bin/faulttrace \
	$(BUILD)/image/faulttraced:usr/sbin/faulttraced \
	$(BUILD)/image/faulttraced.conf:etc/faulttrace/faulttraced.conf \
	LICENSE:usr/share/doc/faulttrace/copyright \
	$(foreach file,$(wildcard tools/scripts/*.d),$(file):usr/share/faulttrace/scripts/$(notdir $(file)))

# The archive is always written anew, since its name and time are in no file.
.PHONY: image $(IMAGE)

image: $(IMAGE)

$(BUILD)/image/faulttrace $(BUILD)/image/faulttraced: $(BUILD)/image/%: $(BUILD)/%
	@mkdir -p $(@D)
	$(CROSS)strip --strip-debug -o $@ $<

# A container has no bpffs to pin to, unless it is given the host's.
$(BUILD)/image/faulttraced.conf: deploy/faulttraced.conf
	@mkdir -p $(@D)
	sed 's/^pin =/;&/' $< >$@

$(BUILD)/image/packages/fetched: tools/helpers/image-packages tools/make/libraries.mk
	tools/helpers/image-packages $(@D) $(IMAGE_ARCH) $(IMAGE_HEADERS)
	@touch $@

$(IMAGE): tools/helpers/oci_image.py $(BUILD)/image/packages/fetched \
		$(foreach entry,$(IMAGE_FILES),$(call field,1,$(entry)))
	$(PYTHON) -I $< --output $@ --name '$(IMAGE_NAME)' --version $(VERSION) --arch $(IMAGE_ARCH) \
		--time $(SOURCE_DATE_EPOCH) --packages $(BUILD)/image/packages \
		--loaded $(IMAGE_LOADED) --files $(IMAGE_FILES)
