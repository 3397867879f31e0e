/* bufferevent_socket_connect_hostname through a resolver. */
#include "mock.h"

#include <event2/bufferevent.h>

static int events, calls;

static void keep_events(UNUSED struct bufferevent *bev, short what, UNUSED void *arg) {
    events = what;
    calls++;
}

static struct bufferevent *connect_to(const char *host, int family, int port) {
    struct bufferevent *bev = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(bev, NULL, NULL, keep_events, NULL);
    events = calls = 0;
    REQUIRE_EQ(bufferevent_socket_connect_hostname(bev, dns, family, host, port), 0);
    return bev;
}

TEST(names_hosts_entries_and_literals_all_connect) {
    static const char *const hosts[] = {"a.test", "localhost", "127.0.0.1"};
    int port, listener = tcp_listen(&port);
    start(0);
    struct mock *mock = add_mock(give_answer);
    evdns_base_load_hosts(dns, NULL);
    for (size_t i = 0; i < COUNT(hosts); i++) {
        char byte;
        struct bufferevent *bev = connect_to(hosts[i], AF_UNSPEC, port);
        bufferevent_write(bev, "x", 1);
        RUN_UNTIL(calls);
        CHECK_EQ(events, BEV_EVENT_CONNECTED);
        CHECK_EQ(bufferevent_socket_get_dns_error(bev), 0);
        settle();
        CHECK_EQ(read_all(accept(listener, NULL, NULL), &byte, 1), 1);
        bufferevent_free(bev);
    }
    CHECK_STR(mock->history, "a.test a.test ");
    finish();
}

TEST(a_failed_lookup_is_an_error_event) {
    start(0);
    add_mock(give_code)->code = DNS_ERR_NOTEXIST;
    struct bufferevent *bev = connect_to("a.test", AF_INET, 80);
    RUN_UNTIL(calls);
    CHECK_EQ(events, BEV_EVENT_ERROR);
    CHECK_EQ(bufferevent_socket_get_dns_error(bev), EVUTIL_EAI_NONAME);
    bufferevent_free(bev);

    bev = connect_to("a.test", AF_INET, 80);
    free_resolver(1);
    RUN_UNTIL(calls);
    CHECK_EQ(bufferevent_socket_get_dns_error(bev), EVUTIL_EAI_FAIL);
    bufferevent_free(bev);
    finish();
}

TEST(freeing_the_bufferevent_cancels_the_lookup) {
    int port, listener = tcp_listen(&port);
    start(0);
    add_mock(give_answer);
    bufferevent_free(connect_to("a.test", AF_INET, port));
    settle();
    CHECK_EQ(calls, 0);
    DIFFERS("the reference connects all the same, and leaks the bufferevent if the resolver goes first");
    CHECK(!readable_within(listener, 0));
    struct bufferevent *bev = connect_to("a.test", AF_INET, port);
    free_resolver(0);
    bufferevent_free(bev);
    finish();
}
