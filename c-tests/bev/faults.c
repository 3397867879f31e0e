/* Streams under failed allocations and system calls, and what an exchange costs. */
// test-backends: epoll
#include "faults.h"
#include "streams.h"

static char message[20000];
static size_t echoed;
static bool failed;
static struct bufferevent *server;

static void on_trouble(struct bufferevent *bev UNUSED, short what, void *arg UNUSED) {
    if (what == BEV_EVENT_CONNECTED)
        return;
    failed = true;
    event_base_loopbreak(base);
}

static void echo(struct bufferevent *bev, void *arg UNUSED) {
    CHECK_EQ(bufferevent_write_buffer(bev, bev->input), 0);
}

static void check_echo(struct bufferevent *bev, void *arg UNUSED) {
    char got[sizeof message];
    size_t count = bufferevent_read(bev, got, sizeof got);
    CHECK_LE(echoed + count, sizeof message);
    CHECK_MEM(got, message + echoed, count);
    if ((echoed += count) == sizeof message)
        event_base_loopbreak(base);
}

static bool serve(struct bufferevent *bev) {
    server = bev;
    if (!bev)
        return false;
    bufferevent_setcb(bev, echo, NULL, on_trouble, NULL);
    bufferevent_setwatermark(bev, EV_READ, 0, 15000);
    return bufferevent_enable(bev, EV_READ) == 0;
}

static void on_accept(struct evconnlistener *listener UNUSED, int fd,
                      struct sockaddr *address UNUSED, int length UNUSED, void *arg UNUSED) {
    if (!serve(bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE)))
        on_trouble(NULL, BEV_EVENT_ERROR, NULL);
    if (!server)
        close(fd);
}

/* Sends the message through a filter on `under`, and frees both ends. Either the echo arrives
 * whole, or a call or the event callback reports the fault. */
static void exchange(struct bufferevent *under, bool ready) {
    struct bufferevent *client =
        bufferevent_filter_new(under, NULL, NULL, BEV_OPT_CLOSE_ON_FREE, NULL, NULL);
    rng_fill(message, sizeof message);
    if (client)
        bufferevent_setcb(client, check_echo, NULL, on_trouble, NULL);
    failed = !ready || !client || bufferevent_set_timeouts(client, MS(60000), NULL) != 0 ||
             bufferevent_enable(client, EV_READ) != 0 ||
             bufferevent_write(client, message, sizeof message) != 0;
    if (!failed && event_base_dispatch(base) != 0)
        failed = true;
    CHECK(failed ? allocation_failed() || !fault_is_harmless() : echoed == sizeof message);
    if (client || under)
        bufferevent_free(client ? client : under);
    if (server)
        bufferevent_free(server);
}

static void over_tcp(void) {
    struct sockaddr_in address = loopback_address(0);
    if (!(base = event_base_new()))
        return;
    struct evconnlistener *listener = evconnlistener_new_bind(
        base, on_accept, NULL, LEV_OPT_CLOSE_ON_FREE, -1, (void *)&address, sizeof address);
    struct bufferevent *bev = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    struct ev_token_bucket_cfg *cfg = ev_token_bucket_cfg_new(9000, 9000, 9000, 9000, MS(1));
    struct bufferevent_rate_limit_group *group =
        cfg ? bufferevent_rate_limit_group_new(base, cfg) : NULL;
    exchange(bev, listener && bev && group && bufferevent_set_rate_limit(bev, cfg) == 0 &&
                      bufferevent_add_to_rate_limit_group(bev, group) == 0 &&
                      connect_to(bev, evconnlistener_get_fd(listener)) == 0);
    if (listener)
        evconnlistener_free(listener);
    event_base_loop(base, EVLOOP_NONBLOCK);
    if (group)
        bufferevent_rate_limit_group_free(group);
    if (cfg)
        ev_token_bucket_cfg_free(cfg);
    event_base_free(base);
}

