/* Socket bufferevents: reading, writing, errors and settings. */
#include "streams.h"

#include <event2/bufferevent_compat.h>
#include <event2/event_compat.h>

static int peer;

static struct bufferevent *start(int options) {
    open_base();
    return stream_to(&peer, options);
}

TEST(starts_with_writing_enabled_and_nothing_pending) {
    struct bufferevent *bev = start(0);
    CHECK_EQ(bufferevent_get_enabled(bev), EV_WRITE);
    CHECK_EQ(bev->enabled, EV_WRITE);
    CHECK(bev->ev_base == base && bufferevent_get_base(bev) == base);
    CHECK(bev->input == bufferevent_get_input(bev) && bev->output == bufferevent_get_output(bev));
    CHECK_EQ(event_get_fd(&bev->ev_read), bufferevent_getfd(bev));
    CHECK(bufferevent_get_underlying(bev) == NULL && bufferevent_pair_get_partner(bev) == NULL);
    CHECK_EQ(bufferevent_flush(bev, EV_READ | EV_WRITE, BEV_FINISHED), 0);
    CHECK_EQ(event_base_dispatch(base), 1);
    finish(bev);
}

TEST(refuses_options_that_cannot_be_met) {
    open_base();
    CHECK(bufferevent_socket_new(base, -1, BEV_OPT_UNLOCK_CALLBACKS) == NULL);
    CHECK(bufferevent_socket_new(base, -1, BEV_OPT_THREADSAFE) == NULL);
    event_base_free(base);
}

TEST(writes_from_the_loop_and_then_lets_it_end) {
    struct bufferevent *bev = start(0);
    queue_text(bev, "one ");
    queue_text(bev, "two");
    CHECK_STR(received(peer), "");
    CHECK_EQ(event_pending(&bev->ev_write, EV_WRITE, NULL), EV_WRITE);
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_JOURNAL("a:write(0) ");
    CHECK_STR(received(peer), "one two");
    CHECK_EQ(event_pending(&bev->ev_write, EV_WRITE, NULL), 0);
    finish(bev);
}

TEST(reads_only_while_enabled) {
    struct bufferevent *bev = start(0);
    for (int round = 0; round < 3; round++) {
        write_text(peer, "hello");
        CHECK_EQ(event_base_dispatch(base), 1);
        CHECK_JOURNAL("");
        CHECK_EQ(bufferevent_enable(bev, EV_READ), 0);
        CHECK_EQ(event_pending(&bev->ev_read, EV_READ, NULL), EV_READ);
        settle();
        CHECK_JOURNAL("a:read(5) ");
        CHECK_STR(take_input(bev), "hello");
        CHECK_EQ(bufferevent_disable(bev, EV_READ), 0);
        CHECK_EQ(event_pending(&bev->ev_read, EV_READ, NULL), 0);
    }
    finish(bev);
}

TEST(unread_data_does_not_wake_the_loop_while_reading_is_disabled) {
    struct bufferevent *bev = start(0);
    struct timeval delay = millis(20);
    bufferevent_enable(bev, EV_READ);
    settle();
    bufferevent_disable(bev, EV_READ);
    write_text(peer, "x");
    event_base_loopexit(base, &delay);
    event_base_loop(base, EVLOOP_ONCE);
    CHECK(event_base_got_exit(base));
    finish(bev);
}

TEST(disabling_holds_back_a_write_that_was_due) {
    struct bufferevent *bev = start(0);
    queue_text(bev, "later");
    bufferevent_disable(bev, EV_WRITE);
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_STR(received(peer), "");
    bufferevent_enable(bev, EV_WRITE);
    settle();
    CHECK_STR(received(peer), "later");
    finish(bev);
}

TEST(enabling_an_empty_output_calls_back_once_there_is_room) {
    static char block[4096];
    struct bufferevent *bev = start(0);
    while (write(bufferevent_getfd(bev), block, sizeof block) > 0) {}
    bufferevent_enable(bev, EV_WRITE);
    settle();
    CHECK_JOURNAL("");
    discard_from(peer);
    settle();
    CHECK_JOURNAL("a:write(0) ");
    finish(bev);
}

TEST(a_write_callback_set_after_enabling_still_waits_for_room) {
    static char block[4096];
    struct bufferevent *bev = start(0);
    while (write(bufferevent_getfd(bev), block, sizeof block) > 0) {}
    bufferevent_setcb(bev, NULL, NULL, NULL, NULL);
    bufferevent_enable(bev, EV_WRITE);
    journalled(bev, "a");
    settle();
    CHECK_JOURNAL("");
    discard_from(peer);
    settle();
    CHECK_JOURNAL("a:write(0) ");
    finish(bev);
}

