/* Decides which call meets which fault. */
#include "faults.h"

#include "injection.h"
#include "sweep.h"

#include <limits.h>

#define ADD(counter, amount) __atomic_add_fetch(&(counter), amount, __ATOMIC_RELAXED)
#define GET(value) __atomic_load_n(&(value), __ATOMIC_RELAXED)

enum { MAX_CALLS = 20000, MAX_NAMES = 64, QUICK_RUNS = 40 };

/* In the order of the bits of `enum fault_set`. */
static const int FAULTS[] = {EINTR, EAGAIN, EMFILE, ENOMEM, ECONNRESET, SHORT_COUNT};

/* Names are literals in this binary, so their addresses hold across fork. */
static struct call {
    const char *name;
    unsigned possible;
} *recording;

static struct progress {
    long count;
    int injected;
    bool met;
} own, *progress = &own;

static struct {
    const char *name;
    long count;
} tallies[MAX_NAMES];

/* `remaining` calls that match get `fault`, after `skipped` others that match. */
static struct plan {
    const char *name;
    unsigned needs;
    int fault;
    long skipped, remaining;
} plan, next_plan;

static long spin_limit = LONG_MAX;

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static void tally(const char *name) {
    for (int i = 0; i < MAX_NAMES; i++) {
        const char *found = NULL;
        if (__atomic_compare_exchange_n(&tallies[i].name, &found, name, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED) ||
            found == name) {
            ADD(tallies[i].count, 1);
            return;
        }
    }
}

long calls_made(const char *name) {
    long count = 0;
    for (int i = 0; i < MAX_NAMES && GET(tallies[i].name); i++)
        if (starts_with(GET(tallies[i].name), name))
            count += GET(tallies[i].count);
    return count;
}

int fault_for(const char *name, unsigned possible) {
    long count = ADD(progress->count, 1);
    tally(name);
    if (count > GET(spin_limit)) {
        spin_limit = LONG_MAX;
        FAIL("a busy loop: %ld system calls, the last one %s", count, name);
    }
    if (recording && count <= MAX_CALLS)
        recording[count - 1] = (struct call){name, possible};
    if (GET(plan.remaining) <= 0 || !starts_with(name, plan.name) || (plan.needs & ~possible))
        return 0;
    if (ADD(plan.skipped, -1) >= 0 || ADD(plan.remaining, -1) < 0)
        return 0;
    __atomic_store_n(&progress->injected, plan.fault, __ATOMIC_RELAXED);
    progress->met = true;
    return plan.fault;
}

void fail_calls(const char *name, int fault, long count) {
    plan = (struct plan){.name = name, .fault = fault, .remaining = count};
}

int injected_fault(void) {
    return GET(progress->injected);
}

bool fault_is_harmless(void) {
    int fault = injected_fault();
    return fault == 0 || fault == EINTR || fault == EAGAIN || fault == SHORT_COUNT;
}

static void arm(void) {
    *progress = (struct progress){0};
    plan = next_plan;
}

static long earlier_like(const struct call *calls, long index, unsigned bit) {
    long count = 0;
    for (long i = 0; i < index; i++)
        count += starts_with(calls[i].name, calls[index].name) && (calls[i].possible & bit);
    return count;
}

void sweep_system_calls(void (*scenario)(void)) {
    struct call *calls = recording = sweep_shared(MAX_CALLS * sizeof *calls);
    progress = sweep_shared(sizeof *progress);
    next_plan = (struct plan){0};
    sweep_run(arm, scenario, &progress->met, "with no fault");
    recording = NULL;

    long total = progress->count, choices = 0, choice = 0;
    CHECK_GT(total, 0);
    CHECK_LE(total, MAX_CALLS);
    spin_limit = 20 * total + 5000;
    for (long i = 0; i < total; i++)
        choices += __builtin_popcount(calls[i].possible);
    long step = sweep_step(choices, QUICK_RUNS);

    for (long i = 0; on_eventide() && i < total; i++)
        for (unsigned kind = 0; kind < COUNT(FAULTS); kind++) {
            if (!(calls[i].possible & 1u << kind))
                continue;
            long skipped = earlier_like(calls, i, 1u << kind);
            if (choice++ % step != step / 2 && (skipped > 0 || under_valgrind()))
                continue;
            next_plan = (struct plan){calls[i].name, 1u << kind, FAULTS[kind], skipped, 1};
            sweep_run(arm, scenario, &progress->met, "with '%s' at %s number %ld",
                      FAULTS[kind] == SHORT_COUNT ? "a short count" : strerror(FAULTS[kind]),
                      calls[i].name, skipped + 1);
        }
    spin_limit = LONG_MAX;
}
