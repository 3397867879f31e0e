# The C tests on aarch64, cross-built and run under qemu-user: docs/testing.md describes them.

ARM_OUT := build/aarch64
ARM_TARGET := aarch64-unknown-linux-gnu
ARM_TOOLS := aarch64-linux-gnu
ARM_ROOT := $(abspath $(ARM_OUT))/root
ARM_ROOT_LIB := $(ARM_ROOT)/usr/lib/$(ARM_TOOLS)
ARM_SEARCH := -isystem $(ARM_ROOT)/usr/include -isystem $(ARM_ROOT)/usr/include/$(ARM_TOOLS) -B $(ARM_ROOT_LIB)
ARM_PACKAGES := libevent-dev $(foreach part,- -core- -extra- -pthreads- -openssl-,libevent$(part)2.1-7) \
	libev-dev libev4 libssl-dev libssl3

.PHONY: check-aarch64 aarch64-tools

check-aarch64: aarch64-tools $(ARM_ROOT)/ready
	@CC_$(subst -,_,$(ARM_TARGET))=$(ARM_TOOLS)-gcc \
		$(MAKE) --no-print-directory TARGET=$(ARM_TARGET) OUT=$(ARM_OUT)/$(PROFILE) \
		CARGO_TARGET_DIR=$(CARGO_TARGET_DIR)/aarch64 CC=$(ARM_TOOLS)-gcc AR=$(ARM_TOOLS)-ar NM=$(ARM_TOOLS)-nm \
		OBJCOPY=$(ARM_TOOLS)-objcopy libraries
	@CC='$(ARM_TOOLS)-gcc $(ARM_SEARCH)' CXX='$(ARM_TOOLS)-g++ $(ARM_SEARCH)' \
		LDFLAGS=-Wl,-rpath-link,$(ARM_ROOT_LIB) QEMU_LD_PREFIX=$(ARM_ROOT) \
		c-tests/run --prefix $(ARM_OUT)/$(PROFILE) --tool qemu --wrapper qemu-aarch64 --backend $(BACKENDS) $(ONLY)

aarch64-tools: packages
	@[ -d "$$(rustc --print target-libdir --target $(ARM_TARGET))" ] || \
		{ echo "This needs Rust's standard library for aarch64: rustup target add $(ARM_TARGET)"; exit 1; }
	@mk/install-packages.sh mk/packages-aarch64.txt

# Debian's arm64 libraries, unpacked here, so that the system gains no second architecture.
ARM_APT := apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User=$$(id -un) \
	-o Dir::State=$(ARM_ROOT)/apt -o Dir::State::status=/dev/null -o Dir::Cache=$(ARM_ROOT)/apt

$(ARM_ROOT)/ready: | aarch64-tools
	@echo "Unpacking these Debian packages for arm64 in $(@D): $(ARM_PACKAGES)"
	@rm -rf $(@D) && mkdir -p $(@D)/apt/lists/partial $(@D)/lib
	@cd $(@D)/apt && $(ARM_APT) update && $(ARM_APT) download $(ARM_PACKAGES) && \
		for package in *.deb; do dpkg-deb --extract $$package $(@D) || exit; done
	@cp -a /usr/$(ARM_TOOLS)/lib/*.so.* $(@D)/lib && rm -r $(@D)/apt && touch $@
