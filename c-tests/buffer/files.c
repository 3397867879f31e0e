// Files that are large, or that change while a buffer holds them.
// test-backends: epoll
#include "allocations.h"
#include "buffers.h"

#include <event2/bufferevent.h>

enum { SIZE = 2500000, LINE = 1000 };
static char text[SIZE], got[SIZE + 2];

static int file_of_lines(size_t size) {
    for (size_t at = 0; at < size; at += LINE) {
        memset(text + at, 'a' + (int)(at / LINE % 26), LINE - 2);
        memcpy(text + at + LINE - 2, "\r\n", 2);
    }
    int fd = open(temp_file(text, size), O_RDWR);
    CHECK_GE(fd, 0);
    return fd;
}

static struct evbuffer *holding(int fd) {
    struct evbuffer *buffer = evbuffer_new();
    CHECK_EQ(evbuffer_add_file(buffer, fd, 0, -1), 0);
    return buffer;
}

TEST(every_call_that_needs_the_bytes_of_a_shortened_file_fails) {
    DIFFERS("the reference gets SIGBUS");
    int fd = file_of_lines(200 * LINE), sink = open("/dev/null", O_WRONLY);
    struct evbuffer *buffer = holding(fd);
    struct evbuffer_iovec extent;
    CHECK_EQ(ftruncate(fd, 10), 0);
    CHECK_EQ(evbuffer_copyout(buffer, got, 100), -1);
    CHECK_EQ(evbuffer_remove(buffer, got, 100), -1);
    CHECK_EQ(evbuffer_pullup(buffer, -1), NULL);
    CHECK_EQ(evbuffer_peek(buffer, -1, NULL, &extent, 1), -1);
    CHECK_EQ(evbuffer_search(buffer, "b", 1, NULL).pos, -1);
    CHECK_EQ(evbuffer_readln(buffer, NULL, EVBUFFER_EOL_LF), NULL);
    CHECK_EQ(evbuffer_write(buffer, sink), -1);
    CHECK_EQ(errno, EIO);
    CHECK_EQ(evbuffer_get_length(buffer), 200 * LINE);
    evbuffer_free(buffer);
}

TEST(bytes_that_the_program_was_shown_outlast_the_file) {
    DIFFERS("the reference gets SIGBUS");
    int fd = file_of_lines(200 * LINE);
    struct evbuffer *buffer = holding(fd);
    unsigned char *bytes = evbuffer_pullup(buffer, -1);
    CHECK_EQ(ftruncate(fd, 0), 0);
    CHECK_MEM(bytes, text, 200 * LINE);
    evbuffer_free(buffer);
}

TEST(a_huge_file_costs_only_what_is_looked_at) {
    track_allocations();
    int fd = file_of_lines(LINE);
    size_t size = sizeof size == 8 ? 8ULL << 30 : INT32_MAX;
    CHECK_EQ(ftruncate(fd, (off_t)size), 0);
    struct evbuffer *buffer = holding(fd), *other = evbuffer_new();
    struct evbuffer_ptr far = position_in(buffer, size / 8 * 5);
    struct evbuffer_iovec extent;
    CHECK_EQ(evbuffer_copyout_from(buffer, &far, got, 100), 100);
    CHECK_EQ(evbuffer_peek(buffer, 100, &far, &extent, 1), 1);
    CHECK_MEM(evbuffer_pullup(buffer, 100), text, 100);
    CHECK_EQ(evbuffer_remove_buffer(buffer, other, 8 << 20), 8 << 20);
    for (int i = 0; i < 100; i++)
        CHECK_EQ(evbuffer_remove(other, got, 50000), 50000);
    CHECK(!on_eventide() || live_bytes() < 2 << 20);
    evbuffer_free(buffer);
    evbuffer_free(other);
}

TEST(a_large_file_reads_the_same_by_every_call) {
    struct evbuffer *buffer = holding(file_of_lines(SIZE));
    struct evbuffer_iovec extents[8];
    for (size_t at = 0; at < 100 * LINE; at += LINE) {
        struct evbuffer_ptr from = position_in(buffer, at + 1);
        CHECK_EQ(evbuffer_search(buffer, text + at + LINE - 2, 900, &from).pos, at + LINE - 2);
        CHECK_EQ(evbuffer_search_eol(buffer, &from, NULL, EVBUFFER_EOL_ANY).pos, at + LINE - 2);
    }
    size_t at = 0, length;
    for (; at < 200 * LINE; at += LINE) {
        char *line = evbuffer_readln(buffer, &length, EVBUFFER_EOL_CRLF_STRICT);
        CHECK_EQ(length, LINE - 2);
        CHECK_MEM(line, text + at, length);
        free(line);
    }
    int count = evbuffer_peek(buffer, -1, NULL, NULL, 0);
    CHECK_EQ(evbuffer_peek(buffer, -1, NULL, extents, COUNT(extents)), count);
    for (int i = 0; i < count; at += extents[i++].iov_len)
        CHECK_MEM(extents[i].iov_base, text + at, extents[i].iov_len);
    CHECK_EQ(at, SIZE);
    evbuffer_free(buffer);
}

