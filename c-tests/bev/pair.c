/* Pairs of bufferevents that talk without a socket. */
#include "streams.h"

static struct bufferevent *a, *b;

static void start(void) {
    struct bufferevent *pair[2];
    open_base();
    REQUIRE_EQ(bufferevent_pair_new(base, 0, pair), 0);
    a = journalled(pair[0], "a");
    b = journalled(pair[1], "b");
}

static void end(void) {
    bufferevent_free(a);
    finish(b);
}

TEST(a_pair_has_no_descriptor_priority_or_other_base) {
    start();
    CHECK(bufferevent_pair_get_partner(a) == b && bufferevent_pair_get_partner(b) == a);
    CHECK_EQ(bufferevent_getfd(a), -1);
    CHECK_EQ(bufferevent_setfd(a, 0), -1);
    CHECK_EQ(bufferevent_priority_set(a, 0), -1);
    CHECK_EQ(bufferevent_base_set(base, a), -1);
    end();
}

TEST(data_moves_at_once_and_callbacks_come_from_the_loop) {
    start();
    queue_text(a, "one");
    CHECK_EQ(input_length(b), 0);
    bufferevent_enable(b, EV_READ);
    queue_text(a, "two");
    CHECK_EQ(input_length(b), 6);
    CHECK_JOURNAL("");
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_JOURNAL("b:read(6) a:write(0) ");
    CHECK_EQ(evbuffer_add(b->input, "x", 1), -1);
    end();
}

TEST(the_high_mark_holds_data_back_until_a_flush) {
    start();
    b->readcb = NULL;
    bufferevent_setwatermark(b, EV_READ, 0, 3);
    bufferevent_enable(b, EV_READ);
    queue_text(a, "0123456789");
    CHECK_STR(take_input(b), "012");
    CHECK_EQ(bufferevent_flush(a, EV_WRITE, BEV_NORMAL), 0);
    CHECK_EQ(input_length(b), 3);
    CHECK_EQ(bufferevent_flush(a, EV_WRITE, BEV_FLUSH), 0);
    CHECK_STR(take_input(b), "3456789");
    end();
}

TEST(finishing_is_an_end_of_file_for_the_partner) {
    start();
    queue_text(a, "bye");
    bufferevent_flush(a, EV_WRITE, BEV_FINISHED);
    settle();
    CHECK_JOURNAL("b:read(3) b:event(11) a:write(0) ");
    bufferevent_flush(a, EV_READ, BEV_FINISHED);
    settle();
    CHECK_JOURNAL("a:read(0) b:write(0) b:event(12) ");
    end();
}

TEST(a_freed_partner_is_gone_without_a_word) {
    start();
    bufferevent_enable(b, EV_READ);
    bufferevent_free(b);
    CHECK(bufferevent_pair_get_partner(a) == NULL);
    queue_text(a, "x");
    CHECK_EQ(bufferevent_flush(a, EV_WRITE, BEV_FINISHED), -1);
    settle();
    CHECK_JOURNAL("");
    finish(a);
}
