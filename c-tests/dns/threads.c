/* A resolver and a server used from other threads than their loop's. */
#include "responder.h"

#include <event2/thread.h>
#include <pthread.h>
#include <semaphore.h>

static void start_loop(int flags) {
    REQUIRE_EQ(evthread_use_pthreads(), 0);
    start(flags);
    evdns_set_log_fn(NULL);
    start_loop_thread();
}

static void stop_loop(void) {
    stop_loop_thread();
    finish();
}

/* The mutex keeps a cancel from coming after the callback has returned. */
struct lookup {
    pthread_mutex_t mutex;
    sem_t done;
    struct result result;
};

static void on_result(int code, char type, int count, int ttl, void *addresses, void *arg) {
    struct lookup *lookup = arg;
    pthread_mutex_lock(&lookup->mutex);
    keep_result(code, type, count, ttl, addresses, &lookup->result);
    pthread_mutex_unlock(&lookup->mutex);
    sem_post(&lookup->done);
}

static void on_list(int code, struct evutil_addrinfo *list, void *arg) {
    struct lookup *lookup = arg;
    pthread_mutex_lock(&lookup->mutex);
    keep_addresses(code, list, &lookup->result);
    pthread_mutex_unlock(&lookup->mutex);
    sem_post(&lookup->done);
}

static void *look_up_and_cancel(UNUSED void *arg) {
    struct lookup lookup = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&lookup.done, 0, 0);
    for (int i = 0; i < (under_valgrind() ? 16 : 200); i++) {
        bool cancel = i & 2;
        pthread_mutex_lock(&lookup.mutex);
        if (i & 1) {
            struct evdns_request *request = evdns_base_resolve_ipv4(dns, "a.test", 0, on_result, &lookup);
            if (cancel)
                evdns_cancel_request(dns, request);
        } else {
            struct evdns_getaddrinfo_request *request = evdns_getaddrinfo(dns, "a.test", "80", NULL, on_list, &lookup);
            if (cancel)
                evdns_getaddrinfo_cancel(request);
        }
        pthread_mutex_unlock(&lookup.mutex);
        sem_wait(&lookup.done);
        CHECK_EQ(lookup.result.calls, i + 1);
        if (!cancel || lookup.result.code != (i & 1 ? DNS_ERR_CANCEL : EVUTIL_EAI_CANCEL))
            CHECK_CONTAINS(lookup.result.text, "127.0.0.2");
    }
    return NULL;
}

TEST(many_threads_look_up_and_cancel) {
    DIFFERS("the reference now and then hangs");
    int port;
    pthread_t threads[3];
    start_loop(EVDNS_BASE_DISABLE_WHEN_INACTIVE);
    struct evdns_server_port *responder = start_responder(&port);
    CHECK_EQ(add_server(port), 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_create(&threads[i], NULL, look_up_and_cancel, NULL);
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    evdns_close_server_port(responder);
    stop_loop();
}

TEST(a_busy_resolver_and_server_can_be_freed) {
    DIFFERS("the reference fails an assertion");
    struct lookup lookup = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&lookup.done, 0, 0);
    start_loop(0);
    for (int round = 0; round < (under_valgrind() ? 4 : 60); round++) {
        int port;
        struct evdns_server_port *responder = start_responder(&port);
        CHECK_EQ(add_server(port), 0);
        for (int i = 0; i < 10; i++) {
            CHECK(evdns_base_resolve_ipv4(dns, "a.test", 0, on_result, &lookup));
            CHECK(evdns_getaddrinfo(dns, "a.test", "80", NULL, on_list, &lookup));
        }
        sem_wait(&lookup.done);
        evdns_close_server_port(responder);
        free_resolver(1);
        for (int i = 1; i < 20; i++)
            sem_wait(&lookup.done);
        CHECK_EQ(lookup.result.calls, 20 * (round + 1));
        CHECK(dns = evdns_base_new(base, 0));
    }
    stop_loop();
}

static void pass_on(struct evdns_server_request *request, void *arg) {
    write_all(*(int *)arg, &request, sizeof request);
}

TEST(another_thread_may_answer_a_query) {
    int port, channel[2];
    struct lookup lookup = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&lookup.done, 0, 0);
    socket_pair(channel);
    start_loop(0);
    option("timeout", "100");
    int fd = udp_bind(&port);
    set_nonblocking(fd);
    struct evdns_server_port *responder = evdns_add_server_port_with_base(base, fd, 0, pass_on, &channel[1]);
    CHECK_EQ(add_server(port), 0);
    for (int i = 0; i < 20; i++) {
        struct evdns_server_request *request;
        CHECK(evdns_base_resolve_ipv4(dns, "a.test", 0, on_result, &lookup));
        CHECK_EQ(read_all(channel[0], &request, sizeof request), sizeof request);
        respond_to_query(request, NULL);
        sem_wait(&lookup.done);
        CHECK_STR(lookup.result.text, "127.0.0.1 127.0.0.2 ");
    }
    stop_loop_thread();
    evdns_close_server_port(responder);
    finish();
}
