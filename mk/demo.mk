# `make demo` builds examples/demo.c against our headers and library, and runs it.

.PHONY: demo
demo: libraries
	$(CC) -O2 $(WARNINGS) -I$(OUT)/include -o $(OUT)/demo examples/demo.c -L$(LIB) -levent -Wl,-rpath,'$$ORIGIN/lib'
	@$(OUT)/demo
