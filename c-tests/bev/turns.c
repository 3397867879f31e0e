/* What a program can count on in a stream's turn: when output leaves, how much a read brings, what a disabled
 * stream leaves behind, and what a timeout means. */
#include "streams.h"

#include "faults.h"
#include "sandbox.h"

#include <sys/stat.h>

static int peer, calls;
static char block[1 << 18];

static void drain_input(struct bufferevent *bev, void *arg UNUSED) {
    calls++;
    CHECK_LE(input_length(bev), 4096);
    evbuffer_drain(bev->input, 4096);
}

static struct bufferevent *with_input_waiting(bufferevent_data_cb on_read, size_t size) {
    struct bufferevent *bev = stream_to(&peer, 0);
    bufferevent_setcb(bev, on_read, NULL, NULL, NULL);
    bufferevent_enable(bev, EV_READ);
    CHECK_EQ(write(peer, block, size), size);
    return bev;
}

static void commit(evutil_socket_t fd UNUSED, short what UNUSED, void *bev) {
    CHECK_STR(received(peer), "");
    queue_text(bev, "body");
}

static void reply_then_commit(struct bufferevent *bev, void *event) {
    take_input(bev);
    queue_text(bev, "head ");
    event_active(event, 0, 0);
}

TEST(output_leaves_in_one_write_after_every_callback_of_the_iteration) {
    for (int priorities = 1; priorities <= 3; priorities += 2) {
        int ends[2];
        open_base();
        event_base_priority_init(base, priorities);
        CHECK_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends), 0);
        struct bufferevent *bev = bufferevent_socket_new(base, ends[0], BEV_OPT_CLOSE_ON_FREE);
        struct event *event = event_new(base, -1, 0, commit, bev);
        event_priority_set(event, 0);
        bufferevent_setcb(bev, reply_then_commit, NULL, NULL, event);
        bufferevent_enable(bev, EV_READ);
        write_text(peer = ends[1], "?");
        event_base_loop(base, EVLOOP_NONBLOCK);
        CHECK_STR(received(peer), "head body");
        event_free(event);
        finish(bev);
    }
}

TEST(output_that_waits_for_its_turn_counts_as_added_and_not_as_active) {
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    int added = event_base_get_num_events(base, EVENT_BASE_COUNT_ADDED);
    queue_text(bev, "x");
    CHECK_EQ(event_base_get_num_events(base, EVENT_BASE_COUNT_ADDED), added + 1);
    CHECK_EQ(event_base_get_num_events(base, EVENT_BASE_COUNT_ACTIVE), 0);
    CHECK_EQ(event_base_priority_init(base, 2), 0);
    finish(bev);
}

TEST(a_full_socket_does_not_end_a_single_batch) {
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    while (write(bufferevent_getfd(bev), block, 4096) > 0) {}
    bufferevent_set_timeouts(bev, NULL, MS(40));
    queue_text(bev, "x");
    double started = now_ms();
    CHECK_EQ(event_base_loop(base, EVLOOP_ONCE), 0);
    CHECK_JOURNAL("a:event(42) ");
    CHECK_GE(now_ms() - started, 30);
    finish(bev);
}

static void drain_and_break(struct bufferevent *bev, void *arg) {
    drain_input(bev, arg);
    event_base_loopbreak(base);
}

static void drain_and_exit(struct bufferevent *bev, void *arg) {
    drain_input(bev, arg);
    event_base_loopexit(base, NULL);
}

TEST(a_stream_with_more_to_read_stops_at_a_break_an_exit_or_the_end_of_a_batch) {
    bufferevent_data_cb callbacks[] = {drain_and_break, drain_and_exit, drain_input};
    for (int i = 0; i < 3; i++) {
        open_base();
        calls = 0;
        struct bufferevent *bev = with_input_waiting(callbacks[i], 65536);
        CHECK_EQ(event_base_loop(base, i == 2 ? EVLOOP_ONCE : 0), 0);
        CHECK_EQ(calls, 1);
        finish(bev);
    }
}

static void check_one_read_so_far(evutil_socket_t fd UNUSED, short what UNUSED, void *arg UNUSED) {
    CHECK_EQ(calls, 1);
    event_base_loopbreak(base);
}

static void drain_and_wake_the_urgent(struct bufferevent *bev, void *fd) {
    drain_input(bev, NULL);
    write_text(*(int *)fd, "!");
}

TEST(a_more_urgent_descriptor_is_served_between_two_reads) {
    int urgent[2];
    open_base();
    event_base_priority_init(base, 2);
    socket_pair(urgent);
    struct event *event = event_new(base, urgent[0], EV_READ, check_one_read_so_far, NULL);
    event_priority_set(event, 0);
    event_add(event, NULL);
    struct bufferevent *bev = with_input_waiting(drain_and_wake_the_urgent, 65536);
    bev->cbarg = &urgent[1];
    CHECK_EQ(event_base_dispatch(base), 0);
    event_free(event);
    finish(bev);
}

static void relay(struct bufferevent *from, void *to) {
    bufferevent_write_buffer(to, from->input);
}