static void jot_activated(evutil_socket_t fd UNUSED, short what UNUSED, void *arg UNUSED) {
    jot("%s(%ld) ", "other", 0L);
}

static void reply_and_activate(struct bufferevent *bev, void *arg UNUSED) {
    CHECK_EQ(bufferevent_write_buffer(bev, bev->input), 0);
    CHECK_EQ(event_base_once(base, -1, EV_TIMEOUT, jot_activated, NULL, NULL), 0);
}

TEST(the_write_callback_of_a_reply_follows_what_the_read_callback_activated) {
    struct bufferevent *bev = start(0);
    bev->readcb = reply_and_activate;
    bufferevent_enable(bev, EV_READ);
    write_text(peer, "ping");
    settle();
    CHECK_JOURNAL("other(0) a:write(0) ");
    CHECK_STR(received(peer), "ping");
    finish(bev);
}

static void reply_and_break(struct bufferevent *bev, void *arg UNUSED) {
    CHECK_EQ(bufferevent_write_buffer(bev, bev->input), 0);
    event_base_loopbreak(base);
}

TEST(breaking_the_loop_holds_back_a_reply) {
    struct bufferevent *bev = start(0);
    bev->readcb = reply_and_break;
    bufferevent_enable(bev, EV_READ);
    write_text(peer, "ping");
    CHECK_EQ(event_base_dispatch(base), 0);
    CHECK_EQ(output_length(bev), 4);
    settle();
    CHECK_JOURNAL("a:write(0) ");
    CHECK_STR(received(peer), "ping");
    finish(bev);
}

TEST(a_full_blocking_socket_does_not_block_the_loop) {
    static char block[4096];
    struct bufferevent *bev = start(0);
    while (write(bufferevent_getfd(bev), block, sizeof block) > 0) {}
    fcntl(bufferevent_getfd(bev), F_SETFL, 0);
    queue_zeroes(bev, 1 << 20);
    settle();
    CHECK_EQ(output_length(bev), 1 << 20);
    discard_from(peer);
    settle();
    CHECK(output_length(bev) < 1 << 20);
    finish(bev);
}

TEST(output_that_follows_enabling_does_not_block_on_a_full_socket) {
    static char block[4096];
    struct bufferevent *bev = start(0);
    while (write(bufferevent_getfd(bev), block, sizeof block) > 0) {}
    fcntl(bufferevent_getfd(bev), F_SETFL, 0);
    bufferevent_setcb(bev, NULL, NULL, NULL, NULL);
    bufferevent_enable(bev, EV_WRITE);
    queue_text(bev, "x");
    settle();
    CHECK_EQ(output_length(bev), 1);
    discard_from(peer);
    settle();
    CHECK_STR(received(peer), "x");
    finish(bev);
}

TEST(short_writes_go_on_as_the_peer_reads) {
    struct bufferevent *bev = start(0);
    size_t total = 0;
    queue_zeroes(bev, 2 << 20);
    settle();
    CHECK_JOURNAL("");
    CHECK_EQ(event_pending(&bev->ev_write, EV_WRITE, NULL), EV_WRITE);
    while (total < 2 << 20) {
        event_base_loop(base, EVLOOP_NONBLOCK);
        total += discard_from(peer);
    }
    CHECK_JOURNAL("a:write(0) ");
    CHECK_EQ(event_base_dispatch(base), 1);
    finish(bev);
}

static void write_more(struct bufferevent *bev, void *arg) {
    (void)arg;
    discard_from(peer);
    queue_text(bev, "x");
}

TEST(an_endless_writer_leaves_room_for_timers) {
    struct bufferevent *bev = start(0);
    bufferevent_setcb(bev, NULL, write_more, NULL, NULL);
    queue_text(bev, "x");
    run_for(5);
    CHECK(event_base_got_exit(base));
    finish(bev);
}

static size_t taken;

static void take_one_page(struct bufferevent *bev, void *arg) {
    char page[4096];
    taken += bufferevent_read(bev, page, sizeof page);
    if (arg)
        bufferevent_disable(bev, EV_READ);
}

