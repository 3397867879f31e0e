/* How far the calls of a persistent 10 ms timer are from their schedule. Early counts as much as
 * late: a coarse clock must not pass for punctuality. */
#include "loop/loop.h"

#include <stdlib.h>

#define INTERVAL (10 * MS)
#define INTERVAL_NS (INTERVAL * 1000)

static timer ticker;
static long count, calls;
static int64_t *errors, due;

TIMER_CALLBACK(on_tick)
{
    (void)self;
    int64_t now = wall_ns();
    errors[calls] = llabs(now - due);
    /* A timer that misses a whole interval starts its schedule anew. */
    due = (now - due >= INTERVAL_NS ? now : due) + INTERVAL_NS;
    if (++calls == count)
        loop_stop();
}

static void arm(void)
{
    due = wall_ns() + INTERVAL_NS;
    timer_start_repeating(&ticker, on_tick, INTERVAL);
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 1, "CALLS");
    check_library(LOOP_SYMBOL);
    count = parse_count(argv[1]);
    errors = allocate(count, sizeof *errors);

    loop_open();
    after(1 * MS, arm);
    loop_run();

    REQUIRE(calls == count);
    report("median_ns", percentile(errors, count, 50));
    report("p99_ns", percentile(errors, count, 99));
    return 0;
}
