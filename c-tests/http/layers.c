/* Connections over a filter, which reports a write while its bytes still wait in the stream below. */
// test-backends: epoll
#include "fixture.h"

enum { SIZE = 1 << 18, SMALL_BUFFER = 8192, TIMEOUT_MS = 400 };

static char *text;
static int filters = 1, served;
static struct evhttp_request *unfinished;

static struct bufferevent *filtered(struct event_base *loop, void *arg UNUSED) {
    struct bufferevent *under = bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE);
    for (int i = 0; i < filters; i++)
        under = bufferevent_filter_new(under, NULL, NULL, BEV_OPT_CLOSE_ON_FREE, NULL, NULL);
    return under;
}

static void shrink(int fd, int buffer) {
    int size = SMALL_BUFFER;
    CHECK_EQ(setsockopt(fd, SOL_SOCKET, buffer, &size, sizeof size), 0);
}

static void serve_much(struct evhttp_request *request, void *arg UNUSED) {
    shrink(bufferevent_getfd(evhttp_connection_get_bufferevent(request->evcon)), SO_SNDBUF);
    evhttp_connection_set_closecb(request->evcon, note_close, NULL);
    served++;
    reply_text(request, text);
}

static struct wire ask(const char *request) {
    text = repeated("x", SIZE);
    server_start(serve_much);
    evhttp_set_bevcb(http, filtered, NULL);
    evhttp_set_timeout_tv(http, MS(TIMEOUT_MS));
    struct sockaddr_in address = loopback_address(port);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    shrink(fd, SO_RCVBUF);
    CHECK_EQ(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    struct wire wire = wire_on(fd);
    wire_send(&wire, request);
    return wire;
}

static void finish(struct wire *wire) {
    free(text);
    wire_close(wire);
    server_stop();
}

static void receive_slowly(struct wire *wire) {
    for (double end = now_ms() + 2.5 * TIMEOUT_MS; now_ms() < end; run_for(TIMEOUT_MS / 8))
        wire_receive(wire);
}

static void read_slowly(const char *request) {
    DIFFERS("the reference cuts the reply short");
    struct wire wire = ask(request);
    receive_slowly(&wire);
    wire_expect_end(&wire);
    CHECK_EQ(strlen(body_of(wire.text)), SIZE);
    finish(&wire);
}

TEST(a_reply_outlasts_the_timeout_while_the_client_reads) { read_slowly(GET("/") "\r\n"); }

TEST(a_last_reply_outlasts_the_timeout_while_the_client_reads) { read_slowly(GET("/") CLOSE "\r\n"); }

TEST(a_client_that_does_not_read_is_dropped) {
    struct wire wire = ask(GET("/") "\r\n");
    POLL_UNTIL(journal[0]);
    CHECK_STR(journal, "close;");
    finish(&wire);
}

TEST(a_client_that_neither_reads_nor_sends_is_dropped) {
    struct wire wire = ask(GET("/") CLOSE "\r\n");
    shutdown(wire.fd, SHUT_WR);
    POLL_UNTIL(journal[0]);
    CHECK_STR(journal, "close;");
    finish(&wire);
}

TEST(a_reply_that_can_persist_is_sent_whole_to_a_client_that_stopped_sending) {
    DIFFERS("the reference cuts the reply short");
    struct wire wire = ask(GET("/") "\r\n");
    shutdown(wire.fd, SHUT_WR);
    wire_expect_end(&wire);
    CHECK_EQ(strlen(body_of(wire.text)), SIZE);
    finish(&wire);
}

TEST(pipelined_replies_do_not_pile_up_under_two_filters) {
    DIFFERS("the reference answers them all at once");
    filters = 2;
    struct wire wire = ask(GET("/") "\r\n" GET("/") CLOSE "\r\n");
    POLL_UNTIL(served);
    for (int i = 0; i < 10; i++)
        turn();
    CHECK_EQ(served, 1);
    wire_expect_end(&wire);
    CHECK_EQ(strlen(body_of(body_of(wire.text) + SIZE)), SIZE);
    finish(&wire);
}

TEST(the_rest_of_a_cancelled_upload_does_not_reach_the_next_connection) {
    DIFFERS("the reference leaves it in the stream below");
    client_start();
    evhttp_connection_free(client);
    client = evhttp_connection_base_bufferevent_new(base, NULL, filtered(base, NULL), "127.0.0.1", port);
    struct evhttp_request *upload = noted_request();
    text = repeated("x", 1 << 24);
    evbuffer_add(evhttp_request_get_output_buffer(upload), text, 1 << 24);
    CHECK_EQ(evhttp_make_request(client, upload, EVHTTP_REQ_POST, "/"), 0);
    struct wire first = pick_up();
    evhttp_cancel_request(upload);
    get(client, "/next");
    struct wire second = pick_up();
    CHECK_MEM(second.text, "GET /next ", 10);
    free(text);
    wire_close(&first);
    wire_close(&second);
    client_stop();
}

TEST(a_client_reads_again_after_the_server_has_closed) {
    DIFFERS("the reference does not connect a filter");
    client_start();
    evhttp_connection_free(client);
    client = evhttp_connection_base_bufferevent_new(base, NULL, filtered(base, NULL), "127.0.0.1", port);
    for (int round = 1; round <= 2; round++) {
        get(client, "/");
        struct wire wire = pick_up();
        wire_send(&wire, OK "\r\nbody");
        wire_close(&wire);
        POLL_UNTIL(finished == round);
    }
    CHECK_STR(journal, "200 body;200 body;");
    client_stop();
}

static void serve_unfinished(struct evhttp_request *request, void *arg UNUSED) {
    shrink(bufferevent_getfd(evhttp_connection_get_bufferevent(request->evcon)), SO_SNDBUF);
    evhttp_connection_set_closecb(request->evcon, note_close, NULL);
    evhttp_send_reply_start(unfinished = request, HTTP_OK, "OK");
    reply_chunk(request, text);
}

static void skip_under_valgrind(void) {
    if (under_valgrind())
        SKIP("translating the code takes longer than the timeout");
}

static struct wire ask_for_a_stream(void) {
    skip_under_valgrind();
    struct wire wire = ask(GET("/") CLOSE "\r\n");
    evhttp_set_gencb(http, serve_unfinished, NULL);
    POLL_UNTIL(unfinished);
    return wire;
}

static void outlast_the_timeout_in_a_stream(void) {
    struct wire wire = ask_for_a_stream();
    receive_slowly(&wire);
    CHECK_STR(journal, "");
    evhttp_send_reply_end(unfinished);
    wire_expect(&wire, "x\r\n0\r\n\r\n");
    finish(&wire);
}

TEST(an_unfinished_reply_outlasts_the_timeout_while_the_client_reads) {
    DIFFERS("the reference times the read out");
    outlast_the_timeout_in_a_stream();
}

TEST(as_it_does_with_no_filter) {
    DIFFERS("the reference times the read out");
    filters = 0;
    outlast_the_timeout_in_a_stream();
}

TEST(an_unfinished_reply_that_is_not_read_times_out) {
    struct wire wire = ask_for_a_stream();
    POLL_UNTIL(journal[0]);
    CHECK_STR(journal, "close;");
    evhttp_send_reply_end(unfinished);
    finish(&wire);
}

static struct wire upload(void) {
    skip_under_valgrind();
    DIFFERS("the reference times an upload out while it moves, and cannot connect a filter");
    client_start();
    shrink(listening, SO_RCVBUF);
    evhttp_connection_free(client);
    client = evhttp_connection_base_bufferevent_new(base, NULL, filtered(base, NULL), "127.0.0.1", port);
    evhttp_connection_set_timeout_tv(client, MS(TIMEOUT_MS));
    struct evhttp_request *request = noted_request();
    text = repeated("x", SIZE);
    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s.", text);
    free(text);
    CHECK_EQ(evhttp_make_request(client, request, EVHTTP_REQ_POST, "/"), 0);
    shrink(bufferevent_getfd(evhttp_connection_get_bufferevent(client)), SO_SNDBUF);
    return pick_up();
}

static void expect_journal(struct wire *wire, const char *expected) {
    POLL_UNTIL(finished);
    CHECK_STR(journal, expected);
    wire_close(wire);
    client_stop();
}

static void outlast_the_timeout_in_an_upload(void) {
    struct wire wire = upload();
    receive_slowly(&wire);
    wire_expect(&wire, "x.");
    wire_send(&wire, OK "Content-Length: 0\r\n\r\n");
    expect_journal(&wire, "200 ;");
}

TEST(an_upload_outlasts_the_timeout_while_the_server_reads) {
    outlast_the_timeout_in_an_upload();
}

TEST(an_upload_with_no_filter_outlasts_the_timeout_while_the_server_reads) {
    filters = 0;
    outlast_the_timeout_in_an_upload();
}

TEST(an_upload_that_is_not_read_times_out) {
    struct wire wire = upload();
    expect_journal(&wire, "timeout;failed;");
}

TEST(the_wait_for_a_response_starts_when_the_upload_has_left) {
    filters = 2;
    struct wire wire = upload();
    run_for(TIMEOUT_MS / 4);
    double resumed = now_ms();
    wire_expect(&wire, "x.");
    expect_journal(&wire, "timeout;failed;");
    CHECK_GE(now_ms() - resumed, TIMEOUT_MS);
}
