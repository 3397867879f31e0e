/* Single lookups: results, the queue, cancelling and shutting down. */
#include "allocations.h"
#include "mock.h"

TEST(each_kind_of_lookup_gives_its_records) {
    start(0);
    struct mock *mock = add_mock(give_answer);
    struct result result = resolve("a.test");
    CHECK_STR(result.text, "127.0.0.1 ");
    CHECK_EQ(result.type, DNS_IPv4_A);
    CHECK_EQ(result.ttl, 60);

    CHECK(evdns_base_resolve_ipv6(dns, "b.test.", 0, keep_result, &result));
    RUN_UNTIL(result.calls == 2);
    CHECK_STR(result.text, "2001:db8::1 ");
    CHECK_EQ(result.type, DNS_IPv6_AAAA);

    evdns_base_search_add(dns, "never.used");
    struct in_addr v4 = {inet_addr("192.0.20.100")};
    CHECK(evdns_base_resolve_reverse(dns, &v4, 0, keep_result, &result));
    RUN_UNTIL(result.calls == 3);
    CHECK_STR(result.text, "host.test ");
    CHECK_EQ(result.type, DNS_PTR);

    struct in6_addr v6;
    inet_pton(AF_INET6, "2001:db8::af", &v6);
    CHECK(evdns_base_resolve_reverse_ipv6(dns, &v6, 0, keep_result, &result));
    RUN_UNTIL(result.calls == 4);
    CHECK_STR(mock->history, "a.test b.test 100.20.0.192.in-addr.arpa "
                             "f.a.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.8.b.d.0.1.0.0.2.ip6.arpa ");
    finish();
}

TEST(response_codes_become_errors) {
    static const int errors[][2] = {{0, DNS_ERR_NODATA},  {1, DNS_ERR_FORMAT},  {3, DNS_ERR_NOTEXIST},
                                    {4, DNS_ERR_NOTIMPL}, {5, DNS_ERR_REFUSED}, {9, DNS_ERR_UNKNOWN}};
    start(0);
    struct mock *mock = add_mock(give_code);
    for (size_t i = 0; i < COUNT(errors); i++) {
        mock->code = errors[i][0];
        struct result result = resolve("a.test");
        CHECK_EQ(result.code, errors[i][1]);
        CHECK_EQ(result.type | result.count | result.ttl, 0);
    }
    CHECK_EQ(mock->queries, COUNT(errors));
    CHECK_STR(evdns_err_to_string(DNS_ERR_NOTEXIST), "name does not exist");
    CHECK_STR(evdns_err_to_string(64), "[Unknown error code]");
    finish();
}

TEST(a_name_that_cannot_be_encoded_is_refused) {
    char name[300];
    start(0);
    add_mock(give_answer);
    memset(name, 'x', sizeof name);
    name[64] = 0;
    CHECK(!evdns_base_resolve_ipv4(dns, name, 0, keep_result, NULL));
    for (size_t i = 1; i < sizeof name; i += 2)
        memcpy(name + i - 1, "x.", 2);
    name[299] = 0;
    CHECK(!evdns_base_resolve_ipv4(dns, name, 0, keep_result, NULL));
    name[257] = 0;
    CHECK(!evdns_base_resolve_ipv4(dns, name, 0, keep_result, NULL));
    /* Two more than RFC 1035 allows. */
    for (name[255] = 0; strlen(name) >= 253; name[strlen(name) - 1] = 0)
        CHECK_TEXT(resolve(name), "127.0.0.1 ");
    finish();
}

TEST(a_name_with_an_empty_label_fails_through_its_callback) {
    start(0);
    add_mock(give_code)->code = DNS_ERR_FORMAT;
    CHECK_EQ(resolve("a..b").code, DNS_ERR_FORMAT);
    CHECK_EQ(resolve(".a").code, DNS_ERR_FORMAT);
    finish();
}

TEST(case_is_random_unless_switched_off) {
    const char *name = "abcdefghijklmnopqrstuvwxyz-0123.ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    start(0);
    struct mock *mock = add_mock(give_answer);
    resolve(name);
    CHECK(strcmp(mock->name, name) != 0 && strcasecmp(mock->name, name) == 0);
    option("randomize-case", "0");
    resolve(name);
    CHECK_STR(mock->name, name);
    finish();
}

static unsigned ids[32];

static bool note_id(struct mock *mock, struct message *m) {
    ids[(size_t)(mock->queries - 1) % COUNT(ids)] = get16(m, 0);
    return give_answer(mock, m);
}

TEST(a_forked_child_does_not_repeat_its_parents_ids) {
    start(0);
    add_mock(note_id);
    resolve("before.test");
    int fds[2];
    socket_pair(fds);
    pid_t child = fork();
    if (child == 0)
        CHECK_EQ(event_reinit(base), 0);
    else
        check_child(child);
    for (int i = 0; i < 8; i++)
        resolve("after.test");
    if (child == 0) {
        write_all(fds[1], ids, sizeof ids);
        finish();
        _exit(0);
    }
    unsigned theirs[COUNT(ids)];
    CHECK_EQ(read_all(fds[0], theirs, sizeof theirs), sizeof theirs);
    int same = 0;
    for (int i = 1; i <= 8; i++)
        same += ids[i] == theirs[i];
    CHECK_LE(same, 2);
    finish();
}

