/* One base under a daemon's mix of work, for as long as `make soak` asks. */
#include "soak.h"
#include "allocations.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/dns.h>
#include <event2/dns_struct.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>

enum { TIMERS = 2000, CLIENTS = 8, RESIDENTS = 2, LARGEST = 100000, ROUND_MS = 100 };

static struct event_base *base;
static struct evdns_base *resolver;
static int echo_port, http_port;
/* What the round still waits for, and the server's open connections. */
static int awaited, accepted;
static struct { long timers, streams, requests, lookups, signals, forks; } done;
static char payload[LARGEST];

static struct timer {
    struct event *event;
    double due_ms;
} timers[TIMERS];

static struct client {
    struct bufferevent *stream;
    size_t length;
} clients[CLIENTS];

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *argument) {
    const struct timer *timer = argument;
    CHECK(!on_eventide() || now_ms() >= timer->due_ms);
    done.timers++;
}

static void stir_timers(void) {
    for (int i = 0; i < TIMERS / 4; i++) {
        struct timer *timer = &timers[rng_below(TIMERS)];
        long ms = rng_below(2 << rng_below(20));
        timer->due_ms = now_ms() + (double)ms;
        CHECK_EQ(rng_below(8) ? event_add(timer->event, MS(ms)) : event_del(timer->event), 0);
    }
}

static void echo(struct bufferevent *stream, UNUSED void *argument) {
    CHECK_EQ(bufferevent_write_buffer(stream, bufferevent_get_input(stream)), 0);
}

static void on_client_gone(struct bufferevent *stream, short what, UNUSED void *argument) {
    CHECK(what & (BEV_EVENT_EOF | BEV_EVENT_ERROR));
    bufferevent_free(stream);
    accepted--;
}

static void on_accept(UNUSED struct evconnlistener *listener, evutil_socket_t fd,
                      UNUSED struct sockaddr *peer, UNUSED int size, UNUSED void *argument) {
    struct bufferevent *stream = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(stream, echo, NULL, on_client_gone, NULL);
    bufferevent_set_timeouts(stream, MS(300000), MS(300000));
    bufferevent_enable(stream, EV_READ);
    accepted++;
}

