/* A service under failed allocations and system calls, and under callbacks that meddle in seeded order. */
// test-only: eventide
// test-backends: epoll
#include "faults.h"
#include "service.h"

#include <event2/thread.h>

enum { SLOTS = 8 };

/* What the program holds. Each is given up exactly once. */
static struct evws_connection *sessions[SLOTS];
static struct evhttp_request *uploads[SLOTS];
static struct eventide_http_reply *replies[SLOTS];
static int moves_left, stops;

static bool undisturbed(void) { return !allocation_failed() && fault_is_harmless(); }
static void meddle(void);

/* An allocation hook meddles only while the library is on its own, and so frees no argument of a call. */
static bool is_library_alone;
static int session_options = BEV_OPT_THREADSAFE;
static void restore(bool *was) { is_library_alone = *was; }
#define IN_THE_PROGRAM                                                   \
    __attribute__((cleanup(restore))) bool was_alone = is_library_alone; \
    is_library_alone = false

#define FREE_SLOT(array)                           \
    ({                                             \
        __typeof__(&array[0]) slot_ = array;       \
        while (*slot_)                             \
            REQUIRE(++slot_ < array + SLOTS);      \
        slot_;                                     \
    })

static void on_message(struct evws_connection *session, int type, const unsigned char *data, size_t size, void *arg) {
    IN_THE_PROGRAM;
    echo_message(session, type, data, size, arg);
    meddle();
}

static void on_session_end(struct evws_connection *session, void *slot) {
    IN_THE_PROGRAM;
    CHECK_EQ(*(struct evws_connection **)slot, session);
    *(struct evws_connection **)slot = NULL;
    meddle();
}

static void on_piece(struct evhttp_request *request, void *slot) {
    IN_THE_PROGRAM;
    CHECK_EQ(*(struct evhttp_request **)slot, request);
    CHECK_EQ(eventide_http_pause(request, 1), 0);
    CHECK_EQ(eventide_http_pause(request, 0), 0);
    meddle();
}

static void on_end(struct evhttp_request *request, void *slot) {
    IN_THE_PROGRAM;
    CHECK(*(struct evhttp_request **)slot);
    *(struct evhttp_request **)slot = NULL;
    struct eventide_http_reply *reply = request ? eventide_http_hand_over(request) : NULL;
    if (reply)
        eventide_http_send(*FREE_SLOT(replies) = reply, HTTP_OK, request->input_buffer, 1);
    else if (request)
        evhttp_send_error(request, HTTP_INTERNAL, NULL);
    meddle();
}

static void on_head(struct evhttp_request *request, void *arg UNUSED) {
    IN_THE_PROGRAM;
    if (strcmp(request->uri, "/ws") == 0) {
        struct evws_connection **slot = FREE_SLOT(sessions);
        if ((*slot = evws_new_session(request, on_message, NULL, session_options)))
            evws_connection_set_closecb(*slot, on_session_end, slot);
    } else if (request->type == EVHTTP_REQ_POST) {
        struct evhttp_request **slot = FREE_SLOT(uploads);
        CHECK_EQ(eventide_http_route(*slot = request, on_piece, on_end, slot), 0);
    } else {
        evhttp_send_error(request, HTTP_FORBIDDEN, NULL);
    }
    meddle();
}

static int on_new(struct evhttp_request *request UNUSED, void *arg UNUSED) { return meddle(), 0; }

static int on_error(struct evhttp_request *request UNUSED, struct evbuffer *page, int code UNUSED,
                    const char *reason UNUSED, void *arg UNUSED) {
    IN_THE_PROGRAM;
    meddle();
    return evbuffer_add(page, "no", 2);
}

static int name_method(struct evhttp_ext_method *method) {
    meddle();
    method->type = EVHTTP_REQ_MAX << 1;
    return 0;
}

static void free_server(void) {
    struct evhttp *server = http;
    http = NULL;
    if (server)
        evhttp_free(server);
}

static void on_stopped(struct evhttp *server, int cut UNUSED, void *arg UNUSED) {
    IN_THE_PROGRAM;
    CHECK_EQ(server, http);
    stops++;
    free_server();
}

static void end_reply(int which, int code) {
    struct eventide_http_reply *reply = replies[which];
    replies[which] = NULL;
    if (reply)
        eventide_http_send(reply, code, NULL, 0);
}

static void meddle(void) {
    IN_THE_PROGRAM;
    if (moves_left == 0 || rng_below(3))
        return;
    moves_left--;
    int which = rng_below(2), move = rng_below(9);
    struct evhttp_request *upload = uploads[which];
    if (move == 0 && sessions[which])
        evws_connection_free(sessions[which]);
    else if (move == 1 && sessions[which])
        evws_close(sessions[which], WS_CR_NORMAL);
    else if (move == 2 && upload && eventide_http_pause(upload, 1) == 0)
        uploads[which] = NULL, evhttp_send_error(upload, HTTP_INTERNAL, NULL);
    else if (move == 3 && upload)
        uploads[which] = NULL, evhttp_request_free(upload);
    else if (move == 4 && upload && upload->evcon)
        evhttp_connection_free(upload->evcon);
    else if (move == 5)
        end_reply(which, -1);
    else if (move == 6 && http)
        eventide_http_stop(http, MS(0), on_stopped, NULL);
    else if (move == 7 && rng_below(2))
        free_server();
}

