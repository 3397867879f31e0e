// test-backends: epoll
/* What the resolver takes from a reply, and which replies it ignores. */
#include "mock.h"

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

TEST(records_of_unrelated_names_are_left_out) {
    DIFFERS("the reference takes every address in the answer section");
    CHECK_TEXT(result_of(unrelated_owner), "127.0.0.1 ");
}

static int flaw;
enum { FLAWS_BOTH_IGNORE = 4, FLAWS = 20 };

/* Sends a wrong answer that has one flaw, and then the right one. */
REPLY(flawed_then_right) {
    struct message bad = *m;
    size_t record = m->length;
    put_record(&bad, ANSWERS, ASKED, EVDNS_TYPE_A, 60, WRONG);
    int fd = mock->fd, port;
    switch (flaw) {
    case 0: bad.bytes[0] ^= 1; break;
    case 1: set16(&bad, 2, RESPONSE & ~0x8000); break;
    case 2: bad.length = 11; break;
    case 3: bad.length = 0; break;
    case 4: bad.bytes[13] = 'b'; break;
    case 5: set16(&bad, record - 4, EVDNS_TYPE_AAAA); break;
    case 6: set16(&bad, record - 2, 3); break;
    case 7: set16(&bad, 2, RESPONSE | 0x2800); break;
    case 8: set16(&bad, 2, RESPONSE | DNS_ERR_REFUSED), set16(&bad, 4, 0), bad.length = 12; break;
    case 9: bad.length--; break;
    case 10: set16(&bad, ANSWERS, 2); break;
    case 11: set16(&bad, ADDITIONALS, 0xffff); break;
    case 12: set16(&bad, record, 0xc000 | (unsigned)record); break;
    case 13: set16(&bad, record, 0xffff); break;
    case 14: bad.bytes[record] = 0x40; break;
    case 15: put_record(&bad, ANSWERS, ASKED, EVDNS_TYPE_A, 60, BYTES("\1\2\3")); break;
    case 16: put_record(&bad, ANSWERS, ASKED, EVDNS_TYPE_CNAME, 60, BYTES("\3a\0b\0")); break;
    case 17: put_record(&bad, ANSWERS, ASKED, EVDNS_TYPE_CNAME, 60, BYTES("\3a.b\0")); break;
    case 18:
        put_record(&bad, ANSWERS, ASKED, EVDNS_TYPE_CNAME, 60, BYTES("\1x.."));
        set16(&bad, bad.length - 2, 0xc000 | (unsigned)(bad.length - 4));
        break;
    default: fd = udp_bind(&port);
    }
    send_from(fd, mock, &bad);
    give_answer(mock, m);
}

TEST(a_flawed_reply_is_ignored_and_the_true_one_is_taken) {
    for (; flaw < FLAWS; flaw++) {
        if (flaw == FLAWS_BOTH_IGNORE)
            DIFFERS("the reference fails the lookup or believes the reply");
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
