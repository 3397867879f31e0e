/* The loop's flags, its ways to stop, priorities, and the limits on one round of callbacks. */
// test-backends: epoll
#include "core.h"

TEST(a_loop_with_nothing_to_wait_for_returns_one) {
    start();
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_EQ(event_base_loop(base, EVLOOP_ONCE), 1);
    CHECK_EQ(event_base_loop(base, EVLOOP_NONBLOCK), 1);
    CHECK_EQ(event_base_loop(base, EVLOOP_NONBLOCK | EVLOOP_NO_EXIT_ON_EMPTY), 0);
    CHECK(!event_base_got_break(base) && !event_base_got_exit(base));
}

TEST(a_loop_that_may_not_block_returns_with_events_pending) {
    start();
    added(timer("a"), MS(HOUR));
    activated(timer("b"));
    CHECK_EQ(event_base_loop(base, EVLOOP_NONBLOCK), 0);
    CHECK_JOURNAL("b:");
}

static void activate(UNUSED int fd, UNUSED short what, void *ev) {
    jot_word("activate");
    activated(ev);
}

TEST(a_single_iteration_also_runs_what_its_callbacks_activate) {
    start();
    event_base_priority_init(base, 3);
    added(calling(activate, at_priority(2, timer("low")), -1, 0), MS(1));
    added(timer("never"), MS(HOUR));
    run_once();
    CHECK_JOURNAL("activate low:");
}

TEST(a_break_leaves_the_other_active_events_for_the_next_loop) {
    start();
    activated(timer("a"));
    activated(calling(break_loop, NULL, -1, 0));
    activated(timer("b"));
    run_until_stopped();
    CHECK_JOURNAL("a:");
    CHECK(event_base_got_break(base) && !event_base_got_exit(base));
    run_until_empty();
    CHECK_JOURNAL("b:");
    CHECK(!event_base_got_break(base));
}

TEST(a_break_before_the_loop_is_forgotten) {
    start();
    CHECK_EQ(event_base_loopbreak(base), 0);
    CHECK(event_base_got_break(base));
    added(timer("a"), MS(1));
    run_until_empty();
    CHECK_JOURNAL("a:T");
}

static void exit_loop(UNUSED int fd, UNUSED short what, UNUSED void *unused) {
    CHECK_EQ(event_base_loopexit(base, NULL), 0);
    CHECK(!event_base_got_exit(base));
}

TEST(an_exit_lets_the_other_active_events_run) {
    start();
    added(timer("never"), MS(HOUR));
    activated(calling(exit_loop, NULL, -1, 0));
    activated(timer("a"));
    run_until_stopped();
    CHECK_JOURNAL("a:");
    CHECK(event_base_got_exit(base) && !event_base_got_break(base));
}

TEST(an_exit_before_the_loop_ends_it_after_one_iteration) {
    start();
    added(named("a", readable_socket(), EV_READ | EV_PERSIST), NULL);
    CHECK_EQ(event_base_loopexit(base, NULL), 0);
    run_until_stopped();
    CHECK_JOURNAL("a:R");
}

TEST(each_delayed_exit_ends_one_loop) {
    start_with_flags(EVENT_BASE_FLAG_PRECISE_TIMER);
    double started = now_ms();
    CHECK_EQ(event_base_loopexit(base, MS(HOUR)), 0);
    CHECK_EQ(event_base_loopexit(base, MS(20)), 0);
    CHECK_EQ(event_base_loop(base, EVLOOP_NO_EXIT_ON_EMPTY), 0);
    CHECK(now_ms() - started >= 20);
    CHECK_EQ(event_base_loop(base, EVLOOP_NONBLOCK), 0);
    CHECK(!event_base_got_exit(base));
}

TEST(stopping_no_base_fails) {
    CHECK_EQ(event_base_loopbreak(NULL), -1);
    CHECK_EQ(event_base_loopcontinue(NULL), -1);
    CHECK_EQ(event_base_loopexit(NULL, NULL), -1);
}

static void loop_again(UNUSED int fd, UNUSED short what, UNUSED void *unused) {
    CHECK_EQ(event_base_loop(base, 0), -1);
    CHECK_EQ(last_severity, EVENT_LOG_WARN);
    CHECK_CONTAINS(last_log, "reentrant");
}

TEST(a_loop_cannot_be_run_from_its_own_callback) {
    event_set_log_callback(keep_log);
    start();
    activated(calling(loop_again, NULL, -1, 0));
    activated(timer("a"));
    run_until_empty();
    CHECK_JOURNAL("a:");
    CHECK_EQ(log_count, 1);
}

static void run_another_base(UNUSED int fd, UNUSED short what, UNUSED void *unused) {
    struct event_base *inner = event_base_new();
    CHECK_EQ(event_base_once(inner, -1, EV_TIMEOUT, note, "inner", MS(1)), 0);
    CHECK_EQ(event_base_dispatch(inner), 1);
    event_base_free(inner);
}

TEST(a_callback_can_run_another_base) {
    start();
    activated(calling(run_another_base, NULL, -1, 0));
    activated(timer("outer"));
    run_until_empty();
    CHECK_JOURNAL("inner:T outer:");
}

TEST(lower_numbers_run_first_and_new_events_start_in_the_middle) {
    start();
    CHECK_EQ(event_base_get_npriorities(base), 1);
    CHECK_EQ(event_base_priority_init(base, 5), 0);
    CHECK_EQ(event_base_get_npriorities(base), 5);
    activated(at_priority(4, timer("low")));
    CHECK_EQ(event_get_priority(activated(timer("middle"))), 2);
    activated(at_priority(0, timer("high")));
    run_until_empty();
    CHECK_JOURNAL("high: middle: low:");
}

