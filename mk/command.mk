# The `eventide` command. It looks for the libraries in ../lib, so it runs from $(OUT)/bin as it is.

COMMAND := $(CARGO_TARGET_DIR)/$(if $(TARGET),$(TARGET)/)command/eventide

.PHONY: command
command: $(OUT)/bin/eventide

# Other builds are for work on the libraries, and have it only by `make command`.
ifeq ($(PROFILE),release)
all: command
else
export CARGO_PROFILE_COMMAND_OPT_LEVEL := 0
endif

# The checks spend their time on the libraries.
check: export CARGO_PROFILE_COMMAND_OPT_LEVEL := 0

$(COMMAND): FORCE
	@CARGO_TARGET_DIR=$(CARGO_TARGET_DIR) $(CARGO) rustc --locked --package eventide-cli --profile command \
		$(if $(TARGET),--target $(TARGET)) -- $(COMMAND_LDFLAGS:%=-C link-arg=%)

$(OUT)/bin/eventide: $(COMMAND)
	@install -D $< $@
