/* Persistent timers of 10 to 50 ms, until a number of callbacks has run. */
#include "loop/loop.h"

static timer *timers;
static long count, wanted, calls, calls_of_first;
static int64_t start_cpu, spent;
static double most_calls_per_us;

TIMER_CALLBACK(on_tick)
{
    calls_of_first += self == timers;
    if (++calls == wanted) {
        spent = cpu_ns(0) - start_cpu;
        loop_stop();
    }
}

static void arm_all(void)
{
    uint64_t random = RANDOM_SEED;
    for (long i = 0; i < count; i++) {
        int64_t interval = random_delay(&random, 10 * MS, 50 * MS);
        timer_start_repeating(&timers[i], on_tick, interval);
        most_calls_per_us += 1.0 / interval;
    }
    start_cpu = cpu_ns(0);
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 2, "TIMERS CALLBACKS");
    check_library(LOOP_SYMBOL);
    count = parse_count(argv[1]);
    wanted = parse_count(argv[2]);

    loop_open();
    timers = allocate(count, sizeof *timers);
    int64_t start_wall = wall_ns();
    after(0, arm_all);
    loop_run();

    /* No faster than the intervals allow, and the first timer had about its share. */
    REQUIRE(calls >= wanted);
    REQUIRE(wanted <= most_calls_per_us * ((wall_ns() - start_wall) / 1000 + 10 * MS));
    REQUIRE(calls_of_first >= wanted / count / 5);
    report("ns", (double)spent / wanted);
    return 0;
}
