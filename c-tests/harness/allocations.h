/* An allocator for the library under test that counts, checks and fails on request. */
#ifndef HARNESS_ALLOCATIONS_H
#define HARNESS_ALLOCATIONS_H

#include "harness.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Installs the allocator through event_set_mem_functions or ev_set_allocator. Call it before the
 * library allocates. Blocks are aligned to 8 bytes and no more, start and end their life filled
 * with junk, and fail the case if they are overrun or were not handed out here.
 */
void track_allocations(void);

/* The same for libevent, but one call in `one_in`, by the seeded numbers, also runs `meddle`. */
void meddle_in_allocations(void (*meddle)(void), unsigned one_in);

/* A hook need not be able to free an argument of the call that it interrupts. This makes such a call. */
#define CALL_ON(argument, ...) (push_argument(argument), (void)(__VA_ARGS__), pop_argument())
void push_argument(const void *argument);
void pop_argument(void);
/* False only under a hook that has interrupted a `CALL_ON(object, ...)`. */
bool may_free(const void *object);

/* The allocator itself. Memory that the library hands to the caller goes back by `tracked_free`. */
void *tracked_malloc(size_t size);
void *tracked_realloc(void *block, size_t size);
void tracked_free(void *block);

long live_blocks(void);
long live_bytes(void);
/* How many allocations were asked for so far. */
long allocation_count(void);

/* Fails the `nth` allocation from now (1 is the next) and `count` - 1 after it. (0, 0) stops. */
void fail_allocations(long nth, long count);
/* Whether any allocation was made to fail since `fail_allocations`, or in this run of a sweep. */
bool allocation_failed(void);

/*
 * Runs `scenario` once with no failure, and then with the Nth allocation failing, for every N.
 * Each run is a fresh child of the case, with tracking on, so the case itself must not have used
 * the library. After each, no block and no descriptor may be left. The reference gets only the
 * first run, because it does not survive the others.
 */
void sweep_allocations(void (*scenario)(void));
/* The same, but every allocation from the Nth on fails. */
void sweep_exhaustion(void (*scenario)(void));

/* Lets a run of a sweep end in abort() once it met its fault, as libev's manual allows. */
void sweep_allows_abort(void);

#ifdef __cplusplus
}
#endif

#endif
