/* WebSocket sessions, against a plain socket that speaks RFC 6455 well and badly. */
// test-only: eventide
// test-backends: epoll
#include "service.h"

static struct evws_connection *session;
static ws_on_msg_cb on_message = echo_message;

static void note_end(struct evws_connection *ended, void *arg UNUSED) {
    CHECK_EQ(ended, session);
    evws_send_text(ended, "too late");
    evws_connection_free(ended);
    session = NULL;
    jot("end;");
}

static void upgrade(struct evhttp_request *request, void *arg UNUSED) {
    evhttp_add_header(evhttp_request_get_output_headers(request), "Sec-WebSocket-Protocol", "chat");
    if ((session = evws_new_session(request, on_message, NULL, 0)))
        evws_connection_set_closecb(session, note_end, NULL);
}

static struct wire start(void) {
    server_start(upgrade);
    return dial_websocket();
}

static void finish(struct wire *wire) {
    wire_close(wire);
    server_stop();
    CHECK_JOURNAL("end;");
}

static void expect_close(struct wire *wire, int code) {
    expect_bytes(wire, (char[]){0x88, code ? 2 : 0, code >> 8, code}, code ? 4 : 2);
    wire_expect_end(wire);
    CHECK_EQ(wire->length, 0);
    CHECK_JOURNAL("end;");
    wire_close(wire);
}

static size_t unsent(void) { return evbuffer_get_length(bufferevent_get_output(evws_connection_get_bufferevent(session))); }

TEST(the_handshake_carries_the_proof_and_the_programs_headers_and_frames_may_follow_at_once) {
    server_start(upgrade);
    struct wire wire = dial();
    wire_send(&wire, HANDSHAKE "\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58");
    wire_expect(&wire, "Hello");
    CHECK_STR(undated(&wire), "HTTP/1.1 101 Switching Protocols\r\nSec-WebSocket-Protocol: chat\r\n"
                              "Upgrade: websocket\r\nConnection: Upgrade\r\n"
                              "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n\x81\x05Hello");
    CHECK_EQ(evhttp_get_connection_count(http), 1);
    finish(&wire);
}

TEST(a_bad_handshake_is_refused) {
    static const char *const requests[] = {
        GET("/") KEY "\r\n",
        GET("/") UPGRADE "\r\n",
        GET("/") UPGRADE KEY KEY "\r\n",
        GET("/") UPGRADE "Sec-WebSocket-Key: c2hvcnQ=\r\n\r\n",
        GET("/") "Upgrade: websocket\r\n" KEY "\r\n",
        POST UPGRADE KEY "\r\n",
        "GET / HTTP/1.0\r\n" UPGRADE KEY "\r\n",
    };
    server_start(upgrade);
    for (size_t i = 0; i < COUNT(requests); i++)
        CHECK_CONTAINS(exchange(requests[i]), "HTTP/1.1 400 ");
    const char *answer = exchange(GET("/") UPGRADE CLOSE KEY "Sec-WebSocket-Version: 8\r\n\r\n");
    CHECK_CONTAINS(answer, "HTTP/1.1 426 ");
    CHECK_CONTAINS(answer, "Sec-WebSocket-Version: 13\r\n");
    server_stop();
    CHECK_JOURNAL("");
}

TEST(messages_at_the_edges_of_each_length_come_back) {
    static const struct { size_t length, head_size; const char *head; } sizes[] = {
        {0, 2, "\x82\0"}, {125, 2, "\x82\x7d"}, {126, 4, "\x82\x7e\0\x7e"}, {65535, 4, "\x82\x7e\xff\xff"},
        {65536, 10, "\x82\x7f\0\0\0\0\0\1\0\0"}};
    static char payload[65536];
    rng_fill(payload, sizeof payload);
    struct wire wire = start();
    for (size_t i = 0; i < COUNT(sizes); i++) {
        send_frame(&wire, FIN | BINARY, payload, sizes[i].length);
        expect_bytes(&wire, sizes[i].head, sizes[i].head_size);
        expect_bytes(&wire, payload, sizes[i].length);
    }
    finish(&wire);
}

