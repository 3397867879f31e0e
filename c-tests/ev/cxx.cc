// ev.h in C++, and exceptions that leave callbacks.
// test-backends: epoll
#include "harness.h"

#include <ev.h>
#include <stdexcept>

TEST(arguments_have_defaults_and_only_calls_that_run_callbacks_may_throw) {
    struct ev_loop *loop = ev_loop_new();
    static_assert(noexcept(ev_now(loop)) && noexcept(ev_break(loop)) && !noexcept(ev_run(loop)), "");
    CHECK_EQ(ev_run(loop), 0);
    ev_loop_destroy(loop);
}

static void throw_from_watcher(struct ev_loop *, ev_timer *, int) { throw std::runtime_error("timer"); }
static void throw_from_once(int, void *) { throw std::runtime_error("once"); }

TEST(an_exception_passes_through_the_loop_which_then_goes_on) {
    LEAKS("a call of ev_run that never returned still holds the emptied loop");
    struct ev_loop *loop = ev_loop_new();
    ev_timer timer;
    ev_timer_init(&timer, throw_from_watcher, -1., 0.);
    ev_timer_start(loop, &timer);
    ev_once(loop, -1, 0, 0., throw_from_once, nullptr);
    for (const char *expected : {"timer", "once"}) {
        try {
            ev_run(loop);
            FAIL("nothing was thrown");
        } catch (const std::runtime_error &error) {
            CHECK_STR(error.what(), expected);
        }
    }
    CHECK_EQ(ev_run(loop), 0);
    ev_loop_destroy(loop);
}
