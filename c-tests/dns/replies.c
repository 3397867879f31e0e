// test-backends: epoll
/* What the resolver takes from a reply, and which replies it ignores. */
#include "isolation.h"

#define WRONG BYTES("\6\6\6\6")

static void (*prepare)(struct mock *, struct message *);

static bool send_prepared(struct mock *mock, struct message *m) {
    prepare(mock, m);
    return true;
}

static struct result result_of(void (*reply)(struct mock *, struct message *)) {
    prepare = reply;
    start(0);
    add_mock(send_prepared);
    struct result result = resolve("a.test");
    finish();
    return result;
}

#define REPLY(name) static void name(UNUSED struct mock *mock, struct message *m)

REPLY(aliases_out_of_order) {
    put_record(m, ANSWERS, "\1y", EVDNS_TYPE_A, 90, BYTES("\1\2\3\4"));
    put_record(m, ANSWERS, "\1x", EVDNS_TYPE_CNAME, 5, BYTES("\1Y\0"));
    put_record(m, ANSWERS, ASKED, EVDNS_TYPE_TXT, 1, BYTES("\2hi"));
    put_record(m, ANSWERS, ASKED, EVDNS_TYPE_CNAME, 70, BYTES("\1x\0"));
    put_record(m, ANSWERS, "\1y", EVDNS_TYPE_A, 80, BYTES("\5\6\7\10"));
}

TEST(aliases_are_followed_in_any_order) {
    struct result result = result_of(aliases_out_of_order);
    CHECK_STR(result.text, "1.2.3.4 5.6.7.8 ");
    CHECK_EQ(result.ttl, on_eventide() ? 5 : 80);
}

REPLY(alias_loop) {
    put_record(m, ANSWERS, ASKED, EVDNS_TYPE_CNAME, 5, BYTES("\1x\0"));
    put_record(m, ANSWERS, "\1x", EVDNS_TYPE_CNAME, 5, BYTES(ASKED));
}

TEST(a_loop_of_aliases_has_no_data) {
    CHECK_EQ(result_of(alias_loop).code, DNS_ERR_NODATA);
}

REPLY(packed) {
    put_record(m, ANSWERS, ASKED, EVDNS_TYPE_A, 0x90000000, BYTES("\1\2\3\4\5\6\7\10"));
}

TEST(one_record_may_hold_several_addresses) {
    struct result result = result_of(packed);
    CHECK_STR(result.text, "1.2.3.4 5.6.7.8 ");
    DIFFERS("the reference gives a negative lifetime");
    CHECK_EQ(result.ttl, 0);
}

REPLY(no_such_name) {
    set16(m, 2, RESPONSE | DNS_ERR_NOTEXIST);
    put_record(m, AUTHORITIES, "\4test", EVDNS_TYPE_SOA, 900, BYTES("\0" ASKED "ssssrrrrttttxxxx\0\0\0\52"));
}

TEST(a_negative_answer_has_the_lifetime_of_its_soa) {
    struct result result = result_of(no_such_name);
    CHECK_EQ(result.code, DNS_ERR_NOTEXIST);
    CHECK_EQ(result.ttl, 42);
}

REPLY(other_case) {
    m->bytes[13] ^= 0x20;
    give_answer(mock, m);
}

TEST(the_question_may_come_back_in_another_case) {
    CHECK_TEXT(result_of(other_case), "127.0.0.1 ");
}

REPLY(unrelated_owner) {
    put_record(m, ANSWERS, "\1x", EVDNS_TYPE_A, 1, WRONG);
    give_answer(mock, m);
}

TEST(a_record_may_have_any_owner) {
    CHECK_TEXT(result_of(unrelated_owner), "6.6.6.6 127.0.0.1 ");
}

static int oddity;

REPLY(odd) {
    size_t record = m->length;
    int port;
    give_answer(mock, m);
    switch (oddity) {
    case 0: set16(m, record - 4, EVDNS_TYPE_AAAA); break;
    case 1: set16(m, record - 2, 3); break;
    case 2: set16(m, 2, RESPONSE | 0x2800); break;
    case 3: set16(m, ADDITIONALS, 0xffff); break;
    case 4: set16(m, AUTHORITIES, 1); break;
    case 5: put_record(m, AUTHORITIES, "\4test", EVDNS_TYPE_SOA, 900, BYTES("x")); break;
    case 6: put(m, BYTES("padding")); break;
    case 7: put_record(m, ANSWERS, ASKED, EVDNS_TYPE_A, 60, BYTES("")); break;
    case 8: put_record(m, ANSWERS, ASKED, EVDNS_TYPE_CNAME, 60, BYTES("\3a\0b\0")); break;
    case 9: put_record(m, ANSWERS, ASKED, EVDNS_TYPE_CNAME, 60, BYTES("\3a.b\0")); break;
    case 10:
        set16(m, record, 0xc000 | (unsigned)m->length);
        put(m, BYTES("\1a\4test\0"));
        break;
    default:
        send_from(udp_bind(&port), mock, m);
        m->length = 0;
    }
}

TEST(harmless_oddities_do_not_hide_the_answer) {
    for (; oddity <= 11; oddity++)
        CHECK_TEXT(result_of(odd), "127.0.0.1 ");
}

static unsigned bare_code, bare_questions;

REPLY(bare_header) {
    set16(m, 2, RESPONSE | bare_code);
    set16(m, 4, bare_questions);
    m->length = 12;
}

