/* How streams end: freed in a write callback, by a filter's error, or by a peer that has gone. */
// test-libs: -levent_openssl -lssl -lcrypto
#include "wires.h"

#include <sys/wait.h>

static short heard;
static int writes;

static void note(struct bufferevent *bev UNUSED, short what, void *arg UNUSED) {
    heard |= what;
}

static void free_when_empty(struct bufferevent *bev, void *arg UNUSED) {
    writes++;
    if (evbuffer_get_length(bufferevent_get_output(bev)) == 0) {
        bufferevent_free(bev);
        wire.bev = NULL;
    }
}

static void write_sequence(struct bufferevent *bev, size_t size) {
    struct evbuffer *all = evbuffer_new();
    for (size_t at = 0; at < size; at += 50000)
        evbuffer_add(all, sequence_at(at), size - at < 50000 ? size - at : 50000);
    CHECK_EQ(bufferevent_write_buffer(bev, all), 0);
    evbuffer_free(all);
}

static void send_and_check(struct bufferevent *bev, size_t size) {
    uint64_t hash = 0;
    write_sequence(bev, size);
    for (double until = now_ms() + 20000; !wire.peer_saw_end && now_ms() < until;) {
        event_base_loop(base, EVLOOP_NONBLOCK);
        peer_reads(70000);
    }
    for (size_t at = 0; at < size; at++)
        hash = hashed(hash, sequence_at(at), 1);
    CHECK_EQ(wire.got, size);
    CHECK(wire.hash == hash && wire.peer_saw_end);
    close_wire();
}

static void send_and_free(struct bufferevent *bev, size_t size) {
    bufferevent_setcb(bev, NULL, free_when_empty, NULL, NULL);
    send_and_check(bev, size);
}

static enum bufferevent_filter_result pass_on(struct evbuffer *from, struct evbuffer *to, ev_ssize_t limit,
                                              enum bufferevent_flush_mode mode UNUSED, void *arg UNUSED) {
    return evbuffer_remove_buffer(from, to, (size_t)limit) > 0 ? BEV_OK : BEV_NEED_MORE;
}

TEST(a_short_message_through_a_new_filter_arrives) {
    send_and_free(open_wire(UNIX, FILTER, BEV_OPT_DEFER_CALLBACKS), 100);
}

TEST(freeing_in_the_write_callback_loses_nothing_through_any_layer) {
    DIFFERS("the reference drops what has been passed down");
    for (enum layer layer = BARE; layer <= FILTER_OVER_TLS; layer++)
        for (int options = 0; options <= BEV_OPT_DEFER_CALLBACKS; options += BEV_OPT_DEFER_CALLBACKS)
            send_and_free(open_wire(UNIX, layer, options), 300000);
}

TEST(freeing_in_the_write_callback_loses_nothing_that_a_watermark_holds_between_filters) {
    DIFFERS("the reference drops what has been passed down");
    static int context;
    for (int lent = 0; lent < 2; lent++) {
        struct bufferevent *bev = open_wire(UNIX, BARE, 0);
        bufferevent_setwatermark(bev, EV_WRITE, 0, 10000);
        bev = bufferevent_filter_new(bev, NULL, pass_on, BEV_OPT_CLOSE_ON_FREE, NULL, lent ? &context : NULL);
        send_and_free(wire.bev = bufferevent_filter_new(bev, NULL, NULL, BEV_OPT_CLOSE_ON_FREE, NULL, NULL), 300000);
    }
}

static void free_each_part(struct bufferevent *bev, void *under) {
    bufferevent_free(bev);
    bufferevent_free(under);
    close(wire.fd);
}

TEST(a_program_that_closes_the_socket_itself_loses_nothing) {
    DIFFERS("the reference drops what has been passed down");
    int fds[2];
    base = event_base_new();
    open_descriptors_of(UNIX, fds);
    wire = (struct wire){.medium = UNIX, .fd = fds[0], .peer = fds[1]};
    struct bufferevent *under = bufferevent_socket_new(base, fds[0], 0);
    struct bufferevent *bev = bufferevent_filter_new(under, NULL, NULL, BEV_OPT_DEFER_CALLBACKS, NULL, NULL);
    bufferevent_setcb(bev, NULL, free_each_part, NULL, under);
    send_and_check(bev, 300000);
}

