#include "core.h"
#include "faults.h"

#include <fcntl.h>
#include <sys/resource.h>

static void need(int feature) {
    if (!(event_base_get_features(base) & feature))
        SKIP("this backend lacks the feature");
}

/* Runs the loop for a while, and requires that it sleeps. */
static void check_sleeps(void) {
    long before = calls_made("");
    run_for(40);
    CHECK_LT(calls_made("") - before, 40);
}

TEST(a_plain_event_fires_once_and_a_persistent_one_while_it_is_ready) {
    start();
    struct event *once = added(named("once", readable_socket(), EV_READ), MS(HOUR));
    step();
    step();
    CHECK_JOURNAL("once:R");
    CHECK_EQ(event_pending(once, ANY, NULL), 0);
    added(named("again", readable_socket(), EV_READ | EV_PERSIST), NULL);
    step();
    step();
    CHECK_JOURNAL("again:R again:R");
}

TEST(one_call_reports_reading_and_writing) {
    start();
    added(named("both", readable_socket(), EV_READ | EV_WRITE), NULL);
    run_until_empty();
    added(named("write", quiet_socket(), EV_READ | EV_WRITE), NULL);
    run_until_empty();
    CHECK_JOURNAL("both:RW write:W");
}

TEST(events_on_one_descriptor_are_called_newest_first) {
    start();
    int fd = readable_socket();
    added(named("a", fd, EV_READ), NULL);
    added(named("b", fd, EV_WRITE), NULL);
    struct event *deleted = added(named("c", fd, EV_READ), NULL);
    added(named("d", fd, EV_READ), NULL);
    event_del(deleted);
    run_until_empty();
    CHECK_JOURNAL("d:R b:W a:R");
}

TEST(deleting_the_writer_keeps_the_reader_and_lets_the_loop_sleep) {
    int fds[2];
    socket_pair(fds);
    start();
    added(named("reader", fds[0], EV_READ), NULL);
    event_del(added(named("writer", fds[0], EV_WRITE), NULL));
    check_sleeps();
    write_text(fds[1], "x");
    run_until_empty();
    CHECK_JOURNAL("reader:R");
}

TEST(epoll_calls_back_in_the_order_of_readiness) {
    if (!on_backend("epoll"))
        SKIP("the other backends start at a random place");
    start();
    added(named("0", readable_socket(), EV_READ), NULL);
    added(named("1", readable_socket(), EV_READ), NULL);
    added(named("2", readable_socket(), EV_READ), NULL);
    run_until_empty();
    CHECK_JOURNAL("0:R 1:R 2:R");
}

TEST(a_full_socket_is_writable_only_once_it_is_drained) {
    static char bytes[65536];
    int fds[2];
    socket_pair(fds);
    while (write(fds[0], bytes, sizeof bytes) > 0) {
    }
    start();
    added(named("a", fds[0], EV_WRITE), NULL);
    step();
    CHECK_JOURNAL("");
    while (read(fds[1], bytes, sizeof bytes) > 0) {
    }
    run_until_empty();
    CHECK_JOURNAL("a:W");
}

TEST(a_hang_up_or_an_error_wakes_readers_and_writers) {
    int fds[2];
    start();
    CHECK_EQ(pipe(fds), 0);
    close(fds[1]);
    added(named("pipe", fds[0], EV_READ), NULL);
    run_until_empty();
    tcp_pair(fds);
    close_with_reset(fds[1]);
    CHECK(readable_within(fds[0], 10000));
    added(named("reset", fds[0], EV_READ | EV_WRITE), NULL);
    run_until_empty();
    CHECK_JOURNAL("pipe:R reset:RW");
}

TEST(an_edge_is_reported_once) {
    int fds[2];
    socket_pair(fds);
    start();
    need(EV_FEATURE_ET);
    added(named("a", fds[0], EV_READ | EV_ET | EV_PERSIST), NULL);
    for (int round = 0; round < 2; round++) {
        write_text(fds[1], "x");
        step();
        step();
        CHECK_JOURNAL("a:R");
    }
}

