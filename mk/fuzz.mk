# Coverage-guided fuzzing of the parsers and of evbuffer: docs/testing.md describes it.

FUZZ_SECONDS ?= 300
FUZZ ?=
FUZZ_TARGETS := $(basename $(notdir $(wildcard fuzz/targets/*$(FUZZ)*.rs)))
FUZZ_FLAGS := -Zsanitizer=address -Cpasses=sancov-module \
	$(addprefix -Cllvm-args=-sanitizer-coverage-,level=4 inline-8bit-counters pc-table trace-compares)
# Naming the target keeps those flags away from build scripts.
FUZZ_HOST = $(shell rustc --print host-tuple)

.PHONY: fuzz fuzz-build $(FUZZ_TARGETS:%=fuzz-%)
fuzz: $(FUZZ_TARGETS:%=fuzz-%)
	@$(if $^,echo 'No findings in: $(FUZZ_TARGETS)',echo 'No fuzz target matches "$(FUZZ)"'; exit 1)

# Sanitizers are unstable in rustc, and RUSTC_BOOTSTRAP lets a stable toolchain use them.
fuzz-build: packages
	RUSTC_BOOTSTRAP=1 RUSTFLAGS='$(FUZZ_FLAGS)' $(CARGO) build --locked --release \
		--manifest-path fuzz/Cargo.toml --target $(FUZZ_HOST) --target-dir build/fuzz/target

# The corpus grows under build/ from run to run. An input that fails is saved beside it.
$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: fuzz-build
	@mkdir -p build/fuzz/corpus/$*
	@build/fuzz/target/$(FUZZ_HOST)/release/$* build/fuzz/corpus/$* fuzz/seeds/$* \
		-max_total_time=$(FUZZ_SECONDS) -timeout=10 -rss_limit_mb=2048 -artifact_prefix=build/fuzz/$*- \
		>build/fuzz/$*.log 2>&1 || { tail -n 60 build/fuzz/$*.log; exit 1; }
	@echo "$*: $$(sed -n 's/^#\([0-9]*\).DONE *cov: \([0-9]*\).*/\1 inputs, \2 edges/p' build/fuzz/$*.log)"

.PHONY: lint-fuzz
lint-rust: lint-fuzz
lint-fuzz:
	$(CARGO) fmt --manifest-path fuzz/Cargo.toml --check
	$(CARGO) clippy --quiet --locked --manifest-path fuzz/Cargo.toml --target-dir $(CARGO_TARGET_DIR) \
		--no-default-features -- -D warnings
