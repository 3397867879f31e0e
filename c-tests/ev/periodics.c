/* ev_periodic. */
// test-backends: epoll
#include "still_clock.h"
#include "support.h"

static struct ev_loop *loop;

static void start(ev_periodic *w, const char *name, double offset, double interval,
                  ev_tstamp (*ask)(ev_periodic *, ev_tstamp)) {
    stop_clocks();
    if (!loop) loop = new_loop();
    (void)NAMED(w, name);
    ev_periodic_set(w, offset, interval, ask);
    ev_periodic_start(loop, w);
}

static void step_after(double seconds) {
    pass(seconds);
    step(loop);
}

#define CHECK_AT(w, seconds) CHECK(near(ev_periodic_at(w), EPOCH + (seconds)))

TEST(an_absolute_time_fires_once) {
    ev_periodic w, past;
    start(&w, "w", EPOCH + 10, 0., 0);
    start(&past, "past", -5., 0., 0);
    step_after(9.);
    CHECK_JOURNAL("past");
    step_after(2.);
    CHECK_JOURNAL("w");
    CHECK_EQ(last_revents, EV_PERIODIC);
    CHECK(!ev_is_active(&w));
    CHECK_AT(&w, 10);
    finish(loop);
}

TEST(an_interval_keeps_to_its_grid) {
    ev_periodic w, ahead;
    start(&w, "w", 15., 60., 0);
    CHECK_AT(&w, 15);
    step_after(16.);
    CHECK_AT(&w, 75);
    step_after(600.);
    CHECK_JOURNAL("w w");
    CHECK_AT(&w, 675);
    start(&ahead, "ahead", EPOCH + 36000 + 20, 60., 0);
    CHECK_AT(&ahead, 620);
    finish(loop);
}

TEST(a_start_on_the_grid_waits_for_the_next_point) {
    ev_periodic w;
    start(&w, "w", 0., 60., 0);
    CHECK_AT(&w, 60);
    finish(loop);
}

TEST(an_interval_too_small_to_add_fires_once_an_iteration) {
    ev_periodic w;
    start(&w, "w", 0., 1e-30, 0);
    step_after(1.);
    step_after(1.);
    CHECK_JOURNAL("w w");
    finish(loop);
}

static ev_tstamp in_a_minute(UNUSED ev_periodic *w, ev_tstamp now) { return now + 60.; }
static ev_tstamp never(UNUSED ev_periodic *w, ev_tstamp now) { return now + 1e30; }
static ev_tstamp too_late(UNUSED ev_periodic *w, ev_tstamp now) { return now - 60.; }

TEST(a_reschedule_callback_picks_each_time) {
    ev_periodic w;
    start(&w, "w", 1., 1., in_a_minute);
    CHECK_AT(&w, 60);
    step_after(61.);
    CHECK_AT(&w, 121);
    w.reschedule_cb = never;
    step_after(61.);
    step_after(1e6);
    CHECK_JOURNAL("w w");
    CHECK(ev_is_active(&w));
    finish(loop);
}

TEST(a_time_in_the_past_from_the_callback_is_the_next_iteration) {
    DIFFERS("the reference aborts");
    ev_periodic w;
    start(&w, "w", 0., 0., too_late);
    step_after(1.);
    step_after(1.);
    CHECK_JOURNAL("w w");
    finish(loop);
}

TEST(again_takes_up_new_settings) {
    ev_periodic w;
    start(&w, "w", 0., 3600., 0);
    w.interval = 10.;
    CHECK_AT(&w, 3600);
    ev_periodic_again(loop, &w);
    CHECK_AT(&w, 10);
    step_after(11.);
    CHECK_JOURNAL("w");
    finish(loop);
}

TEST(a_jump_forward_fires_absolute_times_and_moves_the_rest) {
    ev_periodic absolute, hourly, asked;
    start(&absolute, "absolute", EPOCH + 1000, 0., 0);
    start(&hourly, "hourly", 0., 3600., 0);
    start(&asked, "asked", 0., 0., in_a_minute);
    set_wall_clock_by(86400.);
    step_after(1.);
    CHECK_JOURNAL("absolute");
    CHECK_AT(&hourly, 86400 + 3600);
    CHECK_AT(&asked, 86400 + 61);
    finish(loop);
}

TEST(a_jump_back_delays_absolute_times_and_moves_the_rest) {
    ev_periodic absolute, hourly;
    start(&absolute, "absolute", EPOCH + 1000, 0., 0);
    start(&hourly, "hourly", 0., 3600., 0);
    step_after(1.);
    set_wall_clock_by(-86400.);
    step_after(1.);
    CHECK_AT(&hourly, -86400 + 3600);
    step_after(3600.);
    CHECK_JOURNAL("hourly");
    CHECK_AT(&absolute, 1000);
    ev_periodic_stop(loop, &hourly);
    step_after(83000.);
    CHECK_JOURNAL("");
    step_after(1000.);
    CHECK_JOURNAL("absolute");
    finish(loop);
}

TEST(resuming_drops_the_ticks_that_were_missed) {
    ev_periodic w;
    start(&w, "w", 0., 60., 0);
    ev_suspend(loop);
    pass(601.);
    ev_resume(loop);
    step(loop);
    CHECK_JOURNAL("");
    CHECK_AT(&w, 660);
    finish(loop);
}

TEST(wakes_a_sleeping_loop_and_never_early) {
    for (int timerfd = 0; timerfd < 2; timerfd++) {
        ev_periodic w;
        loop = ev_loop_new(EVFLAG_NOENV | (timerfd ? 0 : EVFLAG_NOTIMERFD));
        int before = open_descriptors();
        double due = ev_time() + 0.02;
        (void)NAMED(&w, "w");
        ev_periodic_set(&w, due, 0., 0);
        ev_periodic_start(loop, &w);
        CHECK_EQ(open_descriptors() - before, timerfd);
        CHECK_EQ(ev_run(loop, 0), 0);
        CHECK(ev_time() >= due - 1e-4);
        CHECK_JOURNAL("w");
        finish(loop);
    }
}
