/* Seeded programs that talk to a peer in small messages. Each prints every callback, what it found, what the peer
 * had received by then, and where the loop returned. */
// test-libs: -levent_openssl -lssl -lcrypto
#include "wires.h"

#include <event2/bufferevent_struct.h>

enum { STEPS = 40, MOST_UNSENT = 16384 };

static struct event *commit;
static size_t written;
static uint64_t taken_hash;
/* A program either breaks its loop or exits it. */
static bool ended, breaks;

static void reply(size_t size) {
    /* Past this, the reference's single writes are smaller. */
    if (wire.medium != PIPE_IN && !ended && written - wire.got + size < MOST_UNSENT / 2) {
        written += size;
        CHECK_EQ(bufferevent_write(wire.bev, sequence_at(written - size), size), 0);
    }
}

static void act(void) {
    unsigned action = rng_below(12);
    printf("    does %u\n", action);
    if (action < 4)
        reply(1 + rng_below(300));
    if (action == 3 || action == 4)
        event_active(commit, EV_TIMEOUT, 0);
    else if (action == 5 || action == 6)
        breaks ? event_base_loopbreak(base) : event_base_loopexit(base, NULL);
    else if (action == 7 && wire.layer != TLS_STREAM)
        event_base_loopcontinue(base);
}

static void on_commit(evutil_socket_t fd UNUSED, short what UNUSED, void *arg UNUSED) {
    printf("  commit; the peer has %zu\n", peer_total());
    reply(rng_below(2) * 10);
}

static void on_read(struct bufferevent *bev, void *arg UNUSED) {
    struct evbuffer *input = bufferevent_get_input(bev);
    size_t length = evbuffer_get_length(input), take = rng_below(4) ? length : length / 2;
    printf("  read %zu; the peer has %zu\n", length, peer_total());
    taken_hash = hashed(taken_hash, evbuffer_pullup(input, -1), take);
    evbuffer_drain(input, take);
    act();
}

static void on_write(struct bufferevent *bev, void *arg UNUSED) {
    printf("  write %zu; the peer has %zu\n", evbuffer_get_length(bufferevent_get_output(bev)), peer_total());
    act();
}

static void on_event(struct bufferevent *bev, short what, void *arg UNUSED) {
    printf("  event %x, enabled %d; the peer has %zu\n", what, bufferevent_get_enabled(bev), peer_total());
    bufferevent_disable(bev, EV_READ | EV_WRITE);
}

static void run_loop(bool only_once) {
    static const int modes[] = {EVLOOP_ONCE | EVLOOP_NONBLOCK, EVLOOP_ONCE, EVLOOP_NONBLOCK, 0};
    int mode = modes[rng_below(only_once ? 2 : breaks ? 3 : 4)];
    /* A loop that would wait needs a reason to return. */
    if (mode == EVLOOP_ONCE && !(bufferevent_get_enabled(wire.bev) & EV_READ && queued(wire.fd, FIONREAD) &&
                                 bufferevent_get_max_to_read(wire.bev) > 0 && wire.layer < TLS_SOCKET))
        event_active(commit, EV_TIMEOUT, 0);
    if (mode == 0)
        event_base_loopexit(base, NULL);
    int result = event_base_loop(base, mode);
    printf("loop %d returned %d, break %d, exit %d; the peer has %zu\n", mode, result, event_base_got_break(base),
           event_base_got_exit(base), peer_total());
}

static void talk(enum medium medium, enum layer layer, bool limited) {
    int options = rng_below(2) ? BEV_OPT_DEFER_CALLBACKS : 0;
    /* Outside EVLOOP_ONCE, a long message is read in rounds, with no write between them. */
    bool long_messages = rng_below(3) == 0 && medium != PACKETS, hears_writes = rng_below(3);
    struct bufferevent *bev = open_wire(medium, layer, options);
    struct ev_token_bucket_cfg *rate = ev_token_bucket_cfg_new(3000, 30000, 700, 30000, &(struct timeval){1 << 20, 0});
    printf("options %d, long messages %d, write callback %d\n", options, long_messages, hears_writes);
    written = taken_hash = ended = 0;
    breaks = rng_below(2);
    commit = evtimer_new(base, on_commit, NULL);
    /* After its end, the reference's layered TLS still keeps the loop running. */
    if (layer == TLS_STREAM)
        event_base_loopexit(base, MS(1 << 30));
    event_base_loop(base, EVLOOP_NONBLOCK);
    bufferevent_setcb(bev, on_read, hears_writes ? on_write : NULL, on_event, NULL);
    bufferevent_enable(bev, medium == PIPE_OUT ? 0 : EV_READ);
    CHECK_EQ(bufferevent_set_rate_limit(bev, limited ? rate : NULL), 0);
    for (int step = 0; step < STEPS; step++) {
        unsigned choice = rng_below(6);
        if (choice < 3 && medium != PIPE_OUT && queued(wire.fd, FIONREAD) == 0) {
            peer_sends(1 + rng_below(long_messages ? 14000 : 2000));
            deliver();
        } else if (choice == 3) {
            reply(1 + rng_below(3000));
        } else if (choice == 4 && limited) {
            /* On the reference, a read that is resumed overtakes a write that waits. */
            if (!event_pending(&bev->ev_write, EV_WRITE, NULL))
                bufferevent_decrement_read_limit(bev, -3000);
            bufferevent_decrement_write_limit(bev, -700);
        }
        run_loop(long_messages);
    }
    ended = true;
    for (int i = 0; i < 12; i++)
        run_loop(true);
    bool resets = rng_below(2) && layer < TLS_SOCKET;
    printf("the peer %s\n", resets ? "resets" : "half-closes");
    resets ? peer_resets() : peer_half_closes();
    for (int i = 0; i < 6; i++)
        run_loop(true);
    printf("wrote %zu, hash %llx; took hash %llx\n", written, (unsigned long long)wire.hash,
           (unsigned long long)taken_hash);
    event_free(commit);
    close_wire();
    ev_token_bucket_cfg_free(rate);
}

static void talk_often(enum medium medium, enum layer layer, bool limited) {
    time_limit(300);
    for (unsigned seed = 1; seed <= seeds(layer < TLS_SOCKET ? 12 : 5); seed++) {
        printf("seed %u\n", seed);
        rng_seed(seed);
        talk(medium, layer, limited);
    }
}

TEST(dialogues_over_tcp) { talk_often(TCP, BARE, false); }
TEST(dialogues_over_a_unix_socket) { talk_often(UNIX, BARE, false); }
TEST(dialogues_over_a_packet_socket) { talk_often(PACKETS, BARE, false); }
TEST(dialogues_from_a_pipe) { talk_often(PIPE_IN, BARE, false); }
TEST(dialogues_into_a_pipe) { talk_often(PIPE_OUT, BARE, false); }
TEST(dialogues_over_a_pair) { talk_often(PAIR, BARE, false); }
TEST(dialogues_under_a_rate_limit) { talk_often(TCP, BARE, true); }
TEST(dialogues_through_a_filter) { talk_often(TCP, FILTER, false); }
TEST(dialogues_through_a_filter_over_a_pair) { talk_often(PAIR, FILTER, false); }
TEST(dialogues_through_tls_on_a_socket) { talk_often(TCP, TLS_SOCKET, false); }
TEST(dialogues_through_tls_on_a_stream) { talk_often(UNIX, TLS_STREAM, false); }
TEST(dialogues_through_a_filter_over_tls) { talk_often(UNIX, FILTER_OVER_TLS, false); }