TEST(no_more_than_max_inflight_are_sent_and_the_rest_wait_in_order) {
    struct result results[5] = {0};
    struct evdns_request *requests[5];
    start(0);
    struct mock *mock = add_mock(stay_silent);
    option("max-inflight", "2");
    option("timeout", "100");
    for (int i = 0; i < 5; i++)
        requests[i] = ask((char[]){(char)('a' + i), 0}, &results[i]);
    settle();
    CHECK_STR(mock->history, "a b ");
    evdns_cancel_request(dns, requests[2]);
    evdns_cancel_request(NULL, requests[0]);
    CHECK_EQ(results[0].calls, 0);
    mock->script = give_answer;
    RUN_UNTIL(results[4].calls);
    CHECK_STR(mock->history, "a b d e ");
    CHECK_EQ(results[0].code, DNS_ERR_CANCEL);
    CHECK_EQ(results[2].code, DNS_ERR_CANCEL);
    CHECK_EQ(results[1].calls, 0);
    finish();
}

static int answered;

static void count_answer(int code, UNUSED char type, UNUSED int count, UNUSED int ttl, UNUSED void *addresses,
                         UNUSED void *arg) {
    CHECK_EQ(code, DNS_ERR_NONE);
    answered++;
}

TEST(thousands_of_lookups_all_finish) {
    int count = under_valgrind() ? 300 : 5000;
    start(0);
    add_mock(give_answer);
    for (int i = 0; i < count; i++)
        CHECK(evdns_base_resolve_ipv4(dns, "a.test", 0, count_answer, NULL));
    RUN_UNTIL(answered == count);
    finish();
}

TEST(cancelling_twice_calls_back_once) {
    struct result result = {0};
    start(0);
    add_mock(give_answer);
    struct evdns_request *request = ask("a.test", &result);
    evdns_cancel_request(dns, request);
    evdns_cancel_request(dns, request);
    settle();
    CHECK_EQ(result.calls, 1);
    CHECK_EQ(result.code, DNS_ERR_CANCEL);
    finish();
}

TEST(freeing_fails_or_forgets_what_is_pending) {
    for (int fail = 0; fail <= 1; fail++) {
        struct result results[3] = {0};
        int descriptors = open_descriptors();
        start(0);
        add_mock(stay_silent);
        option("max-inflight", "2");
        for (int i = 0; i < 3; i++)
            ask("a.test", &results[i]);
        free_resolver(fail);
        CHECK_EQ(results[0].calls, 0);
        settle();
        for (int i = 0; i < 3; i++) {
            CHECK_EQ(results[i].calls, fail);
            CHECK_EQ(results[i].code, fail ? DNS_ERR_SHUTDOWN : 0);
        }
        finish();
        CHECK_EQ(open_descriptors(), descriptors);
    }
}

TEST(results_that_the_loop_never_delivers_do_not_leak) {
    struct result result = {0};
    track_allocations();
    start(0);
    ask("a.test", &result);
    CHECK(evdns_getaddrinfo(dns, "a.test", "80", NULL, keep_addresses, &result));
    free_resolver(1);
    finish();
    CHECK_EQ(result.calls, 0);
    DIFFERS("the reference leaks them");
    libevent_global_shutdown();
    CHECK_EQ(live_blocks(), 0);
}

TEST(suspended_lookups_go_to_the_new_servers) {
    struct result sent = {0}, later = {0};
    start(0);
    struct mock *old = add_mock(stay_silent);
    ask("sent.test", &sent);
    RUN_UNTIL(old->queries);
    CHECK_EQ(evdns_base_clear_nameservers_and_suspend(dns), 0);
    CHECK_EQ(evdns_base_count_nameservers(dns), 0);
    ask("later.test", &later);
    struct mock *new = add_mock(give_answer);
    settle();
    CHECK_EQ(new->queries, 0);
    CHECK_EQ(evdns_base_resume(dns), 0);
    RUN_UNTIL(sent.calls && later.calls);
    CHECK_EQ(sent.count + later.count, 2);
    finish();
}

TEST(an_idle_resolver_keeps_the_loop_running_unless_told_not_to) {
    for (int flags = 0; flags <= EVDNS_BASE_DISABLE_WHEN_INACTIVE; flags += EVDNS_BASE_DISABLE_WHEN_INACTIVE) {
        start(flags);
        struct mock *mock = add_mock(give_answer);
        CHECK_TEXT(resolve("a.test"), "127.0.0.1 ");
        CHECK_TEXT(resolve("b.test"), "127.0.0.1 ");
        event_del(mock->event);
        CHECK_EQ(event_base_loop(base, EVLOOP_NONBLOCK), flags ? 1 : 0);
        finish();
    }
}
