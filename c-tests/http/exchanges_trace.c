/* Seeded evhttp servers and a plain client with default socket options. Each prints every callback, what the
 * client had received by then, and where the loop returned. */
// test-libs: -levent_openssl -lssl -lcrypto
#include "../bev/wires.h"

#include <event2/http.h>

enum { STEPS = 40 };

static struct event *later;
static struct evhttp_request *waiting;
static int asked, completed;

static void show(const char *what) {
    printf("  %s; the client has %zu\n", what, peer_total());
}

static void leave_or_stay(void) {
    unsigned choice = rng_below(6);
    if (choice == 0)
        event_base_loopbreak(base);
    else if (choice == 1)
        event_base_loopexit(base, NULL);
}

static void on_complete(struct evhttp_request *request UNUSED, void *arg UNUSED) {
    completed++;
    show("complete");
    leave_or_stay();
}

static struct evbuffer *some_body(struct evhttp_request *request) {
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    evbuffer_add(body, sequence_at(0), 1 + rng_below(2000));
    return body;
}

static void answer_later(evutil_socket_t fd UNUSED, short what UNUSED, void *arg UNUSED) {
    struct evhttp_request *request = waiting;
    show("later");
    waiting = NULL;
    if (request && evhttp_request_get_response_code(request)) {
        evhttp_send_reply_chunk(request, some_body(request));
        evhttp_send_reply_end(request);
    } else if (request) {
        evhttp_send_reply(request, HTTP_OK, "OK", some_body(request));
    }
}

static void handle(struct evhttp_request *request, void *arg UNUSED) {
    unsigned how = rng_below(4);
    printf("  request with %zu bytes, answered in way %u\n",
           evbuffer_get_length(evhttp_request_get_input_buffer(request)), how);
    show("handler");
    evhttp_request_set_on_complete_cb(request, on_complete, NULL);
    if (how == 0) {
        evhttp_send_reply_start(request, HTTP_OK, "OK");
        evhttp_send_reply_chunk(request, some_body(request));
    }
    if (how < 2)
        waiting = request;
    else
        evhttp_send_reply(request, HTTP_OK, "OK", some_body(request));
    event_active(later, EV_TIMEOUT, 0);
    leave_or_stay();
}

static void ask(void) {
    char text[3200];
    unsigned size = rng_below(2) * rng_below(3000);
    int head = sprintf(text, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %u\r\n\r\n", size);
    memset(text + head, 'x', size);
    acknowledge(wire.fd);
    write_all(wire.peer, text, (size_t)head + size);
    deliver();
    asked++;
}

static void run_loop(void) {
    static const int modes[] = {EVLOOP_ONCE | EVLOOP_NONBLOCK, EVLOOP_NONBLOCK, 0};
    int mode = modes[rng_below(3)];
    if (mode == 0)
        event_base_loopexit(base, NULL);
    int result = event_base_loop(base, mode);
    printf("loop %d returned %d, break %d, exit %d; the client has %zu\n", mode, result,
           event_base_got_break(base), event_base_got_exit(base), peer_total());
}

static struct bufferevent *make_stream(struct event_base *on, void *options) {
    return wire.bev = bufferevent_socket_new(on, -1, *(int *)options);
}

static void serve(int options) {
    int port, listener = tcp_listen(&port);
    struct sockaddr_in address = loopback_address(port);
    struct evhttp *http = evhttp_new(base = event_base_new());
    later = evtimer_new(base, answer_later, NULL);
    set_nonblocking(listener);
    evhttp_accept_socket(http, listener);
    evhttp_set_gencb(http, handle, NULL);
    evhttp_set_bevcb(http, make_stream, &options);
    wire = (struct wire){.medium = TCP, .peer = socket(AF_INET, SOCK_STREAM, 0)};
    CHECK_EQ(connect(wire.peer, (struct sockaddr *)&address, sizeof address), 0);
    set_nonblocking(wire.peer);
    CHECK(readable_within(listener, 5000));
    event_base_loop(base, EVLOOP_NONBLOCK);
    wire.fd = bufferevent_getfd(wire.bev);
    asked = completed = 0;
    for (int step = 0; step < STEPS || completed < asked; step++) {
        if (step < STEPS && completed == asked && rng_below(2))
            ask();
        run_loop();
    }
    close(wire.peer);
    evhttp_free(http);
    event_free(later);
    event_base_free(base);
}

TEST(exchanges_on_a_kept_connection) {
    time_limit(300);
    for (unsigned seed = 1; seed <= seeds(20); seed++) {
        printf("seed %u\n", seed);
        rng_seed(seed);
        serve(BEV_OPT_CLOSE_ON_FREE | (seed % 2 ? 0 : BEV_OPT_DEFER_CALLBACKS));
    }
}
