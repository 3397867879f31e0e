/* Feeding and clearing events, and priorities. */
// test-backends: epoll
#include "support.h"

TEST(the_highest_priority_and_the_last_fed_run_first) {
    struct ev_loop *loop = new_loop();
    static const char *names[] = {"a0", "b2", "c-2", "d0", "e1", "f2"};
    ev_idle w[COUNT(names)];
    for (size_t i = 0; i < COUNT(names); i++) {
        (void)NAMED(&w[i], names[i]);
        ev_set_priority(&w[i], atoi(names[i] + 1));
        ev_feed_event(loop, &w[i], EV_CUSTOM);
    }
    CHECK_EQ(ev_pending_count(loop), 6);
    ev_invoke_pending(loop);
    CHECK_JOURNAL("f2 b2 e1 d0 a0 c-2");
    CHECK_EQ(ev_pending_count(loop), 0);
    finish(loop);
}

TEST(events_fed_twice_are_merged) {
    struct ev_loop *loop = new_loop();
    ev_timer w;
    ev_feed_event(loop, NAMED(&w, "w"), EV_READ);
    ev_feed_event(loop, &w, EV_CUSTOM);
    CHECK(ev_is_pending(&w));
    CHECK(!ev_is_active(&w));
    step(loop);
    CHECK_JOURNAL("w");
    CHECK_EQ(last_revents, EV_READ | EV_CUSTOM);
    CHECK(!ev_is_pending(&w));
    ev_feed_event(loop, &w, 0);
    step(loop);
    CHECK_JOURNAL("w");
    CHECK_EQ(last_revents, 0);
    finish(loop);
}

TEST(clearing_returns_the_events_and_cancels_the_call) {
    struct ev_loop *loop = new_loop();
    ev_idle a, b;
    ev_feed_event(loop, NAMED(&a, "a"), 5);
    ev_feed_event(loop, NAMED(&b, "b"), 6);
    CHECK_EQ(ev_clear_pending(loop, &a), 5);
    CHECK_EQ(ev_clear_pending(loop, &a), 0);
    step(loop);
    CHECK_JOURNAL("b");
    finish(loop);
}

TEST(stopping_clears_a_watcher_that_was_never_started) {
    struct ev_loop *loop = ev_default_loop(0);
    static union ev_any_watcher w;
#define STOP(type)                             \
    memset(&w, 0, sizeof w);                   \
    ev_##type##_stop(loop, (ev_##type *)&w);   \
    ev_feed_event(loop, NAMED(&w, #type), 1);  \
    ev_##type##_stop(loop, (ev_##type *)&w);   \
    CHECK(!ev_is_pending(&w))
    STOP(io);
    STOP(timer);
    STOP(periodic);
    STOP(signal);
    STOP(child);
    STOP(stat);
    STOP(idle);
    STOP(prepare);
    STOP(check);
    STOP(fork);
    STOP(cleanup);
    STOP(embed);
    STOP(async);
    CHECK_EQ(ev_run(loop, 0), 0);
    CHECK_JOURNAL("");
    finish(loop);
}

TEST(starting_twice_is_starting_once) {
    struct ev_loop *loop = ev_default_loop(0);
    static union ev_any_watcher w;
#define TWICE(type, setup)                     \
    (void)NAMED(&w, #type);                    \
    setup;                                     \
    ev_##type##_start(loop, (ev_##type *)&w);  \
    ev_##type##_start(loop, (ev_##type *)&w);  \
    CHECK(ev_is_active(&w));                   \
    ev_verify(loop);                           \
    ev_##type##_stop(loop, (ev_##type *)&w);   \
    CHECK(!ev_is_active(&w));                  \
    CHECK_EQ(ev_run(loop, EVRUN_NOWAIT), 0)
    struct ev_loop *inner = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV);
    TWICE(io, ev_io_set(&w.io, 1, EV_WRITE));
    TWICE(timer, ev_timer_set(&w.timer, 0., 0.));
    TWICE(periodic, ev_periodic_set(&w.periodic, 0., 0., 0));
    TWICE(signal, ev_signal_set(&w.signal, SIGUSR1));
    TWICE(child, ev_child_set(&w.child, 0, 0));
    TWICE(stat, ev_stat_set(&w.stat, temp_dir(), 0.));
    TWICE(embed, ev_embed_set(&w.embed, inner));
    TWICE(idle, );
    TWICE(prepare, );
    TWICE(check, );
    TWICE(fork, );
    TWICE(cleanup, );
    TWICE(async, );
    finish(inner);
    finish(loop);
    CHECK_JOURNAL("");
}

TEST(starting_clamps_the_priority) {
    struct ev_loop *loop = new_loop();
    ev_check high, low;
    (void)NAMED(&high, "high");
    (void)NAMED(&low, "low");
    ev_set_priority(&high, 99);
    ev_set_priority(&low, -99);
    ev_check_start(loop, &high);
    ev_check_start(loop, &low);
    CHECK_EQ(ev_priority(&high), EV_MAXPRI);
    CHECK_EQ(ev_priority(&low), EV_MINPRI);
    step(loop);
    CHECK_JOURNAL("high low");
    finish(loop);
}

TEST(a_fed_watcher_may_have_any_priority) {
    DIFFERS("the reference indexes its queues with it");
    struct ev_loop *loop = new_loop();
    ev_check high, normal;
    (void)NAMED(&high, "high");
    ev_set_priority(&high, 99);
    ev_feed_event(loop, &high, 0);
    ev_feed_event(loop, NAMED(&normal, "normal"), 0);
    step(loop);
    CHECK_JOURNAL("high normal");
    finish(loop);
}

static void feed_two(struct ev_loop *loop, ev_idle *w, UNUSED int revents) {
    ev_idle *others = w->data;
    ev_feed_event(loop, &others[0], 0);
    ev_feed_event(loop, &others[1], 0);
}

TEST(an_event_fed_by_a_callback_runs_in_the_same_pass) {
    struct ev_loop *loop = new_loop();
    ev_idle feeder, waiting, others[2];
    (void)NAMED(&others[0], "higher");
    ev_set_priority(&others[0], 1);
    (void)NAMED(&others[1], "same");
    ev_feed_event(loop, NAMED(&waiting, "waiting"), 0);
    ev_idle_init(&feeder, feed_two);
    feeder.data = others;
    ev_feed_event(loop, &feeder, 0);
    ev_invoke_pending(loop);
    CHECK_JOURNAL("higher same waiting");
    finish(loop);
}

TEST(invoke_calls_straight_through_without_a_loop) {
    ev_io w;
    ev_invoke(NULL, NAMED(&w, "w"), 77);
    CHECK_JOURNAL("w");
    CHECK_EQ(last_revents, 77);
}
