# Installing under PREFIX, which the loader does not search unless it is told to.

# The folders of $(OUT) that are installed.
INSTALLED += lib include

.PHONY: install
install: all
	mkdir -p "$(DESTDIR)$(PREFIX)"
	cp -dR --remove-destination $(INSTALLED:%=$(OUT)/%) "$(DESTDIR)$(PREFIX)"
