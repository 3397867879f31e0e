// test-backends: epoll
/* The order in which the search list is tried. */
#include "mock.h"

static struct mock *start_searching(void) {
    start(0);
    struct mock *mock = add_mock(give_code);
    mock->code = DNS_ERR_NOTEXIST;
    evdns_base_search_add(dns, "one");
    evdns_base_search_add(dns, ".two.");
    return mock;
}

static const char *tried(const char *name) {
    mocks[0].history[0] = 0;
    resolve(name);
    return mocks[0].history;
}

TEST(the_dots_in_a_name_decide_whether_it_goes_first) {
    start_searching();
    CHECK_STR(tried("h"), "h.two h.one h ");
    CHECK_STR(tried("h.x"), "h.x h.x.two h.x.one ");
    evdns_base_search_ndots_set(dns, 2);
    CHECK_STR(tried("h.x"), "h.x.two h.x.one h.x ");
    option("ndots", "0");
    CHECK_STR(tried("h"), "h h.two h.one ");
    finish();
}

TEST(clearing_the_list_resets_ndots) {
    start_searching();
    evdns_base_search_ndots_set(dns, 5);
    evdns_base_search_clear(dns);
    CHECK_STR(tried("h"), "h ");
    evdns_base_search_add(dns, "three");
    CHECK_STR(tried("h.x"), "h.x h.x.three ");
    finish();
}

TEST(no_search_asks_for_the_name_alone) {
    struct mock *mock = start_searching();
    struct result result = {0};
    CHECK(evdns_base_resolve_ipv6(dns, "h", DNS_QUERY_NO_SEARCH, keep_result, &result));
    RUN_UNTIL(result.calls);
    CHECK_STR(mock->history, "h ");
    CHECK(!evdns_base_resolve_ipv4(dns, "", 0, keep_result, &result));
    finish();
}

static bool know_only_one(struct mock *mock, struct message *m) {
    return strcasecmp(mock->name, "h.one") == 0 ? give_answer(mock, m) : give_code(mock, m);
}

TEST(the_search_passes_errors_and_stops_at_an_answer) {
    struct mock *mock = start_searching();
    mock->script = know_only_one;
    for (mock->code = 0; mock->code <= 5; mock->code++)
        if (mock->code != DNS_ERR_SERVERFAILED)
            CHECK_STR(tried("h"), "h.two h.one ");
    finish();
}

TEST(silence_ends_the_search) {
    struct mock *mock = start_searching();
    mock->script = stay_silent;
    option("timeout", "0.01");
    option("attempts", "1");
    CHECK_EQ(resolve("h").code, DNS_ERR_TIMEOUT);
    settle();
    CHECK_STR(mock->history, "h.two ");
    finish();
}

TEST(a_search_keeps_the_list_that_it_began_with) {
    struct mock *mock = start_searching();
    struct result result = {0};
    ask("h", &result);
    evdns_base_search_clear(dns);
    evdns_base_search_add(dns, "three");
    RUN_UNTIL(result.calls);
    CHECK_STR(mock->history, "h.two h.one h ");
    finish();
}

TEST(a_final_dot_means_no_search) {
    DIFFERS("the reference appends domains to an absolute name");
    start_searching();
    CHECK_STR(tried("h."), "h ");
    finish();
}

TEST(a_domain_that_makes_the_name_too_long_is_passed_over) {
    DIFFERS("the reference gives up on the lookup");
    start_searching();
    char domain[253];
    for (size_t i = 0; i < sizeof domain; i++)
        domain[i] = i % 2 ? '.' : 'x';
    domain[251] = 0;
    evdns_base_search_add(dns, domain);
    CHECK_STR(tried("host"), "host.two host.one host ");
    finish();
}
