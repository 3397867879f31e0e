#include "allocations.h"
#include "core.h"

#include <limits.h>

static void start_precise(void) {
    start_with_flags(EVENT_BASE_FLAG_PRECISE_TIMER);
}

/* Runs `body` as a callback, where all delays count from the same cached time. */
static void call_body(UNUSED int fd, UNUSED short what, void *body) {
    ((void (*)(void))body)();
}

static void inside_a_callback(void (*body)(void)) {
    activated(calling(call_body, body, -1, 0));
}

static void arm_out_of_order(void) {
    added(timer("c"), MS(30));
    added(timer("a"), MS(10));
    added(timer("d"), MS(40));
    added(timer("b"), MS(20));
}

TEST(timers_fire_in_the_order_of_their_deadlines) {
    start_precise();
    double started = now_ms();
    inside_a_callback(arm_out_of_order);
    run_until_empty();
    CHECK_JOURNAL("a:T b:T c:T d:T");
    CHECK(now_ms() - started >= 40);
}

static void arm_equals(void) {
    static const char *const names[] = {"0", "1", "2", "3", "4", "5", "6", "7"};
    for (size_t i = 0; i < COUNT(names); i++)
        added(timer(names[i]), MS(5));
}

TEST(equal_deadlines_fire_in_the_order_they_were_armed) {
    DIFFERS("the reference's heap is not stable");
    start();
    inside_a_callback(arm_equals);
    run_until_empty();
    CHECK_JOURNAL("0:T 1:T 2:T 3:T 4:T 5:T 6:T 7:T");
}

static void move_deadlines(void) {
    added(added(timer("later"), MS(5)), MS(30));
    added(timer("fixed"), MS(20));
    added(added(timer("sooner"), MS(HOUR)), MS(10));
}

TEST(adding_again_moves_the_deadline_either_way) {
    start();
    inside_a_callback(move_deadlines);
    run_until_empty();
    CHECK_JOURNAL("sooner:T fixed:T later:T");
}

TEST(a_deadline_that_was_pushed_back_does_not_end_a_single_iteration) {
    start_precise();
    double started = now_ms();
    added(added(timer("a"), MS(2)), MS(40));
    run_once();
    CHECK_JOURNAL("a:T");
    CHECK(now_ms() - started >= 40);
}

TEST(adding_with_no_delay_keeps_the_deadline) {
    start();
    struct event *ev = added(named("a", quiet_socket(), EV_READ), MS(5));
    added(ev, NULL);
    run_until_empty();
    CHECK_JOURNAL("a:T");
}

TEST(a_timer_added_with_no_delay_is_not_pending) {
    start();
    CHECK_EQ(event_pending(added(timer("a"), NULL), ANY, NULL), 0);
    run_until_empty();
}

TEST(removing_the_timer_keeps_the_descriptor_watched) {
    start();
    struct event *ev = added(named("a", quiet_socket(), EV_READ), MS(1));
    CHECK_EQ(event_remove_timer(ev), 0);
    CHECK_EQ(event_remove_timer(ev), 0);
    CHECK_EQ(event_pending(ev, ANY, NULL), EV_READ);
    run_for(15);
    CHECK_JOURNAL("");
}

TEST(removing_the_timer_of_a_persistent_event_forgets_its_interval) {
    start();
    struct event *ev = added(named("a", readable_socket(), EV_READ | EV_PERSIST), MS(HOUR));
    CHECK_EQ(event_remove_timer(ev), 0);
    step();
    CHECK_JOURNAL("a:R");
    CHECK_EQ(event_pending(ev, ANY, NULL), EV_READ);
}

TEST(the_pending_deadline_is_on_the_wall_clock) {
    start();
    double before = wall_ms();
    struct event *ev = added(added(timer("a"), MS(1000)), MS(HOUR));
    double deadline = deadline_of(ev);
    CHECK(deadline > before + HOUR - 1000 && deadline < wall_ms() + HOUR + 1000);
}

static struct event *subject;
static int calls;

static void check_grid(UNUSED int fd, short what, UNUSED void *unused) {
    static double last;
    double next = deadline_of(subject);
    CHECK_EQ(what, EV_TIMEOUT);
    /* On a busy machine the timer may fall a whole interval behind, and then starts afresh. */
    if (calls++ > 0)
        CHECK((next - last > 36 && next - last < 44) || next - last >= 76);
    last = next;
    if (calls == 3)
        event_del(subject);
    /* Makes the next call late, which must not move the one after it. */
    sleep_ms(50);
}

TEST(a_persistent_timer_counts_from_its_last_deadline) {
    start_precise();
    subject = added(calling(check_grid, NULL, -1, EV_PERSIST), MS(40));
    run_until_empty();
    CHECK_EQ(calls, 3);
}

TEST(a_persistent_timer_that_fell_behind_does_not_catch_up) {
    start_precise();
    struct event *ev = added(named("a", -1, EV_PERSIST), MS(20));
    sleep_ms(90);
    double before = wall_ms();
    step();
    CHECK_JOURNAL("a:T");
    CHECK(deadline_of(ev) >= before + 15);
}

