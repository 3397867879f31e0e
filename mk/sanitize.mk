# The tests with the library itself instrumented by a sanitizer: docs/testing.md describes them.

.PHONY: sanitize sanitize-rust sanitize-asan sanitize-tsan

# One after the other, because cargo gives both builds the same path.
sanitize:
	@$(MAKE) --no-print-directory -j1 --keep-going sanitize-rust sanitize-asan sanitize-tsan

sanitize-rust sanitize-asan: SANITIZER := address
sanitize-tsan: SANITIZER := thread
sanitize-tsan: ONLY ?= '*/*threads*'

HOST = $(shell rustc --print host-tuple)

# The stable compiler has the sanitizers behind RUSTC_BOOTSTRAP. Its precompiled core library stays as it is,
# but most of what we use of it is generic, and so is compiled and instrumented with our code.
SANITIZED_RUST = -Z sanitizer=$(SANITIZER) -C unsafe-allow-abi-mismatch=sanitizer -C opt-level=1 \
	-C force-frame-pointers=yes

# The test program holds the runtime: rustc's own, which matches its LLVM and serves gcc's code too.
SANITIZER_RUNTIME = $(wildcard $(shell rustc --print target-libdir)/librustc-*_rt.$*.a)

# With a target named, the flags leave build scripts alone.
sanitize-rust:
	RUSTC_BOOTSTRAP=1 RUSTFLAGS='$(SANITIZED_RUST)' CARGO_TARGET_DIR=$(CARGO_TARGET_DIR)/sanitize-rust \
		$(CARGO) test --quiet --locked --package eventide --target $(HOST) --no-fail-fast

sanitize-asan sanitize-tsan: sanitize-%: packages
	$(if $(SANITIZER_RUNTIME),,$(error this Rust toolchain comes without the $* runtime; rustup's has it))
	@RUSTC_BOOTSTRAP=eventide TARGET_CFLAGS=-fsanitize=$(SANITIZER) $(MAKE) --no-print-directory PROFILE=dev \
		TARGET=$(HOST) CARGO_TARGET_DIR=$(CARGO_TARGET_DIR)/sanitize OUT=build/$* NO_UNDEFINED= \
		RUSTC_FLAGS='$(SANITIZED_RUST)' libraries
	@CFLAGS='-fsanitize=$(SANITIZER) -fno-omit-frame-pointer' \
		LDFLAGS='-fno-sanitize=all -Wl,--whole-archive $(SANITIZER_RUNTIME) -Wl,--no-whole-archive' \
		c-tests/run --prefix build/$* --tool $* --backend $(BACKENDS) $(ONLY)