static void hang_up(struct client *client) {
    const struct linger reset = {.l_onoff = 1};
    if (rng_below(2))
        setsockopt(bufferevent_getfd(client->stream), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    bufferevent_free(client->stream);
    client->stream = NULL;
}

static void on_echo(struct bufferevent *stream, void *argument) {
    struct client *client = argument;
    struct evbuffer *input = bufferevent_get_input(stream);
    if (evbuffer_get_length(input) < client->length) return;
    CHECK_EQ(evbuffer_get_length(input), client->length);
    CHECK_MEM(evbuffer_pullup(input, -1), payload, client->length);
    evbuffer_drain(input, client->length);
    if (client >= clients + RESIDENTS) hang_up(client);
    done.streams++;
    awaited--;
}

static void on_client_event(UNUSED struct bufferevent *stream, short what, UNUSED void *argument) {
    CHECK_EQ(what, BEV_EVENT_CONNECTED);
}

static void send_payload(struct client *client) {
    if (!client->stream) {
        struct sockaddr_in server = loopback_address(echo_port);
        client->stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
        bufferevent_setcb(client->stream, on_echo, NULL, on_client_event, client);
        bufferevent_enable(client->stream, EV_READ);
        CHECK_EQ(bufferevent_socket_connect(client->stream, (void *)&server, sizeof server), 0);
    }
    client->length = 1 + rng_below(LARGEST >> rng_below(12));
    CHECK_EQ(bufferevent_write(client->stream, payload, client->length), 0);
    awaited++;
}

static void on_request(struct evhttp_request *request, UNUSED void *argument) {
    evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close");
    evhttp_send_reply(request, HTTP_OK, "OK", evhttp_request_get_input_buffer(request));
}

static void on_response(struct evhttp_request *request, UNUSED void *argument) {
    CHECK(request && evhttp_request_get_response_code(request) == HTTP_OK);
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    CHECK_EQ(evbuffer_get_length(body), 1000);
    CHECK_MEM(evbuffer_pullup(body, -1), payload, 1000);
    done.requests++;
    awaited--;
}

static struct evhttp_connection *post(void) {
    struct evhttp_connection *connection = evhttp_connection_base_new(base, NULL, "127.0.0.1", http_port);
    struct evhttp_request *request = evhttp_request_new(on_response, NULL);
    evhttp_add_header(evhttp_request_get_output_headers(request), "Host", "localhost");
    evbuffer_add(evhttp_request_get_output_buffer(request), payload, 1000);
    CHECK_EQ(evhttp_make_request(connection, request, EVHTTP_REQ_POST, "/"), 0);
    awaited++;
    return connection;
}

static void on_query(struct evdns_server_request *request, UNUSED void *argument) {
    evdns_server_request_add_a_reply(request, request->questions[0]->name, 1, payload, 60);
    evdns_server_request_respond(request, 0);
}

static void on_answer(int error, UNUSED char type, int count, UNUSED int ttl, void *addresses,
                      UNUSED void *argument) {
    CHECK(error == DNS_ERR_NONE && count == 1);
    CHECK_MEM(addresses, payload, 4);
    done.lookups++;
    awaited--;
}

static void on_signal(UNUSED evutil_socket_t number, UNUSED short what, UNUSED void *argument) {
    done.signals++;
    awaited--;
}

static void signal_and_wait(void) {
    raise(SIGUSR1);
    awaited++;
    while (awaited) CHECK_EQ(event_base_loop(base, EVLOOP_ONCE), 0);
}

static void be_the_child(void) {
    CHECK_EQ(event_reinit(base), 0);
    signal_and_wait();
}

static void one_round(void) {
    stir_timers();
    for (int i = 0; i < CLIENTS; i++) send_payload(&clients[i]);
    struct evhttp_connection *connection = post();
    CHECK(evdns_base_resolve_ipv4(resolver, "soak.example", 0, on_answer, NULL));
    awaited++;
    signal_and_wait();
    evhttp_connection_free(connection);
    while (accepted > RESIDENTS) event_base_loop(base, EVLOOP_ONCE);
    event_base_loopexit(base, MS(ROUND_MS));
    event_base_dispatch(base);
    /* Closes what the last callbacks freed. */
    event_base_loop(base, EVLOOP_NONBLOCK);
    if (rng_below(4) == 0) {
        CHECK_EQ(run_in_child(be_the_child), 0);
        done.forks++;
    }
}

static int listening(int *port) {
    int fd = tcp_listen(port);
    set_nonblocking(fd);
    return fd;
}

TEST(memory_and_descriptors_stay_flat) {
    int dns_port, dns_socket = udp_bind(&dns_port);
    struct sockaddr_in dns_address = loopback_address(dns_port);
    set_nonblocking(dns_socket);
    rng_fill(payload, sizeof payload);
    track_allocations();
    base = event_base_new();
    for (int i = 0; i < TIMERS; i++) timers[i].event = evtimer_new(base, on_timer, &timers[i]);
    struct event *signal = evsignal_new(base, SIGUSR1, on_signal, NULL);
    event_add(signal, NULL);
    struct evconnlistener *listener =
        evconnlistener_new(base, on_accept, NULL, LEV_OPT_CLOSE_ON_FREE, 0, listening(&echo_port));
    struct evhttp *http = evhttp_new(base);
    evhttp_set_gencb(http, on_request, NULL);
    CHECK_EQ(evhttp_accept_socket(http, listening(&http_port)), 0);
    struct evdns_server_port *dns = evdns_add_server_port_with_base(base, dns_socket, 0, on_query, NULL);
    resolver = evdns_base_new(base, 0);
    CHECK_EQ(evdns_base_nameserver_sockaddr_add(resolver, (void *)&dns_address, sizeof dns_address, 0), 0);

    soak(one_round);
    printf("%ld timers, %ld echoes, %ld requests, %ld lookups, %ld signals, %ld forks\n", done.timers,
           done.streams, done.requests, done.lookups, done.signals, done.forks);

    for (int i = 0; i < RESIDENTS; i++) hang_up(&clients[i]);
    while (accepted) event_base_loop(base, EVLOOP_ONCE);
    for (int i = 0; i < TIMERS; i++) event_free(timers[i].event);
    evdns_base_free(resolver, 0);
    evdns_close_server_port(dns);
    evhttp_free(http);
    evconnlistener_free(listener);
    event_free(signal);
    event_base_free(base);
    libevent_global_shutdown();
    CHECK(!on_eventide() || live_blocks() == 0);
}
