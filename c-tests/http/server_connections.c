/* How a server's connections end, and who owns their requests then. */
#include "fixture.h"

#include <sys/un.h>

static struct evhttp_request *held;

static void note_complete(struct evhttp_request *request, void *arg UNUSED) {
    jot("complete %s;", evhttp_find_header(request->output_headers, "Content-Length") ? "sized" : "streamed");
}

static void hold(struct evhttp_request *request, void *arg UNUSED) {
    held = request;
    evhttp_connection_set_closecb(request->evcon, note_close, NULL);
    evhttp_request_set_on_complete_cb(request, note_complete, NULL);
}

static struct wire held_request(void) {
    struct wire wire = dial();
    wire_send(&wire, GET("/") "\r\n");
    POLL_UNTIL(held);
    return wire;
}

TEST(completion_comes_before_the_close) {
    server_start(hold);
    struct wire wire = held_request();
    reply_text(held, "hello");
    CHECK_STR(journal, "");
    wire_expect(&wire, "hello");
    wire_close(&wire);
    POLL_UNTIL(strstr(journal, "close"));
    CHECK_STR(journal, "complete sized;close;");
    server_stop();
}

TEST(an_unfinished_stream_is_detached_when_its_client_stops_sending) {
    server_start(hold);
    struct wire wire = held_request();
    evhttp_send_reply_start(held, HTTP_OK, "OK");
    wire_expect(&wire, "\r\n\r\n");
    shutdown(wire.fd, SHUT_WR);
    wire_expect_end(&wire);
    CHECK_STR(journal, "close;");
    CHECK_EQ(evhttp_request_get_connection(held), NULL);
    reply_chunk(held, "goes nowhere");
    evhttp_send_reply_end(held);
    wire_close(&wire);
    server_stop();
}

TEST(a_complete_reply_is_sent_whole_to_a_client_that_stopped_sending) {
    DIFFERS("the reference cuts the reply short");
    char *text = repeated("0123456789abcdef", 1 << 19);
    server_start(NULL);
    evhttp_set_gencb(http, serve_text, text);
    evhttp_set_cb(http, "/next", serve_text, "last");
    struct wire wire = dial();
    wire_send(&wire, GET("/") "\r\n" GET("/next") "\r\n");
    shutdown(wire.fd, SHUT_WR);
    wire_expect_end(&wire);
    CHECK_MEM(body_of(wire.text), text, 1 << 23);
    CHECK_STR(body_of(body_of(wire.text) + (1 << 23)), "last");
    free(text);
    wire_close(&wire);
    server_stop();
}

TEST(a_silent_client_is_dropped_without_an_answer) {
    server_start(serve_text);
    evhttp_set_timeout_tv(http, MS(30));
    double start = now_ms();
    CHECK_STR(exchange(GET("/") "Unfinished: "), "");
    CHECK_GE(now_ms() - start, 25);
    server_stop();
}

TEST(a_client_that_does_not_read_is_dropped) {
    server_start(hold);
    struct wire wire = held_request();
    evhttp_connection_set_timeout_tv(held->evcon, MS(30));
    char *text = repeated("0123456789abcdef", 1 << 20);
    reply_text(held, text);
    POLL_UNTIL(journal[0]);
    CHECK_STR(journal, "close;");
    free(text);
    wire_close(&wire);
    server_stop();
}

TEST(a_client_with_a_long_unix_name_is_served) {
    struct sockaddr_un names[2] = {{.sun_family = AF_UNIX}, {.sun_family = AF_UNIX}};
    int fds[2];
    for (int i = 0; i < 2; i++) {
        snprintf(names[i].sun_path + 1, sizeof names[i].sun_path - 1, "%d%0105d", i, getpid());
        fds[i] = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
        CHECK_EQ(bind(fds[i], (struct sockaddr *)&names[i], sizeof names[i]), 0);
    }
    server_start(serve_text);
    CHECK(listen(fds[0], 1) == 0 && evhttp_accept_socket(http, fds[0]) == 0);
    CHECK_EQ(connect(fds[1], (struct sockaddr *)&names[0], sizeof names[0]), 0);
    struct wire wire = wire_on(fds[1]);
    wire_send(&wire, GET("/") "\r\n");
    wire_expect(&wire, "hello");
    wire_close(&wire);
    server_stop();
}

