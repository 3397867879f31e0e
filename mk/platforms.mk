# The checks on other C libraries and processors: docs/testing.md describes them.

CROSS_PLATFORMS := i686 armv7 aarch64
PLATFORM_CHECKS := check-glibc check-openssl check-musl $(CROSS_PLATFORMS:%=check-%) check-word-size

.PHONY: check-platforms check-word-size check-glibc check-musl $(CROSS_PLATFORMS:%=check-%)

check-platforms:
	@$(MAKE) --no-print-directory -j1 --keep-going $(PLATFORM_CHECKS)

# Each platform's Rust target, GNU triple, Debian architecture and emulator.
RUST_musl = $(MACHINE)-unknown-linux-musl
RUST_i686 := i686-unknown-linux-gnu
GNU_i686 := i686-linux-gnu
DEBIAN_i686 := i386
# The tests compare doubles, to which the x87 would add digits.
CFLAGS_i686 := -msse2 -mfpmath=sse
RUST_armv7 := armv7-unknown-linux-gnueabihf
GNU_armv7 := arm-linux-gnueabihf
DEBIAN_armv7 := armhf
QEMU_armv7 := qemu-arm
RUST_aarch64 := aarch64-unknown-linux-gnu
GNU_aarch64 := aarch64-linux-gnu
DEBIAN_aarch64 := arm64
QEMU_aarch64 := qemu-aarch64

# ---- Rust for another target ----

# `core` and `alloc` are compiled from their source, which stable cargo does behind these two variables.
RUST_VERSION = $(word 2,$(shell rustc --version))
RUST_SOURCE = build/conda/rust-src-$(RUST_VERSION)

# $(call build_for,PLATFORM,C COMPILER,PREFIX OF ITS BINUTILS) builds the libraries in build/PLATFORM/PROFILE.
build_for = mk/install-packages.sh mk/packages-$(1).txt && \
	{ [ -e $(RUST_SOURCE)/ready ] || mk/conda.sh $(RUST_SOURCE) rust-src=$(RUST_VERSION); } && \
	RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$(abspath $(RUST_SOURCE))/lib/rustlib/src/rust/library \
	CARGO_UNSTABLE_BUILD_STD=core,alloc $(MAKE) --no-print-directory TARGET=$(RUST_$(1)) OUT=build/$(1)/$(PROFILE) \
	CARGO_TARGET_DIR=$(CARGO_TARGET_DIR)/platforms CARGO='env -u CC -u AR CC_$(subst -,_,$(RUST_$(1)))=$(2) $(CARGO)' \
	CC=$(2) AR=$(3)ar NM=$(3)nm OBJCOPY=$(3)objcopy libraries

# ---- Other C libraries. Traces and peers are held against the reference on this machine's own. ----

# The headers that the tests need of this machine: the kernel's, valgrind's and BSD's lists.
build/borrowed-headers:
	@mkdir -p $@/sys && ln -s $(addprefix /usr/include/,linux asm-generic valgrind $(shell $(CC) -dumpmachine)/asm) $@ && \
		ln -s /usr/include/$(shell $(CC) -dumpmachine)/sys/queue.h $@/sys

check-musl: packages build/borrowed-headers
	@$(call build_for,musl,musl-gcc)
	@CC='musl-gcc -isystem $(abspath build/borrowed-headers)' c-tests/run --prefix build/musl/$(PROFILE) \
		--tool musl --backend $(BACKENDS) $(ONLY)

# What a system of that age has beside its glibc.
OLD_LIBRARIES := build/conda/old-libraries
OLD_PATH = $(LINK_ROOT)/lib64:$(abspath $(OLD_LIBRARIES))/lib
OLD_LOADER = $(LINK_ROOT)/lib64/ld-$(OLDEST_GLIBC).so

$(OLD_LIBRARIES)/ready:
	@CONDA_OVERRIDE_GLIBC=$(OLDEST_GLIBC) mk/conda.sh $(@D) openssl=3 libgcc

