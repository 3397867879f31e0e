// test-backends: epoll
/* evdns_getaddrinfo, and the hosts table behind it. */
#include "mock.h"

#include <ifaddrs.h>

static void load_hosts(const char *text) {
    REQUIRE_EQ(evdns_base_load_hosts(dns, temp_file(text, strlen(text))), 0);
}

TEST(literals_and_bad_hints_are_answered_at_once) {
    start(0);
    CHECK_TEXT(addresses_of("192.0.2.1", AF_UNSPEC, 0), "192.0.2.1/80 ");
    CHECK_TEXT(addresses_of("2001:db8::2", AF_INET6, 0), "2001:db8::2/80 ");
    CHECK_TEXT(addresses_of(NULL, AF_INET, EVUTIL_AI_PASSIVE), "0.0.0.0/80 ");
    CHECK_EQ(addresses_of("a.test", AF_UNSPEC, EVUTIL_AI_NUMERICHOST).code, EVUTIL_EAI_NONAME);
    CHECK_EQ(addresses_of("a.test", AF_UNIX, 0).code, EVUTIL_EAI_FAMILY);
    char label[80] = {0};
    memset(label, 'x', 70);
    CHECK_EQ(addresses_of(label, AF_UNSPEC, 0).code, EVUTIL_EAI_FAIL);
    finish();
}

TEST(only_the_families_asked_for_are_looked_up) {
    start(0);
    struct mock *mock = add_mock(give_answer);
    CHECK_TEXT(addresses_of("a.test", AF_INET, 0), "127.0.0.1/80 ");
    CHECK_TEXT(addresses_of("a.test", AF_INET6, 0), "2001:db8::1/80 ");
    CHECK_EQ(mock->queries, 2);
    CHECK_TEXT(addresses_of("a.test", AF_UNSPEC, EVUTIL_AI_CANONNAME), "127.0.0.1/80 2001:db8::1/80 ");
    struct result result = {0};
    CHECK(evdns_getaddrinfo(dns, "a.test", NULL, NULL, keep_addresses, &result));
    RUN_UNTIL(result.calls);
    CHECK_STR(result.text, "127.0.0.1/0 127.0.0.1/0 2001:db8::1/0 2001:db8::1/0 ");
    finish();
}

static bool answer_in_reverse(struct mock *mock, struct message *m) {
    static struct message first;
    give_answer(mock, m);
    if (mock->queries == 1) {
        first = *m;
        return false;
    }
    send_from(mock->fd, mock, m);
    *m = first;
    return true;
}

TEST(ipv4_comes_first_whichever_answer_does) {
    start(0);
    add_mock(answer_in_reverse);
    CHECK_TEXT(addresses_of("a.test", AF_UNSPEC, 0), "127.0.0.1/80 2001:db8::1/80 ");
    finish();
}

static bool give_aliases(struct mock *mock, struct message *m) {
    put_record(m, ANSWERS, ASKED, EVDNS_TYPE_CNAME, 60, BYTES("\5first\0"));
    put_record(m, ANSWERS, "\5first", EVDNS_TYPE_CNAME, 60, BYTES("\4last\0"));
    if (mock->type == EVDNS_TYPE_A)
        put_record(m, ANSWERS, "\4last", EVDNS_TYPE_A, 60, BYTES("\1\2\3\4"));
    return true;
}

TEST(the_canonical_name_is_the_end_of_the_aliases) {
    start(0);
    add_mock(give_aliases);
    CHECK_TEXT(addresses_of("a.test", AF_UNSPEC, 0), "1.2.3.4/80 ");
    CHECK_TEXT(addresses_of("a.test", AF_UNSPEC, EVUTIL_AI_CANONNAME),
               on_eventide() ? "1.2.3.4/80=last " : "1.2.3.4/80=first ");
    finish();
}

TEST(only_a_missing_name_is_noname) {
    start(0);
    struct mock *mock = add_mock(give_code);
    for (; mock->code <= 5; mock->code++)
        CHECK_EQ(addresses_of("a.test", AF_UNSPEC, 0).code, mock->code == 3 ? EVUTIL_EAI_NONAME : EVUTIL_EAI_FAIL);
    finish();
}

