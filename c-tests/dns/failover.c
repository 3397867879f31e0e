/* Retries, the choice among name servers, and probing of those that are down. */
#include "mock.h"

TEST(silence_is_retried_and_then_reported) {
    start(0);
    struct mock *mock = add_mock(stay_silent);
    option("timeout", "0.02");
    double began = now_ms();
    CHECK_EQ(resolve("a.test").code, DNS_ERR_TIMEOUT);
    CHECK_GE(now_ms() - began, on_eventide() ? 60 : 40);
    settle();
    CHECK_EQ(mock->queries, 3);
    char expected[128];
    snprintf(expected, sizeof expected,
             "Nameserver 127.0.0.1:%d has failed: request timed out.\nAll nameservers have failed\n", mock->port);
    CHECK_STR(dns_log, expected);
    finish();
}

TEST(lookups_take_turns_among_the_servers) {
    start(0);
    for (int i = 0; i < 3; i++)
        add_mock(give_answer);
    for (int i = 0; i < 6; i++)
        resolve("a.test");
    for (int i = 0; i < 3; i++)
        CHECK_EQ(mocks[i].queries, 2);
    finish();
}

TEST(a_silent_server_is_dropped_after_max_timeouts) {
    start(0);
    struct mock *silent = add_mock(stay_silent);
    add_mock(give_answer);
    option("timeout", "0.02");
    option("attempts", "200");
    option("max-timeouts", "1");
    DIFFERS("the reference goes on asking it for as long as another server answers");
    char verdict[32];
    snprintf(verdict, sizeof verdict, ":%d has failed", silent->port);
    while (!strstr(dns_log, verdict))
        CHECK_TEXT(resolve("a.test"), "127.0.0.1 ");
    option("timeout", "100");
    CHECK_TEXT(resolve("a.test"), "127.0.0.1 ");
    settle();
    int queries = silent->queries;
    for (int i = 0; i < 4; i++)
        CHECK_TEXT(resolve("a.test"), "127.0.0.1 ");
    CHECK_EQ(silent->queries, queries);
    finish();
}

TEST(a_refusing_server_is_passed_over_until_a_probe_finds_it_well) {
    start(0);
    struct mock *first = add_mock(give_code), *second = add_mock(give_answer);
    option("initial-probe-timeout", "0.02");
    first->code = DNS_ERR_REFUSED;
    for (int i = 0; i < 3; i++)
        CHECK_TEXT(resolve("a.test"), "127.0.0.1 ");
    CHECK_EQ(second->queries, 3);
    CHECK_CONTAINS(dns_log, "has failed: Bad response 5 (refused)");
    RUN_UNTIL(first->queries >= 2);
    CHECK_CONTAINS(first->history, "a.test google.com ");
    CHECK(!strstr(dns_log, "back up"));
    first->script = give_answer;
    RUN_UNTIL(strstr(dns_log, "is back up"));
    resolve("b.test");
    resolve("b.test");
    CHECK_CONTAINS(first->history, "b.test");
    finish();
}

TEST(a_server_failure_moves_on_at_once) {
    start(0);
    option("timeout", "100");
    struct mock *failing = add_mock(give_code), *good = add_mock(give_answer);
    failing->code = DNS_ERR_SERVERFAILED;
    CHECK_TEXT(resolve("a.test"), "127.0.0.1 ");
    good->script = give_code;
    good->code = DNS_ERR_SERVERFAILED;
    CHECK_EQ(resolve("a.test").code, DNS_ERR_TIMEOUT);
    CHECK_EQ(failing->queries + good->queries, 2 + 3);
    finish();
}

static struct message held;

static bool hold_answer(struct mock *mock, struct message *m) {
    give_answer(mock, m);
    held = *m;
    return false;
}

TEST(a_late_answer_from_the_first_server_still_counts) {
    struct result result = {0};
    start(0);
    struct mock *slow = add_mock(hold_answer), *silent = add_mock(stay_silent);
    option("timeout", "0.02");
    ask("a.test", &result);
    option("timeout", "100");
    RUN_UNTIL(slow->queries && silent->queries);
    send_from(slow->fd, slow, &held);
    RUN_UNTIL(result.calls);
    CHECK_STR(result.text, "127.0.0.1 ");
    finish();
}

TEST(a_server_that_is_down_does_not_keep_an_inactive_loop_running) {
    start(EVDNS_BASE_DISABLE_WHEN_INACTIVE);
    struct mock *mock = add_mock(give_code);
    mock->code = DNS_ERR_REFUSED;
    CHECK_EQ(resolve("a.test").code, DNS_ERR_REFUSED);
    event_del(mock->event);
    CHECK_EQ(event_base_dispatch(base), 1);
    finish();
}

TEST(servers_can_be_listed_and_are_not_added_twice) {
    start(0);
    struct mock *mock = add_mock(give_answer);
    struct sockaddr_in address = loopback_address(mock->port), found = {0};
    CHECK_EQ(add_server(mock->port), 3);
    CHECK_EQ(evdns_base_nameserver_sockaddr_add(dns, (struct sockaddr *)&address, sizeof address, 0), 3);
    CHECK_EQ(evdns_base_nameserver_ip_add(dns, "no address"), 4);
    CHECK_EQ(evdns_base_count_nameservers(dns), 1);
    CHECK_EQ(evdns_base_get_nameserver_addr(dns, 0, (struct sockaddr *)&found, 3), sizeof found);
    CHECK_EQ(found.sin_family, 0);
    CHECK_EQ(evdns_base_get_nameserver_addr(dns, 0, (struct sockaddr *)&found, sizeof found), sizeof found);
    CHECK_MEM(&found, &address, sizeof found);
    CHECK_EQ(evdns_base_get_nameserver_addr(dns, 1, NULL, 0), -1);
    DIFFERS("the reference's list turns with every lookup");
    add_mock(give_answer);
    add_mock(give_answer);
    resolve("a.test");
    for (int i = 0; i < 3; i++) {
        evdns_base_get_nameserver_addr(dns, i, (struct sockaddr *)&found, sizeof found);
        CHECK_EQ(ntohs(found.sin_port), mocks[i].port);
    }
    finish();
}
