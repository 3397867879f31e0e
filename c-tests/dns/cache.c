// test-only: eventide
// test-backends: epoll
/* The cache, the alias callback and the probe options of libevent 2.2. */
#define EVENTIDE_DEFAULTS_2_2
#include "allocations.h"
#include "journal.h"
#include "zone.h"

static int queries_for(const char *name, int family, int flags) {
    int before = udp_queries;
    addresses_of(name, family, flags);
    return udp_queries - before;
}

TEST(there_is_a_cache_only_for_a_program_that_asks) {
    start(EVDNS_BASE_NO_CACHE);
    open_zone(0);
    for (int way = 0; way < 4; way++) {
        if (way > 0) {
            free_resolver(0);
            dns = way == 3 ? evdns_base_new(base, 0) : (evdns_base_new)(base, 0);
            add_server(zone_port);
        }
        if (way == 2)
            option("cache-size", "1");
        CHECK_EQ(queries_for("a.test", AF_INET, 0), 1);
        CHECK_EQ(queries_for("A.Test", AF_INET, 0), way < 2);
    }
    finish_zone();
}

TEST(the_cache_answers_only_what_it_knows) {
    start(0);
    open_zone(0);
    CHECK_EQ(queries_for("a.test", AF_INET, 0), 1);
    CHECK_EQ(queries_for("a.test", AF_INET6, 0), 1);
    CHECK_EQ(queries_for("a.test", AF_INET, 0), 0);
    CHECK_EQ(queries_for("a.test", AF_UNSPEC, 0), 2);
    CHECK_EQ(queries_for("a.test", AF_UNSPEC, EVUTIL_AI_CANONNAME), 2);
    CHECK_EQ(queries_for("1.test", AF_UNSPEC, 0), 2);
    udp_queries = 0;
    CHECK_TEXT(addresses_of("a.test", AF_INET6, EVUTIL_AI_CANONNAME), "::1/80=real.test ");
    CHECK_TEXT(addresses_of("1.test", AF_INET6, EVUTIL_AI_V4MAPPED), "::ffff:10.0.0.0/80 ");
    CHECK_EQ(addresses_of("1.test", AF_INET6, 0).code, EVUTIL_EAI_ADDRFAMILY);
    CHECK_EQ(udp_queries, 0);
    CHECK_EQ(queries_for("missing.test", AF_INET, 0) + queries_for("missing.test", AF_INET, 0), 2);
    evdns_base_search_add(dns, "other");
    CHECK_EQ(queries_for("a.test", AF_INET, 0), 1);
    finish_zone();
}

static bool drop_ipv6(struct mock *mock, struct message *m) {
    return mock->type == EVDNS_TYPE_A && give_answer(mock, m);
}

TEST(a_family_that_timed_out_is_asked_for_again) {
    start(0);
    struct mock *mock = add_mock(drop_ipv6);
    option("getaddrinfo-allow-skew", "0.02");
    CHECK_TEXT(addresses_of("a.test", AF_UNSPEC, 0), "127.0.0.1/80 ");
    mock->script = give_answer;
    option("getaddrinfo-allow-skew", "20");
    CHECK_TEXT(addresses_of("a.test", AF_UNSPEC, 0), "127.0.0.1/80 2001:db8::1/80 ");
    finish();
}

static struct result cached(const char *name) {
    struct result result = {0};
    struct evutil_addrinfo *list;
    int code = evdns_cache_lookup(dns, name, &(struct evutil_addrinfo){.ai_socktype = SOCK_STREAM}, 443, &list);
    keep_addresses(code, list, &result);
    return result;
}

static void write_name(char *name, int ttl) {
    struct sockaddr_in address = loopback_address(1);
    struct evutil_addrinfo second = {.ai_addr = (struct sockaddr *)&address, .ai_addrlen = sizeof address};
    struct evutil_addrinfo first = second;
    first.ai_next = &second;
    evdns_cache_write(dns, name, &first, ttl);
}

TEST(what_the_program_writes_lasts_for_its_lifetime) {
    open_base();
    dns = (evdns_base_new)(base, 0);
    CHECK_EQ(cached("a.test").code, -1);
    write_name("a.test", 100);
    CHECK_TEXT(cached("a.test"), "127.0.0.1/443 ");
    CHECK_TEXT(addresses_of("a.test", AF_UNSPEC, 0), "127.0.0.1/80 ");
    write_name("a.test", 0);
    CHECK_EQ(cached("a.test").code, -1);
    double began = now_ms();
    write_name("a.test", 1);
    while (cached("a.test").code == 0)
        sleep_ms(50);
    CHECK_GE(now_ms() - began, 1000);
    finish();
}

TEST(the_cache_keeps_to_its_size) {
    char name[32];
    int kept = 0;
    start(0);
    option("cache-size", "50");
    for (int i = 0; i < 2000; i++) {
        snprintf(name, sizeof name, "host%d", i % 1000);
        if (i < 1000)
            write_name(name, 100);
        else
            kept += cached(name).code == 0;
    }
    CHECK(kept > 40 && kept <= 50);
    finish();
}

static void write_and_read(void) {
    base = event_base_new();
    if (base && (dns = evdns_base_new(base, 0))) {
        write_name("a.test", 100);
        CHECK(cached("a.test").count == 1 || allocation_failed());
    }
    if (base)
        finish();
}

TEST(writing_and_reading_survive_any_failed_allocation) { sweep_allocations(write_and_read); }

static void note_call(int code, char type, int count, UNUSED int ttl, void *items, UNUSED void *arg) {
    jot("%d/%d/%d%s ", code, type, count, type == DNS_CNAME ? (char *)items : "");
    free_resolver(0);
}

TEST(an_alias_is_reported_after_the_addresses_even_if_their_callback_frees_the_resolver) {
    start(0);
    open_zone(0);
    CHECK_EQ(resolve_with("1.test", DNS_CNAME_CALLBACK).calls, 1);
    evdns_base_resolve_ipv4(dns, "a.test", DNS_CNAME_CALLBACK, note_call, NULL);
    RUN_UNTIL(!dns);
    CHECK_JOURNAL("0/1/2 0/4/1real.test ");
    finish_zone();
}

TEST(probes_back_off_by_the_factor_and_stop_at_the_longest_wait) {
    start(0);
    struct mock *mock = add_mock(give_code);
    mock->code = DNS_ERR_REFUSED;
    CHECK_EQ(socket_option(evdns_base_get_nameserver_fd(dns, 0), SOL_SOCKET, SO_TYPE), SOCK_DGRAM);
    CHECK_EQ(evdns_base_get_nameserver_fd(dns, 1), -1);
    option("initial-probe-timeout", "0.01");
    option("probe-backoff-factor", "10");
    option("max-probe-timeout", "0.1");
    double began = now_ms();
    resolve("a.test");
    RUN_UNTIL(mock->queries == 3);
    CHECK_GE(now_ms() - began, 110);
    /* With no limit, the last of these would come after 100 seconds. */
    RUN_UNTIL(mock->queries == 6);
    finish();
}
