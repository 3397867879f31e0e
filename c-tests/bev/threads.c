/* Thread-safe bufferevents and listeners, used while their loop runs in another thread. */
#include "streams.h"

#include <event2/thread.h>
#include <pthread.h>
#include <semaphore.h>

enum { WRITERS = 3, WRITES = 500, SAFE = BEV_OPT_THREADSAFE | BEV_OPT_CLOSE_ON_FREE };

static sem_t reached, proceed;
static size_t arrived;

static void start(void) {
    REQUIRE_EQ(evthread_use_pthreads(), 0);
    sem_init(&reached, 0, 0);
    sem_init(&proceed, 0, 0);
    open_base();
    start_loop_thread();
}

static void end(void) {
    stop_loop_thread();
    event_base_free(base);
    libevent_global_shutdown();
}

static void count_input(struct bufferevent *bev, void *arg UNUSED) {
    char record[8];
    while (input_length(bev) >= sizeof record) {
        bufferevent_read(bev, record, sizeof record);
        CHECK_STR(record, "1234567");
        if (++arrived == WRITERS * WRITES)
            sem_post(&reached);
    }
}

static void *write_records(void *bev) {
    for (int i = 0; i < WRITES; i++) {
        bufferevent_lock(bev);
        CHECK_EQ(bufferevent_write(bev, "1234", 4), 0);
        CHECK_EQ(evbuffer_add(bufferevent_get_output(bev), "567", 4), 0);
        bufferevent_unlock(bev);
        bufferevent_disable(bev, EV_WRITE);
        bufferevent_enable(bev, EV_WRITE);
    }
    return NULL;
}

static void exchange(struct bufferevent *from, struct bufferevent *to) {
    pthread_t writers[WRITERS];
    bufferevent_setcb(to, count_input, NULL, NULL, NULL);
    bufferevent_enable(to, EV_READ);
    for (int i = 0; i < WRITERS; i++)
        pthread_create(&writers[i], NULL, write_records, from);
    for (int i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
    sem_wait(&reached);
    bufferevent_free(from);
    bufferevent_free(to);
    end();
}

TEST(threads_write_whole_records_through_a_filter_and_a_socket) {
    DIFFERS("the reference's filter stalls or deadlocks");
    int ends[2];
    start();
    socket_pair(ends);
    struct bufferevent *under = bufferevent_socket_new(base, ends[0], SAFE);
    exchange(bufferevent_filter_new(under, NULL, NULL, SAFE, NULL, NULL),
             bufferevent_socket_new(base, ends[1], SAFE));
}

TEST(threads_write_whole_records_through_a_pair) {
    struct bufferevent *pair[2];
    start();
    CHECK_EQ(bufferevent_pair_new(base, SAFE, pair), 0);
    exchange(pair[0], pair[1]);
}

static void wait_in_callback(struct bufferevent *bev UNUSED, void *arg UNUSED) {
    sem_post(&reached);
    sem_wait(&proceed);
}

TEST(an_unlocked_callback_lets_other_threads_in) {
    int ends[2];
    start();
    socket_pair(ends);
    struct bufferevent *bev = bufferevent_socket_new(
        base, ends[0], SAFE | BEV_OPT_DEFER_CALLBACKS | BEV_OPT_UNLOCK_CALLBACKS);
    bufferevent_setcb(bev, wait_in_callback, NULL, NULL, NULL);
    bufferevent_enable(bev, EV_READ);
    write_text(ends[1], "x");
    sem_wait(&reached);
    CHECK_STR(take_input(bev), "x");
    bufferevent_free(bev);
    sem_post(&proceed);
    end();
}

static void echo(struct bufferevent *bev, void *arg UNUSED) {
    bufferevent_write_buffer(bev, bufferevent_get_input(bev));
}

TEST(group_members_are_freed_from_another_thread_while_busy) {
    DIFFERS("the reference crashes");
    start();
    struct ev_token_bucket_cfg *cfg = ev_token_bucket_cfg_new(200, 200, 200, 200, MS(1));
    struct bufferevent_rate_limit_group *group = bufferevent_rate_limit_group_new(base, cfg);
    for (int round = 0; round < 100; round++) {
        struct bufferevent *bevs[2];
        int ends[2];
        socket_pair(ends);
        for (int i = 0; i < 2; i++) {
            bevs[i] = bufferevent_socket_new(base, ends[i], SAFE);
            bufferevent_setcb(bevs[i], echo, NULL, NULL, NULL);
            CHECK_EQ(bufferevent_add_to_rate_limit_group(bevs[i], group), 0);
            bufferevent_enable(bevs[i], EV_READ);
            queue_zeroes(bevs[i], 100);
        }
        usleep(rng_below(300));
        for (int i = 0; i < 2; i++)
            bufferevent_free(bevs[i]);
    }
    stop_loop_thread();
    settle();
    bufferevent_rate_limit_group_free(group);
    ev_token_bucket_cfg_free(cfg);
    event_base_free(base);
    libevent_global_shutdown();
}

static void accept_slowly(struct evconnlistener *listener, int fd, struct sockaddr *address UNUSED,
                          int length UNUSED, void *arg UNUSED) {
    close(fd);
    sem_post(&reached);
    sleep_ms(20);
    CHECK_GE(evconnlistener_get_fd(listener), 0);
}

TEST(a_listener_is_disabled_and_freed_while_its_callback_runs) {
    DIFFERS("the reference deadlocks");
    int port, fd = tcp_listen(&port);
    start();
    set_nonblocking(fd);
    struct evconnlistener *listener = evconnlistener_new(
        base, accept_slowly, NULL, LEV_OPT_THREADSAFE | LEV_OPT_CLOSE_ON_FREE, 0, fd);
    tcp_connect(port);
    sem_wait(&reached);
    CHECK_EQ(evconnlistener_disable(listener), 0);
    tcp_connect(port);
    CHECK_EQ(evconnlistener_enable(listener), 0);
    sem_wait(&reached);
    evconnlistener_free(listener);
    end();
    CHECK(!is_open(fd));
}
