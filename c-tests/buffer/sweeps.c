// Failed allocations and system calls, and what an idle buffer holds.
// test-backends: epoll
#include "faults.h"
#include "random_calls.h"

static void make_random_calls(void) {
    release_line = tracked_free;
    like_reference = !on_eventide();
    start_random_calls(3);
    for (int call = 0; call < 200; call++)
        CHECK(random_call() >= 0 || allocation_failed());
    end_random_calls();
}

TEST(a_call_that_cannot_allocate_changes_nothing) {
    sweep_allocations(make_random_calls);
}

TEST(a_failed_call_changes_nothing_when_one_allocation_in_three_fails) {
    DIFFERS("a failed call changes nothing");
    track_allocations();
    release_line = tracked_free;
    start_random_calls(4);
    int failures = 0;
    for (int call = 0; call < (under_valgrind() ? 2000 : 20000); call++) {
        fail_allocations(1 + rng_below(3), 1);
        failures += random_call() < 0;
    }
    CHECK_GT(failures, 50);
    end_random_calls();
    CHECK_EQ(live_blocks(), 0);
}

static void count_change(struct evbuffer *buffer UNUSED, const struct evbuffer_cb_info *info, void *total) {
    *(size_t *)total += info->n_added;
}

static const char *path;

/* Sends memory and a file, by each method, through a socket. */
static void relay(void) {
    static const unsigned methods[] = {0, EVBUF_FS_DISABLE_SENDFILE,
                                       EVBUF_FS_DISABLE_SENDFILE | EVBUF_FS_DISABLE_MMAP};
    struct evbuffer *sender = evbuffer_new(), *receiver = evbuffer_new();
    char expected[64] = "";
    int sockets[2], file = open(path, O_RDONLY);
    size_t heard = 0;
    tcp_pair(sockets);
    if (!sender || !receiver || !evbuffer_add_cb(receiver, count_change, &heard))
        goto done;
    evbuffer_set_flags(sender, EVBUFFER_FLAG_DRAINS_TO_FD);
    for (size_t i = 0; i < COUNT(methods); i++) {
        struct evbuffer_file_segment *segment = evbuffer_file_segment_new(file, 0, -1, methods[i]);
        if (evbuffer_add_printf(sender, "[%zu]", i) == 3)
            sprintf(expected + strlen(expected), "[%zu]", i);
        if (segment && evbuffer_add_file_segment(sender, segment, 0, -1) == 0)
            strcat(expected, "contents");
        if (segment)
            evbuffer_file_segment_free(segment);
    }
    CHECK(strlen(expected) == 33 || allocation_failed() || !fault_is_harmless());
    while (heard < strlen(expected)) {
        size_t unsent = evbuffer_get_length(sender);
        int count = unsent ? evbuffer_write(sender, sockets[0]) : 0;
        CHECK_EQ(evbuffer_get_length(sender), unsent - (count > 0 ? count : 0));
        if (count >= 0)
            count = evbuffer_read(receiver, sockets[1], -1);
        if (count <= 0 && !fault_is_harmless())
            break;
    }
    CHECK_EQ(heard, evbuffer_get_length(receiver));
    CHECK_MEM(contents(receiver), expected, heard);
done:
    if (sender)
        evbuffer_free(sender);
    if (receiver)
        evbuffer_free(receiver);
    close(file);
    close(sockets[0]);
    close(sockets[1]);
}

TEST(files_and_reads_lose_nothing_to_a_failed_allocation) {
    path = temp_file("contents", 8);
    sweep_allocations(relay);
}

TEST(files_and_reads_lose_nothing_to_a_failed_system_call) {
    path = temp_file("contents", 8);
    sweep_system_calls(relay);
}

TEST(an_emptied_buffer_holds_no_memory) {
    DIFFERS("not even after a read that found nothing");
    track_allocations();
    struct evbuffer *buffer = evbuffer_new();
    long idle = live_bytes();
    int sockets[2];
    socket_pair(sockets);
    CHECK_EQ(evbuffer_read(buffer, sockets[0], -1), -1);
    CHECK_EQ(live_bytes(), idle);
    write_text(sockets[1], "ping");
    CHECK_EQ(evbuffer_read(buffer, sockets[0], -1), 4);
    CHECK_LE(live_bytes(), idle + 1024);
    evbuffer_expand(buffer, 100000);
    CHECK_EQ(evbuffer_write(buffer, sockets[0]), 4);
    CHECK_EQ(live_bytes(), idle);
    CHECK_EQ(calls_made("ioctl") + calls_made("readv"), 0);
    evbuffer_free(buffer);
}

TEST(dripped_bytes_share_chunks) {
    track_allocations();
    struct evbuffer *buffer = evbuffer_new();
    int sockets[2];
    socket_pair(sockets);
    for (int i = 0; i < 2000; i++) {
        write_text(sockets[1], "drip");
        CHECK_EQ(evbuffer_read(buffer, sockets[0], -1), 4);
    }
    CHECK_LE(live_bytes(), 3 * 8000);
    evbuffer_free(buffer);
}

TEST(pulling_up_after_each_addition_allocates_rarely) {
    static char piece[500];
    track_allocations();
    struct evbuffer *buffer = evbuffer_new();
    for (int i = 0; i < 2000; i++) {
        evbuffer_add(buffer, piece, sizeof piece);
        CHECK(evbuffer_pullup(buffer, -1));
    }
    CHECK_LT(allocation_count(), 40);
    evbuffer_free(buffer);
}

TEST(pulling_up_a_sliding_window_of_any_size_allocates_rarely) {
    DIFFERS("the reference copies a window that just fills its block at every step");
    static char window[1 << 16];
    track_allocations();
    for (size_t size = sizeof window - 128; size <= sizeof window; size += 8) {
        struct evbuffer *buffer = evbuffer_new();
        evbuffer_add(buffer, window, size);
        long before = allocation_count();
        for (int i = 0; i < 200; i++) {
            evbuffer_drain(buffer, 8);
            evbuffer_add(buffer, window, 8);
            CHECK(evbuffer_pullup(buffer, -1));
        }
        CHECK_LE(allocation_count() - before, 2);
        evbuffer_free(buffer);
    }
}