static bool ignore_ipv6(struct mock *mock, struct message *m) {
    return mock->type == EVDNS_TYPE_A && (mock->code ? give_code(mock, m) : give_answer(mock, m));
}

TEST(the_slower_family_gets_only_the_allowed_skew) {
    start(0);
    struct mock *mock = add_mock(ignore_ipv6);
    option("timeout", "100");
    option("getaddrinfo-allow-skew", "0.03");
    double began = now_ms();
    CHECK_TEXT(addresses_of("a.test", AF_UNSPEC, 0), "127.0.0.1/80 ");
    CHECK_GE(now_ms() - began, 20);
    mock->code = DNS_ERR_NOTEXIST;
    CHECK_EQ(addresses_of("a.test", AF_UNSPEC, 0).code, EVUTIL_EAI_NONAME);
    settle();
    finish();
}

static bool know_only_ipv4(struct mock *mock, struct message *m) {
    return mock->type != EVDNS_TYPE_A || give_answer(mock, m);
}

TEST(a_silent_server_hides_neither_family) {
    DIFFERS("the reference gives up on the query that went to the silent server");
    for (int silent = 0; silent < 2; silent++) {
        start(0);
        option("timeout", "100");
        for (int i = 0; i < 2; i++)
            add_mock(i == silent ? stay_silent : know_only_ipv4);
        CHECK_TEXT(addresses_of("a.test", AF_UNSPEC, 0), "127.0.0.1/80 ");
        mocks[!silent].script = give_answer;
        CHECK_TEXT(addresses_of("a.test", AF_UNSPEC, 0), "127.0.0.1/80 2001:db8::1/80 ");
        finish();
    }
}

static bool lose_first_query(struct mock *mock, struct message *m) {
    return mock->queries > 1 && know_only_ipv4(mock, m);
}

TEST(an_empty_answer_does_not_cut_the_other_family_short) {
    DIFFERS("the reference fails once the skew has passed");
    start(0);
    add_mock(lose_first_query);
    option("timeout", "0.2");
    option("getaddrinfo-allow-skew", "0.01");
    CHECK_TEXT(addresses_of("a.test", AF_UNSPEC, 0), "127.0.0.1/80 ");
    finish();
}

TEST(ipv4_addresses_are_mapped_on_request) {
    DIFFERS("the reference ignores the flags");
    start(0);
    struct mock *mock = add_mock(know_only_ipv4);
    CHECK_TEXT(addresses_of("1.2.3.4", AF_INET6, AI_V4MAPPED), "::ffff:1.2.3.4/80 ");
    CHECK_TEXT(addresses_of("a.test", AF_INET6, AI_V4MAPPED), "::ffff:127.0.0.1/80 ");
    mock->script = give_answer;
    CHECK_TEXT(addresses_of("a.test", AF_INET6, AI_V4MAPPED), "2001:db8::1/80 ");
    CHECK_TEXT(addresses_of("a.test", AF_INET6, AI_V4MAPPED | AI_ALL), "2001:db8::1/80 ::ffff:127.0.0.1/80 ");
    finish();
}

static int interface_lists;

/* Stands in for libc's. */
int getifaddrs(struct ifaddrs **list) {
    interface_lists++;
    *list = NULL;
    return 0;
}

TEST(addrconfig_does_not_list_the_interfaces_for_each_lookup) {
    start(0);
    for (int i = 0; i < 20; i++)
        CHECK_TEXT(addresses_of("192.0.2.1", AF_UNSPEC, AI_ADDRCONFIG), "192.0.2.1/80 ");
    CHECK_LE(interface_lists, 1);
    finish();
}

TEST(hosts_takes_brackets_zones_and_leading_zeros) {
    start(0);
    load_hosts("[::2] h\nfe80::1%lo h\n010.000.000.001 h\n");
    CHECK_TEXT(addresses_of("h", AF_UNSPEC, 0), "::2/80 fe80::1%lo/80 10.0.0.1/80 ");
    finish();
}

