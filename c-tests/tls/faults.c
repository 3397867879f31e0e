// Failed allocations and system calls, and callbacks that call back in.
// test-libs: -levent_openssl -lssl -lcrypto
// test-backends: epoll
#include "faults.h"
#include "tls.h"

#include <setjmp.h>

static char bytes[20000];

/* Like open_end, but anything may fail. */
static bool try_open(struct end *end, int fd, enum bufferevent_ssl_state state) {
    const int owning = BEV_OPT_CLOSE_ON_FREE;
    struct bufferevent *under = carrier == OVER_STREAM ? bufferevent_socket_new(base, fd, owning) : NULL;
    if (carrier == OVER_SOCKET)
        end->bev = bufferevent_openssl_socket_new(base, fd, SSL_new(context), state, owning);
    else if (under)
        end->bev = bufferevent_openssl_filter_new(base, under, SSL_new(context), state, owning);
    if (!end->bev) {
        under ? bufferevent_free(under) : (void)close(fd);
        return false;
    }
    on_read_call(end, end == &server ? echo : count_read);
    return bufferevent_enable(end->bev, EV_READ) == 0;
}

/* The echo either comes back whole, or an end is told why not. */
static void echo_once(void) {
    int fds[2];
    if (!(base = event_base_new()))
        return;
    tcp_pair(fds);
    bool going = try_open(&client, fds[0], BUFFEREVENT_SSL_CONNECTING);
    going &= try_open(&server, fds[1], BUFFEREVENT_SSL_ACCEPTING);
    going = going && bufferevent_write(client.bev, bytes, sizeof bytes) == 0;
    while (going && received(&client) < sizeof bytes)
        going = event_base_loop(base, EVLOOP_ONCE) == 0 && !client.endings && !server.endings;
    CHECK(going || allocation_failed() || !fault_is_harmless());
    if (client.bev) {
        static char echoed[sizeof bytes];
        CHECK_MEM(echoed, bytes, bufferevent_read(client.bev, echoed, sizeof echoed));
    }
    tear_down();
}

static void sweep(void (*method)(void (*)(void)), enum carrier over) {
    make_context();
    rng_fill(bytes, sizeof bytes);
    carrier = over;
    method(echo_once);
    SSL_CTX_free(context);
}

TEST(a_failed_allocation_over_a_socket_is_reported) { sweep(sweep_allocations, OVER_SOCKET); }
TEST(a_failed_allocation_over_a_stream_is_reported) { sweep(sweep_allocations, OVER_STREAM); }
TEST(a_failed_system_call_over_a_socket_is_reported) { sweep(sweep_system_calls, OVER_SOCKET); }
TEST(a_failed_system_call_over_a_stream_is_reported) { sweep(sweep_system_calls, OVER_STREAM); }

static int actions, depth;

/* Does something to either end. All that is ever sent is this one letter. */
static void act(void) {
    struct end *end = rng_below(2) ? &client : &server;
    char taken[3000];
    if (!end->bev || depth > 2)
        return;
    actions++;
    depth++;
    switch (rng_below(12)) {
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
        if (!rng_below(25))
            close_end(end);
        break;
    case 7:
    case 8: bufferevent_write(end->bev, bytes, rng_below(rng_below(4) ? 100 : sizeof bytes)); break;
    default: CHECK_MEM(taken, bytes, bufferevent_read(end->bev, taken, sizeof taken));
    }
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

TEST(every_kind_of_callback_may_use_or_free_either_end) {
    DIFFERS("even OpenSSL's own callbacks");
    memset(bytes, 'x', sizeof bytes);
    track_allocations();
    set_up();
    SSL_CTX_set_msg_callback(context, act_inside_openssl);
    for (int round = 0; round < (under_valgrind() ? 4 : 80); round++) {
        carrier = round % 2;
        SSL_CTX_set_max_proto_version(context, rng_below(2) ? TLS1_2_VERSION : TLS1_3_VERSION);
        client = server = (struct end){0};
        open_ends(BEV_OPT_CLOSE_ON_FREE | (rng_below(2) ? BEV_OPT_DEFER_CALLBACKS : 0));
        for (int i = 0; i < 2; i++) {
            struct bufferevent *bev = i ? client.bev : server.bev;
            bufferevent_setcb(bev, act_on_data, act_on_data, act_on_event, NULL);
            evbuffer_add_cb(bufferevent_get_input(bev), act_on_change, NULL);
            evbuffer_add_cb(bufferevent_get_output(bev), act_on_change, NULL);
        }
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

static jmp_buf escape;

static void jump_out(struct bufferevent *bev UNUSED, void *arg UNUSED) {
    longjmp(escape, 1);
}

TEST(a_read_callback_can_leave_by_longjmp) {
    LEAKS("the abandoned loop still holds the bufferevent");
    set_up();
    connect_ends();
    on_read_call(&server, jump_out);
    send_text(&client, "jump");
    if (!setjmp(escape)) {
        event_base_dispatch(base);
        FAIL("the callback returned");
    }
    CHECK_EQ(received(&server), 4);
    send_text(&server, "still usable");
    CHECK_EQ(unsent(&server), 12);
}
