// Reading from and writing to descriptors.
// test-backends: epoll
#include "buffers.h"

TEST(read_reports_data_then_would_block_then_the_end) {
    struct evbuffer *buffer = buffer_of("old ");
    int sockets[2];
    socket_pair(sockets);
    write_text(sockets[0], "new bytes");
    CHECK_EQ(evbuffer_read(buffer, sockets[1], 0), 0);
    CHECK_EQ(evbuffer_read(buffer, sockets[1], 3), 3);
    CHECK_EQ(evbuffer_read(buffer, sockets[1], -1), 6);
    CHECK_EQ(evbuffer_read(buffer, sockets[1], -1), -1);
    CHECK_EQ(errno, EAGAIN);
    close(sockets[0]);
    CHECK_EQ(evbuffer_read(buffer, sockets[1], -1), 0);
    CHECK_EQ(evbuffer_read(buffer, 999, -1), -1);
    CHECK_EQ(errno, EBADF);
    CHECK_STR(contents(buffer), "old new bytes");
    evbuffer_free(buffer);
}

TEST(a_datagram_of_4096_bytes_is_read_whole_whatever_the_buffer_holds) {
    static char datagram[4096];
    struct evbuffer *buffer = buffer_of("x");
    int sockets[2];
    CHECK_EQ(socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets), 0);
    for (int i = 0; i < 200; i++) {
        int length = i % 2 ? 4096 : 1 + (int)rng_below(4096);
        CHECK_EQ(write(sockets[0], datagram, length), length);
        CHECK_EQ(evbuffer_read(buffer, sockets[1], -1), length);
    }
    evbuffer_free(buffer);
}

TEST(write_sends_extents_together_and_drains_what_went) {
    struct evbuffer *buffer = buffer_of("ab|cd|ef");
    int sockets[2];
    char received[8] = "";
    socket_pair(sockets);
    CHECK_EQ(evbuffer_write_atmost(buffer, sockets[0], 0), -1);
    CHECK_EQ(evbuffer_write_atmost(buffer, sockets[0], 3), 3);
    CHECK_EQ(evbuffer_write(buffer, 999), -1);
    CHECK_EQ(errno, EBADF);
    CHECK_STR(contents(buffer), "def");
    CHECK_EQ(evbuffer_write(buffer, sockets[0]), 3);
    CHECK_EQ(evbuffer_write(buffer, sockets[0]), -1);
    CHECK_EQ(read(sockets[1], received, sizeof received), 6);
    CHECK_STR(received, "abcdef");
    evbuffer_free(buffer);
}

TEST(megabytes_in_many_extents_survive_short_writes) {
    static char bytes[3 << 20];
    struct evbuffer *sender = evbuffer_new(), *receiver = evbuffer_new();
    int sockets[2];
    socket_pair(sockets);
    rng_fill(bytes, sizeof bytes);
    for (size_t at = 0; at < sizeof bytes; at += 768)
        evbuffer_add_reference(sender, bytes + at, 768, NULL, NULL);
    while (evbuffer_get_length(receiver) < sizeof bytes) {
        CHECK(evbuffer_write(sender, sockets[0]) > 0 || errno == EAGAIN || !evbuffer_get_length(sender));
        CHECK_GT(evbuffer_read(receiver, sockets[1], rng_below(3) ? -1 : 1 + (int)rng_below(9000)), 0);
    }
    CHECK_MEM(evbuffer_pullup(receiver, -1), bytes, sizeof bytes);
    evbuffer_free(sender);
    evbuffer_free(receiver);
}

TEST(a_read_never_brings_more_than_4096_bytes) {
    struct evbuffer *buffer = evbuffer_new();
    int zeros = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 16; i++)
        CHECK_EQ(evbuffer_read(buffer, zeros, i % 2 ? -1 : 65536), 4096);
    close(zeros);
    evbuffer_free(buffer);
}