TEST(a_freed_filter_gives_up_on_a_silent_peer_and_ends_with_its_base) {
    for (int waits = 0; waits < 2; waits++) {
        int descriptors = open_descriptors();
        struct bufferevent *bev = open_wire(UNIX, FILTER, 0);
        bufferevent_set_timeouts(bufferevent_get_underlying(bev), NULL, waits ? MS(20) : NULL);
        bufferevent_setcb(bev, NULL, free_when_empty, NULL, NULL);
        write_sequence(bev, 1000000);
        if (waits)
            CHECK_EQ(event_base_dispatch(base), 1);
        close_wire();
        CHECK_EQ(open_descriptors(), descriptors);
    }
}

TEST(freeing_a_filter_elsewhere_closes_at_once) {
    struct bufferevent *bev = open_wire(UNIX, FILTER, 0);
    write_sequence(bev, 1000000);
    bufferevent_free(bev);
    wire.bev = NULL;
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_LT(peer_total(), 1000000);
    CHECK(wire.peer_saw_end);
    close_wire();
}

static enum bufferevent_filter_result refuse(struct evbuffer *from UNUSED, struct evbuffer *to UNUSED,
                                             ev_ssize_t limit UNUSED, enum bufferevent_flush_mode mode UNUSED,
                                             void *arg UNUSED) {
    return BEV_ERROR;
}

TEST(a_filters_error_reaches_the_event_callback_unless_it_was_given_nothing) {
    struct bufferevent *bev = open_wire(UNIX, BARE, 0);
    wire.bev = bev = bufferevent_filter_new(bev, refuse, refuse, BEV_OPT_CLOSE_ON_FREE, NULL, NULL);
    bufferevent_setcb(bev, NULL, NULL, note, NULL);
    bufferevent_enable(bev, EV_READ);
    bufferevent_flush(bev, EV_READ | EV_WRITE, BEV_FLUSH);
    event_base_loop(base, EVLOOP_NONBLOCK);
    CHECK_EQ(heard, 0);
    DIFFERS("the reference stalls and says nothing");
    peer_sends(10);
    event_base_loop(base, EVLOOP_NONBLOCK);
    CHECK_EQ(heard, BEV_EVENT_READING | BEV_EVENT_ERROR);
    heard = 0;
    write_sequence(bev, 10);
    event_base_loop(base, EVLOOP_NONBLOCK);
    CHECK_EQ(heard, BEV_EVENT_WRITING | BEV_EVENT_ERROR);
    close_wire();
}

static void check_no_sigpipe_waits(void) {
    sigset_t signals;
    sigprocmask(SIG_BLOCK, NULL, &signals);
    CHECK(!sigismember(&signals, SIGPIPE));
    sigpending(&signals);
    CHECK(!sigismember(&signals, SIGPIPE));
}

static void add_a_file(struct evbuffer *buffer, size_t size) {
    CHECK_EQ(evbuffer_add_file(buffer, open(temp_file(sequence_at(0), size), O_RDONLY), 0, (ev_off_t)size), 0);
}

TEST(no_write_to_a_socket_whose_peer_has_gone_raises_sigpipe) {
    DIFFERS("the reference ends the process");
    for (enum layer layer = BARE; layer <= TLS_STREAM; layer++) {
        for (int kind = 0; kind < 3; kind++) {
            struct bufferevent *bev = open_wire(UNIX, layer, 0);
            struct evbuffer *output = bufferevent_get_output(bev);
            signal(SIGPIPE, SIG_DFL);
            bufferevent_setcb(bev, NULL, NULL, note, NULL);
            peer_resets();
            heard = 0;
            for (int parts = 0; parts <= kind && kind < 2; parts++)
                evbuffer_add_reference(output, "part", 4, NULL, NULL);
            if (kind == 2)
                add_a_file(output, 5000);
            event_base_loop(base, EVLOOP_NONBLOCK);
            CHECK(heard & BEV_EVENT_ERROR);
            check_no_sigpipe_waits();
            close_wire();
        }
    }
}