check-glibc: packages portable $(OLD_LIBRARIES)/ready build/borrowed-headers
	@$(OLD_LOADER) --library-path $(OLD_PATH) $(PORTABLE)/bin/eventide --version
	@CC='$(CC) --sysroot=$(LINK_ROOT) $(addprefix -isystem ,$(abspath build/borrowed-headers $(OLD_LIBRARIES)/include))' \
		LDFLAGS='$(PORTABLE_LDFLAGS) -L$(abspath $(OLD_LIBRARIES))/lib -ldl -lrt \
			-Wl,--dynamic-linker=$(OLD_LOADER),--disable-new-dtags,-rpath,$(OLD_PATH)' \
		c-tests/run --prefix $(PORTABLE) --tool old-glibc --backend $(BACKENDS) $(ONLY)

# ---- Other processors. The reference is Debian's build for each. ----

CROSS_ROOT = $(abspath build/$*/root)
CROSS_LIB = $(CROSS_ROOT)/usr/lib/$(subst i686,i386,$(GNU_$*))
CROSS_SEARCH = -isystem $(CROSS_ROOT)/usr/include -isystem $(subst /usr/lib/,/usr/include/,$(CROSS_LIB)) -B $(CROSS_LIB)

# With no emulator to say where the files are, each program is told.
CROSS_LDFLAGS = -Wl,-rpath-link,$(CROSS_LIB) $(if $(QEMU_$*),,$(NATIVE_LDFLAGS))
NATIVE_LDFLAGS = -Wl,--dynamic-linker=$(CROSS_ROOT)/lib/ld-linux.so.2,--disable-new-dtags \
	-Wl,-rpath,$(CROSS_ROOT)/lib:$(CROSS_LIB)

$(CROSS_PLATFORMS:%=check-%): check-%: packages build/%/root/ready
	@$(call build_for,$*,$(GNU_$*)-gcc,$(GNU_$*)-)
	@$(CARGO) build --quiet --locked --package abi-check
	@export CC='$(GNU_$*)-gcc $(CROSS_SEARCH)' CXX='$(GNU_$*)-g++ $(CROSS_SEARCH)' LDFLAGS='$(CROSS_LDFLAGS)' \
		CFLAGS='$(CFLAGS_$*)' QEMU_LD_PREFIX=$(CROSS_ROOT) && \
	ABI_REFERENCE=$(CROSS_ROOT)/usr/include ABI_WRAPPER=$(QEMU_$*) \
		$(CARGO_TARGET_DIR)/debug/abi-check build/$*/$(PROFILE) && \
	c-tests/run --prefix build/$*/$(PROFILE) $(if $(QEMU_$*),--tool qemu --wrapper $(QEMU_$*),--tool i686) \
		--backend $(BACKENDS) $(ONLY)

check-word-size: packages libraries command
	@$(call build_for,i686,$(GNU_i686)-gcc,$(GNU_i686)-)
	@TEST_I686=$(abspath build/i686/$(PROFILE)) c-tests/run --prefix $(OUT) --slow command/word_size

# Debian's libraries are unpacked here, so that the system gains no second architecture.
CROSS_PACKAGES := libevent-dev $(foreach part,- -core- -extra- -pthreads- -openssl-,libevent$(part)2.1-7) \
	libev-dev libev4 libssl-dev libssl3
CROSS_APT = apt-get -qq -o APT::Architecture=$(DEBIAN_$*) -o APT::Architectures=$(DEBIAN_$*) \
	-o APT::Sandbox::User=$$(id -un) -o Dir::State=$(CROSS_ROOT)/apt -o Dir::State::status=/dev/null \
	-o Dir::Cache=$(CROSS_ROOT)/apt

$(CROSS_PLATFORMS:%=build/%/root/ready): build/%/root/ready:
	@mk/install-packages.sh mk/packages-$*.txt
	@echo "Unpacking these Debian packages for $(DEBIAN_$*) in $(@D): $(CROSS_PACKAGES)"
	@rm -rf $(@D) && mkdir -p $(@D)/apt/lists/partial $(@D)/lib
	@cd $(@D)/apt && $(CROSS_APT) update && $(CROSS_APT) download $(CROSS_PACKAGES) && \
		for package in *.deb; do dpkg-deb --extract $$package .. || exit; done
	@cp -a /usr/$(GNU_$*)/lib/*.so.* $(@D)/lib && rm -r $(@D)/apt && touch $@
