# The benchmarks: docs/performance.md describes them.

BENCH_OUT := build/bench
BENCH_SRC := bench/workloads

# No include or library path of ours: a workload is built once, against the system's libraries.
# libev's header needs -fno-strict-aliasing, so every contender gets it.
BENCH_CC := $(CC) -O2 -g -std=gnu11 -D_GNU_SOURCE -fno-strict-aliasing -Wall -Wextra -Werror
BENCH_LIBS := -Wl,--as-needed -levent -levent_pthreads -levent_openssl -lssl -lcrypto -pthread
BENCH_SHARED := $(BENCH_OUT)/bench.o $(wildcard $(BENCH_SRC)/*.h $(BENCH_SRC)/loop/*.h)

# These are written over loop/loop.h, and built for each library.
BENCH_LOOPS := libevent libev libuv
BENCH_PORTABLE := timers expire tick pause footprint lateness
BENCH_SINGLE := $(filter-out bench service $(BENCH_PORTABLE),$(basename $(notdir $(wildcard $(BENCH_SRC)/*.c))))
BENCH_PROGRAMS := $(addprefix $(BENCH_OUT)/,$(BENCH_SINGLE) \
	$(foreach loop,$(BENCH_LOOPS),$(BENCH_PORTABLE:=-$(loop))) \
	$(basename $(notdir $(wildcard examples/http-server.c))))

$(BENCH_OUT)/%-libev: BENCH_LIBS := -lev
$(BENCH_OUT)/%-libuv: BENCH_LIBS := -luv

$(BENCH_OUT)/bench.o: $(BENCH_SRC)/bench.c $(BENCH_SRC)/bench.h
	@mkdir -p $(@D)
	@$(BENCH_CC) -c -o $@ $<

$(addprefix $(BENCH_OUT)/,$(BENCH_SINGLE)): $(BENCH_OUT)/%: $(BENCH_SRC)/%.c $(BENCH_SHARED)
	@$(BENCH_CC) -o $@ $< $(BENCH_OUT)/bench.o $(BENCH_LIBS)

define bench_portable_rule
$(BENCH_PORTABLE:%=$(BENCH_OUT)/%-$(1)): $(BENCH_OUT)/%-$(1): $(BENCH_SRC)/%.c $(BENCH_SHARED)
	@$(BENCH_CC) -DLOOP_HEADER='"$(1).h"' -o $$@ $$< $(BENCH_OUT)/bench.o $$(BENCH_LIBS)
endef
$(foreach loop,$(BENCH_LOOPS),$(eval $(call bench_portable_rule,$(loop))))

# The reference lacks what this one calls.
$(BENCH_OUT)/service: $(BENCH_SRC)/service.c $(BENCH_SHARED) | bench-library
	@$(BENCH_CC) -Iinclude -o $@ $< $(BENCH_OUT)/bench.o -Lbuild/release/lib -levent

$(BENCH_OUT)/http-server: examples/http-server.c
	@mkdir -p $(@D)
	@$(BENCH_CC) -o $@ $< $(BENCH_LIBS)

# The reference is found through LD_LIBRARY_PATH too, so that the loader does the same work.
$(BENCH_OUT)/reference:
	@mkdir -p $@
	@ln -sf "$$(pkg-config --variable=libdir libevent)"/libevent*-2.1.so.7 \
		"$$(realpath -s "$$($(CC) -print-file-name=libev.so.4)")" $@

BENCH_RUN = python3 -m bench $(if $(PEERS),--peers '$(PEERS)') $(if $(ROUNDS),--rounds $(ROUNDS)) \
	$(foreach pattern,$(ROWS),'$(pattern)')

.PHONY: bench bench-quick bench-noise bench-programs bench-library

bench-programs: $(BENCH_PROGRAMS) $(BENCH_OUT)/service $(BENCH_OUT)/reference

bench-library:
	@$(MAKE) --no-print-directory PROFILE=release all

bench-quick: ROUNDS ?= 3
bench bench-quick: bench-library bench-programs
	@$(BENCH_RUN)

bench-noise: bench-programs
	@$(BENCH_RUN) --noise

# A copy of the source with bench/no_probe.rs in the place of src/probe.
.PHONY: bench-no-probe
bench-no-probe:
	@mkdir -p $(BENCH_OUT)/no-probe && rm -rf $(BENCH_OUT)/no-probe/src
	@cp -a --parents Cargo.* Makefile build.rs mk src include cli packaging c-tests/abi $(BENCH_OUT)/no-probe
	@rm -r $(BENCH_OUT)/no-probe/src/probe && cp bench/no_probe.rs $(BENCH_OUT)/no-probe/src/probe.rs
	@$(MAKE) --no-print-directory -C $(BENCH_OUT)/no-probe PROFILE=release libraries
