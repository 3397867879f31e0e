/* Our client against the reference's server, and its client against our server. */
// test-backends: epoll
#include "peer.h"
#include "rpc.h"

/* Serves until the other process closes the channel or writes to it. */
static void be_the_server(int channel) {
    CHECK(start_server());
    send_number(channel, port);
    while (!readable_within(channel, 0))
        run_for(5);
    CHECK_EQ(echoed, 40);
    finish();
}

static void be_the_client(int channel) {
    struct call calls[40] = {0};
    char text[16];
    port = receive_number(channel);
    CHECK(start_pool(3));
    for (size_t i = 0; i < COUNT(calls); i++) {
        snprintf(text, sizeof text, "call %zu", i);
        CHECK_EQ(CALL(Echo, &calls[i], i % 8 == 3 ? "silence" : text), 0);
    }
    for (size_t i = 0; i < COUNT(calls); i++)
        if (i % 8 == 3)
            expect_error(&calls[i], EVRPC_STATUS_ERR_BADPAYLOAD);
        else
            expect_echo(&calls[i]);
    finish();
    send_number(channel, COUNT(calls));
}

PEER(server) { be_the_server(channel); }
PEER(client) { be_the_client(channel); }

TEST(our_client_talks_to_the_references_server) {
    struct peer server = start_peer("server");
    be_the_client(server.channel);
    finish_peer(server);
}

TEST(the_references_client_talks_to_our_server) {
    struct peer other = start_peer("client");
    be_the_server(other.channel);
    CHECK_EQ(receive_number(other.channel), 40);
    finish_peer(other);
}
