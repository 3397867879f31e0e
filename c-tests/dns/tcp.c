// test-only: eventide
// test-backends: epoll
/* The resolver over TCP alone, the TCP server, and EDNS in both. */
#include "faults.h"
#include "stream_mock.h"
#include "zone.h"

#define HELD "\0\x16" "ab\1\0\0\1\0\0\0\0\0\0" "\4held\0\0\1\0\1"
#define PLAIN "\0\x13" "cd\1\0\0\1\0\0\0\0\0\0" "\1a\0\0\1\0\1"

TEST(flags_choose_the_transport_and_lift_the_limit_on_addresses) {
    start(0);
    open_zone(0);
    CHECK_EQ(resolve("200.test").count, 32);
    CHECK(udp_queries == 1 && tcp_queries == 1);
    CHECK_EQ(resolve_with("4000.test", DNS_QUERY_USEVC).count, 4000);
    struct result cut = resolve_with("200.test", DNS_QUERY_IGNTC);
    CHECK(cut.code == DNS_ERR_TRUNCATED && cut.type == DNS_IPv4_A);
    CHECK(udp_queries == 2 && tcp_queries == 2);
    CHECK_EQ(resolve_with("5000.test", DNS_QUERY_USEVC).code, DNS_ERR_TIMEOUT);
    option("ignore-tc", NULL);
    CHECK_EQ(resolve("200.test").code, DNS_ERR_TRUNCATED);
    finish_zone();
}

TEST(a_reply_may_fill_a_message_and_one_record_more_is_cut) {
    /* After the header and the question, 16 bytes for each address. */
    enum { MOST = (65535 - 12 - sizeof "\0044094\4test" - 4) / 16 };
    start(0);
    open_zone(0);
    for (int count = MOST - 1; count <= MOST + 2; count++) {
        char name[16];
        snprintf(name, sizeof name, "%d.test", count);
        CHECK_EQ(resolve_with(name, DNS_QUERY_USEVC).count, count <= MOST ? count : 0);
    }
    finish_zone();
}

TEST(use_vc_in_a_file_rules_out_udp_only_under_the_defaults_of_2_2) {
    for (int as_2_2 = 0; as_2_2 < 2; as_2_2++) {
        start(as_2_2 ? EVENTIDE_DNS_2_2 : 0);
        open_zone(0);
        evdns_base_resolv_conf_parse(dns, DNS_OPTION_MISC, temp_file(BYTES("options use-vc\n")));
        CHECK_EQ(resolve("40.test").count, as_2_2 ? 40 : 32);
        CHECK(udp_queries == 1 && tcp_queries == as_2_2);
        finish_zone();
    }
}

TEST(queries_share_one_connection_which_closes_after_a_rest) {
    struct result slow = {0}, quick[20] = {0};
    start(0);
    open_zone(0);
    option("use-vc", NULL);
    option("tcp-idle-timeout", "0.05");
    int before = open_descriptors();
    ask("held.test", &slow);
    for (size_t i = 0; i < COUNT(quick); i++)
        ask("a.test", &quick[i]);
    RUN_UNTIL(quick[COUNT(quick) - 1].calls);
    CHECK_STR(quick[0].text, "127.0.0.1 127.0.0.2 ");
    CHECK_EQ(open_descriptors(), before + 2);
    CHECK_EQ(evdns_server_request_respond(held[--held_count], DNS_ERR_NOTEXIST), 0);
    RUN_UNTIL(slow.calls);
    CHECK_EQ(slow.code, DNS_ERR_NOTEXIST);
    POLL_UNTIL(open_descriptors() == before);
    CHECK_TEXT(addresses_of("a.test", AF_UNSPEC, 0), "127.0.0.1/80 127.0.0.2/80 ::1/80 ");
    CHECK_EQ(udp_queries, 0);
    finish_zone();
}

TEST(a_server_that_closes_after_each_reply_costs_no_attempt_and_a_refusing_one_does) {
    struct result results[3] = {0};
    int port, refusing_port, listener = tcp_listen(&port), refusing = tcp_refusing(&refusing_port);
    start(EVDNS_BASE_DISABLE_WHEN_INACTIVE);
    add_server(refusing_port);
    add_server(port);
    option("use-vc", "");
    option("attempts", "2");
    for (int i = 0; i < 3; i++)
        ask("a.test", &results[i]);
    for (int served = 1; served <= 3; served++) {
        struct message reply;
        int fd = accept_query(listener);
        prepare_stream_reply(fd, &reply, 1);
        reply = framed(&reply);
        write_all(fd, reply.bytes, reply.length);
        RUN_UNTIL(results[0].count + results[1].count + results[2].count == served);
        if (served == 3)
            CHECK_EQ(event_base_dispatch(base), 1);
        close(fd);
    }
    CHECK_CONTAINS(dns_log, "has failed");
    close(listener);
    close(refusing);
    finish();
}

