/* eventide_http_stop. */
// test-only: eventide
// test-backends: epoll
#include "service.h"

static struct evhttp_request *held;

static void route(struct evhttp_request *request, void *arg) {
    const char *path = evhttp_request_get_uri(request);
    if (strcmp(path, "/ws") == 0)
        evws_new_session(request, echo_message, NULL, 0);
    else if (strcmp(path, "/wait") == 0)
        held = request;
    else
        serve_text(request, arg);
}

static void on_stopped(struct evhttp *stopped, int cut, void *arg UNUSED) {
    jot("stopped, %d cut;", cut);
    evhttp_free(stopped);
    http = NULL;
}

static struct wire ask(const char *request, const char *answer) {
    struct wire wire = dial();
    wire_send(&wire, request);
    wire_await(&wire, answer);
    settle();
    return wire;
}

TEST(a_server_with_no_connection_stops_from_the_loop_and_listens_no_more) {
    server_start(route);
    int descriptors = open_descriptors();
    CHECK_EQ(eventide_http_stop(http, NULL, on_stopped, NULL), 0);
    CHECK_EQ(open_descriptors(), descriptors - 1);
    CHECK_JOURNAL("");
    run_until_empty();
    CHECK_JOURNAL("stopped, 0 cut;");
    loop_free();
}

TEST(idle_connections_close_and_the_requests_under_way_finish) {
    server_start(route);
    struct wire idle = ask(GET("/") "\r\n", "hello"), arriving = ask(POST LENGTH(2) "\r\n1", "");
    struct wire waiting = ask(GET("/wait") "\r\n" GET("/") "\r\n", ""), websocket = dial_websocket(), fresh = ask("", "");
    CHECK_EQ(eventide_http_stop(http, NULL, on_stopped, NULL), 0);
    wire_send(&fresh, HANDSHAKE);
    wire_expect(&fresh, "HTTP/1.1 503 ");
    wire_expect_end(&idle);
    RECEIVES(&websocket, "\x88\x02\x03\xe9");
    wire_send(&arriving, "2");
    wire_expect_end(&arriving);
    CHECK_STR(undated(&arriving), OK LENGTH(5) CLOSE "\r\nhello");
    CHECK_JOURNAL("");
    reply_text(held, "late");
    wire_expect_end(&waiting);
    CHECK_STR(undated(&waiting), OK LENGTH(4) CLOSE "\r\nlate");
    struct wire *all[] = {&idle, &arriving, &waiting, &websocket, &fresh};
    for (size_t i = 0; i < COUNT(all); i++)
        wire_close(all[i]);
    run_until_empty();
    CHECK_JOURNAL("stopped, 0 cut;");
    loop_free();
}

TEST(a_streamed_reply_is_finished_and_then_its_connection_closes) {
    server_start(route);
    struct wire wire = ask(GET("/wait") "\r\n", "");
    RUN_UNTIL(held);
    evhttp_send_reply_start(held, HTTP_OK, NULL);
    CHECK_EQ(eventide_http_stop(http, MS(20000), on_stopped, NULL), 0);
    run_for(20);
    reply_chunk(held, "end");
    evhttp_send_reply_end(held);
    wire_expect_end(&wire);
    CHECK_CONTAINS(wire.text, "3\r\nend\r\n0\r\n\r\n");
    run_until_empty();
    CHECK_JOURNAL("stopped, 0 cut;");
    wire_close(&wire);
    loop_free();
}

TEST(the_deadline_cuts_off_the_rest_and_leaves_the_program_its_requests) {
    server_start(route);
    struct wire waiting = ask(GET("/wait") "\r\n", ""), arriving = ask("GET /", ""), silent = ask("", "");
    CHECK_EQ(eventide_http_stop(http, NULL, NULL, NULL), 0);
    CHECK_EQ(eventide_http_stop(http, MS(20), on_stopped, NULL), 0);
    run_until_empty();
    CHECK_JOURNAL("stopped, 2 cut;");
    CHECK(!evhttp_request_get_connection(held));
    evhttp_send_error(held, HTTP_SERVUNAVAIL, NULL);
    wire_close(&waiting);
    wire_close(&arriving);
    wire_close(&silent);
    loop_free();
}

TEST(freeing_the_server_cancels_the_stop) {
    server_start(route);
    struct wire wire = ask(GET("/wait") "\r\n", "");
    CHECK_EQ(eventide_http_stop(http, NULL, on_stopped, NULL), 0);
    evhttp_free(http);
    run_until_empty();
    CHECK_JOURNAL("");
    wire_close(&wire);
    loop_free();
}
