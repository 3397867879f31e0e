// test-backends: epoll
/* Failed allocations and system calls, in the resolver and the server. */
#include "faults.h"
#include "responder.h"
#include "stream_mock.h"

static bool excused(void) {
    return allocation_failed() || !fault_is_harmless();
}

/* Makes both bases, or as much as can be made. */
static bool try_start(void) {
    evdns_set_log_fn(keep_log);
    base = event_base_new();
    dns = base ? evdns_base_new(base, 0) : NULL;
    CHECK(dns || excused());
    if (base && !dns)
        finish();
    return dns != NULL;
}

static bool succeeded(bool success) {
    CHECK(success || excused());
    return success;
}

/* A lookup that began calls back once: with the whole result, or with an error that a fault explains. */
static void check_outcome(struct result *result, const char *expected) {
    while (!result->calls)
        CHECK(event_base_loop(base, EVLOOP_ONCE) == 0 || excused());
    CHECK_EQ(result->calls, 1);
    if (succeeded(result->code == 0))
        CHECK_STR(result->text, expected);
}

/* A fault that loses a datagram costs one timeout. */
static void hurry(void) {
    option("timeout", "0.05");
    option("attempts", "200");
}

static void resolver_and_server(void) {
    int port;
    if (!try_start())
        return;
    hurry();
    struct evdns_server_port *responder = start_responder(&port);
    if (succeeded(responder) && succeeded(add_server(port) == 0)) {
        struct result plain = {0}, reverse = {0}, list = {0};
        struct evutil_addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = EVUTIL_AI_CANONNAME};
        evdns_base_search_add(dns, "test");
        if (succeeded(evdns_base_resolve_ipv4(dns, "a", 0, keep_result, &plain)))
            check_outcome(&plain, "127.0.0.1 127.0.0.2 ");
        if (succeeded(evdns_base_resolve_reverse(dns, &(struct in_addr){0}, 0, keep_result, &reverse)))
            check_outcome(&reverse, "real.test ");
        hints.ai_family = AF_INET6;
        evdns_getaddrinfo(dns, "a", "80", &hints, keep_addresses, &list);
        check_outcome(&list, "::1/80=real.test ");
    }
    if (responder)
        evdns_close_server_port(responder);
    finish();
}

static const char *resolv_conf, *hosts;

static void files(void) {
    if (!try_start())
        return;
    if (succeeded(evdns_base_resolv_conf_parse(dns, DNS_OPTION_NAMESERVERS | DNS_OPTION_SEARCH, resolv_conf) == 0))
        CHECK_EQ(evdns_base_count_nameservers(dns), succeeded(!strstr(dns_log, "No socket for nameserver")) ? 2 : 1);
    if (succeeded(evdns_base_load_hosts(dns, hosts) == 0)) {
        struct result list = {0};
        CHECK(!evdns_getaddrinfo(dns, "b", "80", &(struct evutil_addrinfo){.ai_socktype = SOCK_STREAM},
                                 keep_addresses, &list));
        check_outcome(&list, "1.1.1.1/80 ::2/80 ");
    }
    finish();
}

static void write_files(void) {
    resolv_conf = temp_file(BYTES("nameserver 127.0.0.1:1\nsearch a b\nnameserver 127.0.0.1:2\n"));
    hosts = temp_file(BYTES("1.1.1.1 a b\n::2 b\n"));
}

/* The sweeps that need a mock have it in another process, whose calls meet no faults. */
static int far_port;

static void answer_stream(evutil_socket_t listener, UNUSED short what, UNUSED void *arg) {
    struct message reply;
    int fd = accept(listener, NULL, NULL);
    unsigned char peek[22];
    if (recv(fd, peek, sizeof peek, MSG_PEEK | MSG_WAITALL) == sizeof peek) {
        prepare_stream_reply(fd, &reply, 2);
        reply = framed(&reply);
        send(fd, reply.bytes, reply.length, 0);
    }
    close(fd);
}

static bool truncate_ipv4(struct mock *mock, struct message *m) {
    return mock->type == EVDNS_TYPE_A ? give_truncated(mock, m) : give_answer(mock, m);
}