TEST(a_callback_that_takes_one_page_at_a_time_gets_everything) {
    static char block[100000];
    for (int pausing = 0; pausing < 2; pausing++) {
        struct bufferevent *bev = start(0);
        taken = 0;
        bufferevent_setcb(bev, take_one_page, NULL, NULL, pausing ? bev : NULL);
        CHECK_EQ(write(peer, block, sizeof block), (ssize_t)sizeof block);
        for (int i = 0; i < 30; i++) {
            if (!(bev->enabled & EV_READ))
                bufferevent_enable(bev, EV_READ);
            settle();
        }
        CHECK_EQ(taken, sizeof block);
        finish(bev);
    }
}

TEST(end_of_file_follows_the_data_and_disables_reading) {
    for (int options = 0; options <= BEV_OPT_DEFER_CALLBACKS; options += BEV_OPT_DEFER_CALLBACKS) {
        struct bufferevent *bev = start(options);
        bufferevent_enable(bev, EV_READ);
        write_text(peer, "bye");
        close(peer);
        CHECK_EQ(event_base_dispatch(base), 1);
        CHECK_JOURNAL("a:read(3) a:event(11) ");
        CHECK_EQ(bev->enabled, EV_WRITE);
        queue_text(bev, "wait");
        CHECK_EQ(event_base_dispatch(base), 1);
        CHECK_JOURNAL("a:event(22) ");
        CHECK_EQ(event_errno, EPIPE);
        CHECK_EQ(bev->enabled, 0);
        CHECK_EQ(output_length(bev), 4);
        finish(bev);
    }
}

