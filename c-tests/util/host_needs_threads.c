// test-skip: valgrind
/* The library needs no more of its host than the reference does: system calls, and stack. */
#include "../dns/mock.h"
#include "sandbox.h"

#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <event2/thread.h>
#include <fcntl.h>
#include <pthread.h>

static int signals, wakeups, accepted = -1;
static size_t received;

static void count(UNUSED evutil_socket_t fd, UNUSED short what, void *counter) {
    ++*(int *)counter;
}

static void greet(UNUSED struct evconnlistener *listener, evutil_socket_t fd, UNUSED struct sockaddr *peer,
                  UNUSED int size, UNUSED void *arg) {
    write_text(accepted = fd, "hello");
}

static void take_greeting(struct bufferevent *bev, UNUSED void *arg) {
    char text[8];
    received += bufferevent_read(bev, text, sizeof text);
}

static void *wake(void *event) {
    sleep_ms(10);
    event_active(event, 0, 0);
    return NULL;
}

/* Signals, a wake-up from another thread, a lookup, a listener and a stream. */
static void use_the_library(void) {
    CHECK_EQ(evthread_use_pthreads(), 0);
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
    CHECK(base = event_base_new_with_config(config));
    event_config_free(config);
    CHECK(on_backend(event_base_get_method(base)));
    CHECK(dns = evdns_base_new(base, 0));
    add_mock(give_answer);

    struct event *caught = evsignal_new(base, SIGUSR1, count, &signals);
    CHECK_EQ(event_add(caught, NULL), 0);
    CHECK_EQ(event_reinit(base), 0);
    /* More than a pipe holds, if nothing emptied it. */
    for (int round = 1; round <= 90; round++) {
        for (int i = 0; i < 100; i++)
            raise(SIGUSR1);
        RUN_UNTIL(signals == 100 * round);
    }
    pthread_t thread;
    struct event *woken = event_new(base, -1, 0, count, &wakeups);
    CHECK_EQ(pthread_create(&thread, NULL, wake, woken), 0);
    RUN_UNTIL(wakeups);
    pthread_join(thread, NULL);

    struct sockaddr_in any_port = loopback_address(0);
    struct evconnlistener *listener =
        evconnlistener_new_bind(base, greet, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, -1,
                                (struct sockaddr *)&any_port, sizeof any_port);
    CHECK(listener);
    struct bufferevent *bev = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(bev, take_greeting, NULL, NULL, NULL);
    bufferevent_enable(bev, EV_READ);
    int port = local_port(evconnlistener_get_fd(listener));
    CHECK_EQ(bufferevent_socket_connect_hostname(bev, dns, AF_INET, "a.test", port), 0);
    RUN_UNTIL(received == 5);
    CHECK(fcntl(accepted, F_GETFL) & fcntl(bufferevent_getfd(bev), F_GETFL) & O_NONBLOCK);
    CHECK(fcntl(accepted, F_GETFD) & fcntl(evconnlistener_get_fd(listener), F_GETFD) & FD_CLOEXEC);

    bufferevent_free(bev);
    evconnlistener_free(listener);
    event_free(woken);
    event_free(caught);
    finish();
}

TEST(newer_system_calls_may_be_missing) {
    const unsigned calls[] = {__NR_getrandom, SYS_eventfd2, SYS_timerfd_create, SYS_dup3, SYS_signalfd4, SYS_pread64,
#ifdef SYS_epoll_create
                              SYS_epoll_create1,
#endif
                              SYS_accept4};
    for (size_t i = 0; i < COUNT(calls); i++)
        take_away(calls[i]);
    use_the_library();
}

TEST(pipes_may_be_missing_too) {
    take_away(SYS_eventfd2);
    take_away(SYS_pipe2);
    use_the_library();
}

TEST(sockets_may_take_no_flags) {
    struct sock_filter rules[] = {LOAD(nr),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 3),
                                  LOAD(args[1]),
                                  BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, SOCK_NONBLOCK | SOCK_CLOEXEC, 0, 1),
                                  ANSWER(SECCOMP_RET_ERRNO | EINVAL),
                                  ANSWER(SECCOMP_RET_ALLOW)};
    install_filter(rules, COUNT(rules));
    use_the_library();
}

TEST(random_bytes_come_without_getrandom) {
    uint64_t first = 0, second = 0;
    take_away(__NR_getrandom);
    CHECK_EQ(evutil_secure_rng_init(), 0);
    evutil_secure_rng_get_bytes(&first, sizeof first);
    evutil_secure_rng_get_bytes(&second, sizeof second);
    CHECK(first && second && first != second);
}

static void note_depth(UNUSED evutil_socket_t fd, UNUSED short what, void *depth) {
    *(uintptr_t *)depth = (uintptr_t)__builtin_frame_address(0);
}

TEST(the_loop_leaves_the_stack_to_its_callbacks) {
    uintptr_t depth = 0;
    start(0);
    event_base_once(base, -1, EV_TIMEOUT, note_depth, &depth, MS(1));
    RUN_UNTIL(depth);
    CHECK_LT((uintptr_t)__builtin_frame_address(0) - depth, 4096);
    finish();
}

static void *look_up_from_files(UNUSED void *arg) {
    start(0);
    evdns_base_resolv_conf_parse(dns, DNS_OPTION_SEARCH, "/dev/null");
    CHECK_EQ(evdns_base_load_hosts(dns, arg), 0);
    CHECK_EQ(event_base_loopexit(base, MS(1)), 0);
    CHECK_EQ(event_base_dispatch(base), 0);
    finish();
    return NULL;
}

TEST(a_thread_with_the_smallest_stack_reads_files_and_runs_a_loop) {
    if (under_tool("asan") || under_tool("tsan"))
        SKIP("a sanitizer needs stack of its own");
    if (getenv("TEST_UNOPTIMISED"))
        SKIP("an unoptimised build has larger frames");
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK_EQ(pthread_attr_setstacksize(&attributes, under_tool("musl") ? 16384 : (size_t)sysconf(_SC_THREAD_STACK_MIN)), 0);
    CHECK_EQ(pthread_create(&thread, &attributes, look_up_from_files, (void *)temp_file(BYTES("::1 h\n"))), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}
