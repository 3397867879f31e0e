/* Low and high watermarks. */
#include "streams.h"

static int peer, calls;

static struct bufferevent *reading_between(size_t low, size_t high) {
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    bufferevent_setwatermark(bev, EV_READ, low, high);
    bufferevent_enable(bev, EV_READ);
    return bev;
}

TEST(watermarks_read_back_one_direction_at_a_time) {
    struct bufferevent *bev = reading_between(1, 2);
    size_t low, high;
    bufferevent_setwatermark(bev, EV_WRITE, 3, 4);
    CHECK_EQ(bufferevent_getwatermark(bev, EV_READ, &low, &high), 0);
    CHECK(low == 1 && high == 2 && bev->wm_write.low == 3 && bev->wm_write.high == 4);
    CHECK_EQ(bufferevent_getwatermark(bev, EV_WRITE, NULL, NULL), 0);
    CHECK_EQ(bufferevent_getwatermark(bev, EV_READ | EV_WRITE, &low, &high), -1);
    finish(bev);
}

TEST(the_read_callback_waits_for_the_low_mark) {
    struct bufferevent *bev = reading_between(5, 0);
    write_text(peer, "abcd");
    settle();
    CHECK_JOURNAL("");
    write_text(peer, "e");
    settle();
    CHECK_JOURNAL("a:read(5) ");
    finish(bev);
}

TEST(reading_pauses_at_the_high_mark_until_there_is_room) {
    struct bufferevent *bev = reading_between(0, 4);
    bev->readcb = NULL;
    write_text(peer, "0123456789");
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_EQ(bev->enabled, EV_READ | EV_WRITE);
    CHECK_EQ(event_pending(&bev->ev_read, EV_READ, NULL), 0);
    CHECK_STR(take_input(bev), "0123");
    settle();
    CHECK_EQ(input_length(bev), 4);
    bufferevent_setwatermark(bev, EV_READ, 0, 0);
    settle();
    CHECK_STR(take_input(bev), "456789");
    finish(bev);
}

static void take_one_byte(struct bufferevent *bev, void *name) {
    jot_read(bev, name);
    evbuffer_drain(bev->input, 1);
}

TEST(a_callback_that_leaves_the_input_full_is_called_again) {
    struct bufferevent *bev = reading_between(0, 0);
    write_text(peer, "012345");
    settle();
    CHECK_JOURNAL("a:read(6) ");
    bufferevent_setwatermark(bev, EV_READ, 0, 4);
    bev->readcb = take_one_byte;
    bufferevent_trigger(bev, EV_READ, 0);
    settle();
    CHECK_JOURNAL("a:read(6) a:read(5) a:read(4) ");
    finish(bev);
}

static double started;

/* The time counts from the second call, by which the library has begun to count too. */
static void take_nothing_at_first(struct bufferevent *bev, void *arg) {
    static int seen;
    (void)arg;
    if (++seen <= 2)
        started = now_ms();
    calls += now_ms() - started > 40;
    if (now_ms() - started < 100)
        return;
    take_input(bev);
    event_base_loopbreak(base);
}

TEST(a_callback_that_takes_nothing_for_long_is_retried_without_spinning) {
    struct bufferevent *bev = reading_between(0, 4);
    bev->readcb = take_nothing_at_first;
    write_text(peer, "0123");
    CHECK_EQ(event_base_dispatch(base), 0);
    CHECK_EQ(input_length(bev), 0);
    DIFFERS("the retries back off");
    CHECK_LT(calls, 60);
    finish(bev);
}

static void poll_a_busy_device(struct bufferevent *bev, void *arg UNUSED) {
    if (++calls == 20)
        take_input(bev);
}

TEST(a_callback_that_takes_nothing_is_at_first_retried_at_once) {
    struct bufferevent *bev = reading_between(0, 4);
    bev->readcb = poll_a_busy_device;
    write_text(peer, "0123");
    started = now_ms();
    event_base_loop(base, EVLOOP_ONCE);
    CHECK(calls == 20 || now_ms() - started > 16);
    finish(bev);
}