TEST(fragments_join_around_control_frames_and_may_split_a_character) {
    struct wire wire = start();
    SEND(&wire, TEXT, "a\xe2");
    SEND(&wire, FIN | PING, "\xff");
    RECEIVES(&wire, "\x8a\x01\xff");
    SEND(&wire, MORE, "");
    SEND(&wire, FIN | PONG, "unasked");
    SEND(&wire, MORE, "\x82");
    SEND(&wire, FIN | MORE, "\xacz");
    RECEIVES(&wire, "\x81\x05" "a\xe2\x82\xacz");
    finish(&wire);
}

TEST(each_fault_closes_with_its_code) {
#define FAULT(code, bytes) {code, bytes, sizeof bytes - 1}
#define MASK "\0\0\0\0"
    static const struct { int code; const char *bytes; size_t size; } faults[] = {
        FAULT(1002, "\x81\x01x"),                               /* no mask */
        FAULT(1002, "\xc1\x80" MASK),                           /* a reserved bit */
        FAULT(1002, "\x83\x80" MASK),                           /* a reserved opcode */
        FAULT(1002, "\x80\x80" MASK),                           /* nothing to continue */
        FAULT(1002, "\x01\x80" MASK "\x81\x80" MASK),           /* a message inside another */
        FAULT(1002, "\x09\x80" MASK),                           /* a ping in fragments */
        FAULT(1002, "\x89\xfe\0\x7e" MASK),                     /* a long ping */
        FAULT(1002, "\x82\xfe\0\x7d" MASK),                     /* a length in too many bytes */
        FAULT(1002, "\x82\xff\x80\0\0\0\0\0\0\0" MASK),         /* a length with its top bit */
        FAULT(1002, "\x88\x81" MASK "\x03"),                    /* half a code */
        FAULT(1002, "\x88\x82" MASK "\x03\xed"),                /* 1005 */
        FAULT(1002, "\x88\x82" MASK "\x13\x88"),                /* 5000 */
        FAULT(1007, "\x88\x83" MASK "\x03\xe8\xff"),            /* a reason that is no text */
        FAULT(1007, "\x81\x82" MASK "\xc0\x80"),                /* an overlong character */
        FAULT(1007, "\x81\x81" MASK "\xe2"),                    /* half a character */
        FAULT(1007, "\x01\x90" MASK "\xed\xa0"),                /* a surrogate, long before the end */
        FAULT(1009, "\x82\xff\0\0\0\0\0\xa0\0\x01" MASK),       /* 10 MiB and a byte */
        FAULT(1009, "\x02\x81" MASK "x\x80\xff\0\0\0\0\0\xa0\0\0" MASK), /* the same in fragments */
        FAULT(0, "\x88\x80" MASK),                              /* no fault: the peer's close is echoed */
        FAULT(4999, "\x88\x85" MASK "\x13\x87" "bye\x81\x80" MASK),
    };
    server_start(upgrade);
    for (size_t i = 0; i < COUNT(faults); i++) {
        struct wire wire = dial_websocket();
        wire_send_bytes(&wire, faults[i].bytes, faults[i].size);
        expect_close(&wire, faults[i].code);
    }
    POLL_UNTIL(evhttp_get_connection_count(http) == 0);
    server_stop();
}

TEST(the_programs_close_follows_its_messages_and_nothing_follows_that) {
    static const int reasons[][2] = {{WS_CR_NORMAL, 1000}, {WS_CR_NONE, 0}, {1006, 0}};
    server_start(upgrade);
    for (size_t i = 0; i < COUNT(reasons); i++) {
        struct wire wire = dial_websocket();
        evws_send_text(session, "last");
        evws_close(session, reasons[i][0]);
        evws_send_text(session, "lost");
        evws_close(session, WS_CR_PROTO_ERR);
        SEND(&wire, FIN | TEXT, "unheard");
        RECEIVES(&wire, "\x81\x04last");
        expect_close(&wire, reasons[i][1]);
    }
    server_stop();
}