TEST(an_edge_stays_an_edge_when_another_event_leaves_the_descriptor) {
    start();
    need(EV_FEATURE_ET);
    int fd = readable_socket();
    added(named("a", fd, EV_READ | EV_ET | EV_PERSIST), NULL);
    event_del(added(named("b", fd, EV_WRITE | EV_ET), NULL));
    step();
    step();
    CHECK_JOURNAL("a:R");
}

static void keep_reasons(UNUSED int fd, short what, void *reasons) {
    *(short *)reasons = what;
}

TEST(the_callback_hears_of_edge_triggering_only_where_it_exists) {
    short reasons = 0;
    start();
    added(calling(keep_reasons, &reasons, readable_socket(), EV_READ | EV_ET), NULL);
    run_until_empty();
    CHECK_EQ(reasons, on_backend("epoll") ? EV_READ | EV_ET : EV_READ);
}

TEST(a_close_is_reported_without_reading_what_came_before) {
    int fds[2];
    tcp_pair(fds);
    start();
    need(EV_FEATURE_EARLY_CLOSE);
    added(named("a", fds[0], EV_CLOSED), NULL);
    write_text(fds[1], "unread");
    check_sleeps();
    CHECK_JOURNAL("");
    shutdown(fds[1], SHUT_WR);
    run_until_empty();
    CHECK_JOURNAL("a:C");
}

TEST(a_reset_is_reported_as_a_close) {
    int fds[2];
    tcp_pair(fds);
    start();
    need(EV_FEATURE_EARLY_CLOSE);
    DIFFERS("the reference spins under epoll");
    added(named("a", fds[0], EV_CLOSED), NULL);
    close_with_reset(fds[1]);
    run_until_empty();
    CHECK_JOURNAL("a:C");
}

TEST(epoll_refuses_a_regular_file_and_the_others_find_it_ready) {
    event_set_log_callback(keep_log);
    start();
    struct event *ev = named("a", open(temp_file("x", 1), O_RDONLY), EV_READ);
    CHECK_EQ(event_add(ev, MS(HOUR)), on_backend("epoll") ? -1 : 0);
    run_until_empty();
    CHECK_JOURNAL(on_backend("epoll") ? "" : "a:R");
    CHECK_EQ(log_count, on_backend("epoll"));
}

TEST(a_negative_descriptor_is_never_ready_but_can_time_out) {
    start();
    struct event *ev = added(named("a", -1, EV_READ), MS(1));
    CHECK_EQ(event_pending(ev, ANY, NULL), EV_READ | EV_TIMEOUT);
    run_until_empty();
    CHECK_JOURNAL("a:T");
}

TEST(an_event_can_be_deleted_after_its_descriptor_was_closed) {
    start();
    int fd = quiet_socket();
    struct event *ev = added(named("old", fd, EV_READ), NULL);
    step();
    close(fd);
    CHECK_EQ(event_del(ev), 0);
    CHECK_EQ(readable_socket(), fd);
    added(named("new", fd, EV_READ), NULL);
    run_until_empty();
    CHECK_JOURNAL("new:R");
}

TEST(a_descriptor_closed_under_a_waiting_event_does_not_hang_the_loop) {
    event_set_log_callback(keep_log);
    start();
    int fd = quiet_socket();
    added(named("a", fd, EV_READ), MS(on_backend("epoll") ? 20 : 20000));
    close(fd);
    CHECK_EQ(event_base_dispatch(base), on_backend("select") ? -1 : 1);
    CHECK_JOURNAL(on_backend("epoll") ? "a:T" : on_backend("poll") ? "a:R" : "");
}

/* Closes a watched, readable socket while a duplicate keeps it alive. Gives its old number. */
static int leave_a_stale_registration(void) {
    int fd = readable_socket();
    struct event *ev = added(named("old", fd, EV_READ | EV_PERSIST), NULL);
    CHECK_GE(fcntl(fd, F_DUPFD, 100), 0);
    close(fd);
    event_del(ev);
    return fd;
}