TEST(one_write_copies_a_whole_file_and_what_surrounds_it) {
    struct evbuffer *buffer = holding(file_of_lines(SIZE));
    int copy = open(temp_file("", 0), O_RDWR | O_APPEND);
    evbuffer_prepend(buffer, "<", 1);
    evbuffer_add(buffer, ">", 1);
    CHECK_EQ(evbuffer_write(buffer, copy), SIZE + 2);
    CHECK_EQ(pread(copy, got, sizeof got, 0), SIZE + 2);
    CHECK_MEM(got + 1, text, SIZE);
    evbuffer_free(buffer);
}

TEST(the_program_may_close_its_descriptor_once_a_segment_is_added) {
    for (size_t size = LINE; size <= 1000 * LINE; size *= 1000) {
        int fd = file_of_lines(size), before = open_descriptors();
        struct evbuffer *buffer = evbuffer_new();
        struct evbuffer_file_segment *segment = evbuffer_file_segment_new(fd, 0, -1, 0);
        CHECK_EQ(evbuffer_add_file_segment(buffer, segment, 0, -1), 0);
        evbuffer_file_segment_free(segment);
        close(fd);
        CHECK_EQ(evbuffer_remove(buffer, got, size), size);
        CHECK_MEM(got, text, size);
        CHECK_EQ(open_descriptors(), before - 1);
        evbuffer_free(buffer);
    }
}

TEST(a_segment_may_cover_bytes_that_are_yet_to_be_written) {
    int fd = file_of_lines(0);
    struct evbuffer *buffer = evbuffer_new();
    struct evbuffer_file_segment *segment = evbuffer_file_segment_new(fd, 0, 100, EVBUF_FS_DISABLE_SENDFILE);
    CHECK(segment);
    write_text(fd, "later");
    CHECK_EQ(evbuffer_add_file_segment(buffer, segment, 0, -1), 0);
    CHECK_EQ(evbuffer_remove(buffer, got, 5), 5);
    CHECK_MEM(got, "later", 5);
    evbuffer_file_segment_free(segment);
    evbuffer_free(buffer);
}

static void note_event(UNUSED struct bufferevent *stream, short what, void *heard) {
    *(short *)heard = what;
}

/* Sends a file that was added to a plain buffer, as evhttp's users do, and gives what the stream reported. */
static short send_through_a_stream(off_t shortened_to, size_t *received) {
    int fd = file_of_lines(500 * LINE), sockets[2];
    short heard = 0;
    socket_pair(sockets);
    struct event_base *base = event_base_new();
    struct bufferevent *stream = bufferevent_socket_new(base, sockets[0], BEV_OPT_CLOSE_ON_FREE);
    struct evbuffer *body = evbuffer_new(), *output = bufferevent_get_output(stream);
    struct evbuffer_file_segment *segment = evbuffer_file_segment_new(fd, 0, -1, 0);
    CHECK_EQ(evbuffer_add_file_segment(body, segment, 0, -1), 0);
    evbuffer_file_segment_free(segment);
    CHECK_EQ(ftruncate(fd, shortened_to), 0);
    close(fd);
    bufferevent_setcb(stream, NULL, NULL, note_event, &heard);
    evbuffer_add_buffer(output, body);
    for (*received = 0; !heard && evbuffer_get_length(output);) {
        event_base_loop(base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
        for (ssize_t count; (count = read(sockets[1], got + *received, SIZE - *received)) > 0;)
            *received += (size_t)count;
    }
    CHECK_MEM(got, text, *received);
    evbuffer_free(body);
    bufferevent_free(stream);
    event_base_free(base);
    return heard;
}

TEST(a_stream_sends_a_file_from_another_buffer_or_reports_that_it_was_shortened) {
    size_t received;
    CHECK_EQ(send_through_a_stream(500 * LINE, &received), 0);
    CHECK_EQ(received, 500 * LINE);
    DIFFERS("the reference sends zeros for the rest of the last page");
    CHECK_EQ(send_through_a_stream(500 * LINE - 1, &received), BEV_EVENT_WRITING | BEV_EVENT_ERROR);
    CHECK_LT(received, 500 * LINE);
}