TEST(priorities_out_of_range_or_changed_while_active_are_refused) {
    start();
    CHECK_EQ(event_base_priority_init(base, 0), -1);
    CHECK_EQ(event_base_priority_init(base, EVENT_MAX_PRIORITIES), -1);
    CHECK_EQ(event_base_priority_init(base, EVENT_MAX_PRIORITIES - 1), 0);
    struct event *ev = at_priority(254, timer("a"));
    CHECK_EQ(event_priority_set(ev, 255), -1);
    CHECK_EQ(event_priority_set(ev, -1), -1);
    activated(ev);
    CHECK_EQ(event_priority_set(ev, 0), -1);
    CHECK_EQ(event_base_priority_init(base, 2), -1);
    run_until_empty();
    CHECK_JOURNAL("a:");
}

TEST(an_event_outlives_the_priority_that_it_was_given) {
    DIFFERS("the reference aborts");
    start();
    event_base_priority_init(base, 200);
    struct event *ev = added(at_priority(199, timer("a")), MS(1));
    CHECK_EQ(event_base_priority_init(base, 2), 0);
    run_until_empty();
    activated(ev);
    event_del(ev);
    run_until_empty();
    CHECK_JOURNAL("a:T");
}

TEST(activating_a_higher_priority_interrupts_the_current_one) {
    start();
    event_base_priority_init(base, 3);
    activated(calling(activate, at_priority(0, timer("high")), -1, 0));
    activated(timer("middle"));
    run_until_empty();
    CHECK_JOURNAL("activate high: middle:");
}

static int peer;

static void send_byte(UNUSED int fd, UNUSED short what, void *and_continue) {
    write_text(peer, "x");
    if (and_continue)
        CHECK_EQ(event_base_loopcontinue(base), 0);
}

/* Queues a sender and three more at `priority`, and shows when the urgent reader gets its turn. */
static void race_with_urgent_input(int priority, event_callback_fn sender, void *argument) {
    int fds[2];
    socket_pair(fds);
    peer = fds[1];
    event_base_priority_init(base, 4);
    added(at_priority(0, named("urgent", fds[0], EV_READ)), NULL);
    activated(at_priority(priority, calling(sender, argument, -1, 0)));
    activated(at_priority(priority, timer("a")));
    activated(at_priority(priority, timer("b")));
    activated(at_priority(priority, timer("c")));
    activated(at_priority(3, timer("last")));
    run_until_empty();
}

TEST(the_loop_polls_between_priorities_and_not_within_one) {
    start();
    race_with_urgent_input(1, send_byte, NULL);
    CHECK_JOURNAL("a: b: c: urgent:R last:");
}

TEST(continue_polls_at_once) {
    start();
    race_with_urgent_input(1, send_byte, "continue");
    CHECK_JOURNAL("urgent:R a: b: c: last:");
}

static void start_limited(const struct timeval *interval, int callbacks, int from_priority) {
    struct event_config *config = event_config_new();
    REQUIRE_EQ(event_config_set_max_dispatch_interval(config, interval, callbacks, from_priority), 0);
    start_with(config);
}

TEST(a_limit_on_callbacks_makes_the_loop_poll_sooner) {
    start_limited(NULL, 2, 1);
    race_with_urgent_input(1, send_byte, NULL);
    CHECK_JOURNAL("a: urgent:R b: c: last:");
}

TEST(the_limits_spare_priorities_above_their_own) {
    start_limited(MS(0), 1, 2);
    race_with_urgent_input(1, send_byte, NULL);
    CHECK_JOURNAL("a: b: c: urgent:R last:");
}

static void send_byte_slowly(int fd, short what, void *argument) {
    send_byte(fd, what, argument);
    sleep_ms(30);
}

TEST(a_limit_on_time_makes_the_loop_poll_sooner) {
    start_limited(MS(10), -1, 0);
    race_with_urgent_input(1, send_byte_slowly, NULL);
    CHECK_JOURNAL("urgent:R a: b: c: last:");
}

static void check_running(UNUSED int fd, UNUSED short what, void *self) {
    CHECK_EQ(event_base_get_running_event(base), self);
    jot_word("ran");
}

TEST(a_callback_can_ask_for_its_own_event) {
    start();
    activated(calling(check_running, event_self_cbarg(), -1, 0));
    run_until_empty();
    CHECK_JOURNAL("ran");
}

TEST(once_serves_timers_descriptors_and_at_once) {
    start();
    CHECK_EQ(event_base_once(base, -1, EV_TIMEOUT, note, "now", NULL), 0);
    CHECK_EQ(event_base_once(base, -1, EV_TIMEOUT, note, "zero", MS(0)), 0);
    CHECK_EQ(event_base_once(base, readable_socket(), EV_READ, note, "input", NULL), 0);
    CHECK_EQ(event_base_once(base, quiet_socket(), EV_READ, note, "quiet", MS(10)), 0);
    run_until_empty();
    CHECK_JOURNAL("now:T zero:T input:R quiet:T");
}

TEST(once_refuses_what_cannot_happen_once) {
    start();
    CHECK_EQ(event_base_once(base, SIGUSR1, EV_SIGNAL, note, "a", NULL), -1);
    CHECK_EQ(event_base_once(base, quiet_socket(), EV_READ | EV_PERSIST, note, "a", NULL), -1);
    CHECK_EQ(event_base_once(base, -1, 0, note, "a", MS(1)), -1);
    run_until_empty();
}
