/* Deleting an event may leave its descriptor in the epoll set, and nothing but a count of calls can tell. */
// test-backends: epoll
#include "core.h"
#include "faults.h"

static void wait_without_spinning(void) {
    long before = calls_made("epoll_wait");
    run_for(30);
    CHECK_LT(calls_made("epoll_wait") - before, 100);
}

/* Leaves a readable socket open under another number than it was watched by. Returns that number. */
static int hand_a_socket_over(void) {
    int fds[2];
    socket_pair(fds);
    event_del(added(named("gone", fds[0], EV_READ), NULL));
    int kept = dup(fds[0]);
    close(fds[0]);
    write_text(fds[1], "x");
    close(fds[1]);
    return kept;
}

TEST(deleting_and_adding_again_costs_one_call) {
    start();
    struct event *ev = added(named("a", readable_socket(), EV_READ | EV_PERSIST), NULL);
    long before = calls_made("epoll_ctl");
    for (int i = 0; i < 10; i++)
        REQUIRE(event_del(ev) == 0 && event_add(ev, NULL) == 0);
    CHECK_EQ(calls_made("epoll_ctl") - before, on_eventide() ? 10 : 20);
    step();
    CHECK_CONTAINS(journal, "a");
    event_del(ev);
}

TEST(a_deleted_event_whose_descriptor_becomes_ready_does_not_keep_the_loop_awake) {
    start();
    for (short what = EV_READ; what <= EV_WRITE; what += EV_WRITE - EV_READ)
        event_del(added(named("a", readable_socket(), what), NULL));
    wait_without_spinning();
    CHECK_STR(journal, "");
}

TEST(adding_again_notices_another_file_or_none_under_the_same_number) {
    start();
    int fd = quiet_socket();
    struct event *ev = added(named("a", fd, EV_READ), NULL);
    event_del(ev);
    dup2(readable_socket(), fd);
    CHECK_EQ(event_add(ev, NULL), 0);
    step();
    CHECK_CONTAINS(journal, "a");
    close(fd);
    event_set_log_callback(keep_log);
    CHECK_EQ(event_add(ev, NULL), -1);
    event_del(ev);
}

TEST(an_edge_is_reported_again_after_deleting_and_adding) {
    int calls = 0;
    start();
    struct event *ev = calling(count_calls, &calls, readable_socket(), EV_READ | EV_ET | EV_PERSIST);
    for (int round = 1; round <= 3; round++) {
        event_add(ev, NULL);
        settle();
        CHECK_EQ(calls, round);
        event_del(ev);
    }
    event_del(ev);
}

TEST(a_server_that_hands_its_sockets_over_does_not_rebuild_its_set_again_and_again) {
    start();
    struct event *idle = added(named("idle", quiet_socket(), EV_READ), NULL);
    long sets = calls_made("epoll_create"), changes = calls_made("epoll_ctl");
    for (int i = 0; i < 20; i++) {
        int kept = hand_a_socket_over();
        settle();
        close(kept);
    }
    CHECK_EQ(calls_made("epoll_create"), sets);
    CHECK_LE(calls_made("epoll_ctl") - changes, 2 * 20 + 2);
    CHECK_STR(journal, "");
    event_del(idle);
}

TEST(a_socket_can_be_handed_over_where_no_new_set_can_be_made) {
    int fds[2];
    start();
    socket_pair(fds);
    struct event *other = added(named("other", fds[0], EV_READ), NULL);
    fail_calls("epoll_create", EPERM, 1000);
    hand_a_socket_over();
    hand_a_socket_over();
    wait_without_spinning();
    write_text(fds[1], "x");
    run_once();
    CHECK_CONTAINS(journal, "other");
    event_del(other);
}
