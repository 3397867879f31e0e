/* Asking again over TCP after a truncated reply. */
#include "stream_mock.h"

static int listener;
static struct result result;
static struct evdns_request *request;

/* Starts a lookup, and gives the connection over which it was asked again. */
static int connection_of_a_lookup(struct message *reply, int addresses) {
    DIFFERS("the reference has no TCP");
    start(0);
    option("timeout", "100");
    CHECK_EQ(add_server(truncating_mock(&listener)->port), 0);
    CHECK_EQ(listen(listener, 1), 0);
    result.calls = 0;
    request = ask("a.test", &result);
    int fd = accept_query(listener);
    prepare_stream_reply(fd, reply, addresses);
    return fd;
}

static void check_closed(int fd) {
    char byte;
    CHECK(readable_within(fd, 10000));
    CHECK_LE(read(fd, &byte, 1), 0);
    close(fd);
}

TEST(the_whole_answer_comes_over_tcp_however_it_is_split) {
    static const unsigned pieces[] = {4096, 300, 2};
    for (size_t i = 0; i < COUNT(pieces); i++) {
        struct message reply;
        int count = pieces[i] > 2 ? 200 : 10, fd = connection_of_a_lookup(&reply, count);
        struct message frame = framed(&reply);
        for (size_t at = 0, piece; at < frame.length; at += piece) {
            piece = 1 + rng_below(pieces[i]);
            piece = piece < frame.length - at ? piece : frame.length - at;
            CHECK_EQ(result.calls, 0);
            write_all(fd, frame.bytes + at, piece);
            event_base_loop(base, EVLOOP_NONBLOCK);
        }
        RUN_UNTIL(result.calls);
        CHECK_EQ(result.count, count < 32 ? count : 32);
        CHECK_CONTAINS(result.text, "10.0.0.0 10.0.0.1 10.0.0.2 ");
        check_closed(fd);
        finish();
    }
}

TEST(a_server_without_tcp_leaves_the_reply_truncated) {
    start(0);
    CHECK_EQ(add_server(truncating_mock(&listener)->port), 0);
    CHECK_EQ(resolve("a.test").code, DNS_ERR_TRUNCATED);
    finish();
}

TEST(a_bad_reply_over_tcp_leaves_the_reply_truncated) {
    for (int flaw = 0; flaw < 6; flaw++) {
        struct message reply;
        int fd = connection_of_a_lookup(&reply, 2);
        if (flaw == 0)
            reply.bytes[0] ^= 1;
        if (flaw == 1)
            reply.bytes[13] = 'b';
        if (flaw == 2)
            set16(&reply, 2, RESPONSE | TRUNCATED);
        if (flaw == 3)
            reply.length = 0;
        struct message frame = framed(&reply);
        write_all(fd, frame.bytes, frame.length - (flaw >= 4));
        if (flaw == 4)
            close(fd);
        if (flaw == 5)
            close_with_reset(fd);
        RUN_UNTIL(result.calls);
        CHECK_EQ(result.code, DNS_ERR_TRUNCATED);
        finish();
    }
}

static bool truncate_and_hurry(struct mock *mock, struct message *m) {
    option("timeout", "0.02");
    return give_truncated(mock, m);
}

TEST(silence_over_tcp_leaves_the_reply_truncated) {
    start(0);
    struct mock *mock = truncating_mock(&listener);
    mock->script = truncate_and_hurry;
    CHECK_EQ(add_server(mock->port), 0);
    CHECK_EQ(listen(listener, 1), 0);
    CHECK_EQ(resolve("a.test").code, DNS_ERR_TRUNCATED);
    finish();
}

TEST(ending_the_lookup_closes_the_connection) {
    for (int way = 0; way < 3; way++) {
        struct message reply;
        int fd = connection_of_a_lookup(&reply, 1);
        if (way == 0)
            evdns_cancel_request(dns, request);
        else if (way == 1)
            free_resolver(0);
        else
            evdns_base_clear_nameservers_and_suspend(dns);
        check_closed(fd);
        settle();
        CHECK_EQ(result.calls, way == 0);
        finish();
    }
}
