/* The timer workloads' view of libuv, whose delays are whole milliseconds. */
#include <uv.h>

#define LOOP_SYMBOL "uv_run"
#define TIMER_CALLBACK(name) static void name(uv_timer_t *self)

typedef uv_timer_t timer;
typedef uv_timer_cb timer_callback;

static uv_loop_t *loop;

static inline uint64_t whole_ms(int64_t delay)
{
    return (uint64_t)(delay + MS - 1) / MS;
}

static inline void loop_open(void)
{
    REQUIRE(loop = uv_default_loop());
}

static inline void loop_run(void)
{
    uv_run(loop, UV_RUN_DEFAULT);
}

static inline void loop_stop(void)
{
    uv_stop(loop);
}

static inline void timer_init(timer *t, timer_callback callback)
{
    REQUIRE(uv_timer_init(loop, t) == 0);
    t->timer_cb = callback;
}

static inline void timer_arm(timer *t, int64_t delay)
{
    REQUIRE(uv_timer_start(t, t->timer_cb, whole_ms(delay), 0) == 0);
}

static inline void timer_push_back(timer *t, int64_t delay)
{
    timer_arm(t, delay);
}

static inline void timer_start_repeating(timer *t, timer_callback callback, int64_t interval)
{
    REQUIRE(uv_timer_init(loop, t) == 0);
    REQUIRE(uv_timer_start(t, callback, whole_ms(interval), whole_ms(interval)) == 0);
}

static inline void timer_cancel(timer *t)
{
    REQUIRE(uv_timer_stop(t) == 0);
}

static inline int64_t timer_deadline(timer *t)
{
    REQUIRE(uv_is_active((uv_handle_t *)t));
    return (int64_t)uv_timer_get_due_in(t) * MS;
}
