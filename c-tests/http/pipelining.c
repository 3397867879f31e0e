/* The replies to pipelined requests leave together, and none is held back or lost for that. */
#include "faults.h"
#include "fixture.h"

static struct evhttp_request *kept;
static void (*on_last)(struct evhttp_request *);

/* Answers each request with its path, but for /last. */
static void serve_paths(struct evhttp_request *request, void *arg UNUSED) {
    finished++;
    if (strcmp(request->uri, "/last") == 0)
        on_last(request);
    else
        reply_text(request, request->uri);
}

static struct wire ask_thrice(void (*last)(struct evhttp_request *)) {
    on_last = last;
    server_start(serve_paths);
    struct wire wire = dial();
    wire_send(&wire, GET("/one") "\r\n" GET("/two") "\r\n" GET("/last") "\r\n");
    return wire;
}

static int replies_in(struct wire *wire) {
    int count = 0;
    wire_receive(wire);
    for (const char *at = wire->text; (at = strstr(at, "HTTP/1.1 200")); at++)
        count++;
    return count;
}

/* One run of the loop does all, as in a real server. */
static void run_until_replies(struct wire *wire, int count) {
    while (replies_in(wire) < count && !wire->ended)
        run_for(5);
}

static void finish(struct wire *wire) {
    wire_close(wire);
    server_stop();
}

TEST(replies_that_are_ready_together_share_a_write) {
    server_start(serve_paths);
    struct wire wire = dial();
    char *requests = repeated(GET("/") "\r\n", 100);
    wire_send(&wire, requests);
    run_until_replies(&wire, 100);
    CHECK_EQ(replies_in(&wire), 100);
    /* On a busy machine the bound on time ends a batch early, so only the bound on their number is exact. */
    if (on_eventide())
        CHECK_GE(calls_made("send") + calls_made("write"), 100 / 32 + 1);
    if (on_eventide() && !under_valgrind())
        CHECK_LT(calls_made("send") + calls_made("write"), 100);
    free(requests);
    finish(&wire);
}

static void keep(struct evhttp_request *request) { kept = request; }

TEST(a_handler_that_answers_later_holds_nothing_back) {
    struct wire wire = ask_thrice(keep);
    run_until_replies(&wire, 2);
    while (!kept)
        run_for(5);
    CHECK_EQ(replies_in(&wire), 2);
    reply_text(kept, "late");
    wire_expect(&wire, "late");
    finish(&wire);
}

static void break_the_loop(struct evhttp_request *request UNUSED) { event_base_loopbreak(base); }
static void exit_the_loop(struct evhttp_request *request UNUSED) { event_base_loopexit(base, NULL); }
static void free_the_connection(struct evhttp_request *request) {
    evhttp_connection_free(evhttp_request_get_connection(request));
    event_base_loopbreak(base);
}

static void check_earlier_replies_have_left(void (*last)(struct evhttp_request *)) {
    struct wire wire = ask_thrice(last);
    run_until_stopped();
    while (replies_in(&wire) < 2)
        CHECK(readable_within(wire.fd, 2000) && !wire.ended);
    CHECK_CONTAINS(wire.text, "/two");
    finish(&wire);
}

TEST(earlier_replies_have_left_when_a_handler_breaks_the_loop) { check_earlier_replies_have_left(break_the_loop); }
TEST(earlier_replies_have_left_when_a_handler_exits_the_loop) { check_earlier_replies_have_left(exit_the_loop); }
TEST(earlier_replies_have_left_when_a_handler_frees_the_connection) {
    check_earlier_replies_have_left(free_the_connection);
}

static void write_to_the_socket(struct evhttp_request *request) {
    write_text(bufferevent_getfd(evhttp_connection_get_bufferevent(evhttp_request_get_connection(request))), "raw");
    event_base_loopbreak(base);
}

TEST(a_handler_that_writes_to_the_socket_does_so_behind_earlier_replies) {
    struct wire wire = ask_thrice(write_to_the_socket);
    run_until_stopped();
    wire_await(&wire, "raw");
    CHECK_CONTAINS(wire.text, "/tworaw");
    finish(&wire);
}

TEST(a_client_that_ends_in_the_middle_of_a_request_gets_the_earlier_replies) {
    server_start(serve_paths);
    struct wire wire = dial();
    wire_send(&wire, GET("/one") "\r\n" GET("/two") "\r\nGET /cut");
    shutdown(wire.fd, SHUT_WR);
    DIFFERS("a client that has stopped sending still gets its replies");
    run_until_replies(&wire, 3);
    CHECK_EQ(replies_in(&wire), 2);
    finish(&wire);
}

TEST(a_bad_request_is_refused_behind_the_earlier_replies) {
    server_start(serve_paths);
    struct wire wire = dial();
    wire_send(&wire, GET("/one") "\r\n" GET("/two") "\r\nnonsense\r\n\r\n");
    run_until_replies(&wire, 3);
    CHECK_CONTAINS(wire.text, "/twoHTTP/1.1 400");
    finish(&wire);
}

TEST(a_waiting_request_keeps_its_connection_when_earlier_replies_meet_a_reset) {
    struct wire wire = ask_thrice(keep);
    close_with_reset(wire.fd);
    free(wire.text);
    run_for(30);
    CHECK(!kept || evhttp_request_get_connection(kept));
    if (kept)
        reply_text(kept, "late");
    server_stop();
}

static void pipelined_exchange(void) {
    if (!(base = event_base_new()))
        return;
    struct evhttp_bound_socket *bound = NULL;
    if ((http = evhttp_new(base)))
        bound = evhttp_bind_socket_with_handle(http, "127.0.0.1", 0);
    if (bound) {
        evhttp_set_gencb(http, serve_echo, NULL);
        struct wire wire = wire_on(tcp_connect(local_port(evhttp_bound_socket_get_fd(bound))));
        write_text(wire.fd, GET("/1") "\r\n" GET("/2") "\r\n" GET("/3") "\r\n");
        for (int i = 0; i < 500 && replies_in(&wire) < 3 && !wire.ended; i++)
            if (event_base_loop(base, EVLOOP_NONBLOCK) >= 0)
                readable_within(wire.fd, 2);
        CHECK(replies_in(&wire) == 3 || allocation_failed() || !fault_is_harmless());
        wire_close(&wire);
    }
    if (http)
        evhttp_free(http);
    event_base_free(base);
}

TEST(pipelining_survives_any_failed_allocation) {
    DIFFERS("a failed allocation is survived");
    sweep_allocations(pipelined_exchange);
}

TEST(pipelining_survives_any_failed_system_call) {
    DIFFERS("a failed system call is survived");
    sweep_system_calls(pipelined_exchange);
}
