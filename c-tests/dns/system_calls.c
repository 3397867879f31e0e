// test-backends: epoll
// test-skip: valgrind
/* How many system calls a lookup makes, and which. */
#include "faults.h"
#include "sandbox.h"
#include "stream_mock.h"

TEST(a_lookup_is_one_send_and_one_receive) {
    enum { LOOKUPS = 200 };
    DIFFERS("the reference reads until the socket is empty");
    start(0);
    add_mock(give_answer);
    long others = calls_made("") - calls_made("epoll_wait");
    for (int i = 0; i < LOOKUPS; i++)
        CHECK_TEXT(resolve("www.example.test"), "127.0.0.1 ");
    CHECK_EQ(calls_made("sendto"), LOOKUPS);
    CHECK_EQ(calls_made("recvfrom"), LOOKUPS);
    CHECK_GT(calls_made("getrandom"), 0);
    CHECK_LE(calls_made("") - calls_made("epoll_wait") - others, 2 * LOOKUPS + LOOKUPS / 20);
    finish();
}

TEST(a_resolver_works_in_a_sandbox_entered_after_the_base_was_made) {
    int listener;
    struct result result = {0};
    struct message reply;
    CHECK(base = event_base_new());
    enter_the_sandbox();
    CHECK(dns = evdns_base_new(base, 0));
    struct mock *mock = truncating_mock(&listener);
    CHECK_EQ(add_server(mock->port), 0);
    CHECK_EQ(evdns_base_load_hosts(dns, temp_file(BYTES("1.1.1.1 one\n"))), 0);
    mock->script = give_answer;
    CHECK_TEXT(addresses_of("a.test", AF_UNSPEC, 0), "127.0.0.1/80 2001:db8::1/80 ");
    DIFFERS("the reference has no TCP");
    mock->script = give_truncated;
    CHECK_EQ(listen(listener, 1), 0);
    ask("a.test", &result);
    int fd = accept_query(listener);
    prepare_stream_reply(fd, &reply, 1);
    reply = framed(&reply);
    write_all(fd, reply.bytes, reply.length);
    RUN_UNTIL(result.calls);
    CHECK_STR(result.text, "10.0.0.0 ");
    finish();
}