TEST(input_restarts_a_persistent_timeout) {
    start_precise();
    struct event *ev = added(named("a", readable_socket(), EV_READ | EV_PERSIST), MS(HOUR));
    double first = deadline_of(ev);
    sleep_ms(30);
    step();
    CHECK_JOURNAL("a:R");
    CHECK(deadline_of(ev) >= first + 20);
}

TEST(a_persistent_timer_of_zero_fires_once) {
    start();
    added(named("a", -1, EV_PERSIST), MS(0));
    run_until_empty();
    CHECK_JOURNAL("a:T");
}

TEST(activating_a_persistent_timer_stands_for_its_next_call) {
    start();
    struct event *ev = added(named("a", -1, EV_PERSIST), MS(HOUR));
    event_active(ev, EV_TIMEOUT, 0);
    step();
    CHECK_JOURNAL("a:T");
    CHECK(deadline_of(ev) > wall_ms() + 1.9 * HOUR);
}

static void push_subject_back(void) {
    CHECK_EQ(event_pending(subject, ANY, NULL), EV_TIMEOUT);
    added(subject, MS(HOUR));
}

TEST(adding_a_timer_that_waits_to_be_called_cancels_the_call) {
    start();
    event_base_priority_init(base, 2);
    subject = added(at_priority(1, timer("a")), MS(1));
    added(at_priority(0, calling(call_body, push_subject_back, -1, 0)), MS(1));
    sleep_ms(15);
    step();
    CHECK_JOURNAL("");
    CHECK_EQ(event_pending(subject, ANY, NULL), EV_TIMEOUT);
}

TEST(adding_an_event_that_is_active_for_another_reason_keeps_the_call) {
    start();
    struct event *ev = timer("a");
    event_active(ev, EV_READ, 0);
    added(ev, MS(HOUR));
    step();
    CHECK_JOURNAL("a:R");
}

static void check_not_early(UNUSED int fd, UNUSED short what, void *due) {
    CHECK(now_ms() >= *(double *)due);
    event_base_loopbreak(base);
}

TEST(a_timer_is_never_early_in_a_loop_that_keeps_waking) {
    DIFFERS("the reference reads a coarse clock");
    start();
    added(calling(count_calls, &calls, readable_socket(), EV_READ | EV_PERSIST), NULL);
    for (int ms = 1; ms <= 10; ms++) {
        double due = now_ms() + ms;
        added(calling(check_not_early, &due, -1, 0), MS(ms));
        run_until_stopped();
    }
}

TEST(the_longest_delay_never_fires) {
    DIFFERS("the reference overflows");
    start();
    struct event *ev = added(timer("a"), &(struct timeval){LONG_MAX, 999999});
    added(named("b", -1, EV_PERSIST), &(struct timeval){LONG_MAX / 1000, 0});
    run_for(10);
    CHECK_JOURNAL("");
    CHECK(deadline_of(ev) > wall_ms() + 1e3 * HOUR);
}

TEST(a_negative_delay_is_due_now) {
    start();
    added(timer("a"), &(struct timeval){-5, 0});
    step();
    CHECK_JOURNAL("a:T");
    added(timer("b"), &(struct timeval){LONG_MIN, 0});
    step();
    CHECK_JOURNAL("b:T");
}

TEST(surplus_microseconds_carry) {
    DIFFERS("the reference fires at the wrong time, or never");
    start();
    double before = wall_ms();
    struct event *ev = added(timer("a"), &(struct timeval){1, 60 * 1000 * 1000});
    CHECK(deadline_of(ev) > before + 60500 && deadline_of(ev) < wall_ms() + 61500);
}

TEST(a_timeout_that_has_passed_is_reported_alone) {
    start();
    added(named("a", readable_socket(), EV_READ), MS(1));
    sleep_ms(15);
    run_until_empty();
    CHECK_JOURNAL("a:T");
}

TEST(input_that_a_timeout_hid_is_reported_next) {
    start();
    for (int edge = 0; edge <= on_backend("epoll"); edge++) {
        struct event *ev = added(named("a", readable_socket(), EV_READ | EV_PERSIST | edge * EV_ET), MS(200));
        sleep_ms(215);
        run_once();
        CHECK_JOURNAL("a:T");
        added(ev, MS(HOUR));
        run_once();
        CHECK_JOURNAL("a:R");
        event_del(ev);
    }
}

TEST(a_common_timeout_is_a_tagged_duration) {
    start();
    const struct timeval *first = event_base_init_common_timeout(base, MS(1500));
    const struct timeval *second = event_base_init_common_timeout(base, MS(20));
    CHECK(first && second);
    CHECK_EQ(first->tv_sec, 1);
    CHECK_EQ(first->tv_usec, 0x50000000 | 500000);
    CHECK_EQ(second->tv_usec, 0x50100000 | 20000);
    CHECK_EQ(event_base_init_common_timeout(base, MS(1500)), first);
    CHECK_EQ(event_base_init_common_timeout(base, first), first);
    CHECK_EQ(event_base_init_common_timeout(base, &(struct timeval){0, 1500000}), first);
}

