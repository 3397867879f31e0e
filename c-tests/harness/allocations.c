#include "allocations.h"

#include "sweep.h"

#include <dlfcn.h>
#include <limits.h>

#define ADD(counter, amount) __atomic_add_fetch(&(counter), (long)(amount), __ATOMIC_RELAXED)
#define GET(counter) __atomic_load_n(&(counter), __ATOMIC_RELAXED)

/* Three words, so that the block after it is never aligned to 16. */
struct header {
    _Alignas(8) size_t size;
    uint64_t unused, mark;
};

static const uint64_t LIVE = 0x6b636f6c62657669;
/* Larger requests fail, as they would on any machine. */
static const size_t LARGEST = SIZE_MAX > UINT32_MAX ? 1ULL << 40 : INT32_MAX;
enum { JUNK = 0xa5, JUNK_LIMIT = 64 * 1024, QUICK_RUNS = 400 };

static struct progress {
    long count;
    bool failed;
} own, *progress = &own;
static long blocks, bytes, first_failing, failing_count;

long live_blocks(void) {
    return GET(blocks);
}

long live_bytes(void) {
    return GET(bytes);
}

long allocation_count(void) {
    return GET(progress->count);
}

bool allocation_failed(void) {
    return GET(progress->failed);
}

void fail_allocations(long nth, long count) {
    first_failing = allocation_count() + nth;
    failing_count = count;
    if (count)
        progress->failed = false;
}

static bool must_fail(void) {
    long past = ADD(progress->count, 1) - first_failing;
    if (past < 0 || past >= failing_count)
        return false;
    __atomic_store_n(&progress->failed, true, __ATOMIC_RELAXED);
    return true;
}

/* Valgrind and AddressSanitizer do better on untouched blocks with nothing after them. */
static bool self_checking(void) {
#ifdef __SANITIZE_ADDRESS__
    return false;
#else
    return !under_valgrind();
#endif
}

static void scribble(void *block, size_t size) {
    if (self_checking())
        memset(block, JUNK, size < JUNK_LIMIT ? size : JUNK_LIMIT);
    /* Keeps an optimiser from dropping the writes before free(). */
    __asm__ volatile("" : : "r"(block) : "memory");
}

static struct header *header_of(void *block) {
    struct header *header = (struct header *)block - 1;
    if (header->mark != LIVE)
        FAIL("%p was freed twice, or did not come from the hooks", block);
    if (self_checking() && memcmp((char *)block + header->size, &LIVE, sizeof LIVE) != 0)
        FAIL("a block of %zu bytes was overrun", header->size);
    return header;
}

void *tracked_malloc(size_t size) {
    size_t trailer = self_checking() ? sizeof LIVE : 0;
    struct header *header =
        must_fail() || size > LARGEST ? NULL : malloc(sizeof *header + size + trailer);
    if (!header) {
        errno = ENOMEM;
        return NULL;
    }
    *header = (struct header){.size = size, .mark = LIVE};
    scribble(header + 1, size);
    memcpy((char *)(header + 1) + size, &LIVE, trailer);
    ADD(blocks, 1);
    ADD(bytes, size);
    return header + 1;
}

void tracked_free(void *block) {
    if (!block)
        return;
    struct header *header = header_of(block);
    ADD(blocks, -1);
    ADD(bytes, -header->size);
    scribble(header, sizeof *header + header->size);
    free(header);
}

/* Always moves the block, so that a pointer into the old one shows. */
void *tracked_realloc(void *block, size_t size) {
    void *moved = size ? tracked_malloc(size) : NULL;
    if (size && !moved)
        return NULL;
    if (block && moved) {
        size_t old = header_of(block)->size;
        memcpy(moved, block, old < size ? old : size);
    }
    tracked_free(block);
    return moved;
}

static void *libev_realloc(void *block, long size) {
    return tracked_realloc(block, (size_t)size);
}

static void set_libevent_hooks(void *allocate, void *resize, void *release) {
    ((void (*)(void *, void *, void *))dlsym(RTLD_DEFAULT, "event_set_mem_functions"))(allocate, resize, release);
}

void track_allocations(void) {
    void (*for_libev)(void *) = (void (*)(void *))dlsym(RTLD_DEFAULT, "ev_set_allocator");
    if (for_libev)
        for_libev(libev_realloc);
    else
        set_libevent_hooks(tracked_malloc, tracked_realloc, tracked_free);
}

static void (*meddler)(void);
static unsigned meddling_odds;
/* The arguments of the calls in progress. A hook has interrupted the first `interrupted` of them. */
static const void *arguments[1024];
static size_t argument_count, interrupted;

void push_argument(const void *argument) {
    CHECK_LT(argument_count, COUNT(arguments));
    arguments[argument_count++] = argument;
}

void pop_argument(void) {
    argument_count--;
}

bool may_free(const void *object) {
    for (size_t i = 0; i < interrupted; i++)
        if (arguments[i] == object)
            return false;
    return true;
}

static void meddle_now_and_then(void) {
    size_t outer = interrupted;
    interrupted = argument_count;
    if (rng_below(meddling_odds) == 0)
        meddler();
    interrupted = outer;
}

static void *meddling_malloc(size_t size) {
    meddle_now_and_then();
    return tracked_malloc(size);
}

static void *meddling_realloc(void *block, size_t size) {
    meddle_now_and_then();
    return tracked_realloc(block, size);
}

static void meddling_free(void *block) {
    tracked_free(block);
    meddle_now_and_then();
}

void meddle_in_allocations(void (*meddle)(void), unsigned one_in) {
    meddler = meddle;
    meddling_odds = one_in;
    set_libevent_hooks(meddling_malloc, meddling_realloc, meddling_free);
}

static long swept_nth, swept_count;

static void arm(void) {
    *progress = (struct progress){0};
    fail_allocations(swept_nth, swept_count);
}

static void sweep(void (*scenario)(void), long count, const char *manner) {
    progress = sweep_shared(sizeof *progress);
    swept_nth = swept_count = 0;
    sweep_run(arm, scenario, &progress->failed, "with no allocation failing");
    long total = progress->count, step = sweep_step(total, QUICK_RUNS);
    CHECK_GT(total, 0);
    swept_count = count;
    for (swept_nth = (step + 1) / 2; on_eventide() && swept_nth <= total; swept_nth += step)
        sweep_run(arm, scenario, &progress->failed, "with allocation %ld of %ld %s", swept_nth,
                  total, manner);
}

void sweep_allocations(void (*scenario)(void)) {
    sweep(scenario, 1, "failing");
}

void sweep_exhaustion(void (*scenario)(void)) {
    sweep(scenario, LONG_MAX, "and all later ones failing");
}