static bool has_ended(int fd) {
    char byte;
    return readable_within(fd, 0) && recv(fd, &byte, 1, MSG_PEEK) <= 0;
}

static unsigned read_reply_id(int fd) {
    struct message m;
    run_until_readable(fd);
    REQUIRE_EQ(read_all(fd, m.bytes, 2), 2);
    m.length = get16(&m, 0);
    REQUIRE_EQ(read_all(fd, m.bytes, m.length), m.length);
    return get16(&m, 0);
}

TEST(the_server_takes_queries_in_pieces_and_answers_a_client_that_has_finished_sending) {
    start(0);
    open_zone(0);
    int fd = tcp_connect(zone_port);
    for (size_t i = 0; i < sizeof HELD PLAIN - 1; i++) {
        write_all(fd, &(HELD PLAIN)[i], 1);
        step();
    }
    shutdown(fd, SHUT_WR);
    CHECK_EQ(read_reply_id(fd), 0x6364);
    evdns_close_server_port(tcp_port);
    tcp_port = NULL;
    settle();
    CHECK_EQ(evdns_server_request_respond(held[--held_count], 0), 0);
    CHECK_EQ(read_reply_id(fd), 0x6162);
    POLL_UNTIL(has_ended(fd));
    close(fd);
    finish_zone();
}

TEST(the_server_closes_on_a_client_too_many_a_bad_message_and_silence) {
    start(0);
    open_zone(0);
    CHECK_EQ(evdns_server_port_set_option(udp_port, EVDNS_SOPT_TCP_MAX_CLIENTS, 1), -1);
    CHECK_EQ(evdns_server_port_set_option(tcp_port, EVDNS_SOPT_TCP_MAX_CLIENTS, 2), 0);
    CHECK_EQ(evdns_server_port_set_option(tcp_port, EVDNS_SOPT_TCP_IDLE_TIMEOUT, 1), 0);
    double began = now_ms();
    int silent = tcp_connect(zone_port), bad = tcp_connect(zone_port), extra = tcp_connect(zone_port);
    write_all(extra, BYTES(PLAIN));
    POLL_UNTIL(has_ended(extra));
    write_all(bad, BYTES("\0\0" PLAIN));
    POLL_UNTIL(has_ended(bad));
    write_all(silent, BYTES("\xff\xff" "ab"));
    POLL_UNTIL(has_ended(silent));
    CHECK_GE(now_ms() - began, 1000);
    CHECK_EQ(tcp_queries, 0);
    close(silent);
    close(bad);
    close(extra);
    finish_zone();
}

TEST(a_query_may_have_300_questions_and_no_more) {
    start(0);
    open_zone(0);
    int fd = tcp_connect(zone_port);
    for (unsigned count = 300; count <= 301; count++) {
        uint16_t head[7] = {htons(12 + 7 * count), htons(count), 0, htons(count)};
        write_all(fd, head, sizeof head);
        for (unsigned i = 0; i < count; i++)
            write_all(fd, BYTES("\1a\0\0\1\0\1"));
        if (count == 300)
            RUN_UNTIL(tcp_queries == 1);
    }
    char rest[4096];
    POLL_UNTIL(recv(fd, rest, sizeof rest, MSG_DONTWAIT) == 0);
    CHECK_EQ(tcp_queries, 1);
    close(fd);
    finish_zone();
}

TEST(a_client_is_not_read_while_the_program_holds_128_of_its_requests_or_it_reads_nothing) {
    start(0);
    open_zone(0);
    int fd = tcp_connect(zone_port);
    for (int i = 0; i < 130; i++)
        write_all(fd, BYTES(HELD));
    RUN_UNTIL(held_count >= 128);
    settle();
    CHECK_EQ(held_count, 128);
    evdns_server_request_drop(held[--held_count]);
    RUN_UNTIL(tcp_queries == 129);
    close_with_reset(fd);
    while (held_count > 0)
        CHECK_EQ(evdns_server_request_respond(held[--held_count], 0), 0);

    fd = tcp_connect(zone_port);
    tcp_queries = 0;
    for (int i = 0; i < 1000; i++)
        write_all(fd, BYTES("\0\x16" "ab\1\0\0\1\0\0\0\0\0\0" "\0044000\0\0\1\0\1"));
    RUN_UNTIL(tcp_queries > 0);
    settle();
    CHECK_LT(tcp_queries, 500);
    close(fd);
    finish_zone();
}

