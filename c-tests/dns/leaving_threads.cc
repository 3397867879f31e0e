// Leaving a DNS callback by longjmp, an exception, pthread_exit or cancellation.
// test-backends: epoll
#include "harness.h"

#include <event2/dns.h>
#include <event2/dns_struct.h>
#include <event2/event.h>
#include <event2/thread.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdexcept>

enum Kind { RESULT, LIST, QUERY, LOG };

static struct event_base *base;
static Kind subject;
static void (*leave)();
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

// Overwrites the frames that were left, so that a pointer into them shows.
__attribute__((noinline)) static void scrub_stack() {
    volatile char junk[32768];
    for (volatile char &byte : junk)
        byte = 0x55;
}

static void from_each_kind(void (*how)(), void (*run_and_get_out)()) {
    LEAKS("the frames that were left held memory");
    leave = how;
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
        run_and_get_out();
        scrub_stack();
        CHECK_EQ(left, 1);
        CHECK_EQ(evdns_base_count_nameservers(dns), 1);
        CHECK(evdns_base_resolve_ipv4(dns, "b.test", 0, on_result, nullptr));
        evdns_close_server_port(server);
        evdns_base_free(dns, 0);
        event_base_free(base);
    }
}

static jmp_buf outside;

static void jump() {
    longjmp(outside, 1);
}

static void run_until_the_jump() {
    if (setjmp(outside) == 0)
        FAIL("the loop returned %d", event_base_dispatch(base));
}

TEST(longjmp_leaves_a_resolver_and_a_port_that_can_be_used_and_freed) {
    from_each_kind(jump, run_until_the_jump);
    CHECK_EQ(evthread_use_pthreads(), 0);
    from_each_kind(jump, run_until_the_jump);
}

static void run_until_the_exception() {
    try {
        FAIL("the loop returned %d", event_base_dispatch(base));
    } catch (const std::runtime_error &error) {
        CHECK_STR(error.what(), "thrown");
    }
}

TEST(an_exception_passes_through) {
    from_each_kind([] { throw std::runtime_error("thrown"); }, run_until_the_exception);
}

static void *run_loop(void *) {
    FAIL("the loop returned %d", event_base_dispatch(base));
}

static void run_until_the_thread_ends() {
    pthread_t thread;
    void *result;
    CHECK_EQ(pthread_create(&thread, nullptr, run_loop, nullptr), 0);
    CHECK_EQ(pthread_join(thread, &result), 0);
    CHECK(result == PTHREAD_CANCELED);
}

TEST(pthread_exit_passes_through) {
    from_each_kind([] { pthread_exit(PTHREAD_CANCELED); }, run_until_the_thread_ends);
}

static void cancel_self() {
    pthread_cancel(pthread_self());
    pthread_testcancel();
}

TEST(cancellation_passes_through) {
    from_each_kind(cancel_self, run_until_the_thread_ends);
}
