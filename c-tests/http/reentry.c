/* Callbacks and allocation hooks that free, cancel and make requests in seeded random order. */
// test-backends: epoll
#include "allocations.h"
#include "fixture.h"

enum { CLIENTS = 3, REQUESTS = 12, STREAMS = 2 };

static struct evhttp_connection *clients[CLIENTS];
/* The requests that are owed a callback. */
static struct slot {
    struct evhttp_request *request;
    bool busy;
    char target[16];
} slots[REQUESTS];
static int moves_left, sent, answered, streams_ended;

static void meddle(void);

static void meddle_on_connection(struct evhttp_connection *connection UNUSED, void *arg UNUSED) { meddle(); }
static void meddle_on_request(struct evhttp_request *request UNUSED, void *arg UNUSED) { meddle(); }

static int meddle_on_head(struct evhttp_request *request UNUSED, void *arg UNUSED) {
    meddle();
    return rng_below(8) ? 0 : -1;
}

/* A request on its way to a callback has left its connection, so freeing that does not stop it. */
static void forget_requests_on(struct evhttp_connection *connection) {
    for (struct slot *slot = slots; slot < slots + REQUESTS; slot++)
        if (slot->request && slot->request->evcon == connection)
            slot->request = NULL;
}

static void meddle_on_error(enum evhttp_request_error error, void *arg) {
    struct slot *slot = arg;
    CHECK_EQ(error == EVREQ_HTTP_REQUEST_CANCEL, !slot->request);
    meddle();
}

static void on_done(struct evhttp_request *request, void *arg) {
    struct slot *slot = arg;
    CHECK(slot->request);
    CHECK(!request || request == slot->request);
    slot->request = NULL;
    if (request && request->response_code == HTTP_OK) {
        CHECK_STR(evhttp_find_header(request->input_headers, "Target"), slot->target);
        answered++;
    }
    meddle();
}

/* The replies that have begun, and that a later move goes on with, ends or cuts off. */
static struct evhttp_request *streams[STREAMS];

static void meddle_with_stream(int which) {
    struct evhttp_request *request = streams[which];
    if (!request)
        return;
    if (rng_below(2)) {
        struct evbuffer *chunk = evbuffer_new();
        evbuffer_add(chunk, "more", 4);
        if ((request = streams[which]))
            CALL_ON(request, evhttp_send_reply_chunk_with_cb(request, chunk, meddle_on_connection, NULL));
        evbuffer_free(chunk);
    } else if (may_free(request)) {
        streams[which] = NULL;
        if (request->evcon && !rng_below(3))
            evhttp_connection_free(request->evcon);
        else
            evhttp_send_reply_end(request);
        streams_ended++;
    }
}

/* Freeing a connection frees its request, unless that was detached before the callback. */
static void meddle_on_server_close(struct evhttp_connection *connection, void *arg UNUSED) {
    for (int i = 0; i < STREAMS; i++)
        if (streams[i] && streams[i]->evcon == connection)
            streams[i] = NULL;
    meddle();
}

/* Null, for a plain stream, or else a filter. */
static struct bufferevent *any_stream(void) {
    if (rng_below(2))
        return NULL;
    struct bufferevent *under = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    return bufferevent_filter_new(under, NULL, NULL, BEV_OPT_CLOSE_ON_FREE, NULL, NULL);
}

static struct bufferevent *meddle_on_accept(struct event_base *loop UNUSED, void *arg UNUSED) {
    meddle();
    return any_stream();
}

static void serve_and_meddle(struct evhttp_request *request, void *arg UNUSED) {
    int which = rng_below(STREAMS);
    CHECK(request->evcon);
    evhttp_connection_set_closecb(request->evcon, meddle_on_server_close, NULL);
    evhttp_request_set_on_complete_cb(request, meddle_on_request, NULL);
    evhttp_add_header(request->output_headers, "Target", request->uri);
    if (!request->evcon)
        return;
    switch (rng_below(6)) {
    case 0:
        evhttp_connection_free(request->evcon);
        break;
    case 1:
        evhttp_send_error(request, HTTP_INTERNAL, NULL);
        break;
    case 2:
        if (!streams[which]) {
            CALL_ON(request, evhttp_send_reply_start(streams[which] = request, HTTP_OK, "OK"));
            break;
        }
        /* fall through */
    case 3:
        evhttp_send_reply_start(request, HTTP_OK, "OK");
        for (int i = 0; i < 2; i++) {
            evbuffer_add(request->input_buffer, "piece", 5);
            evhttp_send_reply_chunk(request, request->input_buffer);
        }
        evhttp_send_reply_end(request);
        break;
    default:
        serve_echo(request, NULL);
    }
    meddle();
}

