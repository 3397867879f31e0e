/* The memory of a burst of timers: for each one while armed, and what the library still holds
 * once all have fired. */
#include "loop/loop.h"

static timer *timers;
static long count, fired;
static int64_t empty, unarmed, armed, afterwards;

static void finish(void)
{
    afterwards = resident_bytes(0);
}

TIMER_CALLBACK(on_expiry)
{
    (void)self;
    if (++fired == count)
        after(100 * MS, finish);
}

static void arm_all(void)
{
    uint64_t random = RANDOM_SEED;
    for (long i = 0; i < count; i++)
        timer_arm(&timers[i], random_delay(&random, 100 * MS, 300 * MS));
    armed = resident_bytes(0);
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 1, "TIMERS");
    check_library(LOOP_SYMBOL);
    count = parse_count(argv[1]);

    loop_open();
    empty = resident_bytes(0);
    timers = new_timers(count, on_expiry);
    unarmed = resident_bytes(0);
    after(0, arm_all);
    loop_run();

    REQUIRE(fired == count && afterwards > 0);
    report("bytes_each", (double)(armed - empty) / count);
    report("peak_bytes", armed - unarmed);
    report("kept_bytes", afterwards - unarmed);
    return 0;
}
