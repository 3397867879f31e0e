/* ev_timer. */
#include "still_clock.h"
#include "support.h"

#include <math.h>

static struct ev_loop *still_loop(void) {
    stop_clocks();
    return new_loop();
}

static void step_after(struct ev_loop *loop, double seconds) {
    pass(seconds);
    step(loop);
}

TEST(fires_once_and_never_early) {
    struct ev_loop *loop = new_loop();
    ev_timer w;
    double started = now_ms();
    ev_now_update(loop);
    start_timer(loop, &w, "w", 0.02, 0.);
    CHECK_EQ(ev_run(loop, 0), 0);
    CHECK(now_ms() - started >= 20);
    CHECK_JOURNAL("w");
    CHECK_EQ(last_revents, EV_TIMER);
    CHECK(!ev_is_active(&w));
    finish(loop);
}

TEST(fires_after_its_time_and_not_at_it) {
    struct ev_loop *loop = still_loop();
    ev_timer w;
    start_timer(loop, &w, "w", 2., 0.);
    step_after(loop, 2.);
    CHECK_JOURNAL("");
    step_after(loop, 0.00001);
    CHECK_JOURNAL("w");
    finish(loop);
}

TEST(counts_from_the_cached_time) {
    struct ev_loop *loop = still_loop();
    ev_timer w;
    pass(5.);
    start_timer(loop, &w, "w", 4., 0.);
    step(loop);
    CHECK_JOURNAL("w");
    finish(loop);
}

TEST(timers_due_together_run_by_priority_then_from_the_earliest) {
    struct ev_loop *loop = still_loop();
    ev_timer a, b, c, past, urgent;
    start_timer(loop, &b, "b", 2., 0.);
    start_timer(loop, &c, "c", 300., 50.);
    start_timer(loop, &past, "past", -5000., 0.);
    start_timer(loop, &a, "a", 1., 0.);
    (void)NAMED(&urgent, "urgent");
    ev_timer_set(&urgent, 200., 0.);
    ev_set_priority(&urgent, 1);
    ev_timer_start(loop, &urgent);
    step_after(loop, 301.);
    CHECK_JOURNAL("urgent past a b c");
    finish(loop);
}

TEST(overdue_timers_keep_their_order_however_far_back) {
    struct ev_loop *loop = still_loop();
    ev_timer a, b, c;
    start_timer(loop, &b, "b", -2e6, 0.);
    start_timer(loop, &a, "a", -3e6, 0.);
    start_timer(loop, &c, "c", -1e6, 0.);
    step(loop);
    CHECK_JOURNAL("a b c");
    finish(loop);
}

TEST(repeats_without_drift_and_does_not_catch_up) {
    struct ev_loop *loop = still_loop();
    ev_timer w;
    start_timer(loop, &w, "w", 1., 10.);
    step_after(loop, 4.);
    CHECK_JOURNAL("w");
    CHECK(near(ev_timer_remaining(loop, &w), 7.));
    step_after(loop, 100.);
    CHECK_JOURNAL("w");
    CHECK(near(ev_timer_remaining(loop, &w), 0.));
    step_after(loop, 1.);
    step_after(loop, 1.);
    CHECK_JOURNAL("w");
    finish(loop);
}

TEST(a_written_repeat_counts_from_the_next_expiry) {
    struct ev_loop *loop = still_loop();
    ev_timer w;
    start_timer(loop, &w, "w", 1., 0.);
    w.repeat = 5.;
    step_after(loop, 2.);
    CHECK(near(ev_timer_remaining(loop, &w), 4.));
    w.repeat = 0.;
    step_after(loop, 5.);
    CHECK_JOURNAL("w w");
    CHECK(!ev_is_active(&w));
    finish(loop);
}

TEST(again_starts_moves_or_stops) {
    struct ev_loop *loop = still_loop();
    ev_timer w;
    (void)NAMED(&w, "w");
    ev_timer_set(&w, 1., 0.);
    ev_timer_again(loop, &w);
    CHECK(!ev_is_active(&w));
    w.repeat = 10.;
    ev_timer_again(loop, &w);
    step_after(loop, 9.);
    ev_timer_again(loop, &w);
    step_after(loop, 9.);
    CHECK_JOURNAL("");
    CHECK(near(ev_timer_remaining(loop, &w), 1.));
    w.repeat = 0.25;
    ev_timer_again(loop, &w);
    step_after(loop, 0.3);
    CHECK_JOURNAL("w");
    ev_feed_event(loop, &w, EV_TIMER);
    ev_timer_again(loop, &w);
    CHECK(!ev_is_pending(&w));
    w.repeat = 0.;
    ev_timer_again(loop, &w);
    CHECK_EQ(ev_run(loop, EVRUN_NOWAIT), 0);
    CHECK_JOURNAL("");
    finish(loop);
}