static void free_client(int index) {
    struct evhttp_connection *connection = clients[index];
    if (connection && may_free(connection)) {
        clients[index] = NULL;
        forget_requests_on(connection);
        evhttp_connection_free(connection);
    }
}

/* A hook may fill the place meanwhile. */
static void open_client(int index) {
    struct evhttp_connection *fresh = evhttp_connection_base_bufferevent_new(base, NULL, any_stream(), "127.0.0.1", port);
    REQUIRE(fresh);
    evhttp_connection_set_closecb(fresh, meddle_on_connection, NULL);
    if (clients[index])
        evhttp_connection_free(fresh);
    else
        clients[index] = fresh;
}

static void send_one(struct slot *slot, int index) {
    struct evhttp_request *request = evhttp_request_new(on_done, slot);
    evhttp_request_set_chunked_cb(request, meddle_on_request);
    evhttp_request_set_header_cb(request, meddle_on_head);
    evhttp_request_set_error_cb(request, meddle_on_error);
    evhttp_add_header(request->output_headers, "Host", "here");
    evbuffer_add(request->output_buffer, "body", rng_below(2) * 4);
    snprintf(slot->target, sizeof slot->target, "/%d", sent++);
    while (!clients[index])
        open_client(index);
    slot->request = request;
    CALL_ON(clients[index], CHECK(evhttp_make_request(clients[index], request, EVHTTP_REQ_POST, slot->target) == 0));
}

/* With a virtual host, choosing a handler allocates. */
static void start_server(void) {
    struct evhttp *fresh = evhttp_new(base), *host = evhttp_new(NULL), *old;
    evhttp_set_gencb(fresh, serve_and_meddle, NULL);
    evhttp_set_bevcb(fresh, meddle_on_accept, NULL);
    evhttp_set_timeout(fresh, rng_below(2) ? 100 : -1);
    REQUIRE_EQ(evhttp_add_virtual_host(fresh, "elsewhere", host), 0);
    struct evhttp_bound_socket *bound = evhttp_bind_socket_with_handle(fresh, "127.0.0.1", 0);
    REQUIRE(bound);
    port = local_port(evhttp_bound_socket_get_fd(bound));
    old = http;
    http = fresh;
    if (old)
        evhttp_free(old);
}

static void meddle(void) {
    if (moves_left <= 0)
        return;
    moves_left--;
    int move = rng_below(40);
    struct slot *slot = &slots[rng_below(REQUESTS)];
    struct evhttp_request *request = slot->request;
    if (move < 29 && !slot->busy) {
        slot->busy = true;
        if (move < 25 && !request) {
            send_one(slot, rng_below(CLIENTS));
        } else if (move >= 25 && request && request->evcon) {
            slot->request = NULL;
            evhttp_cancel_request(request);
        }
        slot->busy = false;
    } else if (move == 29) {
        free_client(rng_below(CLIENTS));
    } else if (move == 30) {
        event_base_loopbreak(base);
    } else if (move == 31 && !rng_below(3)) {
        start_server();
    } else if (move >= 32) {
        meddle_with_stream(rng_below(STREAMS));
    }
}

static bool all_done(void) {
    for (int i = 0; i < STREAMS; i++)
        while (streams[i])
            meddle_with_stream(i);
    for (struct slot *slot = slots; slot < slots + REQUESTS; slot++)
        if (slot->request)
            return false;
    return true;
}

static void play(int moves) {
    int before = open_descriptors();
    base = event_base_new();
    start_server();
    for (moves_left = moves; moves_left > 0; turn())
        for (int i = 0; i < 3; i++)
            meddle();
    POLL_UNTIL(all_done());
    CHECK_GT(answered, 0);
    CHECK_GT(streams_ended, 0);
    for (int i = 0; i < CLIENTS; i++)
        free_client(i);
    server_stop();
    CHECK_EQ(open_descriptors(), before);
    CHECK_EQ(live_blocks(), 0);
}

TEST(every_request_gets_one_ending_whatever_the_callbacks_do) {
    DIFFERS("the reference uses objects that a callback has freed");
    track_allocations();
    play(under_valgrind() ? 1000 : 6000);
}

TEST(every_request_gets_one_ending_whatever_the_allocation_hooks_do) {
    DIFFERS("the reference does not promise this");
    meddle_in_allocations(meddle, 12);
    play(under_valgrind() ? 3000 : 30000);
}
