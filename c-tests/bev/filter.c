/* Filtering bufferevents. */
#include "allocations.h"
#include "streams.h"

#include <ctype.h>

static struct bufferevent *under;
static int peer;

/* Passes on up to four bytes a call, in capitals. */
static enum bufferevent_filter_result shout(struct evbuffer *from, struct evbuffer *to,
                                            ev_ssize_t limit, enum bufferevent_flush_mode mode,
                                            void *context) {
    char text[4];
    (void)context;
    if (mode != BEV_NORMAL)
        jot("%s:mode(%ld) ", "filter", (long)mode);
    int count = evbuffer_remove(from, text, limit < 0 || limit > 4 ? 4 : (size_t)limit);
    for (int i = 0; i < count; i++)
        text[i] = (char)toupper(text[i]);
    evbuffer_add(to, text, (size_t)count);
    return count ? BEV_OK : BEV_NEED_MORE;
}

static void free_context(void *name) {
    jot("%s:freed(%ld) ", (const char *)name, 0L);
}

static struct bufferevent *start(bufferevent_filter_cb filter, int options) {
    open_base();
    under = stream_to(&peer, 0);
    return journalled(bufferevent_filter_new(under, filter, filter, options, free_context, "f"),
                      "f");
}

TEST(both_directions_pass_through_the_filter) {
    struct bufferevent *bev = start(shout, BEV_OPT_CLOSE_ON_FREE);
    CHECK(bufferevent_get_underlying(bev) == under);
    CHECK_EQ(bufferevent_getfd(bev), bufferevent_getfd(under));
    queue_text(bev, "outbound");
    CHECK_JOURNAL("f:write(0) ");
    write_text(peer, "inbound");
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_STR(received(peer), "OUTBOUND");
    CHECK_EQ(input_length(under), 0);
    bufferevent_enable(bev, EV_READ);
    settle();
    CHECK_JOURNAL("f:read(7) ");
    CHECK_STR(take_input(bev), "INBOUND");
    finish(bev);
    CHECK_JOURNAL("f:freed(0) ");
}

TEST(a_missing_filter_passes_data_unchanged) {
    struct bufferevent *bev = start(NULL, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_enable(bev, EV_READ);
    queue_text(bev, "out");
    write_text(peer, "in");
    settle();
    CHECK_STR(received(peer), "out");
    CHECK_STR(take_input(bev), "in");
    CHECK(bufferevent_filter_new(NULL, NULL, NULL, 0, NULL, NULL) == NULL);
    finish(bev);
}

TEST(the_underlying_high_mark_limits_output) {
    struct bufferevent *bev = start(shout, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setwatermark(under, EV_WRITE, 0, 6);
    queue_text(bev, "abcdefghij");
    CHECK_EQ(output_length(under), 6);
    settle();
    CHECK_STR(received(peer), "ABCDEFGHIJ");
    CHECK_JOURNAL("f:write(0) ");
    finish(bev);
}

TEST(input_held_at_the_high_mark_follows_once_there_is_room) {
    struct bufferevent *bev = start(shout, BEV_OPT_CLOSE_ON_FREE);
    bev->readcb = NULL;
    bufferevent_setwatermark(bev, EV_READ, 0, 6);
    bufferevent_enable(bev, EV_READ);
    write_text(peer, "abcdefghij");
    settle();
    CHECK_STR(take_input(bev), "ABCDEF");
    settle();
    CHECK_STR(take_input(bev), "GHIJ");
    finish(bev);
}

static void take_all(struct bufferevent *bev, void *name) {
    jot_read(bev, name);
    evbuffer_drain(bev->input, input_length(bev));
}

TEST(data_that_waits_for_a_filter_moves_once_the_filter_can_go_on) {
    DIFFERS("the reference waits for more data");
    int far;
    open_base();
    struct bufferevent *bev =
        bufferevent_filter_new(stream_to(&far, 0), NULL, NULL, BEV_OPT_CLOSE_ON_FREE, NULL, NULL);
    bufferevent_setcb(bev, take_all, NULL, NULL, "f");
    bufferevent_disable(bev, EV_WRITE);
    bufferevent_setwatermark(bev, EV_READ, 0, 4);
    queue_text(bev, "held");
    write_text(far, "0123456789");
    bufferevent_enable(bev, EV_READ | EV_WRITE);
    settle();
    CHECK_JOURNAL("f:read(4) f:read(4) f:read(2) ");
    CHECK_STR(received(far), "held");
    finish(bev);
}

TEST(a_flush_reaches_the_filter_even_with_nothing_to_pass) {
    struct bufferevent *bev = start(shout, BEV_OPT_CLOSE_ON_FREE);
    CHECK_EQ(bufferevent_flush(bev, EV_READ | EV_WRITE, BEV_FINISHED), 0);
    CHECK_JOURNAL("filter:mode(2) filter:mode(2) ");
    bufferevent_disable(bev, EV_WRITE);
    queue_text(bev, "abc");
    CHECK_EQ(output_length(under), 0);
    CHECK_EQ(bufferevent_flush(bev, EV_WRITE, BEV_FLUSH), 1);
    CHECK_EQ(output_length(under), 3);
    finish(bev);
}

TEST(events_of_the_underlying_stream_are_passed_up) {
    struct bufferevent *bev = start(shout, BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS);
    bufferevent_enable(bev, EV_READ);
    write_text(peer, "bye");
    shutdown(peer, SHUT_WR);
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_JOURNAL("f:read(3) f:event(11) ");
    finish(bev);
}

TEST(a_borrowed_stream_outlives_its_filter) {
    bufferevent_free(start(shout, 0));
    settle();
    CHECK_JOURNAL("f:freed(0) ");
    CHECK(under->readcb == NULL);
    bufferevent_enable(journalled(under, "a"), EV_READ);
    write_text(peer, "plain");
    settle();
    CHECK_STR(take_input(under), "plain");
    finish(under);
}

TEST(filters_stack) {
    struct bufferevent *bev = start(shout, BEV_OPT_CLOSE_ON_FREE);
    int fd = bufferevent_getfd(bev);
    for (int i = 0; i < 5; i++)
        bev = bufferevent_filter_new(bev, NULL, NULL, BEV_OPT_CLOSE_ON_FREE, NULL, NULL);
    bufferevent_enable(bev, EV_READ);
    queue_text(bev, "down");
    write_text(peer, "up");
    settle();
    CHECK_STR(received(peer), "DOWN");
    CHECK_STR(take_input(bev), "UP");
    finish(bev);
    CHECK(!is_open(fd));
}

static struct bufferevent *due_a_write;

static void write_once(void) {
    struct bufferevent *bev = due_a_write;
    due_a_write = NULL;
    if (bev)
        queue_text(bev, "second");
}

TEST(a_filter_waits_for_a_buffer_whose_allocation_was_interrupted) {
    DIFFERS("the reference does not promise this");
    meddle_in_allocations(write_once, 1);
    struct bufferevent *bev = due_a_write = start(shout, BEV_OPT_CLOSE_ON_FREE);
    queue_text(under, "first ");
    settle();
    CHECK_STR(received(peer), "first SECOND");
    finish(bev);
}
