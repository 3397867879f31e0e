# The checks: docs/testing.md describes them.

VENV := build/venv
BACKENDS ?= all
ABI_CHECK = $(CARGO) run --quiet --locked --package abi-check -- $(OUT)

.PHONY: check quick packages lint lint-rust lint-scripts test-rust test-abi test-c test-memory memcheck test-packages test-service faults traces soak api-table

check: packages
	@MAKE='$(MAKE)' python3 mk/check.py

# Unoptimised, and in one mode on one backend.
quick:
	@$(MAKE) --no-print-directory PROFILE=dev libraries
	@python3 mk/rooms.py
	@$(CARGO) test --quiet --locked --package eventide --lib
	@c-tests/run --prefix build/dev --no-programs --quiet $(ONLY)

packages:
	@mk/install-packages.sh mk/packages.txt

lint: lint-rust lint-scripts

lint-rust:
	$(CARGO) fmt --all --check
	$(CARGO) clippy --quiet --locked --workspace --all-targets -- -D warnings

# `find`, because a source tarball has no git.
sources = $$(find . \( -name .git -o -name build -o -name target \) -prune -o -name '$(1)' -print)

lint-scripts: $(VENV)/ready
	python3 mk/rooms.py
	shellcheck .ci/run $(call sources,*.sh)
	$(VENV)/bin/ruff format --quiet --check
	$(VENV)/bin/ruff check --quiet
	$(VENV)/bin/mypy --strict --cache-dir build/mypy-cache --no-error-summary $(call sources,*.py)

$(VENV)/ready: mk/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

test-rust:
	$(CARGO) test --quiet --locked --workspace --no-fail-fast

test-abi: all
	@$(ABI_CHECK)

api-table: all
	@$(ABI_CHECK) --write-table

# ONLY takes the runner's filters, and BACKENDS its list of backends.
test-c: all
	@c-tests/run --prefix $(OUT) --mode linked,preload,reference --backend $(BACKENDS) $(ONLY)

# TLS and HTTP take as long under valgrind as all the rest.
test-memory: all
	@c-tests/run --prefix $(OUT) --mode valgrind buffer core ev bev dns rpc util 'http/*reentry' tls/reentry

memcheck: all
	@c-tests/run --prefix $(OUT) --mode valgrind $(ONLY)

test-packages: packages all
	@$(MAKE) --no-print-directory portable
	@c-tests/run --prefix $(OUT) --slow --verbose command/packages $(ONLY)

test-service: packages all
	@mk/install-packages.sh mk/packages-browser.txt
	@c-tests/run --prefix $(OUT) --slow --verbose programs/gateway_long $(ONLY)

faults: all
	@c-tests/run --prefix $(OUT) --mode linked,valgrind --backend $(BACKENDS) --exhaustive --sweeps $(ONLY)

# The seeded comparisons with the reference, with many more seeds.
traces: all
	@c-tests/run --prefix $(OUT) --backend $(BACKENDS) --exhaustive '*/*_trace' $(ONLY)

# Both libraries on every backend, all at once.
SOAK_SECONDS ?= 600
soak: all
	@TEST_SOAK_SECONDS=$(SOAK_SECONDS) c-tests/run --prefix $(OUT) --backend $(BACKENDS) --jobs 6 --verbose '*/soak'
