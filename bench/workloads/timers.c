/* Moves timers that never fire. "rearm" pushes a random one back to 60 s; "churn" cancels a
 * random one and arms it for 30 to 90 s; "both" measures one after the other. */
#include "loop/loop.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static timer *timers;
static uint32_t count;
static long operations;
static bool do_rearm, do_churn, finished;

static void arm_all(void)
{
    uint64_t random = RANDOM_SEED;
    for (uint32_t i = 0; i < count; i++)
        timer_arm(&timers[i], random_delay(&random, 30 * SECONDS, 60 * SECONDS));
}

/* Every timer still runs, and the one moved last is due with a fresh timer of the same delay. */
static void verify(timer *last, int64_t delay)
{
    timer *control = new_timers(1, must_not_fire);
    timer_arm(control, delay);
    int64_t due = timer_deadline(control);
    REQUIRE(llabs(timer_deadline(last) - due) < 100 * MS);
    for (uint32_t i = 0; i < count; i++)
        REQUIRE(llabs(timer_deadline(&timers[i]) - due) < 61 * SECONDS);
    timer_cancel(control);
}

static void rearm(void)
{
    uint64_t random = ~RANDOM_SEED;
    timer *chosen = NULL;
    int64_t start = cpu_ns(0);
    for (long left = operations; left > 0; left--) {
        chosen = &timers[random_below(&random, count)];
        timer_push_back(chosen, 60 * SECONDS);
    }
    report("rearm_ns", (double)(cpu_ns(0) - start) / operations);
    verify(chosen, 60 * SECONDS);
}

static void churn(void)
{
    uint64_t random = RANDOM_SEED / 3;
    timer *chosen = NULL;
    int64_t delay = 0;
    int64_t start = cpu_ns(0);
    for (long left = operations; left > 0; left--) {
        chosen = &timers[random_below(&random, count)];
        delay = random_delay(&random, 30 * SECONDS, 90 * SECONDS);
        timer_cancel(chosen);
        timer_arm(chosen, delay);
    }
    report("churn_ns", (double)(cpu_ns(0) - start) / operations);
    verify(chosen, delay);
}

static void measure(void)
{
    if (do_rearm)
        rearm();
    if (do_churn)
        churn();
    finished = true;
    loop_stop();
}

static void prepare(void)
{
    arm_all();
    after(1 * MS, measure);
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 3, "rearm|churn|both TIMERS OPERATIONS");
    check_library(LOOP_SYMBOL);
    bool both = strcmp(argv[1], "both") == 0;
    do_rearm = both || strcmp(argv[1], "rearm") == 0;
    do_churn = both || strcmp(argv[1], "churn") == 0;
    REQUIRE(do_rearm || do_churn);
    count = parse_count(argv[2]);
    operations = parse_count(argv[3]);

    loop_open();
    timers = new_timers(count, must_not_fire);
    after(0, prepare);
    loop_run();
    REQUIRE(finished);
    return 0;
}
