/* The steps of ev_run: order, nesting, breaks, references and hooks. */
#include "support.h"

TEST(an_empty_loop_polls_once_and_returns_false) {
    struct ev_loop *loop = new_loop();
    CHECK_EQ(ev_iteration(loop), 0);
    CHECK_EQ(ev_run(loop, 0), 0);
    CHECK_EQ(ev_iteration(loop), 1);
    CHECK_EQ(ev_depth(loop), 0);
    finish(loop);
}

TEST(one_iteration_runs_each_type_in_its_place) {
    struct ev_loop *loop = new_loop();
    int fds[2];
    ev_io io;
    ev_timer timer;
    ev_periodic periodic;
    ev_check check;
    ev_prepare prepare;
    ev_fork forked;
    ev_idle idle;
    ev_signal one, two;
    ev_async first, second;
    readable_pair(fds);
    watch_fd(loop, &io, "io", fds[0], EV_READ);
    start_timer(loop, &timer, "timer", -1., 0.);
    (void)NAMED(&periodic, "periodic");
    ev_periodic_set(&periodic, 1., 0., 0);
    ev_periodic_start(loop, &periodic);
    ev_check_start(loop, NAMED(&check, "check"));
    ev_prepare_start(loop, NAMED(&prepare, "prepare"));
    ev_fork_start(loop, NAMED(&forked, "fork"));
    ev_idle_start(loop, NAMED(&idle, "idle"));
    watch_signal(loop, &one, "usr1", SIGUSR1);
    watch_signal(loop, &two, "usr2", SIGUSR2);
    ev_async_start(loop, NAMED(&first, "first"));
    ev_async_start(loop, NAMED(&second, "second"));
    raise(SIGUSR2);
    raise(SIGUSR1);
    ev_async_send(loop, &second);
    ev_async_send(loop, &first);
    CHECK(ev_run(loop, EVRUN_ONCE));
    CHECK_JOURNAL("prepare first second usr1 usr2 check periodic timer io");
    ev_io_stop(loop, &io);
    CHECK(ev_run(loop, EVRUN_ONCE));
    CHECK_JOURNAL("prepare check idle");
    CHECK_EQ(last_revents, EV_IDLE);
    ev_loop_fork(loop);
    step(loop);
    CHECK(!strncmp(journal, "fork prepare check", 18));
    finish(loop);
}

TEST(idle_watchers_yield_to_events_of_their_priority_and_above) {
    struct ev_loop *loop = new_loop();
    ev_idle high, same, low;
    ev_timer timer;
    (void)NAMED(&high, "high");
    ev_set_priority(&high, 1);
    ev_idle_start(loop, &high);
    ev_idle_start(loop, NAMED(&same, "same"));
    (void)NAMED(&low, "low");
    ev_set_priority(&low, -1);
    ev_idle_start(loop, &low);
    start_timer(loop, &timer, "timer", -1., 0.);
    step(loop);
    CHECK_JOURNAL("high timer");
    step(loop);
    CHECK_JOURNAL("high");
    ev_idle_stop(loop, &high);
    start_timer(loop, &timer, "timer", -1., 0.);
    step(loop);
    CHECK_JOURNAL("timer");
    step(loop);
    CHECK_JOURNAL("same");
    ev_idle_stop(loop, &same);
    ev_run(loop, EVRUN_ONCE);
    CHECK_JOURNAL("low");
    finish(loop);
}

static void break_one(struct ev_loop *loop, UNUSED ev_watcher *w, UNUSED int revents) {
    jot_word("break");
    ev_break(loop, EVBREAK_ONE);
}

TEST(a_break_lets_the_pending_callbacks_finish) {
    struct ev_loop *loop = new_loop();
    ev_idle rest, breaker;
    ev_idle_start(loop, NAMED(&rest, "rest"));
    ev_init((ev_watcher *)&breaker, break_one);
    ev_idle_start(loop, &breaker);
    CHECK(ev_run(loop, 0));
    CHECK_JOURNAL("break rest");
    finish(loop);
}

TEST(a_break_before_the_poll_skips_it) {
    struct ev_loop *loop = new_loop();
    ev_prepare breaker;
    ev_check check;
    ev_init((ev_watcher *)&breaker, break_one);
    ev_prepare_start(loop, &breaker);
    ev_check_start(loop, NAMED(&check, "check"));
    CHECK(ev_run(loop, 0));
    CHECK_JOURNAL("break");
    CHECK_EQ(ev_iteration(loop), 0);
    finish(loop);
}

TEST(a_break_outside_the_loop_is_forgotten) {
    struct ev_loop *loop = new_loop();
    ev_timer timer;
    start_timer(loop, &timer, "timer", 0.002, 0.);
    ev_break(loop, EVBREAK_ALL);
    CHECK_EQ(ev_run(loop, 0), 0);
    CHECK_JOURNAL("timer");
    finish(loop);
}

static int how, calls;

static void nest(struct ev_loop *loop, ev_idle *w, UNUSED int revents) {
    switch (++calls) {
    case 1:
        CHECK_EQ(ev_depth(loop), 1);
        ev_run(loop, 0);
        jot_word("inner-done");
        break;
    case 2:
        CHECK_EQ(ev_depth(loop), 2);
        ev_break(loop, how == EVBREAK_CANCEL ? EVBREAK_ALL : how);
        if (how == EVBREAK_CANCEL) ev_break(loop, how);
        break;
    default:
        jot_word(ev_depth(loop) == 1 ? "outer-again" : "inner-again");
        ev_idle_stop(loop, w);
    }
}

