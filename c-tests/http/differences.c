/* Small differences from the reference, each with what both libraries do, and their bounds. */
// test-backends: epoll
#include "fixture.h"

TEST(the_identity_coding_leaves_a_request_its_length) {
    client_start();
    struct evhttp_request *request = noted_request();
    evhttp_add_header(request->output_headers, "Transfer-Encoding", "identity");
    evbuffer_add(request->output_buffer, "ab", 2);
    CHECK_EQ(evhttp_make_request(client, request, EVHTTP_REQ_POST, "/"), 0);
    struct wire wire = pick_up();
    wire_await(&wire, "\r\n\r\nab");
    CHECK_CONTAINS(wire.text, "Content-Length: 2\r\n");
    wire_close(&wire);
    client_stop();
}

TEST(a_request_in_the_identity_coding_is_served) {
    server_start(serve_text);
    CHECK_STR(body_of(exchange(GET("/") "Transfer-Encoding: Identity\r\n" CLOSE "\r\n")), "hello");
    server_stop();
}

TEST(the_page_for_an_unknown_path_has_the_same_title_and_its_own_words) {
    server_start(NULL);
    const char *page = exchange(GET("/x") "\r\n");
    CHECK_CONTAINS(page, "<title>404 Not Found</title>");
    CHECK_EQ(strstr(page, "Nothing is served at /x.") != NULL, on_eventide());
    server_stop();
}

static void take_socket(struct evhttp_request *request, void *taken) {
    struct bufferevent *bev = evhttp_connection_get_bufferevent(request->evcon);
    *(int *)taken = dup(bufferevent_getfd(bev));
    bufferevent_setfd(bev, -1);
    evhttp_connection_free(request->evcon);
}

TEST(a_socket_that_the_program_took_is_not_shut_down) {
    int taken = -1;
    server_start(NULL);
    evhttp_set_gencb(http, take_socket, &taken);
    struct wire wire = dial();
    wire_send(&wire, GET("/") "\r\n");
    RUN_UNTIL(taken >= 0);
    settle();
    CHECK_EQ(write(taken, "x", 1), on_eventide() ? 1 : -1);
    wire_close(&wire);
    server_stop();
}

static struct evhttp_request *waiting;

static void read_on(struct evhttp_request *request, UNUSED void *arg) {
    jot("%s;", evhttp_request_get_uri(waiting = request));
    bufferevent_enable(evhttp_connection_get_bufferevent(request->evcon), EV_READ);
}

TEST(a_request_waits_its_turn_although_the_handler_enabled_reading) {
    DIFFERS("the reference ends the process");
    server_start(read_on);
    struct wire wire = dial();
    wire_send(&wire, GET("/a") "\r\n");
    RUN_UNTIL(waiting);
    wire_send(&wire, GET("/b") "\r\n");
    run_for(10);
    CHECK_STR(journal, "/a;");
    reply_text(waiting, "first");
    RUN_UNTIL(strstr(journal, "/b;"));
    wire_close(&wire);
    server_stop();
}
