/* Token buckets, for one bufferevent and for groups. */
#include "streams.h"

static int peer;

/* The tick is so long that no test sees a refill. */
static struct ev_token_bucket_cfg *allowance(size_t reading, size_t writing) {
    struct timeval tick = {2000000, 0};
    return ev_token_bucket_cfg_new(reading, 3 * reading, writing, 3 * writing, &tick);
}

static struct ev_token_bucket_cfg *every_10_millis(size_t bytes) {
    struct timeval tick = millis(10);
    return ev_token_bucket_cfg_new(bytes, bytes, bytes, bytes, &tick);
}

TEST(impossible_rates_are_refused) {
    CHECK(ev_token_bucket_cfg_new(0, 1, 1, 1, NULL) == NULL);
    CHECK(ev_token_bucket_cfg_new(1, 1, 2, 1, NULL) == NULL);
    CHECK(ev_token_bucket_cfg_new(1, (size_t)EV_RATE_LIMIT_MAX + 1, 1, 1, NULL) == NULL);
    DIFFERS("a tick under a millisecond is refused, not divided by");
    struct timeval tick = {0, 999};
    CHECK(ev_token_bucket_cfg_new(1, 1, 1, 1, &tick) == NULL);
}

TEST(a_bucket_starts_with_one_tick_and_is_cut_to_a_new_burst) {
    struct ev_token_bucket_cfg *first = allowance(100, 200), *second = allowance(10, 500);
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    CHECK_EQ(bufferevent_get_read_limit(bev), EV_SSIZE_MAX);
    CHECK_EQ(bufferevent_set_rate_limit(bev, first), 0);
    CHECK(bufferevent_get_token_bucket_cfg(bev) == first);
    CHECK_EQ(bufferevent_get_read_limit(bev), 100);
    CHECK_EQ(bufferevent_get_max_to_write(bev), 200);
    bufferevent_set_rate_limit(bev, second);
    CHECK_EQ(bufferevent_get_read_limit(bev), 30);
    CHECK_EQ(bufferevent_get_write_limit(bev), 200);
    bufferevent_set_rate_limit(bev, NULL);
    CHECK_EQ(bufferevent_get_write_limit(bev), EV_SSIZE_MAX);
    CHECK(bufferevent_get_token_bucket_cfg(bev) == NULL);
    finish(bev);
    ev_token_bucket_cfg_free(first);
    ev_token_bucket_cfg_free(second);
}

TEST(an_empty_bucket_pauses_until_it_is_refilled_or_removed) {
    struct ev_token_bucket_cfg *cfg = allowance(3, 4);
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    bufferevent_set_rate_limit(bev, cfg);
    bufferevent_enable(bev, EV_READ);
    write_text(peer, "0123456789");
    queue_text(bev, "0123456789");
    settle();
    CHECK_STR(take_input(bev), "012");
    CHECK_STR(received(peer), "0123");
    CHECK_EQ(bufferevent_decrement_read_limit(bev, 5), 0);
    CHECK_EQ(bufferevent_get_read_limit(bev), -5);
    CHECK_EQ(bufferevent_get_max_to_read(bev), 0);
    bufferevent_decrement_read_limit(bev, -7);
    bufferevent_decrement_write_limit(bev, -1);
    settle();
    CHECK_STR(take_input(bev), "34");
    CHECK_STR(received(peer), "4");
    bufferevent_set_rate_limit(bev, NULL);
    settle();
    CHECK_STR(take_input(bev), "56789");
    CHECK_STR(received(peer), "56789");
    finish(bev);
    ev_token_bucket_cfg_free(cfg);
}

TEST(ticks_pace_a_long_write) {
    struct ev_token_bucket_cfg *cfg = every_10_millis(100);
    double started = now_ms();
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    bufferevent_set_rate_limit(bev, cfg);
    queue_zeroes(bev, 800);
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_EQ(discard_from(peer), 800);
    CHECK(now_ms() - started >= 50);
    finish(bev);
    ev_token_bucket_cfg_free(cfg);
}

