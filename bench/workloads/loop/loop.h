/* One set of inline timer calls over three libraries, so that a timer workload is written once.
 * The build names the library's header in LOOP_HEADER.
 *
 * timer_arm takes a stopped timer, and timer_push_back a running one. timer_deadline requires a
 * running timer, and its results compare only within one callback. */
#include "../bench.h"

#include LOOP_HEADER

UNUSED TIMER_CALLBACK(must_not_fire)
{
    (void)self;
    fail(__FILE__, __LINE__, "a timer waits for its deadline");
}

static inline timer *new_timers(size_t count, timer_callback callback)
{
    timer *timers = allocate(count, sizeof *timers);
    for (size_t i = 0; i < count; i++)
        timer_init(&timers[i], callback);
    return timers;
}

static void (*next_step)(void);

TIMER_CALLBACK(take_step)
{
    (void)self;
    next_step();
}

/* Calls `step` from a callback, where every library counts delays from its cached time. */
static inline void after(int64_t delay, void (*step)(void))
{
    static timer stepper;
    if (!next_step)
        timer_init(&stepper, take_step);
    next_step = step;
    timer_arm(&stepper, delay);
}
