/* Replies and WebSocket messages that other threads make. */
// test-only: eventide
#include "service.h"

#include <event2/thread.h>
#include <stdatomic.h>

static struct evhttp_request *request;
static struct eventide_http_reply *reply;
static pthread_t worker;
static atomic_long chunks;

static void hand_over(struct evhttp_request *arrived, void *arg UNUSED) {
    CHECK(reply = eventide_http_hand_over(request = arrived));
    CHECK(!eventide_http_hand_over(arrived));
}

static struct wire start(const char *text) {
    REQUIRE_EQ(evthread_use_pthreads(), 0);
    server_start(hand_over);
    struct wire wire = dial();
    wire_send(&wire, text);
    RUN_UNTIL(reply);
    return wire;
}

static void work(void *(*job)(void *)) { REQUIRE_EQ(pthread_create(&worker, NULL, job, NULL), 0); }

static intptr_t outcome(void) {
    void *result;
    REQUIRE_EQ(pthread_join(worker, &result), 0);
    return (intptr_t)result;
}

static int send_text(int code, const char *text, int more) {
    struct evbuffer *data = evbuffer_new();
    evbuffer_add(data, text, strlen(text));
    int result = eventide_http_send(reply, code, data, more);
    CHECK_EQ(evbuffer_get_length(data), 0);
    evbuffer_free(data);
    return result;
}

static void *echo(void *arg UNUSED) {
    evhttp_add_header(evhttp_request_get_output_headers(request), "Target", evhttp_request_get_uri(request));
    CHECK_STR(evhttp_find_header(evhttp_request_get_input_headers(request), "Content-Length"), "2");
    return (void *)(intptr_t)eventide_http_send(reply, HTTP_CREATED, evhttp_request_get_input_buffer(request), 0);
}

enum { CHUNK = 1 << 16 };
static long chunk_limit = 1 << 20;

static void *stream(void *arg UNUSED) {
    char *text = repeated("x", CHUNK);
    while (chunks < chunk_limit && send_text(HTTP_OK, text, 1) == 0)
        chunks++;
    free(text);
    return (void *)(intptr_t)send_text(0, "end", 0);
}

static void await_stall(void) {
    for (long before = 0; !before || before != chunks; run_for(30))
        before = chunks;
}

TEST(a_worker_finishes_a_request_and_the_connection_goes_on) {
    struct wire wire = start(POST LENGTH(2) "\r\nhi");
    work(echo);
    wire_expect(&wire, "hi");
    CHECK_STR(undated(&wire), "HTTP/1.1 201 Created\r\nTarget: /\r\n" LENGTH(2) "\r\nhi");
    CHECK_EQ(outcome(), 0);
    evhttp_set_gencb(http, serve_text, NULL);
    wire_send(&wire, GET("/") "\r\n");
    wire_expect(&wire, "hello");
    wire_close(&wire);
    server_stop();
}

TEST(a_worker_may_still_read_its_request_while_the_server_and_the_base_are_freed) {
    struct wire wire = start(POST LENGTH(2) "\r\nhi");
    work(echo);
    server_stop();
    CHECK_LE(outcome(), 0);
    wire_close(&wire);
}

TEST(a_worker_hears_that_the_server_is_long_gone) {
    struct wire wire = start(POST LENGTH(2) "\r\nhi");
    server_stop();
    work(echo);
    CHECK_EQ(outcome(), -1);
    wire_close(&wire);
}

TEST(a_worker_may_finish_after_the_close_callback) {
    struct wire wire = start(POST LENGTH(2) "\r\nhi");
    evhttp_connection_set_closecb(request->evcon, note_close, NULL);
    close_with_reset(wire.fd);
    RUN_UNTIL(*journal);
    work(echo);
    outcome();
    POLL_UNTIL(evhttp_get_connection_count(http) == 0);
    CHECK_JOURNAL("close;");
    free(wire.text);
    server_stop();
}

TEST(a_streaming_worker_waits_for_a_slow_client_and_hears_when_it_goes) {
    struct wire wire = start(GET("/") "\r\n");
    int fd = bufferevent_getfd(evhttp_connection_get_bufferevent(request->evcon));
    REQUIRE_EQ(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){CHUNK}, sizeof(int)), 0);
    work(stream);
    await_stall();
    CHECK_LT(chunks * CHUNK, 2 << 20);
    wire_close(&wire);
    POLL_UNTIL(evhttp_get_connection_count(http) == 0);
    CHECK_EQ(outcome(), -1);
    server_stop();
}

TEST(a_stream_that_had_to_wait_arrives_whole) {
    chunk_limit = 32;
    struct wire wire = start("GET / HTTP/1.0\r\n\r\n");
    int fd = bufferevent_getfd(evhttp_connection_get_bufferevent(request->evcon));
    REQUIRE_EQ(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){CHUNK}, sizeof(int)), 0);
    work(stream);
    await_stall();
    wire_expect_end(&wire);
    CHECK_EQ(outcome(), 0);
    CHECK_EQ(strlen(body_of(wire.text)), 32 * CHUNK + 3);
    CHECK_STR(wire.text + wire.length - 4, "xend");
    wire_close(&wire);
    server_stop();
}

TEST(an_aborted_stream_lacks_its_last_chunk) {
    struct wire wire = start(GET("/") "\r\n");
    CHECK_EQ(send_text(HTTP_OK, "part", 1), 0);
    wire_expect(&wire, "part\r\n");
    CHECK_EQ(eventide_http_send(reply, -1, NULL, 0), 0);
    wire_expect_end(&wire);
    CHECK_STR(body_of(wire.text), "4\r\npart\r\n");
    wire_close(&wire);
    server_stop();
}

static void try_to_hand_over(struct evhttp_request *arrived, void *arg) {
    CHECK(!eventide_http_hand_over(arrived));
    serve_text(arrived, arg);
}

TEST(a_base_without_a_lock_hands_nothing_over) {
    server_start(try_to_hand_over);
    REQUIRE_EQ(evthread_use_pthreads(), 0);
    CHECK_CONTAINS(exchange(GET("/") CLOSE "\r\n"), "hello");
    server_stop();
}

static struct evws_connection *session;

static void upgrade(struct evhttp_request *arrived, void *arg UNUSED) {
    CHECK(session = evws_new_session(arrived, echo_message, NULL, BEV_OPT_THREADSAFE));
}

static void *chatter(void *arg UNUSED) {
    for (int i = 0; i < 200; i++)
        evws_send_text(session, "hi");
    return NULL;
}

static void *say_goodbye(void *arg UNUSED) {
    evws_close(session, WS_CR_NORMAL);
    return NULL;
}

TEST(a_thread_safe_session_takes_messages_and_a_close_from_any_thread) {
    REQUIRE_EQ(evthread_use_pthreads(), 0);
    server_start(upgrade);
    struct wire wire = dial_websocket();
    work(chatter);
    for (int i = 0; i < 200; i++, step())
        SEND(&wire, FIN | TEXT, "hi");
    for (int i = 0; i < 400; i++)
        RECEIVES(&wire, "\x81\x02hi");
    outcome();
    work(say_goodbye);
    RECEIVES(&wire, "\x88\x02\x03\xe8");
    outcome();
    wire_close(&wire);
    server_stop();
}
