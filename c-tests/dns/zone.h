/* A server of the library's own on UDP and TCP, with one port number, for the tests of libevent 2.2's DNS. */
#ifndef DNS_ZONE_H
#define DNS_ZONE_H

#include "responder.h"

#include <event2/listener.h>

static struct evdns_server_port *udp_port, *tcp_port;
static int zone_port, udp_queries, tcp_queries, held_count;
static struct evdns_server_request *held[256];

/* A name that starts with a number has so many addresses, and `held` waits. Others are as in respond_to_query. */
static inline void answer_from_zone(struct evdns_server_request *request, void *counter) {
    static uint32_t addresses[5000];
    const char *name = request->questions[0]->name;
    int count = atoi(name);
    ++*(int *)counter;
    if (strncasecmp(name, BYTES("held")) == 0) {
        REQUIRE(held_count < (int)COUNT(held));
        held[held_count++] = request;
    } else if (count == 0) {
        respond_to_query(request, NULL);
    } else {
        for (int i = 0; i < count; i++)
            addresses[i] = htonl(0x0a000000 + (unsigned)i);
        bool failed = request->questions[0]->type == EVDNS_TYPE_A &&
                      evdns_server_request_add_a_reply(request, name, count, addresses, 60);
        if (evdns_server_request_respond(request, failed ? DNS_ERR_REFUSED : 0))
            evdns_server_request_drop(request);
    }
}

/* Takes over the socket `listening`, also on failure. */
static inline struct evdns_server_port *serve_tcp(int listening, evdns_request_callback_fn_type callback) {
    set_nonblocking(listening);
    struct evconnlistener *listener = evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE, 0, listening);
    struct evdns_server_port *port = evdns_add_server_port_with_listener(base, listener, 0, callback, &tcp_queries);
    if (!listener)
        close(listening);
    else if (!port)
        evconnlistener_free(listener);
    return port;
}

static inline void open_zone(int udp_flags) {
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0), listening;
    for (;; close(listening)) {
        listening = tcp_listen(&zone_port);
        struct sockaddr_in address = loopback_address(zone_port);
        if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0)
            break;
    }
    REQUIRE(tcp_port = serve_tcp(listening, answer_from_zone));
    REQUIRE(udp_port = evdns_add_server_port_with_base(base, fd, udp_flags, answer_from_zone, &udp_queries));
    if (dns)
        REQUIRE_EQ(add_server(zone_port), 0);
}

static inline void finish_zone(void) {
    while (held_count > 0)
        evdns_server_request_drop(held[--held_count]);
    evdns_close_server_port(udp_port);
    if (tcp_port)
        evdns_close_server_port(tcp_port);
    finish();
}

static inline struct result resolve_with(const char *name, int flags) {
    struct result result = {0};
    REQUIRE(evdns_base_resolve_ipv4(dns, name, flags, keep_result, &result));
    RUN_UNTIL(result.calls);
    return result;
}

#endif