static void free_the_other(struct bufferevent *from UNUSED, short what UNUSED, void *to) {
    bufferevent_free(to);
}

TEST(a_relay_into_a_pipe_has_written_everything_by_the_end_of_its_input) {
    int pipe_ends[2];
    open_base();
    CHECK_EQ(pipe(pipe_ends), 0);
    struct bufferevent *to = bufferevent_socket_new(base, pipe_ends[1], BEV_OPT_CLOSE_ON_FREE);
    struct bufferevent *from = with_input_waiting(NULL, 49152);
    bufferevent_setcb(from, relay, NULL, free_the_other, to);
    close(peer);
    CHECK_EQ(event_base_dispatch(base), 1);
    /* The last read's bytes race with the end, in the poller's order. */
    CHECK_GE(read_all(pipe_ends[0], block, sizeof block), 49152 - 4096);
    finish(from);
}

static void reopen_fifo(struct bufferevent *bev, short what UNUSED, void *path) {
    int fd = open(path, O_RDONLY | O_NONBLOCK);
    dup2(fd, bufferevent_getfd(bev));
    close(fd);
    bufferevent_enable(bev, EV_READ);
}

TEST(a_descriptor_replaced_at_the_end_of_its_input_is_watched) {
    char path[256];
    snprintf(path, sizeof path, "%s/fifo", temp_dir());
    CHECK_EQ(mkfifo(path, 0600), 0);
    open_base();
    struct bufferevent *bev = bufferevent_socket_new(base, open(path, O_RDONLY | O_NONBLOCK), BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(bev, drain_input, NULL, reopen_fifo, path);
    bufferevent_enable(bev, EV_READ);
    for (int writers = 1; writers <= 3; writers++) {
        int fd = open(path, O_WRONLY);
        write_text(fd, "command");
        close(fd);
        settle();
        CHECK_EQ(calls, writers);
    }
    finish(bev);
}

TEST(moving_a_disabled_stream_tells_the_old_base_nothing) {
    for (int full = 0; full < 2; full++) {
        struct event_base *other = event_base_new();
        open_base();
        struct bufferevent *bev = with_input_waiting(NULL, 10);
        bufferevent_setwatermark(bev, EV_READ, 0, full ? 10 : 0);
        settle();
        bufferevent_disable(bev, EV_READ | EV_WRITE);
        long before = calls_made("epoll_ctl");
        CHECK_EQ(bufferevent_base_set(other, bev), 0);
        CHECK_EQ(calls_made("epoll_ctl"), before);
        bufferevent_free(bev);
        event_base_free(other);
        event_base_free(base);
    }
}

TEST(a_packet_is_never_longer_than_the_single_write_limit) {
    int ends[2];
    size_t total = 0;
    open_base();
    CHECK_EQ(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends), 0);
    struct bufferevent *bev = bufferevent_socket_new(base, ends[0], BEV_OPT_CLOSE_ON_FREE);
    queue_zeroes(bev, 300000);
    while (total < 300000) {
        event_base_loop(base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
        ssize_t count = recv(ends[1], block, sizeof block, 0);
        CHECK(count > 0 && count <= 16384);
        total += (size_t)count;
    }
    finish(bev);
}

static void sip(evutil_socket_t fd UNUSED, short what UNUSED, void *size) {
    CHECK_GT(recv(peer, block, *(size_t *)size, 0), 0);
    if (++calls == 14)
        event_base_loopbreak(base);
}

TEST(a_peer_that_keeps_reading_slowly_is_not_timed_out) {
    for (int tcp = 0; tcp < 2; tcp++) {
        int ends[2];
        size_t size = tcp ? 65536 : 8192;
        open_base();
        tcp ? tcp_pair(ends) : socket_pair(ends);
        peer = ends[1];
        calls = 0;
        struct bufferevent *bev = journalled(bufferevent_socket_new(base, ends[0], BEV_OPT_CLOSE_ON_FREE), "a");
        struct event *reader = event_new(base, -1, EV_PERSIST, sip, &size);
        bufferevent_set_timeouts(bev, NULL, MS(400));
        queue_zeroes(bev, 8 << 20);
        event_add(reader, MS(45));
        event_base_dispatch(base);
        CHECK_JOURNAL("");
        event_free(reader);
        finish(bev);
    }
}

TEST(the_write_timeout_covers_the_programs_own_wait_for_room) {
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    while (write(bufferevent_getfd(bev), block, 4096) > 0) {}
    bev->writecb = NULL;
    bufferevent_set_timeouts(bev, NULL, MS(10));
    bufferevent_enable(bev, EV_WRITE);
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_JOURNAL("a:event(42) ");
    finish(bev);
}

TEST(a_sandbox_that_refuses_send_and_recv_still_lets_bytes_through) {
    open_base();
    struct bufferevent *bev = with_input_waiting(NULL, 5);
    bufferevent_setcb(bev, relay, NULL, NULL, bev);
    take_away(SYS_sendto);
    take_away(SYS_sendmsg);
    take_away(SYS_recvfrom);
    settle();
    CHECK_EQ(read(peer, block, 10), 5);
    finish(bev);
}