TEST(edns_brings_a_large_reply_in_one_datagram_from_a_port_that_asked_for_it) {
    for (int knows_edns = 1; knows_edns >= 0; knows_edns--) {
        start(EVENTIDE_DNS_2_2);
        open_zone(knows_edns ? EVENTIDE_DNS_2_2 : 0);
        CHECK_EQ(resolve_with("200.test", DNS_QUERY_IGNTC).code, DNS_ERR_TRUNCATED);
        option("edns-udp-size", "4096");
        CHECK_EQ(resolve("200.test").count, 200);
        CHECK_EQ(tcp_queries, !knows_edns);
        CHECK_EQ(resolve_with("300.test", DNS_QUERY_IGNTC).code, DNS_ERR_TRUNCATED);
        finish_zone();
    }
}

TEST(a_server_that_cannot_read_edns_is_asked_without_it) {
    struct result result = {0};
    struct message m;
    start(0);
    struct mock *mock = add_mock(give_answer);
    option("edns-udp-size", "1232");
    ask("a.test", &result);
    socklen_t size = sizeof mock->client;
    m.length = (size_t)recvfrom(mock->fd, m.bytes, 512, 0, (struct sockaddr *)&mock->client, &size);
    CHECK_MEM(m.bytes + m.length - 11, "\0\0\x29\x04\xd0\0\0\0\0\0\0", 11);
    set16(&m, 2, RESPONSE | DNS_ERR_FORMAT);
    send_from(mock->fd, mock, &m);
    RUN_UNTIL(result.calls);
    CHECK_STR(result.text, "127.0.0.1 ");
    finish();
}

static void check_dig(const char *arguments, const char *expected) {
    static char output[1 << 15];
    char command[160];
    snprintf(command, sizeof command, "dig -r @127.0.0.1 -p %d +time=20 +noall +comments %s", zone_port, arguments);
    FILE *dig = popen(command, "r");
    run_until_readable(fileno(dig));
    output[fread(output, 1, sizeof output - 1, dig)] = 0;
    CHECK_EQ(pclose(dig), 0);
    CHECK_CONTAINS(output, expected);
    CHECK(!strstr(output, "malformed"));
}

TEST(dig_reads_our_replies_over_tcp_and_with_edns) {
    start(0);
    open_zone(EVENTIDE_DNS_2_2);
    check_dig("+ignore +bufsize=1232 70.test", "qr rd; QUERY: 1, ANSWER: 70, AUTHORITY: 0, ADDITIONAL: 1");
    check_dig("+ignore +bufsize=600 70.test", "qr tc rd; QUERY: 1, ANSWER: 35, AUTHORITY: 0, ADDITIONAL: 1");
    check_dig("+edns=1 +noednsnegotiation a.test", "status: BADVERS");
    CHECK(udp_queries == 2 && tcp_queries == 0);
    check_dig("3000.test", "ANSWER: 3000,");
    check_dig("+tcp +noedns a.test", "ANSWER: 3, AUTHORITY: 0, ADDITIONAL: 0");
    CHECK_EQ(tcp_queries, 2);
    finish_zone();
}

static bool holds(bool success) {
    CHECK(success || allocation_failed() || !fault_is_harmless());
    return success;
}

static int listening, listening_port;

static void both_ends(void) {
    struct result plain = {0}, list = {0};
    evdns_set_log_fn(keep_log);
    base = event_base_new();
    if (!holds(base))
        return;
    dns = evdns_base_new(base, EVENTIDE_DNS_2_2);
    int fd = dup(listening);
    struct evconnlistener *listener = fd < 0 ? NULL : evconnlistener_new(base, NULL, NULL, 0, 0, fd);
    tcp_port = evdns_add_server_port_with_listener(base, listener, 0, answer_from_zone, &tcp_queries);
    if (holds(dns && tcp_port && !add_server(listening_port) && !evdns_base_set_option(dns, "edns-udp-size", "4096"))) {
        option("use-vc", NULL);
        option("timeout", "0.1");
        option("attempts", "200");
        bool began = holds(evdns_base_resolve_ipv4(dns, "100.test", 0, keep_result, &plain));
        for (int round = 1; round <= 2; round++) {
            evdns_getaddrinfo(dns, "3.test", "80", &(struct evutil_addrinfo){.ai_family = AF_INET}, keep_addresses, &list);
            while (list.calls < round || plain.calls < began)
                holds(event_base_loop(base, EVLOOP_ONCE) == 0);
            CHECK(!holds(list.code == 0) || list.count == 6);
        }
        CHECK(!began || !holds(plain.code == 0) || plain.count == 100);
    }
    if (tcp_port)
        evdns_close_server_port(tcp_port);
    else if (listener)
        evconnlistener_free(listener);
    close(fd);
    finish();
}

static void sweep_both_ends(void (*sweep)(void (*)(void))) {
    listening = tcp_listen(&listening_port);
    set_nonblocking(listening);
    sweep(both_ends);
    close(listening);
}

TEST(tcp_and_the_cache_survive_any_failed_allocation) { sweep_both_ends(sweep_allocations); }
TEST(tcp_and_the_cache_survive_any_failed_system_call) { sweep_both_ends(sweep_system_calls); }
