/* The limits on a body and on silence that hold when the program sets none. */
// test-backends: epoll
#include "../ev/still_clock.h"
#include "fixture.h"

#define GIB "1073741824"
#define PAST_A_GIB "1073741825"

/* Lets the loop do all that it can at this moment. */
static void catch_up(void) {
    for (int i = 0; i < 10; i++) {
        event_base_loop(base, EVLOOP_NONBLOCK);
        sleep_ms(1);
    }
}

static bool is_answered(const char *request) {
    struct wire wire = dial();
    wire_send(&wire, request);
    catch_up();
    wire_receive(&wire);
    bool answered = wire.length;
    if (answered)
        CHECK_CONTAINS(wire.text, "HTTP/1.1 413 ");
    wire_close(&wire);
    return answered;
}

TEST(a_server_refuses_a_body_past_a_gibibyte_at_once) {
    server_start(serve_text);
    CHECK(!is_answered(POST "Content-Length: " GIB "\r\n\r\n"));
    CHECK_EQ(is_answered(POST "Content-Length: " PAST_A_GIB "\r\n\r\n"), on_eventide());
    CHECK_EQ(is_answered(POST CHUNKED "\r\n1\r\na\r\n40000000\r\n"), on_eventide());
    evhttp_set_max_body_size(http, -1);
    CHECK(!is_answered(POST "Content-Length: " PAST_A_GIB "\r\n\r\n"));
    server_stop();
}

static void ignore_chunk(struct evhttp_request *request UNUSED, void *arg UNUSED) {}
static void ignore_change(struct evbuffer *buffer UNUSED, const struct evbuffer_cb_info *info UNUSED, void *arg UNUSED) {}

TEST(a_client_refuses_one_too_unless_it_is_streamed) {
    enum { KEPT, UNLIMITED, IN_CHUNKS, WATCHED, WAYS };
    for (int way = 0; way < WAYS; way++) {
        client_start();
        struct evhttp_request *request = noted_request();
        if (way == UNLIMITED)
            evhttp_connection_set_max_body_size(client, -1);
        if (way == IN_CHUNKS)
            evhttp_request_set_chunked_cb(request, ignore_chunk);
        if (way == WATCHED)
            evbuffer_add_cb(request->input_buffer, ignore_change, NULL);
        CHECK_EQ(evhttp_make_request(client, request, EVHTTP_REQ_GET, "/"), 0);
        struct wire wire = pick_up();
        wire_send(&wire, OK "Content-Length: " PAST_A_GIB "\r\n\r\nstart");
        catch_up();
        CHECK_STR(journal, way == KEPT && on_eventide() ? "too long;failed;" : "");
        wire_close(&wire);
        client_stop();
    }
}

static void start_on_a_still_clock(request_fn *handler) {
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
    stop_clocks();
    base = event_base_new_with_config(config);
    event_config_free(config);
    server_start(handler);
}

static bool is_open_after(struct wire *wire, int seconds) {
    catch_up();
    pass(seconds);
    catch_up();
    wire_receive(wire);
    wire_receive(wire);
    return !wire->ended;
}

static void stop_on_a_still_clock(void) {
    evhttp_free(http);
    event_base_free(base);
}

TEST(a_request_that_is_silent_for_ten_minutes_is_closed) {
    static const char *const starts[] = {"G", GET("/") "A: ", POST "Content-Length: 9\r\n\r\n", POST CHUNKED "\r\n"};
    start_on_a_still_clock(serve_text);
    for (size_t i = 0; i < COUNT(starts); i++) {
        struct wire wire = dial();
        wire_send(&wire, starts[i]);
        CHECK(is_open_after(&wire, 599));
        wire_send(&wire, "1");
        CHECK(is_open_after(&wire, 599));
        CHECK_EQ(is_open_after(&wire, 2), !on_eventide());
        wire_close(&wire);
    }
    stop_on_a_still_clock();
}

static void start_stream(struct evhttp_request *request, void *arg UNUSED) { evhttp_send_reply_start(request, 200, "OK"); }
static void leave_waiting(struct evhttp_request *request UNUSED, void *arg UNUSED) {}

TEST(idle_connections_long_polls_and_streams_may_be_silent) {
    static const char *const requests[] = {GET("/"), GET("/wait"), GET("/stream")};
    struct wire wires[COUNT(requests) + 1];
    start_on_a_still_clock(serve_text);
    evhttp_set_cb(http, "/wait", leave_waiting, NULL);
    evhttp_set_cb(http, "/stream", start_stream, NULL);
    wires[COUNT(requests)] = dial();
    for (size_t i = 0; i < COUNT(requests); i++) {
        wires[i] = dial();
        wire_send(&wires[i], requests[i]);
        catch_up();
        wire_send(&wires[i], on_eventide() ? "\r\n\r\n" : "\r\n");
    }
    for (size_t i = 0; i < COUNT(wires); i++)
        CHECK(is_open_after(&wires[i], 3600));
    stop_on_a_still_clock();
    for (size_t i = 0; i < COUNT(wires); i++)
        wire_close(&wires[i]);
}

TEST(the_programs_own_timeout_replaces_the_default_and_so_does_none) {
    static const int choices[] = {-1, 0, 7200};
    start_on_a_still_clock(serve_text);
    for (size_t i = 0; i < COUNT(choices); i++) {
        evhttp_set_timeout(http, choices[i]);
        struct wire wire = dial();
        wire_send(&wire, GET("/"));
        CHECK(is_open_after(&wire, 3600));
        wire_close(&wire);
    }
    stop_on_a_still_clock();
}
