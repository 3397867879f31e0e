# What is installed to be read: manual pages, the HTML reference, the guides, the examples and shell completions.

SHARE := $(OUT)/share
GUIDES := README.md CHANGELOG.md SECURITY.md $(wildcard docs/*.md docs/*/*.svg examples/*.[ch])

.PHONY: manual
manual: $(SHARE)/man/man1/eventide.1 $(SHARE)/man/man3/ev.3 $(GUIDES:%=$(SHARE)/doc/eventide/%)

ifeq ($(PROFILE),release)
all: manual
endif

$(GUIDES:%=$(SHARE)/doc/eventide/%): $(SHARE)/doc/eventide/%: %
	@install -D -m 644 $< $@

$(SHARE)/man/man1/eventide.1: cli/src/arguments.rs packaging/manual/src/main.rs Cargo.toml
	@CARGO_TARGET_DIR=$(CARGO_TARGET_DIR) $(CARGO) run --quiet --locked --profile command --package eventide-manual -- $(SHARE)

# The libraries and the command can be built without these two tools.
$(SHARE)/man/man3/ev.3: $(shell find include packaging/manual -maxdepth 2 -type f) Cargo.toml
	@if command -v doxygen >/dev/null && command -v doxygen2man >/dev/null; \
		then packaging/manual/headers.sh include $(VERSION) $(OBJ)/doxygen $(SHARE); \
		else echo 'The reference of the headers is left out: it needs doxygen and doxygen2man.' >&2; fi
