/* The timer workloads' view of libev. */
#include <ev.h>

#define LOOP_SYMBOL "ev_run"
#define TIMER_CALLBACK(name) \
    static void name(UNUSED struct ev_loop *owner, ev_timer *self, UNUSED int what)

typedef ev_timer timer;
typedef void (*timer_callback)(struct ev_loop *, ev_timer *, int);

static struct ev_loop *loop;

static inline void loop_open(void)
{
    REQUIRE(loop = ev_loop_new(EVBACKEND_EPOLL));
}

static inline void loop_run(void)
{
    ev_run(loop, 0);
}

static inline void loop_stop(void)
{
    ev_break(loop, EVBREAK_ALL);
}

static inline void timer_init(timer *t, timer_callback callback)
{
    ev_timer_init(t, callback, 0., 0.);
}

static inline void timer_arm(timer *t, int64_t delay)
{
    ev_timer_set(t, delay * 1e-6, 0.);
    ev_timer_start(loop, t);
}

static inline void timer_push_back(timer *t, int64_t delay)
{
    t->repeat = delay * 1e-6;
    ev_timer_again(loop, t);
}

static inline void timer_start_repeating(timer *t, timer_callback callback, int64_t interval)
{
    ev_timer_init(t, callback, interval * 1e-6, interval * 1e-6);
    ev_timer_start(loop, t);
}

static inline void timer_cancel(timer *t)
{
    ev_timer_stop(loop, t);
}

static inline int64_t timer_deadline(timer *t)
{
    REQUIRE(ev_is_active(t));
    return (int64_t)(ev_timer_remaining(loop, t) * 1e6);
}
