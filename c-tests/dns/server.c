/* The DNS server, seen from a plain UDP socket. */
#include "mock.h"

#include <fcntl.h>

#define QUESTION "\1a\1b\0\0\1\0\1"

static struct evdns_server_port *port;
static int port_fd, client;
static struct evdns_server_request *request;
static struct message reply;

static void keep_request(struct evdns_server_request *new_request, void *arg) {
    CHECK_EQ(arg, &port);
    request = new_request;
}

static void start_server(void) {
    int number;
    REQUIRE(base = event_base_new());
    port_fd = udp_bind(&number);
    set_nonblocking(port_fd);
    REQUIRE(!evdns_add_server_port_with_base(base, port_fd, 1, keep_request, &port));
    REQUIRE(port = evdns_add_server_port_with_base(base, port_fd, 0, keep_request, &port));
    struct sockaddr_in address = loopback_address(number);
    client = udp_bind(&number);
    REQUIRE_EQ(connect(client, (struct sockaddr *)&address, sizeof address), 0);
}

static void stop_server(void) {
    evdns_close_server_port(port);
    finish();
}

/* Sends a query with id 7. Returns whether it reached the callback. */
static bool send_query(unsigned flags, unsigned questions, const char *body, size_t length) {
    struct message m = {.length = 12};
    set16(&m, 0, 7);
    set16(&m, 2, flags);
    set16(&m, 4, questions);
    put(&m, body, length);
    request = NULL;
    write_all(client, m.bytes, m.length);
    CHECK(readable_within(port_fd, 10000));
    settle();
    return request != NULL;
}

static void receive(void) {
    CHECK(readable_within(client, 10000));
    reply.length = (size_t)read(client, reply.bytes, sizeof reply.bytes);
}

static void respond(int code) {
    CHECK_EQ(evdns_server_request_respond(request, code), 0);
    receive();
}

static void check_reply(const char *bytes, size_t length) {
    CHECK_EQ(reply.length, length);
    CHECK_MEM(reply.bytes, bytes, length);
}

TEST(the_callback_sees_the_questions_and_the_sender) {
    start_server();
    CHECK(send_query(0x05ff, 3, BYTES("\2aB\1c\0\0\34\0\1" "\xc0\x0f\0\14\0\3" "\0\0\2\0\1")));
    CHECK_EQ(request->flags, 0x0110);
    CHECK_EQ(request->nquestions, 3);
    CHECK_STR(request->questions[0]->name, "aB.c");
    CHECK_EQ(request->questions[0]->type, EVDNS_TYPE_AAAA);
    CHECK_STR(request->questions[1]->name, "c");
    CHECK_EQ(request->questions[1]->dns_question_class, 3);
    CHECK_STR(request->questions[2]->name, "");
    struct sockaddr_in sender;
    CHECK_EQ(evdns_server_request_get_requesting_addr(request, (struct sockaddr *)&sender, 15), -1);
    CHECK_EQ(evdns_server_request_get_requesting_addr(request, (struct sockaddr *)&sender, 16), 16);
    CHECK_EQ(ntohs(sender.sin_port), local_port(client));
    CHECK_EQ(evdns_server_request_drop(request), 0);
    CHECK(!readable_within(client, 0));
    stop_server();
}

TEST(records_are_written_by_section_with_names_compressed) {
    start_server();
    CHECK(send_query(0x0100, 1, BYTES(QUESTION)));
    struct in_addr address = {inet_addr("1.2.3.4")};
    CHECK_EQ(evdns_server_request_add_reply(request, EVDNS_ADDITIONAL_SECTION, "b", 16, 1, 1, 3, 0, "\2hi"), 0);
    CHECK_EQ(evdns_server_request_add_reply(request, EVDNS_AUTHORITY_SECTION, "b", 2, 1, 2, -1, 1, "a.b"), 0);
    CHECK_EQ(evdns_server_request_add_cname_reply(request, "a.b", "C.b", 3), 0);
    CHECK_EQ(evdns_server_request_add_a_reply(request, "C.b", 1, &address, 4), 0);
    CHECK_EQ(evdns_server_request_add_aaaa_reply(request, "c.b", 1, "0123456789abcdef", 5), 0);
    CHECK_EQ(evdns_server_request_add_ptr_reply(request, &address, NULL, "a.b", 6), 0);
    CHECK_EQ(evdns_server_request_add_ptr_reply(request, &address, "both", "a.b", 6), -1);
    CHECK_EQ(evdns_server_request_add_ptr_reply(request, NULL, NULL, "a.b", 6), -1);
    CHECK_EQ(evdns_server_request_add_reply(request, 3, "b", 16, 1, 1, 0, 0, NULL), -1);
    respond(0);
    check_reply(BYTES("\0\7\x81\0\0\1\0\4\0\1\0\1" QUESTION
                      ASKED "\0\5\0\1\0\0\0\3\0\4\1C\xc0\x0e"
                      "\xc0\x21\0\1\0\1\0\0\0\4\0\4\1\2\3\4"
                      "\1c\xc0\x0e\0\34\0\1\0\0\0\5\0\20" "0123456789abcdef"
                      "\0014\0013\0012\0011\7in-addr\4arpa\0\0\14\0\1\0\0\0\6\0\2" ASKED
                      "\xc0\x0e\0\2\0\1\0\0\0\2\0\2" ASKED
                      "\xc0\x0e\0\20\0\1\0\0\0\1\0\3\2hi"));
    stop_server();
}