static bool listen_as_a_service(void) {
    struct evhttp_bound_socket *bound = http ? evhttp_bind_socket_with_handle(http, "127.0.0.1", 0) : NULL;
    if (!bound)
        return false;
    port = local_port(evhttp_bound_socket_get_fd(bound));
    evhttp_set_allowed_methods(http, -1);
    evhttp_set_ext_method_cmp(http, name_method);
    evhttp_set_newreqcb(http, on_new, NULL);
    evhttp_set_errorcb(http, on_error, NULL);
    evhttp_set_max_connections(http, 3);
    eventide_http_set_headcb(http, on_head, NULL);
    return true;
}

static void run_a_while(void) {
    for (int i = 0; i < 12; i++) {
        is_library_alone = true;
        event_base_loop(base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
        is_library_alone = false;
        end_reply(i % 4, HTTP_OK);
    }
}

static void serve_four_clients(bool is_meddled_with) {
    static const char *const answers[] = {"\x8a\x01p\x81\x02hi\x88\x02\x03\xe9", "abc", "\r\n\r\nno", " 503 "};
    struct wire wires[] = {dial(), dial(), dial(), dial()};
    wire_send(&wires[0], HANDSHAKE);
    SEND(&wires[0], TEXT, "h");
    SEND(&wires[0], FIN | PING, "p");
    SEND(&wires[0], FIN | MORE, "i");
    wire_send(&wires[1], POST CHUNKED "\r\n1\r\na\r\n2\r\nbc\r\n0\r\n\r\n");
    wire_send(&wires[2], "PURGE / HTTP/1.1\r\n" LENGTH(9) "\r\nsome");
    wire_send(&wires[3], GET("/") "\r\n");
    run_a_while();
    if (http)
        CHECK(eventide_http_stop(http, MS(20000), on_stopped, NULL) == 0 || !undisturbed());
    run_a_while();
    for (size_t i = 0; i < COUNT(wires); i++) {
        wire_receive(&wires[i]);
        if (undisturbed() && !is_meddled_with)
            CHECK_CONTAINS(wires[i].text, answers[i]);
        if (strstr(wires[i].text, OK) && strstr(wires[i].text, "\r\n0\r\n\r\n"))
            CHECK_CONTAINS(wires[i].text, "\r\n3\r\nabc\r\n");
        wire_close(&wires[i]);
    }
    while (http && undisturbed())
        event_base_loop(base, EVLOOP_ONCE);
    CHECK(stops == 1 || is_meddled_with || !undisturbed());
}

static void service(void) {
    base = event_base_new();
    http = base ? evhttp_new(base) : NULL;
    if (listen_as_a_service())
        serve_four_clients(moves_left > 0);
    free_server();
    for (int i = 0; i < SLOTS; i++) {
        CHECK(!sessions[i] && !uploads[i]);
        end_reply(i, HTTP_OK);
    }
    free_base();
}

static void service_with_locks(void) {
    if (evthread_use_pthreads() == 0)
        service();
    libevent_global_shutdown();
}

TEST(a_service_survives_any_failed_allocation) { sweep_allocations(service_with_locks); }
TEST(a_service_survives_running_out_of_memory) { sweep_exhaustion(service_with_locks); }
TEST(a_service_survives_any_failed_system_call) { sweep_system_calls(service_with_locks); }

TEST(any_callback_may_end_anything) {
    REQUIRE_EQ(evthread_use_pthreads(), 0);
    for (int seed = 1; seed <= (under_valgrind() ? 20 : 200); seed++) {
        rng_seed(seed);
        moves_left = 6;
        service();
    }
}

static void meddle_in_a_hook(void) {
    if (is_library_alone)
        meddle();
}

TEST(an_allocation_hook_may_end_anything) {
    meddle_in_allocations(meddle_in_a_hook, 4);
    session_options = 0;
    for (int seed = 1; seed <= (under_valgrind() ? 20 : 200); seed++) {
        rng_seed(seed);
        moves_left = 12;
        service();
        CHECK_EQ(live_blocks(), 0);
    }
}

static void parse_and_connect(void) {
    struct evkeyvalq list;
    char joined[40];
    CHECK(evhttp_parse_query_str_flags("a=1&a=2", &list, EVHTTP_URI_QUERY_LAST_VAL) == 0 || allocation_failed());
    CHECK_STR(evhttp_find_header(&list, "a"), allocation_failed() ? NULL : "2");
    evhttp_clear_headers(&list);
    for (int i = 0; i < 2; i++) {
        const char *text = i ? "http://unix:/a:/b" : "http://[::1]/";
        struct evhttp_uri *uri = evhttp_uri_parse_with_flags(text, EVHTTP_URI_UNIX_SOCKET | EVHTTP_URI_HOST_STRIP_BRACKETS);
        CHECK(evhttp_uri_join(uri, joined, sizeof joined) ? strcmp(joined, text) == 0 : allocation_failed());
        evhttp_uri_free(uri);
    }
    int fds[2];
    socket_pair(fds);
    struct bufferevent *stream = (base = event_base_new()) ? bufferevent_socket_new(base, fds[0], 0) : NULL;
    if ((client = evhttp_connection_base_bufferevent_reuse_new(base, NULL, stream))) {
        evhttp_connection_free(client);
    } else {
        CHECK(allocation_failed());
        if (stream)
            bufferevent_free(stream);
        close(fds[0]);
    }
    close(fds[1]);
    free_base();
}

TEST(queries_uris_and_reused_streams_survive_any_failed_allocation) { sweep_allocations(parse_and_connect); }
