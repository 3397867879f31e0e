// Files past 4 GiB, which a 32-bit program reaches through ev_off_t.
// test-backends: epoll
#define _FILE_OFFSET_BITS 64
#include "harness.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>

static const ev_off_t FAR = (5LL << 30) + 7;

/* A sparse file that ends in "far away" at FAR. */
static int far_file(void) {
    if (sizeof(size_t) == 4)
        DIFFERS("a 32-bit reference refuses offsets past 4 GiB");
    int fd = fileno(tmpfile());
    REQUIRE_EQ(pwrite(fd, "far away", 8, FAR), 8);
    return fd;
}

TEST(the_end_of_a_huge_file_is_read) {
    const unsigned ways[] = {0, EVBUF_FS_DISABLE_SENDFILE, EVBUF_FS_DISABLE_SENDFILE | EVBUF_FS_DISABLE_MMAP};
    int fd = far_file();
    for (size_t i = 0; i < COUNT(ways); i++) {
        struct evbuffer *buffer = evbuffer_new();
        struct evbuffer_file_segment *segment = evbuffer_file_segment_new(fd, FAR, 8, ways[i]);
        CHECK(segment);
        CHECK_EQ(evbuffer_add_file_segment(buffer, segment, 4, -1), 0);
        CHECK_MEM(evbuffer_pullup(buffer, -1), "away", 4);
        evbuffer_file_segment_free(segment);
        evbuffer_free(buffer);
    }
}

TEST(the_end_of_a_huge_file_is_sent) {
    int ends[2];
    char got[9];
    REQUIRE_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    struct evbuffer *buffer = evbuffer_new();
    evbuffer_set_flags(buffer, EVBUFFER_FLAG_DRAINS_TO_FD);
    CHECK_EQ(evbuffer_add_file(buffer, far_file(), FAR, 8), 0);
    CHECK_EQ(evbuffer_write(buffer, ends[0]), 8);
    CHECK_EQ(read(ends[1], got, sizeof got), 8);
    CHECK_MEM(got, "far away", 8);
    evbuffer_free(buffer);
}

TEST(a_length_past_4_gib_is_never_cut_to_its_low_bits) {
    struct evbuffer *buffer = evbuffer_new();
    evbuffer_set_flags(buffer, EVBUFFER_FLAG_DRAINS_TO_FD);
    struct evbuffer_file_segment *segment = evbuffer_file_segment_new(far_file(), FAR, 8, 0);
    CHECK_EQ(evbuffer_add_file_segment(buffer, segment, 0, (4LL << 30) + 2), -1);
    /* The reference has freed the segment along with its refusal. */
    if (on_eventide())
        evbuffer_file_segment_free(segment);
    bool fits = sizeof(size_t) == 8;
    CHECK_EQ(evbuffer_add_file(buffer, far_file(), 0, -1), fits ? 0 : -1);
    CHECK_EQ(evbuffer_get_length(buffer), fits ? FAR + 8 : 0);
    evbuffer_free(buffer);
}

TEST(a_file_of_3_gib_fits_any_buffer) {
    const size_t size = (size_t)3 << 30;
    struct evbuffer *buffer = evbuffer_new();
    evbuffer_set_flags(buffer, EVBUFFER_FLAG_DRAINS_TO_FD);
    CHECK_EQ(evbuffer_add_file(buffer, far_file(), FAR + 8 - size, size), 0);
    CHECK_EQ(evbuffer_get_length(buffer), size);
    CHECK_EQ(evbuffer_drain(buffer, size - 8), 0);
    int ends[2];
    char got[9];
    REQUIRE_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    CHECK_EQ(evbuffer_write(buffer, ends[0]), 8);
    CHECK_EQ(read(ends[1], got, sizeof got), 8);
    CHECK_MEM(got, "far away", 8);
    evbuffer_free(buffer);
}

static void count_and_drop(struct bufferevent *reader, void *received) {
    struct evbuffer *input = bufferevent_get_input(reader);
    *(uint64_t *)received += evbuffer_get_length(input);
    evbuffer_drain(input, evbuffer_get_length(input));
    if (*(uint64_t *)received >= 1 << 20)
        event_base_loopbreak(bufferevent_get_base(reader));
}

TEST(a_stream_starts_on_a_file_of_3_gib) {
    const size_t size = (size_t)3 << 30;
    uint64_t received = 0;
    int ends[2];
    REQUIRE_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    struct event_base *base = event_base_new();
    struct bufferevent *writer = bufferevent_socket_new(base, ends[0], 0);
    struct bufferevent *reader = bufferevent_socket_new(base, ends[1], 0);
    bufferevent_setcb(reader, count_and_drop, NULL, NULL, &received);
    bufferevent_enable(reader, EV_READ);
    CHECK_EQ(evbuffer_add_file(bufferevent_get_output(writer), far_file(), 0, size), 0);
    CHECK_EQ(event_base_dispatch(base), 0);
    size_t sent = size - evbuffer_get_length(bufferevent_get_output(writer));
    CHECK(received >= 1 << 20 && sent >= received && sent < 1 << 30);
    bufferevent_free(writer);
    bufferevent_free(reader);
    event_base_free(base);
}