static void over_a_pair(void) {
    struct bufferevent *pair[2] = {NULL, NULL};
    if (!(base = event_base_new()))
        return;
    bool ready = bufferevent_pair_new(base, 0, pair) == 0 && serve(pair[1]);
    exchange(pair[0], ready);
    event_base_free(base);
}

TEST(a_connection_survives_any_failed_allocation) { sweep_allocations(over_tcp); }
TEST(a_connection_survives_running_out_of_memory) { sweep_exhaustion(over_tcp); }
TEST(a_connection_survives_any_failed_system_call) { sweep_system_calls(over_tcp); }
TEST(a_pair_survives_any_failed_allocation) { sweep_allocations(over_a_pair); }

TEST(an_interrupted_call_is_repeated_without_a_word) {
    int peer;
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    fail_calls("write", EINTR, 2);
    queue_text(bev, "out");
    settle();
    fail_calls("read", EINTR, 2);
    bufferevent_enable(bev, EV_READ);
    write_text(peer, "in");
    settle();
    CHECK_JOURNAL("a:write(0) a:read(2) ");
    CHECK_STR(received(peer), "out");
    finish(bev);
}

static void ignore_write(struct bufferevent *bev UNUSED, void *arg UNUSED) {}

TEST(an_echo_is_one_read_and_one_write_and_leaves_the_pollers_set_alone) {
    DIFFERS("the reference asks for room before it writes");
    int peer;
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    bufferevent_setcb(bev, echo, ignore_write, NULL, NULL);
    bufferevent_set_timeouts(bev, MS(60000), MS(60000));
    bufferevent_enable(bev, EV_READ);
    for (int round = 0; round < 20; round++) {
        long before = calls_made("");
        write_text(peer, "ping");
        event_base_loop(base, EVLOOP_ONCE);
        event_base_loop(base, EVLOOP_ONCE);
        CHECK_STR(received(peer), "ping");
        /* Each call of the loop polls once. */
        CHECK_EQ(calls_made("") - before, 4);
    }
    finish(bev);
}

TEST(a_write_timeout_that_once_ran_adds_no_calls_to_later_echoes) {
    DIFFERS("the reference asks for room before it writes");
    int peer;
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    bufferevent_setcb(bev, echo, NULL, NULL, NULL);
    bufferevent_set_timeouts(bev, MS(60000), MS(60000));
    bufferevent_enable(bev, EV_READ);
    queue_zeroes(bev, 1 << 20);
    while (output_length(bev) > 0) {
        settle();
        discard_from(peer);
    }
    long before = calls_made("");
    write_text(peer, "ping");
    event_base_loop(base, EVLOOP_ONCE);
    event_base_loop(base, EVLOOP_ONCE);
    CHECK_EQ(calls_made("") - before, 4);
    CHECK_STR(received(peer), "ping");
    finish(bev);
}

TEST(enabling_an_empty_output_costs_nothing_without_a_write_callback) {
    DIFFERS("the reference asks for room that nobody waits for");
    int peer;
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    bufferevent_setcb(bev, NULL, NULL, NULL, NULL);
    long before = calls_made("epoll_ctl");
    bufferevent_enable(bev, EV_WRITE);
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_EQ(calls_made("epoll_ctl"), before);
    finish(bev);
}

TEST(an_idle_connection_is_one_small_block) {
    DIFFERS("the reference allocates each buffer apart");
    int peer;
    track_allocations();
    open_base();
    long before = live_bytes(), allocations = allocation_count();
    struct bufferevent *bev = stream_to(&peer, 0);
    CHECK_EQ(allocation_count() - allocations, 1);
    CHECK_LE(live_bytes() - before, 660);
    bufferevent_setcb(bev, echo, NULL, NULL, NULL);
    bufferevent_enable(bev, EV_READ);
    settle();
    before = live_bytes();
    write_text(peer, "ping");
    settle();
    CHECK_STR(received(peer), "ping");
    CHECK_EQ(live_bytes(), before);
    finish(bev);
}