TEST(a_base_has_at_most_256_common_timeouts) {
    event_set_log_callback(keep_log);
    start();
    const struct timeval *first = event_base_init_common_timeout(base, MS(1));
    for (int ms = 2; ms <= 256; ms++)
        CHECK(event_base_init_common_timeout(base, MS(ms)));
    CHECK(!event_base_init_common_timeout(base, MS(257)));
    CHECK_EQ(event_base_init_common_timeout(base, MS(1)), first);
}

TEST(common_timeouts_fire_in_the_order_they_were_armed) {
    start_precise();
    struct timeval copy = *event_base_init_common_timeout(base, MS(20));
    double started = now_ms();
    struct event *a = added(timer("a"), &copy), *b = added(timer("b"), &copy);
    added(timer("c"), &copy);
    added(timer("d"), &copy);
    added(a, &copy);
    event_del(b);
    CHECK(deadline_of(a) < wall_ms() + 1000);
    run_until_empty();
    CHECK_JOURNAL("c:T d:T a:T");
    CHECK(now_ms() - started >= 20);
}

static void stop_at_three(UNUSED int fd, UNUSED short what, UNUSED void *unused) {
    if (++calls == 3)
        event_del(subject);
}

TEST(a_common_timeout_can_persist) {
    start_precise();
    double started = now_ms();
    subject = calling(stop_at_three, NULL, -1, EV_PERSIST);
    added(subject, event_base_init_common_timeout(base, MS(10)));
    run_until_empty();
    CHECK_EQ(calls, 3);
    CHECK(now_ms() - started >= 30);
}

static double cached_ms(void) {
    struct timeval now;
    CHECK_EQ(event_base_gettimeofday_cached(base, &now), 0);
    return ms_of(now);
}

static void watch_the_cache(void) {
    double first = cached_ms();
    sleep_ms(30);
    CHECK(cached_ms() == first);
    CHECK(deadline_of(added(timer("a"), MS(HOUR))) < first + HOUR + 1);
    CHECK_EQ(event_base_update_cache_time(base), 0);
    CHECK(cached_ms() >= first + 20);
    jot_word("ran");
}

TEST(time_stands_still_in_a_callback_until_it_is_updated) {
    start();
    inside_a_callback(watch_the_cache);
    step();
    CHECK_JOURNAL("ran");
}

static void see_time_pass(void) {
    double first = cached_ms();
    sleep_ms(30);
    CHECK(cached_ms() >= first + 20);
    jot_word("ran");
}

TEST(time_is_not_cached_outside_the_loop_or_under_the_flag) {
    start();
    run_for(1);
    CHECK_EQ(event_base_update_cache_time(base), 0);
    see_time_pass();
    free_base();
    see_time_pass();
    start_with_flags(EVENT_BASE_FLAG_NO_CACHE_TIME);
    inside_a_callback(see_time_pass);
    step();
    CHECK_JOURNAL("ran ran ran");
}

TEST(the_monotonic_time_is_the_kernels) {
    struct timeval now;
    start_precise();
    double before = now_ms();
    CHECK_EQ(event_gettime_monotonic(base, &now), 0);
    CHECK(ms_of(now) >= before - 1 && ms_of(now) <= now_ms());
    CHECK_EQ(event_gettime_monotonic(NULL, &now), -1);
    CHECK_EQ(event_gettime_monotonic(base, NULL), -1);
}

enum { CROWD = 5000 };
static struct event crowd[CROWD];
static long delays_us[CROWD], latest_us;
static double armed_at;

static void fire_in_order(UNUSED int fd, UNUSED short what, void *ev) {
    long delay = delays_us[(struct event *)ev - crowd];
    /* Each arming may advance the cached time by a nanosecond. */
    CHECK_GE(delay, latest_us - 4 * CROWD / 1000 - 1);
    CHECK(now_ms() >= armed_at + (double)delay / 1000);
    latest_us = delay;
    calls--;
}

static void shuffle_the_crowd(void) {
    for (int i = 0; i < CROWD; i++)
        evtimer_assign(&crowd[i], base, fire_in_order, &crowd[i]);
    for (int i = 0; i < 3 * CROWD; i++) {
        unsigned which = rng_below(CROWD);
        delays_us[which] = rng_below(400000);
        if (rng_below(5) == 0)
            event_del(&crowd[which]);
        else if (rng_below(5) == 0)
            added(added(&crowd[which], MS(rng_below(HOUR))), &(struct timeval){0, delays_us[which]});
        else
            added(&crowd[which], &(struct timeval){0, delays_us[which]});
    }
    for (int i = 0; i < CROWD; i++)
        calls += evtimer_pending(&crowd[i], NULL);
    CHECK_GT(calls, CROWD / 2);
}

TEST(a_crowd_of_moved_and_cancelled_timers_fires_in_order_and_without_memory) {
    track_allocations();
    start_precise();
    armed_at = now_ms();
    inside_a_callback(shuffle_the_crowd);
    step();
    if (on_eventide())
        fail_allocations(1, LONG_MAX);
    run_until_empty();
    CHECK_EQ(calls, 0);
}