TEST(a_reset_is_a_read_error_with_its_errno) {
    for (int options = 0; options <= BEV_OPT_DEFER_CALLBACKS; options += BEV_OPT_DEFER_CALLBACKS) {
        struct linger at_once = {1, 0};
        int server = bound_socket();
        open_base();
        listen(server, 1);
        int client = dial(server), accepted = accept(server, NULL, NULL);
        struct bufferevent *bev = journalled(bufferevent_socket_new(base, client, options), "a");
        bufferevent_enable(bev, EV_READ);
        setsockopt(accepted, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
        close(accepted);
        CHECK_EQ(event_base_dispatch(base), 1);
        CHECK_JOURNAL("a:event(21) ");
        CHECK_EQ(event_errno, ECONNRESET);
        finish(bev);
    }
}

TEST(the_ends_that_belong_to_the_socket_are_frozen_until_thawed) {
    struct bufferevent *bev = start(0);
    queue_text(bev, "abc");
    CHECK_EQ(evbuffer_add(bev->input, "x", 1), -1);
    CHECK_EQ(evbuffer_drain(bev->output, 1), -1);
    evbuffer_unfreeze(bev->output, 1);
    CHECK_EQ(evbuffer_drain(bev->output, 1), 0);
    settle();
    CHECK_STR(received(peer), "bc");
    finish(bev);
}

TEST(whole_buffers_move_in_and_out) {
    struct bufferevent *bev = start(0);
    struct evbuffer *buffer = evbuffer_new();
    bufferevent_enable(bev, EV_READ);
    write_text(peer, "echo");
    settle();
    CHECK_EQ(bufferevent_read_buffer(bev, buffer), 0);
    CHECK_EQ(bufferevent_write_buffer(bev, buffer), 0);
    settle();
    CHECK_STR(received(peer), "echo");
    evbuffer_free(buffer);
    finish(bev);
}

TEST(callbacks_written_into_the_struct_are_the_ones_called) {
    struct bufferevent *bev = start(0);
    bufferevent_data_cb on_read, on_write;
    void *arg;
    bev->readcb = NULL;
    bev->writecb = jot_read;
    bev->cbarg = "b";
    bufferevent_getcb(bev, &on_read, &on_write, NULL, &arg);
    CHECK(on_read == NULL && on_write == jot_read && arg == bev->cbarg);
    queue_text(bev, "x");
    settle();
    CHECK_JOURNAL("b:read(0) ");
    finish(bev);
}

TEST(a_new_descriptor_takes_over_what_was_enabled) {
    struct bufferevent *bev = start(0);
    int old = bufferevent_getfd(bev), ends[2];
    bufferevent_enable(bev, EV_READ);
    queue_text(bev, "out");
    socket_pair(ends);
    CHECK_EQ(bufferevent_setfd(bev, ends[0]), 0);
    CHECK(is_open(old));
    write_text(peer, "old");
    write_text(ends[1], "new");
    settle();
    CHECK_STR(take_input(bev), "new");
    CHECK_STR(received(ends[1]), "out");
    finish(bev);
}

TEST(a_descriptor_reopened_while_reading_was_disabled_is_watched) {
    int ends[2];
    open_base();
    socket_pair(ends);
    struct bufferevent *bev = journalled(bufferevent_socket_new(base, ends[0], 0), "a");
    bufferevent_enable(bev, EV_READ);
    settle();
    bufferevent_disable(bev, EV_READ);
    close(ends[0]);
    close(ends[1]);
    socket_pair(ends);
    CHECK_EQ(ends[0], bufferevent_getfd(bev));
    bufferevent_enable(bev, EV_READ);
    write_text(ends[1], "new");
    settle();
    CHECK_JOURNAL("a:read(3) ");
    finish(bev);
}

TEST(priority_orders_callbacks_until_a_new_descriptor_resets_it) {
    int other_peer;
    open_base();
    event_base_priority_init(base, 5);
    struct bufferevent *bev = stream_to(&peer, 0);
    struct bufferevent *urgent = journalled(stream_to(&other_peer, 0), "b");
    CHECK_EQ(bufferevent_get_priority(bev), 2);
    CHECK_EQ(bufferevent_priority_set(urgent, 5), -1);
    queue_text(bev, "x");
    queue_text(urgent, "x");
    CHECK_EQ(bufferevent_priority_set(urgent, 0), 0);
    settle();
    CHECK_JOURNAL("b:write(0) a:write(0) ");
    bufferevent_setfd(urgent, bufferevent_getfd(urgent));
    CHECK_EQ(bufferevent_get_priority(urgent), 2);
    bufferevent_free(urgent);
    finish(bev);
}

TEST(single_reads_and_writes_keep_to_their_limit) {
    static char block[30000];
    struct bufferevent *bev = start(0);
    CHECK_EQ(bufferevent_get_max_single_read(bev), 16384);
    CHECK_EQ(bufferevent_set_max_single_write(bev, 4), 0);
    CHECK_EQ(bufferevent_get_max_to_write(bev), 4);
    bufferevent_setwatermark(bev, EV_WRITE, 100, 0);
    queue_text(bev, "0123456789");
    settle();
    CHECK_JOURNAL("a:write(6) a:write(2) a:write(0) ");
    bufferevent_set_max_single_write(bev, 0);
    CHECK_EQ(bufferevent_get_max_single_write(bev), 16384);

    bufferevent_set_max_single_read(bev, 10000);
    bufferevent_enable(bev, EV_READ);
    CHECK_EQ(write(peer, block, sizeof block), (ssize_t)sizeof block);
    event_base_loop(base, EVLOOP_ONCE);
    DIFFERS("a read limit above 4096 is obeyed");
    CHECK_EQ(input_length(bev), 10000);
    finish(bev);
}

TEST(triggers_respect_watermarks_and_merge_when_deferred) {
    struct bufferevent *bev = start(0);
    bufferevent_setwatermark(bev, EV_READ, 1, 0);
    bufferevent_trigger(bev, EV_READ | EV_WRITE, 0);
    CHECK_JOURNAL("a:write(0) ");
    bufferevent_trigger(bev, EV_READ, BEV_TRIG_IGNORE_WATERMARKS);
    CHECK_JOURNAL("a:read(0) ");
    bufferevent_trigger_event(bev, BEV_EVENT_EOF, BEV_TRIG_DEFER_CALLBACKS);
    errno = EDOM;
    bufferevent_trigger_event(bev, BEV_EVENT_ERROR | BEV_EVENT_CONNECTED, BEV_TRIG_DEFER_CALLBACKS);
    errno = 0;
    bufferevent_trigger(bev, EV_READ | EV_WRITE,
                        BEV_TRIG_DEFER_CALLBACKS | BEV_TRIG_IGNORE_WATERMARKS);
    CHECK_JOURNAL("");
    settle();
    CHECK_JOURNAL("a:event(80) a:read(0) a:write(0) a:event(30) ");
    CHECK_EQ(event_errno, EDOM);
    finish(bev);
}

TEST(the_old_interface_takes_its_base_afterwards) {
    int ends[2];
    struct event_base *first = event_init();
    open_base();
    socket_pair(ends);
    struct bufferevent *bev = bufferevent_new(ends[0], jot_read, jot_write, jot_event, "a");
    CHECK_EQ(bufferevent_base_set(base, bev), 0);
    CHECK(bufferevent_get_base(bev) == base);
    bufferevent_settimeout(bev, 30, 0);
    CHECK(bev->timeout_read.tv_sec == 30 && bev->timeout_write.tv_sec == 0);
    CHECK(EVBUFFER_INPUT(bev) == bev->input);
    queue_text(bev, "x");
    settle();
    CHECK_JOURNAL("a:write(0) ");
    finish(bev);
    event_base_free(first);
}
