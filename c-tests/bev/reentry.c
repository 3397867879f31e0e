/* Every kind of callback does something drastic, in seeded random order. */
#include "streams.h"

enum { SLOTS = 8 };

static struct bufferevent *slots[SLOTS];
static struct bufferevent_rate_limit_group *group;
static struct ev_token_bucket_cfg *cfg;
static int budget, contexts, calls;

static void meddle(void);

static void on_data(struct bufferevent *bev, void *slot) {
    CHECK(*(struct bufferevent **)slot == bev);
    evbuffer_drain(bev->input, input_length(bev));
    meddle();
}

static void on_event(struct bufferevent *bev, short what UNUSED, void *slot) {
    on_data(bev, slot);
}

static void on_change(struct evbuffer *buffer UNUSED, const struct evbuffer_cb_info *info UNUSED,
                      void *arg UNUSED) {
    meddle();
}

static enum bufferevent_filter_result pass(struct evbuffer *from, struct evbuffer *to,
                                           ev_ssize_t limit UNUSED,
                                           enum bufferevent_flush_mode mode UNUSED,
                                           void *context UNUSED) {
    evbuffer_add_buffer(to, from);
    meddle();
    return BEV_OK;
}

static void on_context_freed(void *context UNUSED) {
    contexts--;
    meddle();
}

static void on_release(const void *data UNUSED, size_t length UNUSED, void *arg UNUSED) {
    meddle();
}

static int some_options(void) {
    return BEV_OPT_CLOSE_ON_FREE | (rng_below(2) ? BEV_OPT_DEFER_CALLBACKS : 0);
}

static void install(struct bufferevent **slot, struct bufferevent *bev) {
    CHECK(bev);
    *slot = bev;
    bufferevent_setcb(bev, on_data, on_data, on_event, slot);
    evbuffer_add_cb(rng_below(2) ? bev->input : bev->output, on_change, NULL);
}

static void vacate(struct bufferevent **slot) {
    struct bufferevent *bev = *slot;
    *slot = NULL;
    if (bev)
        bufferevent_free(bev);
}

static void connect_slots(struct bufferevent **one, struct bufferevent **other) {
    struct bufferevent *pair[2];
    int ends[2];
    if (rng_below(2)) {
        CHECK_EQ(bufferevent_pair_new(base, some_options(), pair), 0);
    } else {
        socket_pair(ends);
        pair[0] = bufferevent_socket_new(base, ends[0], some_options());
        pair[1] = bufferevent_socket_new(base, ends[1], some_options());
    }
    install(one, pair[0]);
    install(other, pair[1]);
}

static void meddle(void) {
    calls++;
    if (budget <= 0)
        return;
    budget--;
    unsigned index = rng_below(SLOTS);
    struct bufferevent **slot = &slots[index], *bev = *slot;
    short ways = (short)((1 + rng_below(3)) * EV_READ);
    if (!bev) {
        if (slots[index ^ 1])
            vacate(&slots[index ^ 1]);
        else
            connect_slots(slot, &slots[index ^ 1]);
        return;
    }
    switch (rng_below(16)) {
    case 0:
        vacate(slot);
        break;
    case 1:
        contexts++;
        *slot = NULL;
        install(slot, bufferevent_filter_new(bev, pass, pass, some_options(), on_context_freed, 0));
        break;
    case 2:
        bufferevent_disable(bev, ways);
        break;
    case 3:
        bufferevent_flush(bev, ways, rng_below(3));
        break;
    case 4:
        bufferevent_trigger(bev, ways, 0);
        break;
    case 5:
        bufferevent_setwatermark(bev, ways, 0, rng_below(8));
        break;
    case 6:
        bufferevent_set_timeouts(bev, &(struct timeval){0, 1}, NULL);
        break;
    case 7:
        bufferevent_add_to_rate_limit_group(bev, group);
        break;
    case 8:
        bufferevent_set_rate_limit(bev, rng_below(2) ? cfg : NULL);
        break;
    case 9:
        event_base_loopbreak(base);
        break;
    case 10:
        evbuffer_add_reference(bev->output, "reference", 9, on_release, NULL);
        break;
    case 11:
    case 12:
        bufferevent_write(bev, "some bytes", 10);
        break;
    default:
        bufferevent_enable(bev, ways);
    }
}

TEST(callbacks_may_free_rebuild_and_call_back_in) {
    DIFFERS("the reference does not survive every such call");
    int descriptors = open_descriptors();
    cfg = ev_token_bucket_cfg_new(20, 40, 20, 40, MS(1));
    for (int round = 0; round < 150; round++) {
        open_base();
        group = bufferevent_rate_limit_group_new(base, cfg);
        for (budget = 400; budget > 0; event_base_loop(base, EVLOOP_NONBLOCK | EVLOOP_ONCE))
            meddle();
        for (int i = 0; i < SLOTS; i++)
            vacate(&slots[i]);
        settle();
        bufferevent_rate_limit_group_free(group);
        event_base_free(base);
        CHECK_EQ(contexts, 0);
    }
    ev_token_bucket_cfg_free(cfg);
    CHECK_GT(calls, 150 * 400);
    CHECK_EQ(open_descriptors(), descriptors);
}
