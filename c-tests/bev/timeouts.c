/* Read and write timeouts. */
#include "streams.h"

/* The reference's coarse clock may fire this much early. */
enum { EARLY = 10 };

static int peer;

static struct bufferevent *start(long read_millis, long write_millis) {
    struct timeval reading = millis(read_millis), writing = millis(write_millis);
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    REQUIRE_EQ(bufferevent_set_timeouts(bev, &reading, &writing), 0);
    return bev;
}

static long long read_deadline(struct bufferevent *bev) {
    struct timeval at;
    CHECK(event_pending(&bev->ev_read, EV_TIMEOUT, &at));
    return at.tv_sec * 1000LL + at.tv_usec / 1000;
}

TEST(silence_times_out_and_disables_reading) {
    double started = now_ms();
    struct bufferevent *bev = start(30, 0);
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_JOURNAL("");
    bufferevent_enable(bev, EV_READ);
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_JOURNAL("a:event(41) ");
    CHECK(now_ms() - started >= 30 - EARLY);
    CHECK_EQ(bev->enabled, EV_WRITE);
    finish(bev);
}

TEST(data_and_enabling_each_restart_the_read_timeout) {
    struct bufferevent *bev = start(60000, 0);
    bufferevent_enable(bev, EV_READ);
    long long first = read_deadline(bev);
    usleep(30000);
    write_text(peer, "x");
    settle();
    long long second = read_deadline(bev);
    usleep(30000);
    bufferevent_enable(bev, EV_READ);
    CHECK(second >= first + 30 - EARLY && read_deadline(bev) >= second + 30 - EARLY);
    finish(bev);
}

TEST(a_cleared_timeout_stays_cleared) {
    struct bufferevent *bev = start(5, 0);
    bufferevent_enable(bev, EV_READ);
    bufferevent_set_timeouts(bev, NULL, NULL);
    write_text(peer, "x");
    run_for(25);
    CHECK_JOURNAL("a:read(1) ");
    CHECK_EQ(event_pending(&bev->ev_read, EV_READ | EV_TIMEOUT, NULL), EV_READ);
    finish(bev);
}

TEST(a_timeout_cleared_while_disabled_does_not_return) {
    struct bufferevent *bev = start(5, 0);
    bufferevent_enable(bev, EV_READ);
    bufferevent_disable(bev, EV_READ);
    bufferevent_set_timeouts(bev, NULL, NULL);
    bufferevent_enable(bev, EV_READ);
    write_text(peer, "x");
    run_for(25);
    DIFFERS("the reference brings the old timeout back after the next read");
    CHECK_JOURNAL("a:read(1) ");
    finish(bev);
}

TEST(only_a_stuck_write_times_out) {
    struct bufferevent *bev = start(0, 20);
    queue_text(bev, "x");
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_JOURNAL("a:write(0) ");
    queue_zeroes(bev, 2 << 20);
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_JOURNAL("a:event(42) ");
    CHECK_EQ(bev->enabled, 0);
    finish(bev);
}

TEST(a_full_input_does_not_time_out) {
    struct bufferevent *bev = start(20, 0);
    bev->readcb = NULL;
    bufferevent_setwatermark(bev, EV_READ, 0, 1);
    write_text(peer, "x");
    bufferevent_enable(bev, EV_READ);
    run_for(40);
    CHECK_JOURNAL("");
    take_input(bev);
    event_base_dispatch(base);
    CHECK_JOURNAL("a:event(41) ");
    finish(bev);
}

TEST(a_common_timeout_serves_as_a_timeout) {
    struct timeval delay = millis(10);
    struct bufferevent *bev = start(0, 0);
    bufferevent_set_timeouts(bev, event_base_init_common_timeout(base, &delay), NULL);
    bufferevent_enable(bev, EV_READ);
    run_until_called();
    CHECK_JOURNAL("a:event(41) ");
    finish(bev);
}

TEST(pairs_and_filters_time_out) {
    for (int filtered = 0; filtered < 2; filtered++) {
        struct timeval reading = millis(30), writing = millis(10);
        struct bufferevent *pair[2];
        open_base();
        CHECK_EQ(bufferevent_pair_new(base, 0, pair), 0);
        struct bufferevent *bev = pair[0];
        if (filtered)
            bev = bufferevent_filter_new(bev, NULL, NULL, BEV_OPT_CLOSE_ON_FREE, NULL, NULL);
        queue_text(bev, "unread");
        journalled(bev, "a");
        bufferevent_set_timeouts(bev, NULL, &writing);
        bufferevent_enable(bev, EV_READ | EV_WRITE);
        event_base_dispatch(base);
        CHECK_JOURNAL("a:event(42) ");
        bufferevent_set_timeouts(bev, &reading, &writing);
        event_base_dispatch(base);
        CHECK_JOURNAL("a:event(41) ");
        CHECK_EQ(bev->enabled, 0);
        bufferevent_free(pair[1]);
        finish(bev);
    }
}
