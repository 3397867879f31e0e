// Bytes that a buffer does not own: the program's memory, other buffers and files.
// test-backends: epoll
#include "buffers.h"

static const char memory[] = "borrowed";

static void check_cleanup(const void *data, size_t length, void *counter) {
    CHECK_EQ(data, memory);
    CHECK_EQ(length, 8);
    ++*(int *)counter;
}

TEST(a_reference_is_cleaned_up_with_its_last_byte) {
    struct evbuffer *buffer = evbuffer_new(), *other = evbuffer_new();
    int cleanups = 0;
    CHECK_EQ(evbuffer_add_reference(buffer, memory, 8, check_cleanup, &cleanups), 0);
    CHECK_EQ(evbuffer_pullup(buffer, -1), memory);
    evbuffer_drain(buffer, 3);
    evbuffer_prepend(buffer, "<", 1);
    evbuffer_add(buffer, ">", 1);
    evbuffer_add_buffer(other, buffer);
    evbuffer_free(buffer);
    CHECK_STR(contents(other), "<rowed>");
    evbuffer_drain(other, 5);
    CHECK_EQ(cleanups, 0);
    evbuffer_drain(other, 1);
    CHECK_EQ(cleanups, 1);
    evbuffer_free(other);
    CHECK_EQ(cleanups, 1);
}

TEST(an_empty_reference_is_cleaned_up_once_but_not_inside_the_call_that_adds_it) {
    struct evbuffer *buffer = buffer_of("a");
    int cleanups = 0;
    CHECK_EQ(evbuffer_add_reference(buffer, NULL, 0, count_cleanup, &cleanups), 0);
    CHECK_EQ(cleanups, 0);
    CHECK_EQ(evbuffer_add_reference(buffer, "", 0, count_cleanup, &cleanups), 0);
    evbuffer_add(buffer, "b", 1);
    CHECK_STR(contents(buffer), "ab");
    evbuffer_free(buffer);
    CHECK_EQ(cleanups, 2);
}

TEST(a_buffer_reference_keeps_the_bytes_as_they_were) {
    struct evbuffer *source = buffer_of("shared "), *copy = evbuffer_new();
    int cleanups = 0;
    evbuffer_add_reference(source, memory, 8, check_cleanup, &cleanups);
    CHECK_EQ(evbuffer_add_buffer_reference(copy, source), 0);
    CHECK_EQ(evbuffer_pullup(copy, 7), evbuffer_pullup(source, 7));
    CHECK_EQ(evbuffer_add_buffer_reference(source, copy), -1);
    evbuffer_drain(source, 4);
    evbuffer_prepend(source, "XXXX", 4);
    CHECK_STR(contents(source), "XXXXed borrowed");
    evbuffer_free(source);
    evbuffer_add(copy, "!", 1);
    CHECK_STR(contents(copy), "shared borrowed!");
    CHECK_EQ(cleanups, 0);
    evbuffer_free(copy);
    CHECK_EQ(cleanups, 1);
}

static void count_segment_cleanup(const struct evbuffer_file_segment *segment, int flags, void *counter) {
    CHECK(segment);
    CHECK(flags & EVBUF_FS_CLOSE_ON_FREE);
    ++*(int *)counter;
}

TEST(a_segment_reaches_a_socket_by_every_method_and_outlives_its_handle) {
    const unsigned methods[] = {0, EVBUF_FS_DISABLE_MMAP, EVBUF_FS_DISABLE_SENDFILE | EVBUF_FS_DISABLE_LOCKING,
                                EVBUF_FS_DISABLE_SENDFILE | EVBUF_FS_DISABLE_MMAP};
    static char text[5011];
    memset(text, '.', 5000);
    strcpy(text + 5000, "0123456789");
    for (size_t i = 0; i < 2 * COUNT(methods); i++) {
        int fd = file_of(text), sockets[2], cleanups = 0;
        char received[16] = "";
        struct evbuffer *buffer = buffer_of("<");
        struct evbuffer_file_segment *segment =
            evbuffer_file_segment_new(fd, 5001, 8, methods[i / 2] | EVBUF_FS_CLOSE_ON_FREE);
        CHECK(segment);
        evbuffer_file_segment_add_cleanup_cb(segment, count_segment_cleanup, &cleanups);
        CHECK_EQ((i % 2 ? evbuffer_set_flags : evbuffer_clear_flags)(buffer, EVBUFFER_FLAG_DRAINS_TO_FD), 0);
        CHECK_EQ(evbuffer_add_file_segment(buffer, segment, 2, 3), 0);
        CHECK_EQ(evbuffer_add_file_segment(buffer, segment, 5, -1), 0);
        evbuffer_add(buffer, ">", 1);
        evbuffer_file_segment_free(segment);
        socket_pair(sockets);
        CHECK_EQ(evbuffer_write_atmost(buffer, sockets[0], 1), 1);
        evbuffer_drain(buffer, 1);
        CHECK_EQ(cleanups, 0);
        while (evbuffer_get_length(buffer))
            CHECK_GT(evbuffer_write(buffer, sockets[0]), 0);
        CHECK_EQ(cleanups, 1);
        CHECK(!is_open(fd));
        CHECK_EQ(read_all(sockets[1], received, 7), 7);
        CHECK_STR(received, "<45678>");
        evbuffer_free(buffer);
    }
}