TEST(a_duplicate_of_a_closed_descriptor_does_not_make_the_loop_spin) {
    DIFFERS("the reference spins under epoll");
    start();
    leave_a_stale_registration();
    check_sleeps();
    CHECK_JOURNAL("");
}

TEST(a_duplicate_of_a_closed_descriptor_does_not_wake_the_next_owner_of_its_number) {
    DIFFERS("the reference calls the new owner under epoll");
    int fds[2];
    start();
    int number = leave_a_stale_registration();
    socket_pair(fds);
    CHECK_EQ(fds[0], number);
    added(named("new", fds[0], EV_READ), NULL);
    check_sleeps();
    CHECK_JOURNAL("");
    write_text(fds[1], "x");
    run_until_empty();
    CHECK_JOURNAL("new:R");
}

TEST(a_descriptor_that_comes_back_under_its_number_can_be_watched_again) {
    start();
    int fd = leave_a_stale_registration();
    CHECK_EQ(dup2(100, fd), fd);
    added(named("again", fd, EV_READ), NULL);
    run_until_empty();
    CHECK_JOURNAL("again:R");
}

TEST(the_number_of_a_closed_descriptor_stays_free_for_the_program) {
    start();
    int fd = leave_a_stale_registration();
    step();
    CHECK_EQ(fcntl(fd, F_GETFD), -1);
    CHECK_EQ(dup2(100, fd), fd);
    added(named("again", fd, EV_READ), NULL);
    run_until_empty();
    CHECK_JOURNAL("again:R");
}

TEST(a_descriptor_replaced_under_an_event_can_take_a_second_one) {
    start();
    int fd = quiet_socket();
    added(named("reader", fd, EV_READ), NULL);
    CHECK_EQ(dup2(readable_socket(), fd), fd);
    added(named("writer", fd, EV_WRITE), NULL);
    run_until_empty();
    CHECK_JOURNAL("writer:W reader:R");
}

TEST(the_changelist_tells_the_kernel_only_the_net_change) {
    start_with_flags(EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST);
    struct event *ev = named("a", readable_socket(), EV_READ | EV_PERSIST);
    long before = calls_made("epoll_ctl");
    for (int i = 0; i < 10; i++)
        event_del(added(ev, NULL));
    added(ev, NULL);
    CHECK_EQ(calls_made("epoll_ctl"), before);
    step();
    CHECK_JOURNAL("a:R");
    CHECK_EQ(calls_made("epoll_ctl") - before, on_backend("epoll"));
}

TEST(the_changelist_notices_a_number_reused_between_polls) {
    start_with_flags(EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST);
    int fd = quiet_socket();
    struct event *ev = added(named("a", fd, EV_READ), NULL);
    step();
    event_del(ev);
    close(fd);
    CHECK_EQ(readable_socket(), fd);
    added(ev, NULL);
    run_until_empty();
    CHECK_JOURNAL("a:R");
}

TEST(every_backend_serves_many_descriptors_and_numbers_past_1024) {
    enum { MANY = 300, FIRST = 900 };
    static struct event events[MANY];
    struct rlimit limit;
    if (on_backend("select"))
        DIFFERS("the reference aborts");
    if (on_backend("select") && under_tool("qemu"))
        SKIP("qemu-user aborts on such a set");
    int calls = 0, fd = readable_socket();
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    if (limit.rlim_max < FIRST + MANY || setrlimit(RLIMIT_NOFILE, &limit) != 0)
        SKIP("too few descriptors allowed");
    start();
    for (int i = 0; i < MANY; i++) {
        event_assign(&events[i], base, dup2(fd, FIRST + i), EV_READ, count_calls, &calls);
        added(&events[i], NULL);
    }
    for (int i = 0; i < MANY; i += 3)
        event_del(&events[i]);
    run_until_empty();
    CHECK_EQ(calls, MANY * 2 / 3);
}

TEST(a_waiting_timer_does_not_make_the_loop_spin) {
    start();
    check_sleeps();
    free_base();
    start_with_flags(EVENT_BASE_FLAG_PRECISE_TIMER);
    check_sleeps();
}
