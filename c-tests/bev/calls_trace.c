/* Seeded random calls on each kind of bufferevent. Every callback and result is printed. */
#include "streams.h"

enum { ROUNDS = 60, STEPS = 60 };

static char letters[64];

/* A filter that can go on again does so here, while the reference's waits for more data. */
static void drop_what_waits_for_the_filter(struct bufferevent *bev, short ways) {
    struct bufferevent *under = bufferevent_get_underlying(bev);
    if (under && ways & EV_READ)
        evbuffer_drain(under->input, input_length(under));
    if (under && ways & EV_WRITE)
        evbuffer_drain(bev->output, output_length(bev));
}

static void show_read(struct bufferevent *bev, void *name) {
    size_t length = input_length(bev), high = bev->wm_read.high;
    printf("  %s read %zu\n", (char *)name, length);
    drop_what_waits_for_the_filter(bev, EV_READ);
    /* Always get below the high mark: the libraries retry a full input at different rates. */
    evbuffer_drain(bev->input, high && length >= high ? length : length / 2);
}

static void show_write(struct bufferevent *bev, void *name) {
    printf("  %s write %zu\n", (char *)name, output_length(bev));
}

static void show_event(struct bufferevent *bev, short what, void *name) {
    printf("  %s event %x, enabled %d\n", (char *)name, what, bev->enabled);
}

static struct bufferevent *shown(struct bufferevent *bev, const char *name) {
    CHECK(bev);
    bufferevent_setcb(bev, show_read, show_write, show_event, (void *)name);
    return bev;
}

static enum bufferevent_filter_result in_sevens(struct evbuffer *from, struct evbuffer *to,
                                                ev_ssize_t limit, enum bufferevent_flush_mode mode,
                                                void *name) {
    printf("  %s filter %zu, limit %zd, mode %d\n", (char *)name, evbuffer_get_length(from), limit,
           mode);
    int moved = evbuffer_remove_buffer(from, to, limit < 0 || limit > 7 ? 7 : (size_t)limit);
    return moved > 0 ? BEV_OK : BEV_NEED_MORE;
}

static int some_options(void) {
    return BEV_OPT_CLOSE_ON_FREE | (rng_below(2) ? BEV_OPT_DEFER_CALLBACKS : 0);
}

static struct bufferevent *filtered(struct bufferevent *under, const char *name) {
    return shown(bufferevent_filter_new(under, in_sevens, in_sevens, some_options(), NULL,
                                        (void *)name),
                 name);
}

/* The reference's last flush of a pair stops at a high mark that is not reached yet. */
static void lift_high_marks_of_the_pair(struct bufferevent *bev) {
    struct bufferevent *partner = bufferevent_pair_get_partner(bev);
    if (partner) {
        bufferevent_setwatermark(bev, EV_READ, 0, 0);
        bufferevent_setwatermark(partner, EV_READ, 0, 0);
    } else if (bufferevent_get_underlying(bev)) {
        lift_high_marks_of_the_pair(bufferevent_get_underlying(bev));
    }
}

static void random_call(struct bufferevent *bev) {
    short ways = (short)((1 + rng_below(3)) * EV_READ);
    unsigned size = rng_below(sizeof letters), call = rng_below(10);
    printf("%s call %u, ways %d, size %u\n", (char *)bev->cbarg, call, ways, size);
    switch (call) {
    case 0:
    case 1:
        drop_what_waits_for_the_filter(bev, ways);
        CHECK_EQ(bufferevent_enable(bev, ways), 0);
        break;
    case 2:
        CHECK_EQ(bufferevent_disable(bev, ways), 0);
        break;
    case 3:
    case 4:
        CHECK_EQ(bufferevent_write(bev, letters, size), 0);
        break;
    case 5:
        evbuffer_drain(bev->input, size);
        break;
    case 6:
        bufferevent_setwatermark(bev, ways, size / 4, size % 2 ? size : 0);
        break;
    case 7:
        if (size % 3 == BEV_FINISHED)
            lift_high_marks_of_the_pair(bev);
        printf("  flushed %d\n", bufferevent_flush(bev, ways, size % 3));
        break;
    case 8:
        bufferevent_trigger(bev, ways, size % 2 ? BEV_TRIG_DEFER_CALLBACKS : 0);
        break;
    default:
        bufferevent_trigger_event(bev, BEV_EVENT_TIMEOUT, size % 2 ? BEV_TRIG_DEFER_CALLBACKS : 0);
    }
}

static void show_state(struct bufferevent *bev) {
    printf("  %s has %zu in, %zu out, enabled %d, pending %d\n", (char *)bev->cbarg,
           input_length(bev), output_length(bev), bev->enabled,
           event_pending(&bev->ev_read, EV_READ, NULL) |
               event_pending(&bev->ev_write, EV_WRITE, NULL));
}

static void run_everything(void) {
    for (int i = 0; i < 3; i++)
        event_base_loop(base, EVLOOP_NONBLOCK);
}

static void trace_socket(bool filter) {
    int peer;
    open_base();
    struct bufferevent *bev = shown(stream_to(&peer, some_options()), "a");
    if (filter)
        bev = filtered(bev, "a");
    for (int step = 0; step < STEPS; step++) {
        /* When both directions are due at once, their order is the poller's choice. */
        bool unread = recv(bufferevent_getfd(bev), letters, 1, MSG_PEEK) > 0;
        if (unread)
            bufferevent_enable(bev, EV_READ);
        else if (rng_below(4) == 0)
            write_all(peer, letters, 1 + rng_below(sizeof letters));
        else
            random_call(bev);
        show_state(bev);
        run_everything();
        printf("  the peer got %zu\n", discard_from(peer));
    }
    close(peer);
    bufferevent_disable(bev, EV_WRITE);
    bufferevent_enable(bev, EV_READ);
    run_everything();
    finish(bev);
}

static void trace_pair(bool filter) {
    struct bufferevent *pair[2];
    open_base();
    CHECK_EQ(bufferevent_pair_new(base, some_options(), pair), 0);
    shown(pair[0], "a");
    pair[1] = filter ? filtered(pair[1], "b") : shown(pair[1], "b");
    for (int step = 0; step < STEPS; step++) {
        random_call(pair[rng_below(2)]);
        if (rng_below(2))
            run_everything();
        show_state(pair[0]);
        show_state(pair[1]);
    }
    bufferevent_free(pair[0]);
    finish(pair[1]);
}

TEST(random_calls_on_sockets) {
    for (int round = 0; round < ROUNDS; round++)
        trace_socket(false);
}

TEST(random_calls_on_filtered_sockets) {
    for (int round = 0; round < ROUNDS; round++)
        trace_socket(true);
}

TEST(random_calls_on_pairs) {
    for (int round = 0; round < ROUNDS; round++)
        trace_pair(false);
}

TEST(random_calls_on_filtered_pairs) {
    for (int round = 0; round < ROUNDS; round++)
        trace_pair(true);
}
