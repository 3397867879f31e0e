/* A name server, and three ways to ask it. */
#include "protocol.h"

#include <event2/dns.h>
#include <event2/dns_struct.h>

static struct evdns_base *resolver;

static void on_question(struct evdns_server_request *request, UNUSED void *arg)
{
    struct in_addr answer = loopback().sin_addr;
    REQUIRE(evdns_server_request_add_a_reply(request, request->questions[0]->name, 1, &answer, 60) == 0);
    REQUIRE(evdns_server_request_respond(request, 0) == 0);
    work();
}

static void on_refused(struct bufferevent *stream, short what, UNUSED void *arg)
{
    REQUIRE(what & BEV_EVENT_ERROR && bufferevent_socket_get_dns_error(stream) == 0);
    finish();
}

static void on_addresses(int result, UNUSED struct evutil_addrinfo *list, UNUSED void *arg)
{
    REQUIRE(result == 0);
    struct bufferevent *stream = bufferevent_socket_new(base, -1, 0);
    bufferevent_setcb(stream, NULL, NULL, on_refused, NULL);
    REQUIRE(bufferevent_socket_connect_hostname(stream, resolver, AF_INET, "c.test", PORT) == 0);
    work();
}

static void on_answer(int result, UNUSED char type, UNUSED int count, UNUSED int ttl, UNUSED void *addresses,
                      UNUSED void *arg)
{
    REQUIRE(result == DNS_ERR_NONE);
    struct evutil_addrinfo hints = {.ai_family = AF_INET};
    REQUIRE(evdns_getaddrinfo(resolver, "b.test", NULL, &hints, on_addresses, NULL));
    work();
}

int main(void)
{
    REQUIRE((base = event_base_new()));
    struct sockaddr_in address = loopback();
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    REQUIRE(bind(fd, (void *)&address, sizeof address) == 0);
    REQUIRE(evdns_add_server_port_with_base(base, fd, 0, on_question, NULL));

    REQUIRE((resolver = evdns_base_new(base, 0)));
    REQUIRE(evdns_base_nameserver_sockaddr_add(resolver, (void *)&address, sizeof address, 0) == 0);
    REQUIRE(evdns_base_resolve_ipv4(resolver, "a.test", 0, on_answer, NULL));
    return event_base_dispatch(base);
}
