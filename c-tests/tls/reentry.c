// Callbacks and allocation hooks that call back in, in seeded random order.
// test-libs: -levent_openssl -lssl -lcrypto
// test-backends: epoll
#include "allocations.h"
#include "tls.h"

enum { TOO_DEEP = 3 };

static char bytes[20000];
static int actions, depth;

/* Does something to either end. All that is ever sent is this one letter. */
static void act(void) {
    struct end *end = rng_below(2) ? &client : &server;
    char taken[3000];
    if (!end->bev || depth >= TOO_DEEP)
        return;
    actions++;
    depth++;
    push_argument(end->bev);
    switch (rng_below(13)) {
    case 0: bufferevent_disable(end->bev, rng_below(2) ? EV_READ : EV_WRITE); break;
    case 1:
    case 2: bufferevent_enable(end->bev, EV_READ | EV_WRITE); break;
    case 3: bufferevent_setwatermark(end->bev, EV_READ, 0, rng_below(3) * 500); break;
    case 4: bufferevent_set_timeouts(end->bev, MS(rng_below(2)), MS(rng_below(2))); break;
    case 5:
        if (!rng_below(10))
            bufferevent_ssl_renegotiate(end->bev);
        break;
    case 6:
        if (!rng_below(25) && may_free(end->bev))
            close_end(end);
        break;
    case 7: event_base_loopbreak(base); break;
    case 8:
    case 9: bufferevent_write(end->bev, bytes, rng_below(rng_below(4) ? 100 : sizeof bytes)); break;
    default: CHECK_MEM(taken, bytes, bufferevent_read(end->bev, taken, sizeof taken));
    }
    pop_argument();
    depth--;
}

static void act_on_data(struct bufferevent *bev UNUSED, void *arg UNUSED) { act(); }
static void act_on_event(struct bufferevent *bev UNUSED, short what UNUSED, void *arg UNUSED) { act(); }

static void act_on_change(struct evbuffer *buffer UNUSED, const struct evbuffer_cb_info *info UNUSED,
                          void *arg UNUSED) {
    act();
}

static void act_inside_openssl(int writing UNUSED, int version UNUSED, int type UNUSED, const void *data UNUSED,
                               size_t length UNUSED, SSL *ssl UNUSED, void *arg UNUSED) {
    act();
}

static void play(void) {
    memset(bytes, 'x', sizeof bytes);
    set_up();
    SSL_CTX_set_msg_callback(context, act_inside_openssl);
    for (int round = 0; round < (under_valgrind() ? 4 : 80); round++) {
        carrier = round % 2;
        SSL_CTX_set_max_proto_version(context, rng_below(2) ? TLS1_2_VERSION : TLS1_3_VERSION);
        client = server = (struct end){0};
        depth = TOO_DEEP;
        open_ends(BEV_OPT_CLOSE_ON_FREE | (rng_below(2) ? BEV_OPT_DEFER_CALLBACKS : 0));
        for (int i = 0; i < 2; i++) {
            struct bufferevent *bev = i ? client.bev : server.bev;
            bufferevent_setcb(bev, act_on_data, act_on_data, act_on_event, NULL);
            evbuffer_add_cb(bufferevent_get_input(bev), act_on_change, NULL);
            evbuffer_add_cb(bufferevent_get_output(bev), act_on_change, NULL);
        }
        depth = 0;
        for (int step = 0; step < 60; step++) {
            act();
            event_base_loop(base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
        }
        close_end(&client);
        close_end(&server);
    }
    CHECK_GT(actions, 50);
    tear_down();
    CHECK_EQ(live_blocks(), 0);
}

TEST(every_kind_of_callback_may_use_or_free_either_end) {
    DIFFERS("even OpenSSL's own callbacks");
    track_allocations();
    play();
}

TEST(allocation_hooks_may_use_or_free_either_end) {
    DIFFERS("the reference does not promise this");
    meddle_in_allocations(act, 2);
    play();
}
