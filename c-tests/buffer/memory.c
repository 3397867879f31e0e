// Memory follows the bytes held, and addresses that the program was given stay good.
// test-backends: epoll
#include "allocations.h"
#include "buffers.h"

static char block[300000];

static struct evbuffer *after_a_burst(void) {
    struct evbuffer *buffer = evbuffer_new();
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = i % 100 == 79 ? '\n' : 'x';
    CHECK_EQ(evbuffer_add(buffer, block, sizeof block), 0);
    return buffer;
}

TEST(a_partial_line_does_not_keep_its_burst) {
    DIFFERS("the reference keeps the extent");
    track_allocations();
    for (int way = 0; way < 4; way++) {
        struct evbuffer *buffer = after_a_burst(), *other = evbuffer_new();
        while (evbuffer_get_length(buffer) > 20) {
            size_t count = evbuffer_get_length(buffer) == sizeof block ? 80 : 100;
            char line[100];
            if (way == 0) tracked_free(evbuffer_readln(buffer, NULL, EVBUFFER_EOL_LF));
            if (way == 1) evbuffer_drain(buffer, count);
            if (way == 2) evbuffer_remove(buffer, line, count);
            if (way == 3) evbuffer_remove_buffer(buffer, other, count);
        }
        evbuffer_free(other);
        CHECK_LT(live_bytes(), 1500);
        CHECK_STR(contents(buffer), "xxxxxxxxxxxxxxxxxxxx");
        evbuffer_free(buffer);
    }
}

TEST(a_backlog_of_small_messages_is_packed) {
    DIFFERS("the reference keeps an extent for each");
    track_allocations();
    for (size_t size = 20; size <= 2000; size *= 10) {
        struct evbuffer *backlog = evbuffer_new(), *message = evbuffer_new();
        int fds[2];
        socket_pair(fds);
        for (int i = 0; i < 2000; i++) {
            write_all(fds[1], block, size);
            CHECK_EQ(evbuffer_read(message, fds[0], -1), size);
            CHECK_EQ(evbuffer_add_buffer(backlog, message), 0);
        }
        CHECK_EQ(evbuffer_get_length(backlog), 2000 * size);
        CHECK_LT(live_bytes(), 2000 * size * 3 / 2 + 40000);
        evbuffer_free(backlog);
        evbuffer_free(message);
    }
}

TEST(small_commits_into_large_reservations_share_their_room) {
    track_allocations();
    struct evbuffer *buffer = evbuffer_new();
    for (int i = 0; i < 2000; i++) {
        struct evbuffer_iovec room;
        CHECK_EQ(evbuffer_reserve_space(buffer, 65480, &room, 1), 1);
        memset(room.iov_base, 'x', room.iov_len = 20);
        CHECK_EQ(evbuffer_commit_space(buffer, &room, 1), 0);
    }
    CHECK_LT(live_bytes(), 300000);
    evbuffer_free(buffer);
}

TEST(addresses_from_pullup_and_peek_outlast_drains_and_moves) {
    track_allocations();
    for (int peek = 0; peek < 2; peek++) {
        struct evbuffer *buffer = after_a_burst(), *backlog = after_a_burst();
        struct evbuffer_iovec extent = {peek ? NULL : evbuffer_pullup(buffer, 1), 0};
        if (peek) CHECK_EQ(evbuffer_peek(buffer, 1, NULL, &extent, 1), 1);
        evbuffer_drain(buffer, sizeof block - 20);
        evbuffer_add_buffer(backlog, buffer);
        CHECK_MEM(extent.iov_base, block, sizeof block);
        evbuffer_free(buffer);
        evbuffer_free(backlog);
    }
}

TEST(reserved_room_outlasts_drains_commits_and_moves) {
    track_allocations();
    struct evbuffer *buffer = after_a_burst(), *backlog = after_a_burst();
    struct evbuffer_iovec room;
    char last[3];
    CHECK_EQ(evbuffer_reserve_space(buffer, 3, &room, 1), 1);
    evbuffer_drain(buffer, sizeof block - 1);
    memcpy(room.iov_base, "old", room.iov_len = 3);
    CHECK_EQ(evbuffer_commit_space(buffer, &room, 1), 0);
    evbuffer_add_buffer(backlog, buffer);
    memcpy(room.iov_base, "new", 3);
    evbuffer_drain(backlog, sizeof block + 1);
    CHECK_EQ(evbuffer_remove(backlog, last, 3), 3);
    CHECK_MEM(last, "new", 3);
    evbuffer_free(buffer);
    evbuffer_free(backlog);
}

static long resident_kib(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*d %ld", &pages) == 1 && fclose(file) == 0);
    return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

TEST(a_large_buffer_goes_back_to_the_kernel_from_under_a_live_block) {
    DIFFERS("the reference leaves it to malloc, which keeps it");
    if (under_valgrind() || getenv("TEST_TOOL"))
        SKIP("it measures this machine's malloc");
    long before = resident_kib();
    struct evbuffer *body = evbuffer_new(), *piece = evbuffer_new();
    for (int i = 0; i < 700; i++)
        CHECK(evbuffer_add(piece, block, 60000) == 0 && evbuffer_add_buffer(body, piece) == 0);
    CHECK_EQ(evbuffer_add(piece, block, 60000), 0);
    CHECK_GT(resident_kib() - before, 30000);
    evbuffer_free(body);
    CHECK_LT(resident_kib() - before, 8000);
    evbuffer_free(piece);
}