TEST(a_group_shares_its_bucket_and_counts_its_bytes) {
    struct ev_token_bucket_cfg *cfg = allowance(100, 200);
    ev_uint64_t read, written;
    int other_peer;
    open_base();
    struct bufferevent_rate_limit_group *group = bufferevent_rate_limit_group_new(base, cfg);
    struct bufferevent *bev = stream_to(&peer, 0), *other = stream_to(&other_peer, 0);
    ev_token_bucket_cfg_free(cfg);
    CHECK_EQ(bufferevent_add_to_rate_limit_group(bev, group), 0);
    CHECK_EQ(bufferevent_get_max_to_write(bev), 200);
    bufferevent_add_to_rate_limit_group(other, group);
    CHECK_EQ(bufferevent_get_max_to_write(bev), 100);
    CHECK_EQ(bufferevent_get_max_to_read(bev), 64);
    CHECK_EQ(bufferevent_rate_limit_group_set_min_share(group, 1000), 0);
    CHECK_EQ(bufferevent_get_max_to_read(bev), 100);
    CHECK_EQ(bufferevent_rate_limit_group_set_min_share(group, (size_t)-1), -1);

    queue_zeroes(bev, 1000);
    queue_zeroes(other, 1000);
    settle();
    CHECK_EQ(discard_from(peer) + discard_from(other_peer), 200);
    CHECK_EQ(bufferevent_rate_limit_group_get_write_limit(group), 0);
    bufferevent_rate_limit_group_decrement_write(group, -100);
    settle();
    bufferevent_rate_limit_group_get_totals(group, &read, &written);
    CHECK(read == 0 && written == 300);
    bufferevent_rate_limit_group_reset_totals(group);
    bufferevent_rate_limit_group_get_totals(group, NULL, &written);
    CHECK_EQ(written, 0);

    bufferevent_rate_limit_group_decrement_read(group, 150);
    CHECK_EQ(bufferevent_rate_limit_group_get_read_limit(group), -50);
    CHECK_EQ(event_pending(&bev->ev_read, EV_READ, NULL), 0);
    CHECK_EQ(bufferevent_remove_from_rate_limit_group(bev), 0);
    bufferevent_free(other);
    settle();
    CHECK_EQ(output_length(bev), 0);
    bufferevent_rate_limit_group_free(group);
    finish(bev);
}

TEST(a_new_group_rate_cuts_the_bucket_to_its_burst) {
    struct ev_token_bucket_cfg *first = allowance(100, 200), *second = allowance(10, 500);
    open_base();
    struct bufferevent_rate_limit_group *group = bufferevent_rate_limit_group_new(base, first);
    CHECK_EQ(bufferevent_rate_limit_group_set_cfg(group, NULL), -1);
    CHECK_EQ(bufferevent_rate_limit_group_set_cfg(group, second), 0);
    CHECK_EQ(bufferevent_rate_limit_group_get_read_limit(group), 30);
    CHECK_EQ(bufferevent_rate_limit_group_get_write_limit(group), 200);
    bufferevent_rate_limit_group_free(group);
    ev_token_bucket_cfg_free(first);
    ev_token_bucket_cfg_free(second);
    event_base_free(base);
}

TEST(every_member_of_a_tight_group_gets_its_turn) {
    enum { MEMBERS = 6 };
    struct ev_token_bucket_cfg *cfg = every_10_millis(128);
    struct bufferevent *members[MEMBERS];
    double started = now_ms();
    open_base();
    struct bufferevent_rate_limit_group *group = bufferevent_rate_limit_group_new(base, cfg);
    for (int i = 0; i < MEMBERS; i++) {
        members[i] = stream_to(&peer, 0);
        bufferevent_add_to_rate_limit_group(members[i], group);
        queue_zeroes(members[i], 100000);
    }
    for (int i = 0; i < MEMBERS; i++)
        while (output_length(members[i]) == 100000)
            event_base_loop(base, EVLOOP_ONCE);
    ev_uint64_t written;
    bufferevent_rate_limit_group_get_totals(group, NULL, &written);
    CHECK((double)written <= ((now_ms() - started) / 10 + 3) * 128);
    for (int i = 0; i < MEMBERS; i++)
        bufferevent_free(members[i]);
    settle();
    bufferevent_rate_limit_group_free(group);
    ev_token_bucket_cfg_free(cfg);
    event_base_free(base);
}
