/* Seeded echo servers under bulk traffic, with readers of any speed. The libraries may differ in how many reads
 * and writes they make between two polls, so each prints what a program can count on in spite of that. */
// test-libs: -levent_openssl -lssl -lcrypto
#include "wires.h"

enum { BACKLOG = 200000 };

static size_t left_in_input, taken, most_new;
static int calls_after_break, reads_in_call, most_reads_in_once, endings;
static unsigned break_odds;
static bool closes_at_once;

static size_t unsent_in_all(struct bufferevent *bev) {
    struct bufferevent *under = bufferevent_get_underlying(bev);
    return evbuffer_get_length(bufferevent_get_output(bev)) + (under ? unsent_in_all(under) : 0);
}

static void on_read(struct bufferevent *bev, void *arg UNUSED) {
    struct evbuffer *input = bufferevent_get_input(bev);
    size_t length = evbuffer_get_length(input);
    most_new = length - left_in_input > most_new ? length - left_in_input : most_new;
    calls_after_break += event_base_got_break(base);
    reads_in_call++;
    /* Records of 100 bytes, so that most reads leave part of one. */
    left_in_input = length % 100;
    taken += (size_t)evbuffer_remove_buffer(input, bufferevent_get_output(bev), length - left_in_input);
    if (break_odds && rng_below(break_odds) == 0)
        event_base_loopbreak(base);
}

static void on_event(struct bufferevent *bev, short what, void *arg UNUSED) {
    calls_after_break += event_base_got_break(base);
    if (endings++ == 0)
        printf("event %x after %zu bytes\n", what, taken);
    bufferevent_disable(bev, EV_READ);
    /* Many programs count on their output having left by now, which holds while the peer keeps up. */
    if (closes_at_once) {
        bufferevent_free(bev);
        wire.bev = NULL;
    }
}

static void run_loop(bool once) {
    reads_in_call = 0;
    event_base_loop(base, EVLOOP_NONBLOCK | (once ? EVLOOP_ONCE : 0));
    if (once && reads_in_call > most_reads_in_once)
        most_reads_in_once = reads_in_call;
}

static void transfer(enum medium medium, enum layer layer) {
    int options = rng_below(2) && layer == BARE ? BEV_OPT_DEFER_CALLBACKS : 0;
    bool once = rng_below(3) == 0;
    closes_at_once = rng_below(2) && layer == BARE && medium != PACKETS;
    size_t total = closes_at_once ? 100 * (200 + rng_below(200)) : 100 * (4000 + rng_below(4000));
    size_t pace = closes_at_once ? SIZE_MAX / 2 : 3000 + rng_below(100000), message = medium == PACKETS ? 4096 : 16000;
    break_odds = rng_below(2) * 5;
    printf("%zu bytes, options %d, once %d, closes at once %d\n", total, options, once, closes_at_once);
    left_in_input = taken = most_new = 0;
    calls_after_break = most_reads_in_once = endings = 0;
    struct bufferevent *bev = open_wire(medium, layer, options);
    bufferevent_setcb(bev, on_read, NULL, on_event, NULL);
    bufferevent_set_timeouts(bev, NULL, rng_below(2) ? MS(60000) : NULL);
    bufferevent_enable(bev, EV_READ);
    bool half_closed = false;
    for (double until = now_ms() + 100000; (wire.got < total || !endings) && !wire.peer_saw_end;) {
        CHECK(now_ms() < until);
        for (int i = 0; i < 16 && wire.sent < total && wire.sent - wire.got < BACKLOG; i++)
            peer_sends(total - wire.sent < message ? total - wire.sent : message);
        /* With TLS the end stops writing too, on the reference. */
        if (wire.sent == total && !half_closed && (layer < TLS_SOCKET || wire.got == total)) {
            peer_half_closes();
            half_closed = true;
        }
        run_loop(once);
        if (wire.bev && unsent_in_all(bev) == 0 && queued(wire.fd, SIOCOUTQNSD) > 0)
            acknowledge(wire.peer);
        peer_reads(pace);
    }
    printf("the peer got %zu, hash %llx\n", wire.got, (unsigned long long)wire.hash);
    printf("%d calls after a break, %d reads in one batch\n", calls_after_break, most_reads_in_once);
    /* Over a stream, the read that completes one record can bring another. */
    printf("one callback found at most %zu new bytes\n",
           layer == TLS_STREAM && most_new <= message + 4096 ? message + 4096 : most_new);
    if (medium == PACKETS)
        printf("no message is over the limit: %d\n", wire.longest <= 16384);
    close_wire();
}

static void transfer_often(enum medium medium, enum layer layer) {
    time_limit(300);
    for (unsigned seed = 1; seed <= seeds(layer < TLS_SOCKET ? 8 : 3); seed++) {
        printf("seed %u\n", seed);
        rng_seed(seed);
        transfer(medium, layer);
    }
}

TEST(transfers_over_tcp) { transfer_often(TCP, BARE); }
TEST(transfers_over_a_unix_socket) { transfer_often(UNIX, BARE); }
TEST(transfers_over_a_packet_socket) { transfer_often(PACKETS, BARE); }
TEST(transfers_through_a_filter) { transfer_often(TCP, FILTER); }
TEST(transfers_through_tls_on_a_socket) { transfer_often(TCP, TLS_SOCKET); }
TEST(transfers_through_tls_on_a_stream) { transfer_often(UNIX, TLS_STREAM); }
