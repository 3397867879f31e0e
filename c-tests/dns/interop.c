// test-backends: epoll
/* Our resolver against the reference's server and the reverse, and dig against our server. */
#include "peer.h"
#include "responder.h"

static void note_readable(UNUSED evutil_socket_t fd, UNUSED short what, void *arg) {
    *(bool *)arg = true;
}

static void serve_until_readable(int fd) {
    bool readable = false;
    CHECK_EQ(event_base_once(base, fd, EV_READ, note_readable, &readable, NULL), 0);
    RUN_UNTIL(readable);
}

static void serve(int channel) {
    int port;
    CHECK(base = event_base_new());
    struct evdns_server_port *responder = start_responder(&port);
    send_number(channel, port);
    serve_until_readable(channel);
    evdns_close_server_port(responder);
    finish();
}

static void look_up(int channel) {
    struct result result = {0};
    start(0);
    CHECK_EQ(add_server(receive_number(channel)), 0);
    CHECK_TEXT(resolve("a.test"), "127.0.0.1 127.0.0.2 ");
    CHECK_EQ(resolve("missing.test").code, DNS_ERR_NOTEXIST);
    CHECK_TEXT(addresses_of("a.test", AF_INET6, EVUTIL_AI_CANONNAME), "::1/80=real.test ");
    CHECK(evdns_base_resolve_reverse_ipv6(dns, &in6addr_loopback, 0, keep_result, &result));
    RUN_UNTIL(result.calls);
    CHECK_STR(result.text, "real.test ");
    CHECK_EQ(result.ttl, 30);
    finish();
}

PEER(server) {
    serve(channel);
}

PEER(client) {
    look_up(channel);
}

TEST(our_resolver_asks_the_references_server) {
    struct peer server = start_peer("server");
    look_up(server.channel);
    finish_peer(server);
}

TEST(the_references_resolver_asks_our_server) {
    struct peer client = start_peer("client");
    serve(client.channel);
    finish_peer(client);
}

static void check_dig(int port, const char *arguments, const char *expected) {
    char command[160], output[2048] = {0};
    snprintf(command, sizeof command, "env -u LD_PRELOAD dig -r @127.0.0.1 -p %d +time=20 %s", port, arguments);
    FILE *dig = popen(command, "r");
    serve_until_readable(fileno(dig));
    CHECK_GT(fread(output, 1, sizeof output - 1, dig), 0);
    CHECK_EQ(pclose(dig), 0);
    CHECK_CONTAINS(output, expected);
}

TEST(dig_reads_our_replies) {
    int port;
    CHECK(base = event_base_new());
    struct evdns_server_port *responder = start_responder(&port);
    check_dig(port, "+short a.test AAAA", "real.test.\n::1\n");
    check_dig(port, "+short -x 192.0.2.1", "real.test.\n");
    check_dig(port, "+noall +comments missing.test", "status: NXDOMAIN");
    DIFFERS("the reference packs two addresses into one record, which dig calls malformed");
    check_dig(port, "+short a.test A", "real.test.\n127.0.0.1\n127.0.0.2\n");
    evdns_close_server_port(responder);
    finish();
}
