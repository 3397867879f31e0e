# The build that the packages hold: the same code, linked against an old glibc. docs/install.md describes it.

OLDEST_GLIBC := 2.17
PORTABLE ?= $(OUT)-portable
MACHINE = $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

# SYSROOT names another tree to link against, and `SYSROOT=/` takes this machine's own C library.
OLD_GLIBC := build/conda/glibc-$(OLDEST_GLIBC)
SYSROOT ?=
LINK_ROOT = $(abspath $(or $(SYSROOT),$(OLD_GLIBC)/$(MACHINE)-conda-linux-gnu/sysroot))

# The compiler's own libgcc_s may need a newer glibc. The target machine has one that suits it.
PORTABLE_LDFLAGS = $(if $(filter /,$(SYSROOT)),,--sysroot=$(LINK_ROOT) -B$(LINK_ROOT)/usr/lib64 \
	-L$(LINK_ROOT)/usr/lib64 -L$(LINK_ROOT)/lib64 -Xlinker --allow-shlib-undefined)

.PHONY: portable
portable: $(if $(SYSROOT),,$(OLD_GLIBC)/ready)
	@mkdir -p $(PORTABLE)/obj && echo '$(LINK_ROOT)' | cmp -s - $(PORTABLE)/obj/sysroot || \
		{ rm -rf $(PORTABLE) && mkdir -p $(PORTABLE)/obj && echo '$(LINK_ROOT)' >$(PORTABLE)/obj/sysroot; }
	@$(MAKE) --no-print-directory OUT=$(PORTABLE) LDFLAGS='$(LDFLAGS) $(PORTABLE_LDFLAGS)' \
		COMMAND_LDFLAGS='$(PORTABLE_LDFLAGS)' all command
	$(if $(SYSROOT),,@packaging/needs-glibc.sh $(PORTABLE) $(OLDEST_GLIBC) >/dev/null)

$(OLD_GLIBC)/ready:
	$(if $(filter x86_64 aarch64,$(MACHINE)),,$(error conda-forge has no old glibc for $(MACHINE): give a SYSROOT))
	@mk/conda.sh $(@D) sysroot_linux-$(subst x86_64,64,$(MACHINE))=$(OLDEST_GLIBC)
