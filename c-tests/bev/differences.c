/* Small differences from the reference, each with what both libraries do, and their bounds. */
#include "streams.h"

TEST(a_waiting_write_runs_before_a_read_that_was_enabled_after_it) {
    int peer;
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    write_text(peer, "x");
    queue_text(bev, "y");
    bufferevent_enable(bev, EV_READ);
    settle();
    CHECK_STR(received(peer), "y");
    CHECK_STR(journal, on_eventide() ? "a:write(0) a:read(1) " : "a:read(1) a:write(0) ");
    finish(bev);
}

TEST(an_idle_member_of_an_exhausted_group_still_times_out) {
    int peers[2];
    static char block[50000];
    open_base();
    struct ev_token_bucket_cfg *rate = ev_token_bucket_cfg_new(64, 64, 64, 64, MS(10));
    struct bufferevent_rate_limit_group *group = bufferevent_rate_limit_group_new(base, rate);
    struct bufferevent *busy = stream_to(&peers[0], 0), *idle = stream_to(&peers[1], 0);
    bufferevent_setcb(busy, NULL, NULL, NULL, NULL);
    bufferevent_setcb(idle, NULL, NULL, jot_event, "idle");
    CHECK_EQ(bufferevent_add_to_rate_limit_group(busy, group), 0);
    CHECK_EQ(bufferevent_add_to_rate_limit_group(idle, group), 0);
    write_all(peers[0], block, sizeof block);
    bufferevent_set_timeouts(idle, MS(50), NULL);
    bufferevent_enable(busy, EV_READ);
    bufferevent_enable(idle, EV_READ);
    DIFFERS("the reference starts the timeout again at every refill");
    RUN_UNTIL(journal[0]);
    CHECK_STR(journal, "idle:event(41) ");
    CHECK_LT(input_length(busy), sizeof block);
    bufferevent_remove_from_rate_limit_group(busy);
    bufferevent_remove_from_rate_limit_group(idle);
    bufferevent_rate_limit_group_free(group);
    ev_token_bucket_cfg_free(rate);
    bufferevent_free(idle);
    finish(busy);
}

static enum bufferevent_filter_result pass_once(struct evbuffer *from, struct evbuffer *to, UNUSED ev_ssize_t limit,
                                                UNUSED enum bufferevent_flush_mode mode, void *own) {
    static bool passed;
    if (passed)
        return BEV_ERROR;
    passed = true;
    evbuffer_add_buffer(to, from);
    queue_text(*(struct bufferevent **)own, "-");
    return BEV_OK;
}

TEST(a_filter_may_refuse_what_it_wrote_itself_without_an_error) {
    int peer;
    open_base();
    struct bufferevent *bev =
        bufferevent_filter_new(stream_to(&peer, 0), NULL, pass_once, BEV_OPT_CLOSE_ON_FREE, NULL, &bev);
    bufferevent_setcb(bev, NULL, NULL, jot_event, "a");
    queue_text(bev, "text");
    settle();
    CHECK_STR(received(peer), "text");
    CHECK_STR(journal, "");
    queue_text(bev, "more");
    settle();
    DIFFERS("the reference stalls and says nothing");
    CHECK_STR(journal, "a:event(22) ");
    finish(bev);
}