TEST(a_client_that_vanishes_ends_the_session) {
    struct wire wire = start();
    wire_close(&wire);
    RUN_UNTIL(!session);
    CHECK_EQ(evhttp_get_connection_count(http), 0);
    server_stop();
    CHECK_JOURNAL("end;");
}

TEST(the_servers_read_timeout_spares_a_session_and_its_own_ends_it) {
    server_start(upgrade);
    evhttp_set_timeout_tv(http, MS(under_valgrind() ? 1000 : 200));
    struct wire wire = dial_websocket();
    run_for(250);
    CHECK(session);
    bufferevent_set_timeouts(evws_connection_get_bufferevent(session), MS(1), NULL);
    wire_expect_end(&wire);
    finish(&wire);
}

TEST(a_peer_that_pings_and_reads_nothing_costs_little_and_gets_its_last_pong) {
    size_t size;
    char payload[125] = "", *ping = frame(FIN | PING, payload, sizeof payload, &size);
    struct wire wire = start();
    int fd = bufferevent_getfd(evws_connection_get_bufferevent(session));
    REQUIRE_EQ(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int)), 0);
    for (int i = 0; i < 8000; i++) {
        wire_send_bytes(&wire, ping, size);
        if (i % 100 == 0)
            step();
    }
    SEND(&wire, FIN | PING, "last");
    run_for(20);
    CHECK_GT(unsent(), 0);
    CHECK_LE(unsent(), 1024 * 127);
    POLL_UNTIL((wire_receive(&wire), wire.length > 6 && !memcmp(wire.text + wire.length - 6, "\x8a\x04last", 6)));
    free(ping);
    finish(&wire);
}

static int answered;

static void answer_at_length(struct evws_connection *to, int type UNUSED, const unsigned char *data UNUSED,
                             size_t size UNUSED, void *arg UNUSED) {
    static const char block[1 << 20];
    struct evbuffer *output = bufferevent_get_output(evws_connection_get_bufferevent(to));
    for (int i = 0; i < 40; i++)
        evbuffer_add_reference(output, block, sizeof block, NULL, NULL);
    answered++;
}

TEST(a_peer_that_leaves_64_mib_unread_is_not_read_until_it_catches_up) {
    if (under_valgrind())
        SKIP("it moves 80 MiB");
    on_message = answer_at_length;
    struct wire wire = start();
    for (int i = 0; i < 3; i++)
        SEND(&wire, FIN | TEXT, "more");
    RUN_UNTIL(answered == 2);
    run_for(20);
    CHECK_EQ(answered, 2);
    for (; answered < 3; step())
        recv(wire.fd, NULL, 1 << 24, MSG_TRUNC);
    finish(&wire);
}

static enum bufferevent_filter_result copy(struct evbuffer *from, struct evbuffer *to, ev_ssize_t limit UNUSED,
                                           enum bufferevent_flush_mode mode UNUSED, void *arg UNUSED) {
    return evbuffer_add_buffer(to, from) ? BEV_ERROR : BEV_OK;
}

static struct bufferevent *filtered(struct event_base *on, void *arg UNUSED) {
    struct bufferevent *under = bufferevent_socket_new(on, -1, BEV_OPT_CLOSE_ON_FREE);
    return bufferevent_filter_new(under, copy, copy, BEV_OPT_CLOSE_ON_FREE, NULL, NULL);
}

TEST(over_a_filter_the_close_waits_for_a_long_message) {
    static char payload[1 << 20];
    server_start(upgrade);
    evhttp_set_bevcb(http, filtered, NULL);
    struct wire wire = dial_websocket();
    int fd = bufferevent_getfd(evws_connection_get_bufferevent(session));
    REQUIRE_EQ(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){65536}, sizeof(int)), 0);
    evws_send_binary(session, payload, sizeof payload);
    evws_close(session, WS_CR_NORMAL);
    settle();
    CHECK(session);
    RECEIVES(&wire, "\x82\x7f\0\0\0\0\0\x10\0\0");
    expect_bytes(&wire, payload, sizeof payload);
    expect_close(&wire, 1000);
    server_stop();
}
