// Locked buffers in several threads.
// test-backends: epoll
#include "buffers.h"

#include <event2/event.h>
#include <event2/thread.h>
#include <pthread.h>

enum { THREADS = 4, RECORD = 8 };

static struct evbuffer *buffers[2];
static int rounds;

static void run_threads(void *(*body)(void *)) {
    pthread_t threads[THREADS];
    rounds = under_valgrind() ? 200 : 3000;
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, body, (void *)i), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

TEST(locking_needs_threads_and_is_enabled_once) {
    struct evbuffer *buffer = evbuffer_new();
    CHECK_EQ(evbuffer_enable_locking(buffer, NULL), -1);
    evbuffer_lock(buffer);
    evbuffer_unlock(buffer);
    evthread_use_pthreads();
    CHECK_EQ(evbuffer_enable_locking(buffer, NULL), 0);
    CHECK_EQ(evbuffer_enable_locking(buffer, NULL), -1);
    evbuffer_free(buffer);
}

static void *add_and_move(void *number) {
    intptr_t index = (intptr_t)number;
    struct evbuffer *own = buffers[index % 2], *other = buffers[!(index % 2)];
    char half[RECORD / 2];
    memset(half, 'a' + (int)index, sizeof half);
    for (int i = 0; i < rounds; i++) {
        evbuffer_lock(own);
        evbuffer_add(own, half, sizeof half);
        evbuffer_add(own, half, sizeof half);
        evbuffer_unlock(own);
        if (i % 2)
            evbuffer_add_buffer(other, own);
        else
            evbuffer_remove_buffer(own, other, 3 * RECORD);
    }
    return NULL;
}

static void track_length(struct evbuffer *buffer UNUSED, const struct evbuffer_cb_info *info, void *length) {
    CHECK_EQ(info->orig_size, *(size_t *)length);
    *(size_t *)length += info->n_added - info->n_deleted;
}

TEST(threads_that_move_records_both_ways_neither_deadlock_nor_tear_them) {
    size_t lengths[2] = {0, 0};
    int counts[THREADS] = {0};
    char record[RECORD];
    evthread_use_pthreads();
    for (int i = 0; i < 2; i++) {
        buffers[i] = evbuffer_new();
        CHECK_EQ(evbuffer_enable_locking(buffers[i], NULL), 0);
        evbuffer_add_cb(buffers[i], track_length, &lengths[i]);
    }
    run_threads(add_and_move);
    for (int i = 0; i < 2; i++) {
        while (evbuffer_remove(buffers[i], record, RECORD) == RECORD) {
            CHECK_MEM(record, record + 1, RECORD - 1);
            counts[record[0] - 'a']++;
        }
        evbuffer_free(buffers[i]);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(counts[i], rounds);
}

static struct evbuffer_file_segment *segment;

static void *read_shared(void *unused UNUSED) {
    char text[11] = "";
    for (int i = 0; i < rounds; i++) {
        struct evbuffer *own = evbuffer_new();
        CHECK_EQ(evbuffer_add_buffer_reference(own, buffers[0]), 0);
        CHECK_EQ(evbuffer_add_file_segment(own, segment, 0, -1), 0);
        CHECK_EQ(evbuffer_remove(own, text, 10), 10);
        CHECK_STR(text, "memoryfile");
        evbuffer_free(own);
    }
    return NULL;
}

TEST(threads_can_share_a_referenced_buffer_and_a_segment) {
    int cleanups = 0;
    evthread_use_pthreads();
    segment = evbuffer_file_segment_new(file_of("file"), 0, -1, EVBUF_FS_CLOSE_ON_FREE);
    buffers[0] = evbuffer_new();
    evbuffer_enable_locking(buffers[0], NULL);
    evbuffer_add_reference(buffers[0], "memory", 6, count_cleanup, &cleanups);
    run_threads(read_shared);
    CHECK_EQ(cleanups, 0);
    evbuffer_free(buffers[0]);
    evbuffer_file_segment_free(segment);
    CHECK_EQ(cleanups, 1);
}

static void *add_records(void *number UNUSED) {
    for (int i = 0; i < rounds; i++)
        CHECK_EQ(evbuffer_add(buffers[0], "a record", RECORD), 0);
    return NULL;
}

static void *loop_until_told(void *base) {
    CHECK_EQ(event_base_loop(base, EVLOOP_NO_EXIT_ON_EMPTY), 0);
    return NULL;
}

TEST(deferred_callbacks_hear_every_byte_that_other_threads_add) {
    size_t length = 0;
    pthread_t looper;
    evthread_use_pthreads();
    struct event_base *base = event_base_new();
    buffers[0] = evbuffer_new();
    evbuffer_enable_locking(buffers[0], NULL);
    evbuffer_defer_callbacks(buffers[0], base);
    evbuffer_add_cb(buffers[0], track_length, &length);
    CHECK_EQ(pthread_create(&looper, NULL, loop_until_told, base), 0);
    run_threads(add_records);
    event_base_loopexit(base, NULL);
    pthread_join(looper, NULL);
    event_base_loop(base, EVLOOP_NONBLOCK);
    CHECK_EQ(length, THREADS * rounds * RECORD);
    evbuffer_free(buffers[0]);
    event_base_free(base);
}
