/* Arms timers at random over 200 ms and runs until all have fired. Both halves are measured. */
#include "loop/loop.h"

#define SPREAD (200 * MS)

static timer *timers;
static long count, fired;
static uint64_t fired_sum;
static int64_t start_cpu;

/* A sum of these tells a missed or repeated timer without touching memory for each one. */
static uint64_t fingerprint(const void *address)
{
    return (uint64_t)(uintptr_t)address * (uintptr_t)address;
}

TIMER_CALLBACK(on_expiry)
{
    fired++;
    fired_sum += fingerprint(self);
}

static void arm_all(void)
{
    uint64_t random = RANDOM_SEED;
    start_cpu = cpu_ns(0);
    for (long i = 0; i < count; i++)
        timer_arm(&timers[i], random_delay(&random, 0, SPREAD));
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 1, "TIMERS");
    check_library(LOOP_SYMBOL);
    count = parse_count(argv[1]);

    loop_open();
    timers = new_timers(count, on_expiry);
    int64_t start_wall = wall_ns();
    after(0, arm_all);
    loop_run();
    int64_t spent = cpu_ns(0) - start_cpu;

    REQUIRE((wall_ns() - start_wall) / 1000 > SPREAD * 9 / 10);
    for (long i = 0; i < count; i++)
        fired_sum -= fingerprint(&timers[i]);
    REQUIRE(fired == count && fired_sum == 0);
    report("ns", (double)spent / count);
    return 0;
}