TEST(a_bare_header_is_a_verdict) {
    static const unsigned codes[] = {DNS_ERR_FORMAT, DNS_ERR_NOTEXIST, DNS_ERR_NOTIMPL, DNS_ERR_REFUSED};
    for (bare_questions = 0; bare_questions <= 1; bare_questions++)
        for (size_t i = 0; i < COUNT(codes); i++) {
            bare_code = codes[i];
            CHECK_EQ(result_of(bare_header).code, bare_code);
        }
}

REPLY(cut_short) {
    give_answer(mock, m);
    m->length--;
}

REPLY(pointer_loop) {
    size_t record = m->length;
    give_answer(mock, m);
    set16(m, record, 0xc000 | (unsigned)record);
}

TEST(damaged_answers_end_the_lookup_at_once) {
    CHECK_EQ(result_of(cut_short).code, DNS_ERR_UNKNOWN);
    CHECK_EQ(result_of(pointer_loop).code, DNS_ERR_UNKNOWN);
}

REPLY(many) {
    for (int i = 0; i < 120; i++)
        give_answer(mock, m);
}

TEST(a_callback_gets_at_most_32_addresses_even_of_a_reply_that_was_cut) {
    CHECK_EQ(result_of(many).count, 32);
}

static const char *host_name;

REPLY(named) {
    put_record(m, ANSWERS, ASKED, EVDNS_TYPE_PTR, 60, host_name, strlen(host_name) + 1);
}

static struct result name_given_as(const char *wire) {
    struct result result = {0};
    host_name = wire;
    prepare = named;
    start(0);
    add_mock(send_prepared);
    evdns_base_resolve_reverse(dns, &(struct in_addr){0}, 0, keep_result, &result);
    RUN_UNTIL(result.calls);
    finish();
    return result;
}

TEST(a_name_may_hold_anything_but_control_characters) {
    CHECK_TEXT(name_given_as("\6x.y \xc3\xa9\4test"), "x.y \xc3\xa9.test ");
    DIFFERS("the reference hands a line break to the program");
    CHECK_EQ(name_given_as("\3x\ny").code, DNS_ERR_NODATA);
}

static int flaw;
enum { FLAWS_BOTH_IGNORE = 4, FLAWS = 7 };

/* Sends a wrong answer that has one flaw, and then the right one. */
REPLY(flawed_then_right) {
    struct message bad = *m;
    put_record(&bad, ANSWERS, ASKED, EVDNS_TYPE_A, 60, WRONG);
    int fd = mock->fd;
    switch (flaw) {
    case 0: bad.bytes[0] ^= 1; break;
    case 1: set16(&bad, 2, RESPONSE & ~0x8000); break;
    case 2: bad.length = 11; break;
    case 3: bad.length = 0; break;
    case 4: fd = socket_at(SOCK_DGRAM, "127.0.0.2", 0); break;
    case 5: bad.bytes[13] = 'b'; break;
    default: set16(&bad, 4, 0);
    }
    send_from(fd, mock, &bad);
    give_answer(mock, m);
}

TEST(a_flawed_reply_is_ignored_and_the_true_one_is_taken) {
    for (; flaw < FLAWS; flaw++) {
        if (flaw == FLAWS_BOTH_IGNORE)
            DIFFERS("the reference stops reading, or fails the lookup");
        struct result result = result_of(flawed_then_right);
        if (strcmp(result.text, "127.0.0.1 ") != 0)
            FAIL("flaw %d gave error %d and \"%s\"", flaw, result.code, result.text);
    }
    CHECK_CONTAINS(dns_log, "Address mismatch on received DNS packet.");
}

static bool answer_through_the_other(struct mock *mock, struct message *m) {
    struct message bad = *m;
    put_record(&bad, ANSWERS, ASKED, EVDNS_TYPE_A, 60, WRONG);
    if (mock == &mocks[0] && mock->queries == 2)
        send_from(mocks[1].fd, &mocks[1], &bad);
    return mock->queries == 1 && give_answer(mock, m);
}

TEST(a_server_that_was_not_asked_cannot_answer) {
    DIFFERS("the reference takes a reply from any of its servers");
    struct result result = {0};
    start(0);
    option("timeout", "100");
    add_mock(answer_through_the_other);
    add_mock(answer_through_the_other);
    resolve("a.test");
    resolve("a.test");
    ask("a.test", &result);
    settle();
    CHECK_EQ(mocks[0].queries, 2);
    CHECK_EQ(result.calls, 0);
    finish();
}

static bool hold_first_query(struct mock *mock, struct message *m) {
    return mock->queries > 1 && give_answer(mock, m);
}

TEST(a_port_that_gets_guesses_is_given_up) {
    DIFFERS("the reference keeps one port, for any number of guesses");
    struct result result = {0};
    struct message guess = {.length = 12};
    start(0);
    option("timeout", "100");
    struct mock *mock = add_mock(hold_first_query);
    ask("a.test", &result);
    RUN_UNTIL(mock->queries);
    int first_port = mock->client.sin_port;
    for (unsigned id = 0; id < 257; id++) {
        set16(&guess, 0, id);
        send_from(mock->fd, mock, &guess);
        event_base_loop(base, EVLOOP_NONBLOCK);
    }
    RUN_UNTIL(result.calls);
    CHECK_STR(result.text, "127.0.0.1 ");
    CHECK_NE(mock->client.sin_port, first_port);
    finish();
}