static void run_nested(int kind) {
    struct ev_loop *loop = new_loop();
    ev_idle idle;
    how = kind, calls = 0;
    ev_idle_init(&idle, nest);
    ev_idle_start(loop, &idle);
    ev_run(loop, 0);
    CHECK_EQ(ev_depth(loop), 0);
    finish(loop);
}

TEST(a_break_leaves_one_level_or_all_or_is_withdrawn) {
    run_nested(EVBREAK_ONE);
    CHECK_JOURNAL("inner-done outer-again");
    run_nested(EVBREAK_ALL);
    CHECK_JOURNAL("inner-done");
    run_nested(EVBREAK_CANCEL);
    CHECK_JOURNAL("inner-again inner-done");
}

TEST(an_unreferenced_watcher_runs_but_does_not_keep_the_loop) {
    struct ev_loop *loop = new_loop();
    ev_timer far;
    ev_check check;
    start_timer(loop, &far, "far", 1000., 0.);
    ev_check_start(loop, NAMED(&check, "check"));
    ev_unref(loop);
    ev_unref(loop);
    CHECK_EQ(ev_run(loop, 0), 0);
    CHECK_JOURNAL("check");
    ev_ref(loop);
    CHECK(ev_run(loop, EVRUN_NOWAIT));
    finish(loop);
}

static void hold_back(struct ev_loop *loop) { jot_word(ev_pending_count(loop) ? "some" : "none"); }
static void release(UNUSED struct ev_loop *loop) { jot_word("release"); }
static void acquire(UNUSED struct ev_loop *loop) { jot_word("acquire"); }

TEST(hooks_surround_the_poll_and_replace_the_invocation) {
    struct ev_loop *loop = new_loop();
    ev_check check;
    ev_check_start(loop, NAMED(&check, "check"));
    ev_set_invoke_pending_cb(loop, hold_back);
    ev_set_loop_release_cb(loop, release, acquire);
    step(loop);
    CHECK_JOURNAL("none release acquire some");
    ev_invoke_pending(loop);
    CHECK_JOURNAL("check");
    ev_set_invoke_pending_cb(loop, ev_invoke_pending);
    ev_set_loop_release_cb(loop, NULL, NULL);
    step(loop);
    CHECK_JOURNAL("check");
    finish(loop);
}

TEST(the_io_collect_interval_spaces_the_polls) {
    struct ev_loop *loop = new_loop();
    int fds[2];
    ev_io io;
    readable_pair(fds);
    watch_fd(loop, &io, "io", fds[0], EV_READ);
    ev_set_io_collect_interval(loop, 0.02);
    double started = now_ms();
    ev_now_update(loop);
    for (int i = 0; i < 3; i++) ev_run(loop, EVRUN_ONCE);
    CHECK(now_ms() - started >= 55);
    CHECK_JOURNAL("io io io");
    finish(loop);
}

TEST(the_io_collect_interval_does_not_hold_up_timers) {
    struct ev_loop *loop = new_loop();
    ev_timer timer;
    ev_set_io_collect_interval(loop, 1000.);
    start_timer(loop, &timer, "timer", 0.01, 0.);
    ev_run(loop, 0);
    CHECK_JOURNAL("timer");
    finish(loop);
}

TEST(the_timeout_collect_interval_gathers_timers) {
    struct ev_loop *loop = new_loop();
    ev_timer a, b;
    ev_set_timeout_collect_interval(loop, 0.05);
    start_timer(loop, &a, "a", 0.005, 0.);
    start_timer(loop, &b, "b", 0.03, 0.);
    ev_run(loop, EVRUN_ONCE);
    CHECK_JOURNAL("a b");
    finish(loop);
}

static void once_done(int revents, void *name) {
    last_revents = revents;
    jot_word(name);
}

TEST(once_reports_what_came_first_and_cleans_up) {
    struct ev_loop *loop = new_loop();
    int fds[2];
    readable_pair(fds);
    ev_once(loop, fds[0], EV_READ, 1000., once_done, "read");
    CHECK_EQ(ev_run(loop, 0), 0);
    CHECK_EQ(last_revents, EV_READ);
    ev_once(loop, fds[1], EV_READ, 0.002, once_done, "timeout");
    CHECK_EQ(ev_run(loop, 0), 0);
    CHECK_EQ(last_revents, EV_TIMER);
    ev_once(loop, fds[0], EV_READ, 0., once_done, "both");
    CHECK_EQ(ev_run(loop, 0), 0);
    CHECK_EQ(last_revents, EV_READ | EV_TIMER);
    ev_once(loop, fds[0], EV_WRITE, -1., once_done, "write");
    CHECK_EQ(ev_run(loop, 0), 0);
    CHECK_JOURNAL("read timeout both write");
    finish(loop);
}

TEST(a_once_that_never_happens_goes_with_its_loop) {
    DIFFERS("the reference leaks it");
    struct ev_loop *loop = new_loop();
    ev_once(loop, -1, 0, 1000., once_done, "far");
    ev_once(loop, -1, 0, -1., once_done, "never");
    ev_once(loop, -1, 0, 0., once_done, "now");
    ev_once(loop, -1, 0, 2000., once_done, "farther");
    run_until_noted(loop);
    finish(loop);
    CHECK_JOURNAL("now");
}
