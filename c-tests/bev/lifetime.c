/* Freeing, reference counts, and leaving callbacks early. */
#include "streams.h"

#include <setjmp.h>

static int peer;

TEST(the_descriptor_closes_from_the_loop_and_output_is_dropped) {
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    int fd = bufferevent_getfd(bev);
    queue_text(bev, "unsent");
    bufferevent_free(bev);
    CHECK(is_open(fd));
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK(!is_open(fd));
    CHECK_STR(received(peer), "");
    CHECK_JOURNAL("");
    event_base_free(base);
}

TEST(freeing_the_base_closes_what_was_freed_before) {
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    int fd = bufferevent_getfd(bev);
    finish(bufferevent_filter_new(bev, NULL, NULL, BEV_OPT_CLOSE_ON_FREE, NULL, NULL));
    CHECK(!is_open(fd));
}

TEST(a_borrowed_descriptor_stays_open) {
    open_base();
    int fd = bound_socket();
    finish(bufferevent_socket_new(base, fd, 0));
    CHECK(is_open(fd));
}

TEST(a_reference_keeps_a_freed_bufferevent_writing_in_silence) {
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    int fd = bufferevent_getfd(bev);
    bufferevent_incref(bev);
    bufferevent_incref(bev);
    queue_text(bev, "last");
    bufferevent_free(bev);
    settle();
    CHECK_JOURNAL("");
    CHECK_STR(received(peer), "last");
    CHECK_EQ(bufferevent_decref(bev), 0);
    CHECK_EQ(bufferevent_decref(bev), 1);
    settle();
    CHECK(!is_open(fd));
    event_base_free(base);
}

static void free_self(struct bufferevent *bev, void *name) {
    bufferevent_free(bev);
    jot_read(bev, name);
}

TEST(freeing_in_a_callback_silences_those_that_were_due) {
    open_base();
    struct bufferevent *bev = stream_to(&peer, BEV_OPT_DEFER_CALLBACKS);
    int fd = bufferevent_getfd(bev);
    bev->readcb = free_self;
    bufferevent_trigger(bev, EV_READ | EV_WRITE, 0);
    bufferevent_trigger_event(bev, BEV_EVENT_EOF, 0);
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_JOURNAL("a:read(0) ");
    CHECK(!is_open(fd));
    event_base_free(base);
}

static void free_owner(struct evbuffer *buffer, const struct evbuffer_cb_info *info, void *bev) {
    (void)buffer;
    (void)info;
    bufferevent_free(bev);
}

TEST(a_buffer_callback_may_free_the_bufferevent) {
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    int fd = bufferevent_getfd(bev);
    evbuffer_add_cb(bev->input, free_owner, bev);
    bufferevent_enable(bev, EV_READ);
    write_text(peer, "x");
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_JOURNAL("");
    CHECK(!is_open(fd));
    event_base_free(base);
}

static jmp_buf landing;

static void jump_out(struct bufferevent *bev, void *arg) {
    (void)bev;
    (void)arg;
    longjmp(landing, 1);
}

TEST(a_callback_may_leave_by_longjmp) {
    static struct bufferevent *bev;
    LEAKS("the call that was left keeps its reference");
    open_base();
    bev = stream_to(&peer, 0);
    bev->readcb = jump_out;
    if (!setjmp(landing)) {
        bufferevent_trigger(bev, EV_READ, 0);
        CHECK(!"the callback returned");
    }
    journalled(bev, "a");
    bufferevent_enable(bev, EV_READ);
    write_text(peer, "x");
    settle();
    CHECK_JOURNAL("a:read(1) ");
}
