# `make` builds the libraries and lays them out under build/PROFILE as they are installed.
# The other targets live in mk/, one subject a file.

PREFIX ?= /opt/eventide
PROFILE ?= release
CARGO ?= cargo
OBJCOPY ?= objcopy
NM ?= nm
# A Rust target triple when cross-compiling, and extra flags for rustc and for the link.
TARGET ?=
RUSTC_FLAGS ?=
LDFLAGS ?=

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
OUT ?= build/$(PROFILE)
LIB := $(OUT)/lib
OBJ := $(OUT)/obj
CARGO_TARGET_DIR ?= target
ARCHIVE := $(CARGO_TARGET_DIR)/$(if $(TARGET),$(TARGET)/)$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))/libeventide.a
WARNINGS := -Wall -Wextra -Werror

.PHONY: all libraries clean headers FORCE
.DELETE_ON_ERROR:
all: libraries

# lib/ and include/ alone. Each ABI adds its files in mk/.
libraries: $(OUT)/include

# Cargo knows what is out of date.
$(ARCHIVE): FORCE
	@mkdir -p $(OBJ) && CARGO_TARGET_DIR=$(CARGO_TARGET_DIR) $(CARGO) rustc --locked --package eventide --lib \
		--crate-type staticlib --profile $(PROFILE) $(if $(TARGET),--target $(TARGET)) \
		--message-format json-render-diagnostics -- -C force-unwind-tables=yes $(RUSTC_FLAGS) >$(OBJ)/cargo.json

# build.rs wrote the headers to a folder that cargo chose. Unchanged ones keep their date, so that the C tests
# are not compiled again.
$(OUT)/include: $(ARCHIVE)
	@new="$$(sed -n 's|.*"out_dir":"\([^"]*/eventide-[0-9a-f]*/out\)".*|\1|p' $(OBJ)/cargo.json)/include"; \
		if diff -r "$$new" $@ >/dev/null 2>&1; then touch $@; else rm -rf $@ && cp -r "$$new" $@; fi

# Refreshes the committed copy of the headers.
headers: $(OUT)/include
	rm -rf include && cp -r $< include

$(OBJ)/unwind.o: src/sys/unwind.c
	@mkdir -p $(@D)
	@$(CC) -O2 -fPIC $(WARNINGS) -c -o $@ $<

# $(OBJ)/NAME.symbols lists what a library exports, one symbol a line.
$(OBJ)/%.map: $(OBJ)/%.symbols
	@{ echo '{ global:'; sed 's/$$/;/' $<; echo 'local: *; };'; } >$@

# $(call declared,HEADERS) prints the symbols that the archive defines and those headers mention.
declared = cat $(1) | tr -cs 'A-Za-z0-9_' '\n' | sort -u >$@.words && \
	$(NM) --defined-only --extern-only $(ARCHIVE) 2>/dev/null | awk '$$3 ~ /^(ev|bufferevent|libevent)/ { print $$3 }' | \
	sort -u | comm -12 - $@.words

# $(call link_shared,NAME,FLAGS) links $@ with the exports of $(OBJ)/NAME.symbols.
link_shared = mkdir -p $(@D) && $(CC) -shared -o $@ -Wl,-soname,$(@F),--version-script=$(OBJ)/$(1).map \
	-Wl,--gc-sections,-z,now,-z,relro,-z,noexecstack,-Bsymbolic-functions,--build-id $(NO_UNDEFINED) \
	$$(sed 's/^/-Wl,-u,/' $(OBJ)/$(1).symbols) $(OBJ)/unwind.o $(ARCHIVE) $(2) $(LDFLAGS) \
	-Wl,--as-needed $(SYSTEM_LIBS)
# Before 2.34, glibc keeps these apart.
SYSTEM_LIBS := -lpthread -ldl
NO_UNDEFINED ?= -Wl,-z,defs

# $(call link_static,NAME,FLAGS) prelinks $@ with only those exports global, so that it cannot clash with
# another Rust archive in the same program.
link_static = mkdir -p $(@D) && $(CC) -r -nostdlib -o $(OBJ)/$(1).o -Wl,--gc-sections,--force-group-allocation \
	$$(sed 's/^/-Wl,-u,/' $(OBJ)/$(1).symbols) $(OBJ)/unwind.o $(ARCHIVE) $(2) && \
	$(OBJCOPY) --keep-global-symbols=$(OBJ)/$(1).symbols -R .llvmbc -R .llvmcmd $(OBJ)/$(1).o && \
	rm -f $@ && $(AR) rcs $@ $(OBJ)/$(1).o

# $(call pkg_config,VERSION,LIBS,MORE LINES,MORE STATIC LIBS) writes $@. It finds the prefix from its own place.
pkg_config = mkdir -p $(@D) && printf '%s\n' 'prefix=$${pcfiledir}/../..' 'libdir=$${prefix}/lib' \
	'includedir=$${prefix}/include' '' 'Name: $(basename $(@F))' \
	'Description: $(basename $(@F)) as provided by eventide $(VERSION)' 'Version: $(1)' \
	'Libs: -L$${libdir} $(2)' 'Libs.private: $(strip $(4) $(SYSTEM_LIBS))' 'Cflags: -I$${includedir}' $(3) >$@

clean:
	rm -rf build $(CARGO_TARGET_DIR)

include $(wildcard mk/*.mk)
