// Thread-safe TLS bufferevents.
// test-libs: -levent_openssl -lssl -lcrypto
// test-backends: epoll
#include "tls.h"

#include <event2/thread.h>
#include <pthread.h>

enum { THREADS = 3, MESSAGES = 200, SIZE = 10 };

static void *write_messages(void *letter) {
    char message[SIZE];
    memset(message, (int)(intptr_t)letter, SIZE);
    for (int i = 0; i < MESSAGES; i++)
        CHECK_EQ(bufferevent_write(client.bev, message, SIZE), 0);
    return NULL;
}

static void write_from_threads(enum carrier over) {
    pthread_t threads[THREADS];
    int counts[THREADS] = {0};
    char message[SIZE];
    evthread_use_pthreads();
    carrier = over;
    set_up();
    open_ends(BEV_OPT_CLOSE_ON_FREE | BEV_OPT_THREADSAFE);
    on_read_call(&server, echo);
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, write_messages, (void *)i), 0);
    RUN_UNTIL(received(&client) == THREADS * MESSAGES * SIZE);
    while (bufferevent_read(client.bev, message, SIZE)) {
        CHECK_MEM(message, message + 1, SIZE - 1);
        counts[(int)message[0]]++;
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        CHECK_EQ(counts[i], MESSAGES);
    }
    tear_down();
}

TEST(threads_write_over_a_socket_while_the_loop_runs) { write_from_threads(OVER_SOCKET); }
TEST(threads_write_over_a_stream_while_the_loop_runs) { write_from_threads(OVER_STREAM); }
