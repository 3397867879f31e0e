/* The longest gap between 1 ms heartbeats while the first deadline of many pushed-back timers
 * goes by. All share that deadline, which is the worst case for a queue of buckets. */
#include "loop/loop.h"

#define FIRST_DEADLINE (500 * MS)
#define WATCHED (FIRST_DEADLINE + 300 * MS)

static timer *timers, heartbeat;
static long count;
static int64_t arming_cpu, first_beat, last_beat, longest_gap, cpu_at_beat, longest_work;

TIMER_CALLBACK(on_heartbeat)
{
    (void)self;
    int64_t now = wall_ns();
    if (now - last_beat > longest_gap)
        longest_gap = now - last_beat;
    last_beat = now;
    int64_t cpu = cpu_ns(0);
    if (cpu - cpu_at_beat > longest_work)
        longest_work = cpu - cpu_at_beat;
    cpu_at_beat = cpu;
    if ((now - first_beat) / 1000 > WATCHED)
        loop_stop();
}

static void arm_and_push_back(void)
{
    int64_t start = cpu_ns(0);
    for (long i = 0; i < count; i++)
        timer_arm(&timers[i], FIRST_DEADLINE);
    for (long i = 0; i < count; i++)
        timer_push_back(&timers[i], 60 * SECONDS);
    arming_cpu = cpu_ns(0) - start;
    timer_start_repeating(&heartbeat, on_heartbeat, 1 * MS);
    first_beat = last_beat = wall_ns();
    cpu_at_beat = cpu_ns(0);
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 1, "TIMERS");
    check_library(LOOP_SYMBOL);
    count = parse_count(argv[1]);

    loop_open();
    timers = new_timers(count, must_not_fire);
    after(0, arm_and_push_back);
    loop_run();

    REQUIRE((last_beat - first_beat) / 1000 > WATCHED);
    report("gap_ns", longest_gap);
    report("gap_percent", 100.0 * longest_gap / arming_cpu);
    report("work_ns", longest_work);
    return 0;
}