TEST(freeing_the_server_closes_its_connections_and_frees_their_requests) {
    int before = open_descriptors();
    server_start(hold);
    struct wire wire = held_request();
    evhttp_free(http);
    CHECK_STR(journal, "close;");
    wire_expect_end(&wire);
    wire_close(&wire);
    loop_free();
    CHECK_EQ(open_descriptors(), before);
}

TEST(an_owned_request_outlives_its_connection) {
    server_start(hold);
    struct wire wire = held_request();
    CHECK(!evhttp_request_is_owned(held));
    evhttp_request_own(held);
    CHECK(evhttp_request_is_owned(held));
    evhttp_connection_free(held->evcon);
    CHECK_STR(held->uri, "/");
    CHECK(!on_eventide() || !held->evcon);
    evhttp_request_free(held);
    wire_close(&wire);
    server_stop();
}

static void echo_back(struct bufferevent *stream, void *arg UNUSED) {
    bufferevent_write_buffer(stream, bufferevent_get_input(stream));
}

TEST(a_program_can_take_over_the_bufferevent) {
    server_start(hold);
    struct wire wire = held_request();
    struct bufferevent *stream = evhttp_connection_get_bufferevent(held->evcon);
    evhttp_send_reply(held, 101, NULL, NULL);
    bufferevent_setcb(stream, echo_back, NULL, NULL, NULL);
    wire_expect(&wire, "\r\n\r\n");
    wire_send(&wire, "not HTTP\r\n");
    wire_expect(&wire, "not HTTP\r\n");
    CHECK_STR(undated(&wire), "HTTP/1.1 101 Switching Protocols\r\n\r\nnot HTTP\r\n");
    wire_close(&wire);
    server_stop();
}

TEST(a_reply_takes_the_bufferevent_back) {
    server_start(hold);
    struct wire wire = held_request();
    bufferevent_setcb(evhttp_connection_get_bufferevent(held->evcon), NULL, NULL, NULL, NULL);
    reply_text(held, "hello");
    POLL_UNTIL(journal[0]);
    CHECK_STR(journal, "complete sized;");
    wire_close(&wire);
    server_stop();
}

static void silence_stream(struct evhttp_request *request, void *arg UNUSED) {
    bufferevent_setcb(evhttp_connection_get_bufferevent(request->evcon), NULL, NULL, NULL, NULL);
}

TEST(the_end_of_a_completion_callback_takes_the_bufferevent_back) {
    server_start(hold);
    struct wire wire = held_request();
    evhttp_request_set_on_complete_cb(held, silence_stream, NULL);
    reply_text(held, "hello");
    wire_expect(&wire, "hello");
    wire_close(&wire);
    POLL_UNTIL(journal[0]);
    CHECK_STR(journal, "close;");
    server_stop();
}

static struct bufferevent *make_stream(struct event_base *on, void *options) {
    jot("made;");
    return options ? bufferevent_socket_new(on, -1, *(int *)options) : NULL;
}

TEST(the_program_may_supply_the_bufferevents) {
    int before = open_descriptors();
    int options[] = {0, BEV_OPT_CLOSE_ON_FREE, BEV_OPT_DEFER_CALLBACKS};
    server_start(serve_text);
    for (size_t i = 0; i <= COUNT(options); i++) {
        evhttp_set_bevcb(http, make_stream, i < COUNT(options) ? &options[i] : NULL);
        CHECK_CONTAINS(exchange(GET("/") "\r\n" GET("/") CLOSE "\r\n"), "hello" OK);
    }
    CHECK_STR(journal, "made;made;made;made;");
    server_stop();
    CHECK_EQ(open_descriptors(), before);
}