TEST(a_segment_leaves_its_descriptor_open_and_in_place) {
    int fd = file_of("0123456789");
    struct evbuffer *buffer = evbuffer_new();
    struct evbuffer_file_segment *segment = evbuffer_file_segment_new(fd, 0, -1, EVBUF_FS_DISABLE_MMAP);
    lseek(fd, 4, SEEK_SET);
    CHECK_EQ(evbuffer_add_file_segment(buffer, segment, 0, -1), 0);
    CHECK_STR(contents(buffer), "0123456789");
    evbuffer_file_segment_free(segment);
    evbuffer_free(buffer);
    CHECK_EQ(lseek(fd, 0, SEEK_CUR), 4);
}

TEST(a_bad_range_or_descriptor_is_refused) {
    int fd = file_of("0123456789");
    const unsigned linear = EVBUF_FS_DISABLE_SENDFILE | EVBUF_FS_DISABLE_MMAP;
    CHECK_EQ(evbuffer_file_segment_new(fd, -1, 1, 0), NULL);
    CHECK_EQ(evbuffer_file_segment_new(fd, 0, -2, 0), NULL);
    CHECK_EQ(evbuffer_file_segment_new(fd, INT64_MAX, 2, 0), NULL);
    CHECK_EQ(evbuffer_file_segment_new(fd, 0, 11, linear), NULL);
    CHECK_EQ(evbuffer_file_segment_new(999, 0, -1, 0), NULL);
}

TEST(a_length_of_minus_one_means_the_rest_of_the_file) {
    DIFFERS("the offset is taken off the length, and an empty file adds nothing");
    struct evbuffer *buffer = evbuffer_new();
    CHECK_EQ(evbuffer_add_file(buffer, file_of(""), 0, -1), 0);
    CHECK_EQ(evbuffer_add_file(buffer, file_of("0123456789"), 7, -1), 0);
    CHECK_STR(contents(buffer), "789");
    evbuffer_free(buffer);
}

TEST(a_failed_addition_leaves_the_file_with_the_caller) {
    DIFFERS("a failed call releases neither the descriptor nor the segment");
    int fd = file_of("0123456789");
    struct evbuffer *buffer = evbuffer_new();
    struct evbuffer_file_segment *segment = evbuffer_file_segment_new(fd, 0, -1, EVBUF_FS_CLOSE_ON_FREE);
    CHECK_EQ(evbuffer_add_file_segment(buffer, segment, 5, 6), -1);
    CHECK_EQ(evbuffer_add_file_segment(buffer, segment, -1, 1), -1);
    evbuffer_freeze(buffer, 0);
    CHECK_EQ(evbuffer_add_file(buffer, fd, 0, -1), -1);
    CHECK(is_open(fd));
    evbuffer_file_segment_free(segment);
    CHECK(!is_open(fd));
    evbuffer_free(buffer);
}

TEST(bytes_meant_for_sendfile_can_still_be_read) {
    DIFFERS("they are loaded when something looks at them");
    struct evbuffer *buffer = evbuffer_new(), *other = evbuffer_new();
    evbuffer_set_flags(buffer, EVBUFFER_FLAG_DRAINS_TO_FD);
    CHECK_EQ(evbuffer_add_file(buffer, file_of("one\ntwo\n"), 0, -1), 0);
    CHECK_EQ(evbuffer_add_buffer_reference(other, buffer), 0);
    CHECK_EQ(evbuffer_add_buffer(other, buffer), 0);
    CHECK_EQ(evbuffer_remove_buffer(other, buffer, 10), 10);
    CHECK_EQ(evbuffer_search(other, "two", 3, NULL).pos, 2);
    CHECK_STR(contents(buffer), "one\ntwo\non");
    evbuffer_free(buffer);
    evbuffer_free(other);
}

TEST(write_atmost_limits_sendfile) {
    DIFFERS("the limit holds for every kind of extent");
    struct evbuffer *buffer = evbuffer_new();
    int sockets[2];
    socket_pair(sockets);
    evbuffer_set_flags(buffer, EVBUFFER_FLAG_DRAINS_TO_FD);
    CHECK_EQ(evbuffer_add_file(buffer, file_of("0123456789"), 0, -1), 0);
    CHECK_EQ(evbuffer_write_atmost(buffer, sockets[0], 4), 4);
    CHECK_STR(contents(buffer), "456789");
    evbuffer_free(buffer);
}

TEST(a_buffer_reference_may_follow_an_empty_extent) {
    DIFFERS("the reference uses the extent after freeing it");
    struct evbuffer *source = buffer_of("shared| bytes"), *copy = evbuffer_new();
    CHECK_EQ(evbuffer_expand(copy, 100), 0);
    CHECK_EQ(evbuffer_add_buffer_reference(copy, source), 0);
    evbuffer_add(copy, "!", 1);
    CHECK_STR(contents(copy), "shared bytes!");
    evbuffer_free(source);
    evbuffer_free(copy);
}
