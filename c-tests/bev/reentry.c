/* Every kind of callback does something drastic, in seeded random order. */
#include "allocations.h"
#include "streams.h"

enum { SLOTS = 8 };

static struct bufferevent *slots[SLOTS];
static struct bufferevent_rate_limit_group *group;
static struct ev_token_bucket_cfg *cfg;
static struct evconnlistener *listener;
static int budget, contexts, calls, accepted;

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

static void vacate(struct bufferevent **slot) {
    struct bufferevent *bev = *slot;
    *slot = NULL;
    if (bev)
        bufferevent_free(bev);
}

/* A hook may have filled the slot while `bev` was made. */
static void install(struct bufferevent **slot, struct bufferevent *bev) {
    CHECK(bev);
    evbuffer_add_cb(rng_below(2) ? bev->input : bev->output, on_change, NULL);
    while (*slot)
        vacate(slot);
    *slot = bev;
    bufferevent_setcb(bev, on_data, on_data, on_event, slot);
}

static void on_accept(struct evconnlistener *acceptor, int fd, struct sockaddr *address UNUSED,
                      int length UNUSED, void *arg UNUSED) {
    CHECK(acceptor == listener);
    accepted++;
    install(&slots[rng_below(SLOTS)], bufferevent_socket_new(base, fd, some_options()));
    meddle();
}

static void replace_listener(bool wanted) {
    struct sockaddr_in address = loopback_address(0);
    struct evconnlistener *fresh = NULL, *old;
    if (wanted)
        CHECK(fresh = evconnlistener_new_bind(base, on_accept, NULL, LEV_OPT_CLOSE_ON_FREE, -1,
                                              (struct sockaddr *)&address, sizeof address));
    old = listener;
    listener = fresh;
    if (old)
        evconnlistener_free(old);
}

static void dial_from(struct bufferevent **slot) {
    struct bufferevent *bev = bufferevent_socket_new(base, -1, some_options());
    REQUIRE_EQ(connect_to(bev, evconnlistener_get_fd(listener)), 0);
    install(slot, bev);
}

static void connect_slots(struct bufferevent **one, struct bufferevent **other) {
    struct bufferevent *pair[2];
    int ends[2];
    if (rng_below(2)) {
        REQUIRE_EQ(bufferevent_pair_new(base, some_options(), pair), 0);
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
        if (rng_below(8) == 0)
            dial_from(slot);
        else if (slots[index ^ 1])
            vacate(&slots[index ^ 1]);
        else
            connect_slots(slot, &slots[index ^ 1]);
        return;
    }
    switch (rng_below(19)) {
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
    case 13:
        if (rng_below(8) == 0)
            replace_listener(true);
        else if (rng_below(4) == 0)
            evconnlistener_disable(listener);
        else
            evconnlistener_enable(listener);
        break;
    case 14:
        bufferevent_incref(bev);
        meddle();
        bufferevent_decref(bev);
        break;
    case 15:
        bufferevent_priority_set(bev, (int)rng_below(3));
        break;
    default:
        bufferevent_enable(bev, ways);
    }
}

static void play(int rounds) {
    int descriptors = open_descriptors();
    cfg = ev_token_bucket_cfg_new(20, 40, 20, 40, MS(1));
    for (int round = 0; round < rounds; round++) {
        open_base();
        event_base_priority_init(base, 3);
        replace_listener(true);
        group = bufferevent_rate_limit_group_new(base, cfg);
        for (budget = 400; budget > 0;) {
            meddle();
            CHECK_GE(event_base_loop(base, EVLOOP_NONBLOCK | EVLOOP_ONCE), 0);
        }
        replace_listener(false);
        for (int i = 0; i < SLOTS; i++)
            vacate(&slots[i]);
        settle();
        bufferevent_rate_limit_group_free(group);
        event_base_free(base);
        CHECK_EQ(contexts, 0);
    }
    ev_token_bucket_cfg_free(cfg);
    CHECK_GT(calls, rounds * 400);
    CHECK_GT(accepted, 0);
    CHECK_EQ(open_descriptors(), descriptors);
    libevent_global_shutdown();
    CHECK_EQ(live_blocks(), 0);
}

TEST(callbacks_may_free_rebuild_and_call_back_in) {
    DIFFERS("the reference does not survive every such call");
    track_allocations();
    play(under_valgrind() ? 20 : 100);
}

TEST(allocation_hooks_may_free_rebuild_and_call_back_in) {
    DIFFERS("the reference does not promise this");
    meddle_in_allocations(meddle, 4);
    play(under_valgrind() ? 20 : 100);
}
