/* The timer workloads' view of libevent. */
#include <event2/event.h>
#include <event2/event_struct.h>

#define LOOP_SYMBOL "event_base_new"
#define TIMER_CALLBACK(name) \
    static void name(UNUSED evutil_socket_t fd, UNUSED short what, void *self)

typedef struct event timer;
typedef event_callback_fn timer_callback;

static struct event_base *loop;

static inline void loop_open(void)
{
    REQUIRE(loop = event_base_new());
}

static inline void loop_run(void)
{
    REQUIRE(event_base_dispatch(loop) >= 0);
}

static inline void loop_stop(void)
{
    event_base_loopbreak(loop);
}

static inline void timer_init(timer *t, timer_callback callback)
{
    REQUIRE(event_assign(t, loop, -1, 0, callback, t) == 0);
}

static inline void timer_arm(timer *t, int64_t delay)
{
    struct timeval span = {delay / SECONDS, delay % SECONDS};
    REQUIRE(event_add(t, &span) == 0);
}

static inline void timer_push_back(timer *t, int64_t delay)
{
    timer_arm(t, delay);
}

static inline void timer_start_repeating(timer *t, timer_callback callback, int64_t interval)
{
    REQUIRE(event_assign(t, loop, -1, EV_PERSIST, callback, t) == 0);
    timer_arm(t, interval);
}

static inline void timer_cancel(timer *t)
{
    REQUIRE(event_del(t) == 0);
}

static inline int64_t timer_deadline(timer *t)
{
    struct timeval due;
    REQUIRE(event_pending(t, EV_TIMEOUT, &due));
    return due.tv_sec * SECONDS + due.tv_usec;
}