static void leave_loop(UNUSED evutil_socket_t fd, UNUSED short what, UNUSED void *arg) {
    event_base_loopbreak(base);
}

static void with_far_server(void (*sweep)(void (*)(void)), void (*scenario)(void)) {
    int channel[2], listener;
    socket_pair(channel);
    pid_t child = fork();
    if (child == 0) {
        close(channel[0]);
        base = event_base_new();
        struct mock *mock = truncating_mock(&listener);
        mock->script = truncate_ipv4;
        CHECK_EQ(listen(listener, 8), 0);
        struct event *accepting = event_new(base, listener, EV_READ | EV_PERSIST, answer_stream, NULL);
        event_add(accepting, NULL);
        write_all(channel[1], &mock->port, sizeof mock->port);
        event_base_once(base, channel[1], EV_READ, leave_loop, NULL, NULL);
        event_base_dispatch(base);
        event_free(accepting);
        finish();
        _exit(0);
    }
    CHECK_EQ(read_all(channel[0], &far_port, sizeof far_port), sizeof far_port);
    sweep(scenario);
    close(channel[0]);
    check_child(child);
}

static void over_tcp(void) {
    struct result result = {0};
    if (!try_start())
        return;
    /* Long enough for a busy machine, since TCP is tried only once. */
    option("timeout", under_valgrind() ? "15" : "4");
    if (succeeded(add_server(far_port) == 0) && succeeded(evdns_base_resolve_ipv4(dns, "ab", 0, keep_result, &result)))
        check_outcome(&result, "10.0.0.0 10.0.0.1 ");
    finish();
}

/* Lack of memory must not pass off one family's addresses as the whole list. */
static void both_families(void) {
    struct result result = {0};
    if (!try_start())
        return;
    option("timeout", "100");
    option("getaddrinfo-allow-skew", "100");
    if (succeeded(add_server(far_port) == 0)) {
        evdns_getaddrinfo(dns, "ab", "80", &(struct evutil_addrinfo){.ai_socktype = SOCK_STREAM}, keep_addresses, &result);
        check_outcome(&result, "10.0.0.0/80 10.0.0.1/80 2001:db8::1/80 ");
    }
    finish();
}

TEST(lookups_survive_any_failed_allocation) {
    sweep_allocations(resolver_and_server);
}

TEST(lookups_survive_any_failed_system_call) {
    sweep_system_calls(resolver_and_server);
}

TEST(reading_files_survives_any_fault) {
    write_files();
    sweep_allocations(files);
    sweep_exhaustion(files);
    sweep_system_calls(files);
}

TEST(tcp_survives_any_failed_allocation) {
    DIFFERS("the reference has no TCP");
    with_far_server(sweep_allocations, both_families);
    with_far_server(sweep_exhaustion, both_families);
}

TEST(tcp_survives_any_failed_system_call) {
    DIFFERS("the reference has no TCP");
    with_far_server(sweep_system_calls, over_tcp);
}

TEST(queries_and_replies_wait_for_room_in_a_full_socket) {
    struct result results[3] = {0};
    int port;
    start(0);
    option("timeout", "100");
    struct evdns_server_port *responder = start_responder(&port);
    CHECK_EQ(add_server(port), 0);
    DIFFERS("the reference fails a reply that finds the socket full");
    fail_calls("sendto", EAGAIN, 3);
    for (int i = 0; i < 3; i++)
        ask("a.test", &results[i]);
    RUN_UNTIL(results[0].calls && results[1].calls && results[2].calls);
    for (int i = 0; i < 3; i++)
        ask("a.test", &results[i]);
    fail_calls("sendto", EAGAIN, 4);
    RUN_UNTIL(results[0].calls + results[1].calls + results[2].calls == 6);
    CHECK_EQ(results[0].count + results[1].count + results[2].count, 6);
    long sent = calls_made("sendto");
    settle();
    CHECK_EQ(calls_made("sendto"), sent);
    evdns_close_server_port(responder);
    finish();
}