TEST(cancelling_calls_back_once_and_later) {
    for (int half_answered = 0; half_answered <= 1; half_answered++) {
        struct result result = {0};
        start(0);
        add_mock(ignore_ipv6);
        option("getaddrinfo-allow-skew", "100");
        struct evdns_getaddrinfo_request *request =
            evdns_getaddrinfo(dns, "a.test", "80", NULL, keep_addresses, &result);
        if (half_answered)
            settle();
        evdns_getaddrinfo_cancel(request);
        CHECK_EQ(result.calls, 0);
        settle();
        CHECK_EQ(result.calls, 1);
        CHECK_EQ(result.code, EVUTIL_EAI_CANCEL);
        CHECK_EQ(result.count, 0);
        finish();
    }
}

TEST(freeing_the_resolver_fails_or_forgets_the_lookup) {
    for (int fail = 1; fail >= 0; fail--) {
        struct result result = {0};
        if (!fail)
            DIFFERS("the reference leaks the lookup, and leaves its timer running");
        start(0);
        add_mock(fail ? stay_silent : ignore_ipv6);
        option("getaddrinfo-allow-skew", "100");
        CHECK(evdns_getaddrinfo(dns, "a.test", "80", NULL, keep_addresses, &result));
        settle();
        free_resolver(fail);
        event_del(mocks[0].event);
        CHECK_EQ(event_base_dispatch(base), 1);
        CHECK_EQ(result.calls, fail);
        CHECK_EQ(result.code, fail ? EVUTIL_EAI_FAIL : 0);
        finish();
    }
}

TEST(hosts_entries_add_up_in_order_until_cleared) {
    start(0);
    struct mock *mock = add_mock(give_answer);
    load_hosts("::2 one\n# 9.9.9.9 one\n1.1.1.1\ttwo  One#three\n2.2.2.2:80 one\nnonsense one\n");
    load_hosts("3.3.3.3 ONE");
    CHECK_TEXT(addresses_of("oNe", AF_UNSPEC, 0), "::2/80 1.1.1.1/80 3.3.3.3/80 ");
    CHECK_TEXT(addresses_of("one", AF_INET6, 0), "::2/80 ");
    CHECK_EQ(mock->queries, 0);
    CHECK_TEXT(addresses_of("three", AF_INET, 0), "127.0.0.1/80 ");
    CHECK_TEXT(resolve("two"), "127.0.0.1 ");
    evdns_base_clear_host_addresses(dns);
    CHECK_TEXT(addresses_of("two", AF_INET, 0), "127.0.0.1/80 ");
    finish();
}

TEST(with_no_hosts_file_localhost_is_known) {
    start(0);
    CHECK_EQ(evdns_base_load_hosts(dns, NULL), 0);
    CHECK_TEXT(addresses_of("localhost", AF_UNSPEC, 0), "127.0.0.1/80 ::1/80 ");
    evdns_base_clear_host_addresses(dns);
    CHECK_EQ(evdns_base_load_hosts(dns, "/nonexistent/hosts"), -1);
    CHECK_TEXT(addresses_of("localhost", AF_UNSPEC, 0), "127.0.0.1/80 ::1/80 ");
    finish();
}

TEST(hosts_is_read_as_glibc_reads_it) {
    DIFFERS("the reference keeps CR in names, loses the UDP port, and gives an empty list for the other family");
    struct result result = {0};
    start(0);
    add_mock(give_answer);
    load_hosts("\xef\xbb\xbf" "1.1.1.1 one\r\n\r\n  2.2.2.2 two \r\n");
    CHECK(!evdns_getaddrinfo(dns, "one", "80", NULL, keep_addresses, &result));
    CHECK_STR(result.text, "1.1.1.1/80 1.1.1.1/80 ");
    CHECK_TEXT(addresses_of("two", AF_INET6, 0), "2001:db8::1/80 ");
    finish();
}

TEST(every_name_of_a_long_hosts_file_is_found) {
    int lines = on_eventide() && !under_valgrind() ? 30000 : 500;
    char *text = malloc((size_t)lines * 40), *end = text, name[32], expected[32];
    for (int i = 0; i < lines; i++)
        end += sprintf(end, "10.0.%d.%d host%d.test\n", i / 256, i % 256, i);
    start(0);
    load_hosts(text);
    for (int i = 0; i < lines; i++) {
        sprintf(name, "host%d.test", i);
        sprintf(expected, "10.0.%d.%d/80 ", i / 256, i % 256);
        CHECK_TEXT(addresses_of(name, AF_INET, 0), expected);
    }
    free(text);
    finish();
}