TEST(a_deadline_that_was_pushed_back_does_not_end_the_iteration) {
    struct ev_loop *loop = new_loop();
    ev_timer w;
    start_timer(loop, &w, "w", 0.005, 0.04);
    ev_timer_again(loop, &w);
    ev_run(loop, EVRUN_ONCE);
    CHECK_JOURNAL("w");
    finish(loop);
}

TEST(a_stopped_timer_keeps_what_remained) {
    struct ev_loop *loop = still_loop();
    ev_timer w;
    (void)NAMED(&w, "w");
    ev_timer_set(&w, 5., 7.);
    CHECK(ev_timer_remaining(loop, &w) == 5.);
    ev_timer_start(loop, &w);
    step_after(loop, 1.);
    ev_timer_stop(loop, &w);
    step_after(loop, 100.);
    CHECK(near(ev_timer_remaining(loop, &w), 4.));
    ev_timer_start(loop, &w);
    step_after(loop, 3.);
    CHECK_JOURNAL("");
    step_after(loop, 1.5);
    CHECK_JOURNAL("w");
    finish(loop);
}

TEST(time_spent_suspended_does_not_count) {
    struct ev_loop *loop = still_loop();
    ev_timer w;
    start_timer(loop, &w, "w", 5., 0.);
    pass(1.);
    ev_suspend(loop);
    pass(3600.);
    ev_resume(loop);
    CHECK(near(ev_now(loop), EPOCH + 3601.));
    step_after(loop, 3.);
    CHECK_JOURNAL("");
    step_after(loop, 1.5);
    CHECK_JOURNAL("w");
    finish(loop);
}

TEST(the_wall_clock_does_not_move_timers) {
    struct ev_loop *loop = still_loop();
    ev_timer w;
    start_timer(loop, &w, "w", 5., 0.);
    set_wall_clock_by(86400.);
    step_after(loop, 1.);
    CHECK_JOURNAL("");
    set_wall_clock_by(-2 * 86400.);
    step_after(loop, 4.5);
    CHECK_JOURNAL("w");
    finish(loop);
}

TEST(a_huge_delay_never_comes) {
    struct ev_loop *loop = new_loop();
    ev_timer huge, endless, soon;
    start_timer(loop, &huge, "huge", 1e30, 0.);
    start_timer(loop, &endless, "endless", INFINITY, 0.);
    start_timer(loop, &soon, "soon", 0.002, 0.);
    run_until_noted(loop);
    step(loop);
    CHECK_JOURNAL("soon");
    CHECK(ev_timer_remaining(loop, &huge) > 9e29);
    finish(loop);
}

TEST(a_delay_that_is_no_number_is_due_and_spoils_no_other_timer) {
    DIFFERS("it breaks the order of the reference's heap");
    struct ev_loop *loop = still_loop();
    ev_timer odd, sound;
    start_timer(loop, &odd, "odd", NAN, 2.);
    start_timer(loop, &sound, "sound", 1., 0.);
    step(loop);
    CHECK_JOURNAL("odd");
    step_after(loop, 1.5);
    CHECK_JOURNAL("odd sound");
    finish(loop);
}

static double latest;
static int fired;

static void check_order(UNUSED struct ev_loop *loop, ev_timer *w, UNUSED int revents) {
    double due = *(double *)w->data;
    CHECK(due >= latest);
    CHECK(due <= ev_now(loop) - EPOCH + 1e-5);
    latest = due;
    fired++;
}

TEST(thousands_of_timers_fire_in_order) {
    enum { N = 20000 };
    static ev_timer w[N];
    static double due[N];
    struct ev_loop *loop = still_loop();
    for (int i = 0; i < N; i++) {
        ev_timer_init(&w[i], check_order, due[i] = rng_below(1000000) / 1000., 0.);
        w[i].data = &due[i];
        ev_timer_start(loop, &w[i]);
    }
    for (int i = 0; i < N; i += 2) {
        w[i].repeat = due[i] = 1 + rng_below(1000000) / 1000.;
        ev_timer_again(loop, &w[i]);
        w[i].repeat = 0.;
    }
    ev_verify(loop);
    do pass(rng_below(20000) / 1000.);
    while (ev_run(loop, EVRUN_NOWAIT));
    CHECK_EQ(fired, N);
    finish(loop);
}
