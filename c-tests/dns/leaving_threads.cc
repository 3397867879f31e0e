// Leaving a DNS callback by longjmp, an exception, pthread_exit or cancellation.
// test-backends: epoll
#include "leaving.h"
#include "loop.h"

#include <event2/dns.h>
#include <event2/dns_struct.h>
#include <event2/event.h>
#include <event2/thread.h>

enum Kind { RESULT, LIST, QUERY, LOG };

static Kind subject;
static int left;

static void maybe_leave(Kind kind) {
    if (kind == subject && left++ == 0)
        leave();
}

static void on_result(int, char, int, int, void *, void *) {
    maybe_leave(RESULT);
}

static void on_list(int, struct evutil_addrinfo *, void *) {
    maybe_leave(LIST);
}

// A refusal also makes the resolver log that its server is down.
static void on_query(struct evdns_server_request *request, void *) {
    CHECK_EQ(evdns_server_request_respond(request, DNS_ERR_REFUSED), 0);
    maybe_leave(QUERY);
}

static void on_log(int, const char *text) {
    if (strstr(text, "has failed"))
        maybe_leave(LOG);
}

static void from_each_kind(const Way &way) {
    LEAKS("the frames that were left held memory");
    evdns_set_log_fn(on_log);
    for (Kind kind : {RESULT, LIST, QUERY, LOG}) {
        int port, fd = udp_bind(&port);
        char address[32];
        subject = kind;
        left = 0;
        set_nonblocking(fd);
        snprintf(address, sizeof address, "127.0.0.1:%d", port);
        CHECK(base = event_base_new());
        struct evdns_base *dns = evdns_base_new(base, 0);
        struct evdns_server_port *server = evdns_add_server_port_with_base(base, fd, 0, on_query, nullptr);
        CHECK_EQ(evdns_base_nameserver_ip_add(dns, address), 0);
        CHECK(evdns_base_resolve_ipv4(dns, "a.test", 0, on_result, nullptr));
        if (kind == LIST)
            CHECK(evdns_getaddrinfo(dns, "a.test", "80", nullptr, on_list, nullptr));
        loop_and_leave(base, way);
        CHECK_EQ(left, 1);
        CHECK_EQ(evdns_base_count_nameservers(dns), 1);
        CHECK(evdns_base_resolve_ipv4(dns, "b.test", 0, on_result, nullptr));
        evdns_close_server_port(server);
        evdns_base_free(dns, 0);
        event_base_free(base);
    }
}

TEST(longjmp_leaves_a_resolver_and_a_port_that_can_be_used_and_freed) {
    from_each_kind(BY_LONGJMP);
    CHECK_EQ(evthread_use_pthreads(), 0);
    from_each_kind(BY_LONGJMP);
}

TEST(an_exception_leaves_a_resolver_and_a_port_that_can_be_used_and_freed) { from_each_kind(BY_EXCEPTION); }
TEST(pthread_exit_leaves_a_resolver_and_a_port_that_can_be_used_and_freed) { from_each_kind(BY_THREAD_EXIT); }
TEST(cancellation_leaves_a_resolver_and_a_port_that_can_be_used_and_freed) { from_each_kind(BY_CANCELLATION); }
