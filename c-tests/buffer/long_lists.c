// Jobs so long that they meet the time limit only in linear time.
// test-backends: epoll
#include "buffers.h"

enum { MOST = 200000 };

static int job_size(void) {
    return under_valgrind() ? 2000 : MOST;
}

TEST(cursors_far_apart_each_walk_a_long_buffer) {
    static const char digits[] = "0123456789";
    struct evbuffer *buffer = evbuffer_new();
    int count = job_size();
    for (int i = 0; i < count; i++)
        evbuffer_add_reference(buffer, digits + i % 10, 1, NULL, NULL);
    struct evbuffer_ptr cursors[4];
    for (int i = 0; i < 4; i++)
        cursors[i] = position_in(buffer, (size_t)((3 - i) * count / 4));
    for (int step = 0; step < count; step++) {
        struct evbuffer_ptr *cursor = &cursors[step % 4];
        char byte;
        CHECK_EQ(evbuffer_copyout_from(buffer, cursor, &byte, 1), 1);
        CHECK_EQ(byte, digits[cursor->pos % 10]);
        CHECK_EQ(evbuffer_ptr_set(buffer, cursor, 1, EVBUFFER_PTR_ADD), 0);
    }
    evbuffer_free(buffer);
}

static void count_call(UNUSED struct evbuffer *buffer, UNUSED const struct evbuffer_cb_info *info, void *calls) {
    ++*(int *)calls;
}

TEST(many_callbacks_are_removed_oldest_first) {
    static struct evbuffer_cb_entry *entries[MOST];
    struct evbuffer *buffer = evbuffer_new();
    int count = job_size(), calls = 0;
    for (int i = 0; i < count; i++)
        entries[i] = evbuffer_add_cb(buffer, count_call, &calls);
    for (int i = 0; i < count - 3; i++) {
        CHECK_EQ(evbuffer_cb_clear_flags(buffer, entries[i], EVBUFFER_CB_ENABLED), 0);
        CHECK_EQ(evbuffer_remove_cb_entry(buffer, entries[i]), 0);
    }
    evbuffer_add(buffer, "x", 1);
    CHECK_EQ(calls, 3);
    evbuffer_free(buffer);
}

TEST(the_front_is_copied_after_each_of_many_segments) {
    struct evbuffer *buffer = buffer_of("head");
    struct evbuffer_file_segment *segment = evbuffer_file_segment_new(file_of("file"), 0, -1, 0);
    evbuffer_set_flags(buffer, EVBUFFER_FLAG_DRAINS_TO_FD);
    for (int i = job_size(); i > 0; i--) {
        char head[4];
        CHECK_EQ(evbuffer_add_file_segment(buffer, segment, 0, -1), 0);
        CHECK_EQ(evbuffer_copyout(buffer, head, 4), 4);
    }
    evbuffer_file_segment_free(segment);
    evbuffer_free(buffer);
}
