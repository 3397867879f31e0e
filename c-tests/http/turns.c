/* How much evhttp does in one turn of the loop. */
// test-backends: epoll
#include "fixture.h"

static void break_loop(struct evhttp_request *request UNUSED, void *arg UNUSED) {
    jot("break;");
    event_base_loopbreak(base);
}

static void serve_and_break_when_sent(struct evhttp_request *request, void *arg) {
    jot("%s;", request->uri);
    evhttp_request_set_on_complete_cb(request, break_loop, NULL);
    serve_text(request, arg);
}

TEST(a_pipelined_request_is_not_handled_after_a_break) {
    server_start(serve_and_break_when_sent);
    struct wire wire = dial();
    wire_send(&wire, GET("/1") "\r\n" GET("/2") "\r\n");
    CHECK_EQ(event_base_dispatch(base), 0);
    CHECK_STR(journal, "/1;break;");
    CHECK_EQ(event_base_dispatch(base), 0);
    CHECK_STR(journal, "/1;break;/2;break;");
    wire_close(&wire);
    server_stop();
}

static void serve_and_count(struct evhttp_request *request, void *arg) {
    finished++;
    serve_text(request, arg);
}

TEST(one_batch_handles_one_pipelined_request) {
    server_start(serve_and_count);
    struct wire wire = dial();
    char *requests = repeated(GET("/") "\r\n", 20);
    wire_send(&wire, requests);
    while (finished < 20) {
        int before = finished;
        CHECK_EQ(event_base_loop(base, EVLOOP_ONCE), 0);
        CHECK_LE(finished - before, 1);
    }
    free(requests);
    wire_close(&wire);
    server_stop();
}

static size_t received;

static void take_and_break(struct evhttp_request *request, void *arg UNUSED) {
    received += evbuffer_get_length(request->input_buffer);
    event_base_loopbreak(base);
}

static void check_one_read_before_each_break(const char *head, const char *piece, const char *end) {
    client_start();
    struct evhttp_request *request = noted_request();
    evhttp_request_set_chunked_cb(request, take_and_break);
    CHECK_EQ(evhttp_make_request(client, request, EVHTTP_REQ_GET, "/"), 0);
    struct wire wire = pick_up();
    run_for(5);
    char *body = repeated(piece, 4000);
    wire_send(&wire, head);
    wire_send(&wire, body);
    wire_send(&wire, end);
    for (received = 0; received < 40000;) {
        size_t before = received;
        CHECK_EQ(event_base_dispatch(base), 0);
        CHECK_LE(received - before, 4096);
    }
    POLL_UNTIL(finished);
    free(body);
    wire_close(&wire);
    client_stop();
}

TEST(chunk_callbacks_get_one_read_before_a_break_holds) {
    check_one_read_before_each_break(OK "Content-Length: 40000\r\n\r\n", "0123456789", "");
    check_one_read_before_each_break(OK CHUNKED "\r\n", "a\r\n0123456789\r\n", "0\r\n\r\n");
}