TEST(the_alert_for_a_peer_that_has_gone_raises_no_sigpipe) {
    DIFFERS("the reference ends the process");
    bufferevent_setcb(open_wire(UNIX, TLS_SOCKET, 0), NULL, NULL, note, NULL);
    signal(SIGPIPE, SIG_DFL);
    write_text(wire.peer, "this is no record");
    peer_resets();
    event_base_loop(base, EVLOOP_NONBLOCK);
    CHECK(heard & BEV_EVENT_ERROR);
    close_wire();
}

static enum medium medium_of_child;
static bool child_sends_a_file;

static void write_to_nobody(void) {
    int fds[2];
    struct evbuffer *buffer = evbuffer_new();
    open_descriptors_of(medium_of_child, fds);
    close(fds[1]);
    signal(SIGPIPE, SIG_DFL);
    evbuffer_set_flags(buffer, EVBUFFER_FLAG_DRAINS_TO_FD);
    child_sends_a_file ? add_a_file(buffer, 100) : (void)evbuffer_add(buffer, "x", 1);
    CHECK(evbuffer_write(buffer, fds[0]) == -1 && errno == EPIPE);
    evbuffer_free(buffer);
}

TEST(evbuffer_write_raises_sigpipe_for_a_pipe_alone) {
    LEAKS("the child dies");
    for (int file = 0; file < 2; file++) {
        child_sends_a_file = file;
        medium_of_child = PIPE_OUT;
        int status = run_in_child(write_to_nobody);
        CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE);
        medium_of_child = UNIX;
        CHECK_EQ(run_in_child(write_to_nobody) == 0, on_eventide());
    }
}

TEST(a_file_that_is_shortened_while_it_waits_is_an_error_and_no_end) {
    const char *path = temp_file(sequence_at(0), 60000);
    struct bufferevent *bev = open_wire(UNIX, BARE, 0);
    bufferevent_setcb(bev, NULL, free_when_empty, note, NULL);
    CHECK_EQ(evbuffer_add_file(bufferevent_get_output(bev), open(path, O_RDONLY), 0, 60000), 0);
    CHECK_EQ(truncate(path, 1000), 0);
    event_base_loop(base, EVLOOP_NONBLOCK);
    CHECK(writes == 0 && peer_total() == 1000);
    CHECK_EQ(heard, BEV_EVENT_WRITING | (on_eventide() ? BEV_EVENT_ERROR : BEV_EVENT_EOF));
    close_wire();
}

TEST(a_quiet_shutdown_still_hears_the_peer_close) {
    struct bufferevent *bev = open_wire(UNIX, TLS_SOCKET, 0);
    bufferevent_setcb(bev, NULL, NULL, note, NULL);
    /* A record with no data leaves OpenSSL wanting to read. */
    SSL_key_update(wire.peer_ssl, SSL_KEY_UPDATE_NOT_REQUESTED);
    SSL_do_handshake(wire.peer_ssl);
    event_base_loop(base, EVLOOP_NONBLOCK);
    SSL_set_quiet_shutdown(bufferevent_openssl_get_ssl(bev), 1);
    SSL_shutdown(bufferevent_openssl_get_ssl(bev));
    peer_resets();
    event_base_loop(base, EVLOOP_ONCE);
    CHECK_EQ(heard, BEV_EVENT_READING | BEV_EVENT_EOF);
    close_wire();
}

TEST(a_record_comes_whole_under_a_high_watermark_of_more_than_one_read) {
    struct bufferevent *bev = open_wire(UNIX, TLS_SOCKET, 0);
    bufferevent_setwatermark(bev, EV_READ, 0, 10000);
    peer_sends(12000);
    event_base_loop(base, EVLOOP_ONCE);
    CHECK_EQ(evbuffer_get_length(bufferevent_get_input(bev)), 12000);
    close_wire();
}