TEST(the_reply_takes_flags_and_questions_from_the_struct) {
    start_server();
    CHECK(send_query(0x0100, 1, BYTES(QUESTION)));
    evdns_server_request_set_flags(request, EVDNS_FLAGS_RD);
    evdns_server_request_set_flags(request, EVDNS_FLAGS_AA);
    CHECK_EQ(request->flags, 0x0500);
    request->flags |= 0x0020;
    request->questions[0]->name[0] = 'A';
    CHECK_EQ(evdns_server_request_respond(request, 16), -1);
    CHECK_EQ(evdns_server_request_respond(request, -1), -1);
    respond(DNS_ERR_NOTEXIST);
    check_reply(BYTES("\0\7\x85\x23\0\1\0\0\0\0\0\0\1A\1b\0\0\1\0\1"));
    DIFFERS("the reference refuses the flags that its header allows in the error code");
    CHECK(send_query(0, 1, BYTES(QUESTION)));
    respond(EVDNS_FLAGS_AA | DNS_ERR_REFUSED);
    CHECK_EQ(get16(&reply, 2), 0x8405);
    stop_server();
}

TEST(malformed_queries_never_reach_the_callback) {
    start_server();
    CHECK(!send_query(0x8000, 1, BYTES(QUESTION)));
    CHECK(!send_query(0, 0, BYTES("")));
    CHECK(!send_query(0, 0xffff, BYTES(QUESTION)));
    CHECK(!send_query(0, 1, BYTES("\1a\0\0\1\0")));
    CHECK(!send_query(0, 1, BYTES(ASKED "\0\1\0\1")));
    CHECK(!send_query(0, 1, BYTES("\1a" ASKED "\0\1\0\1")));
    CHECK(!readable_within(client, 0));
    DIFFERS("the reference hands over the part before a NUL");
    CHECK(!send_query(0, 1, BYTES("\3a\0b\0\0\1\0\1")));
    stop_server();
}

TEST(a_dotted_label_and_a_notification_reach_the_callback) {
    start_server();
    CHECK(send_query(0, 1, BYTES("\3a.b\0\0\1\0\1")));
    CHECK_STR(request->questions[0]->name, "a.b");
    respond(0);
    CHECK(send_query(0x2000, 1, BYTES(QUESTION)));
    respond(0);
    stop_server();
}

TEST(addresses_that_fit_in_no_other_way_share_a_record) {
    struct in_addr addresses[40] = {{0}};
    start_server();
    CHECK(send_query(0, 1, BYTES(QUESTION)));
    CHECK_EQ(evdns_server_request_add_a_reply(request, "a.b", COUNT(addresses), addresses, 9), 0);
    respond(0);
    CHECK_EQ(get16(&reply, 2), 0x8000);
    CHECK_EQ(reply.length, 21 + 12 + sizeof addresses);
    stop_server();
}

TEST(a_reply_near_64_kib_is_only_truncated) {
    DIFFERS("the reference writes past its buffer");
    static const char data[65536];
    start_server();
    for (int size = 65536 - 60; size < 65536; size++) {
        CHECK(send_query(0, 1, BYTES(QUESTION)));
        CHECK_EQ(evdns_server_request_add_reply(request, EVDNS_ANSWER_SECTION, "a.b", 16, 1, 1, size, 0, data), 0);
        CHECK_EQ(evdns_server_request_add_cname_reply(request, "x.y", "z", 1), 0);
        respond(0);
        check_reply(BYTES("\0\7\x82\0\0\1\0\0\0\0\0\0" QUESTION));
    }
    stop_server();
}

TEST(a_long_reply_is_cut_between_records) {
    start_server();
    CHECK(send_query(0, 1, BYTES(QUESTION)));
    for (int i = 0; i < 40; i++)
        CHECK_EQ(evdns_server_request_add_a_reply(request, "a.b", 1, "\1\2\3\4", 9), 0);
    respond(0);
    CHECK_EQ(get16(&reply, 2), 0x8000 | TRUNCATED);
    CHECK_LE(reply.length, 512);
    DIFFERS("the reference cuts inside a record");
    CHECK_EQ(get16(&reply, ANSWERS), 30);
    CHECK_EQ(reply.length, 21 + 30 * 16);
    stop_server();
}

TEST(each_address_gets_a_record_and_a_bad_name_gets_none) {
    DIFFERS("the reference sends malformed replies");
    start_server();
    CHECK(send_query(0, 1, BYTES(QUESTION)));
    CHECK_EQ(evdns_server_request_add_a_reply(request, "a..b", 1, "\1\2\3\4", 9), -1);
    CHECK_EQ(evdns_server_request_add_cname_reply(request, "a.b", "c..d", 9), -1);
    CHECK_EQ(evdns_server_request_add_a_reply(request, "a.b", -1, "", 9), -1);
    CHECK_EQ(evdns_server_request_add_a_reply(request, "a.b.", 2, "\1\2\3\4\5\6\7\10", 9), 0);
    respond(0);
    check_reply(BYTES("\0\7\x80\0\0\1\0\2\0\0\0\0" QUESTION
                      ASKED "\0\1\0\1\0\0\0\11\0\4\1\2\3\4" ASKED "\0\1\0\1\0\0\0\11\0\4\5\6\7\10"));
    stop_server();
}

TEST(closing_the_port_closes_its_socket_after_the_last_reply) {
    start_server();
    CHECK(send_query(0, 1, BYTES(QUESTION)));
    evdns_close_server_port(port);
    CHECK_GE(fcntl(port_fd, F_GETFD), 0);
    respond(0);
    CHECK_EQ(fcntl(port_fd, F_GETFD), -1);
    CHECK_EQ(event_base_dispatch(base), 1);
    finish();
}
