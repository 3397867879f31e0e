# Installing and packaging: docs/install.md describes them.

DOC := $(OUT)/share/doc/eventide
CMAKE_FILES := $(patsubst packaging/cmake/%,$(LIB)/cmake/%,$(wildcard packaging/cmake/*/*))
DIST ?= build/dist
DIST_NAME = eventide-$(VERSION)-$(MACHINE)-linux

.PHONY: install uninstall deb dist

libraries: $(CMAKE_FILES)
command: $(DOC)/LICENSE $(DOC)/crates.txt

$(LIB)/cmake/%: packaging/cmake/%
	@install -D -m 644 $< $@

$(DOC)/LICENSE: LICENSE
	@install -D -m 644 $< $@

# $(call list_crates,PACKAGE,HEADING)
list_crates = $(CARGO) tree --locked --package $(1) --edges normal --prefix none --no-dedupe \
	--format '{p}: {l}, {r}' >$(OBJ)/crates && printf '\n%s\n\n' '$(2)' && grep -v '^eventide' $(OBJ)/crates | sort -u

$(DOC)/crates.txt: Cargo.lock mk/install.mk | $(OUT)/bin/eventide
	@mkdir -p $(@D) $(OBJ)
	@{ $(call list_crates,eventide,The libraries hold these crates:) && \
		$(call list_crates,eventide-cli,The command holds these crates:); } >$(OBJ)/crates.txt
	@mv $(OBJ)/crates.txt $@

# Under sudo it takes a finished build as it is: root seldom has the user's cargo, and would leave files of
# its own here.
install: $(if $(and $(SUDO_USER),$(wildcard $(OUT)/bin/eventide)),,all command)
	packaging/install.sh $(OUT) "$(PREFIX)" "$(DESTDIR)"

uninstall:
	packaging/uninstall.sh "$(PREFIX)" "$(DESTDIR)"

deb: portable
	packaging/deb.sh $(PORTABLE) $(VERSION) "$(DIST)"

dist: portable
	@rm -rf $(OBJ)/dist && mkdir -p "$(DIST)"
	packaging/install.sh $(PORTABLE) /$(DIST_NAME) $(OBJ)/dist
	tar -C $(OBJ)/dist --sort=name --owner=0 --group=0 --numeric-owner -czf "$(DIST)/$(DIST_NAME).tar.gz" $(DIST_NAME)
