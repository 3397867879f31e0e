// test-only: eventide
// test-libs: -levent_openssl -lssl -lcrypto
/* The small functions and flags that came with libevent 2.2. */
#include "faults.h"
#include "journal.h"
#include "loop.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/listener.h>
#include <event2/thread.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <signal.h>

#if EVENTIDE_VERSION < 0x00010000 || LIBEVENT_VERSION_NUMBER != 0x02010d00
#error "the versions are not for the preprocessor"
#endif

static void note_cleanup(const void *data, size_t length, UNUSED void *unused) {
    jot("%.*s", (int)length, (const char *)data);
}

static void use_a_buffer(void) {
    struct evbuffer *buffer = evbuffer_new();
    if (!buffer)
        return;
    CHECK_EQ(evbuffer_add_reference_with_offset(buffer, "", SIZE_MAX, 2, note_cleanup, NULL), -1);
    bool added = evbuffer_add_reference_with_offset(buffer, "skipKEPTrest", 4, 4, note_cleanup, NULL) == 0;
    CHECK(added || allocation_failed());
    CHECK_EQ(evbuffer_get_length(buffer), added ? 4 : 0);
    if (added)
        CHECK_MEM(evbuffer_pullup(buffer, 4), "KEPT", 4);
    bool set = evbuffer_set_max_read(buffer, 10) == 0;
    CHECK_EQ(evbuffer_get_max_read(buffer), set ? 10 : 4096);
    evbuffer_free(buffer);
    CHECK_JOURNAL(added ? "skipKEPT" : "");
}

TEST(a_reference_with_an_offset_shows_its_end_and_is_cleaned_up_whole) { sweep_allocations(use_a_buffer); }

static void note_read(struct bufferevent *bev, UNUSED void *unused) {
    jot("%zu ", evbuffer_get_length(bufferevent_get_input(bev)));
    evbuffer_drain(bufferevent_get_input(bev), SIZE_MAX);
}

TEST(max_read_sets_the_size_of_a_read_for_a_buffer_and_for_a_stream) {
    static char bytes[30000];
    int ends[2];
    open_base();
    socket_pair(ends);
    write_all(ends[1], bytes, sizeof bytes);
    struct evbuffer *buffer = evbuffer_new();
    CHECK_EQ(evbuffer_set_max_read(buffer, (size_t)INT32_MAX + 1), -1);
    CHECK_EQ(evbuffer_set_max_read(buffer, 10000), 0);
    CHECK_EQ(evbuffer_read(buffer, ends[0], -1), 10000);
    evbuffer_free(buffer);
    struct bufferevent *bev = bufferevent_socket_new(base, ends[0], BEV_OPT_CLOSE_ON_FREE);
    evbuffer_set_max_read(bufferevent_get_input(bev), 15000);
    bufferevent_setcb(bev, note_read, NULL, NULL, NULL);
    bufferevent_enable(bev, EV_READ);
    settle();
    CHECK_JOURNAL("15000 5000 ");
    bufferevent_free(bev);
    close(ends[1]);
    free_base();
}

TEST(replacefd_closes_the_old_descriptor_and_reads_the_new) {
    int old[2], new[2];
    open_base();
    socket_pair(old);
    socket_pair(new);
    struct bufferevent *bev = bufferevent_socket_new(base, old[0], BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(bev, note_read, NULL, NULL, NULL);
    bufferevent_enable(bev, EV_READ);
    CHECK(bufferevent_replacefd(bev, old[0]) == 0 && is_open(old[0]));
    CHECK(bufferevent_replacefd(bev, new[0]) == 0 && !is_open(old[0]));
    write_text(new[1], "abc");
    settle();
    CHECK_JOURNAL("3 ");
    bufferevent_free(bev);
    close(old[1]);
    close(new[1]);
    free_base();
}

static void note_event(struct bufferevent *bev, short what, UNUSED void *unused) {
    jot("%s", what == BEV_EVENT_CONNECTED ? "connected" : bufferevent_socket_get_dns_error(bev) ? "no name" : "failed");
}

TEST(the_hints_of_a_connect_reach_the_lookup) {
    int port, listener = tcp_listen(&port);
    struct evutil_addrinfo hints = {.ai_family = AF_INET, .ai_flags = EVUTIL_AI_NUMERICHOST};
    open_base();
    struct bufferevent *bev = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(bev, NULL, NULL, note_event, NULL);
    CHECK_EQ(bufferevent_socket_connect_hostname_hints(bev, NULL, &hints, "localhost", port), 0);
    CHECK_JOURNAL("no name");
    CHECK_EQ(bufferevent_socket_connect_hostname_hints(bev, NULL, &hints, "127.0.0.1", port), 0);
    RUN_UNTIL(journal[0]);
    CHECK_JOURNAL("connected");
    bufferevent_free(bev);
    close(listener);
    free_base();
}

TEST(tls_flags_are_kept_and_include_the_dirty_shutdown) {
    open_base();
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    struct bufferevent *plain = bufferevent_socket_new(base, -1, 0);
    struct bufferevent *tls =
        bufferevent_openssl_socket_new(base, -1, SSL_new(context), BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE);
    CHECK(bufferevent_ssl_get_flags(plain) == EV_UINT64_MAX);
    CHECK_EQ(bufferevent_ssl_set_flags(tls, BUFFEREVENT_SSL_DIRTY_SHUTDOWN | BUFFEREVENT_SSL_BATCH_WRITE), 0);
    CHECK_EQ(bufferevent_openssl_get_allow_dirty_shutdown(tls), 1);
    CHECK_EQ(bufferevent_ssl_clear_flags(tls, BUFFEREVENT_SSL_DIRTY_SHUTDOWN), 3);
    CHECK_EQ(bufferevent_ssl_get_flags(tls), BUFFEREVENT_SSL_BATCH_WRITE);
    bufferevent_free(tls);
    bufferevent_free(plain);
    free_base();
    SSL_CTX_free(context);
}

TEST(keepalive_and_dual_stack_set_their_socket_options) {
    int fd = socket(AF_INET6, SOCK_STREAM, 0);
    if (fd < 0)
        SKIP("there is no IPv6");
    CHECK_EQ(evutil_set_tcp_keepalive(fd, 1, 30), 0);
    CHECK(socket_option(fd, SOL_SOCKET, SO_KEEPALIVE) && socket_option(fd, IPPROTO_TCP, TCP_KEEPIDLE) == 30);
    CHECK_EQ(socket_option(fd, IPPROTO_TCP, TCP_KEEPINTVL) * socket_option(fd, IPPROTO_TCP, TCP_KEEPCNT), 30);
    CHECK(evutil_set_tcp_keepalive(fd, 0, 0) == 0 && !socket_option(fd, SOL_SOCKET, SO_KEEPALIVE));
    evutil_make_listen_socket_ipv6only(fd);
    CHECK(evutil_make_listen_socket_not_ipv6only(fd) == 0 && !socket_option(fd, IPPROTO_IPV6, IPV6_V6ONLY));
    close(fd);
    NEEDS_OWN_NETWORK();
    open_base();
    struct sockaddr_in6 any = {.sin6_family = AF_INET6};
    unsigned flags = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_BIND_IPV6ONLY | LEV_OPT_BIND_IPV4_AND_IPV6;
    struct evconnlistener *listener = evconnlistener_new_bind(base, NULL, NULL, flags, 1, (void *)&any, sizeof any);
    CHECK_EQ(socket_option(evconnlistener_get_fd(listener), IPPROTO_IPV6, IPV6_V6ONLY), 0);
    evconnlistener_free(listener);
    free_base();
}

static struct event_base *base_with(int flags) {
    struct event_config *config = event_config_new();
    if (!config)
        return NULL;
    event_config_set_flag(config, flags);
    base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

TEST(a_precise_base_can_do_without_a_timerfd) {
    base_with(EVENT_BASE_FLAG_PRECISE_TIMER);
    int with = open_descriptors();
    free_base();
    base_with(EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_EPOLL_DISALLOW_TIMERFD);
    CHECK_EQ(open_descriptors(), with - on_backend("epoll"));
    CHECK_STR(event_base_get_signal_method(base), "signal");
    free_base();
}

static void note_signal(UNUSED evutil_socket_t number, UNUSED short what, UNUSED void *unused) { jot_word("signal"); }

static void mask(int how) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(how, &set, NULL);
}

static struct event *on_signal;

static void hear_signal(void) {
    raise(SIGUSR1);
    step();
    CHECK_JOURNAL("signal");
}

static void free_in_child(void) {
    event_free(on_signal);
    free_base();
}

static void hear_in_child(void) {
    CHECK_EQ(event_reinit(base), 0);
    hear_signal();
    free_in_child();
}

TEST(a_base_with_a_signalfd_hears_blocked_signals_whatever_its_children_do) {
    CHECK_EQ(evthread_use_pthreads_with_flags(EVTHREAD_PTHREAD_PRIO_INHERIT), 0);
    int before = open_descriptors();
    base_with(EVENT_BASE_FLAG_USE_SIGNALFD);
    CHECK_STR(event_base_get_signal_method(base), "signalfd_signal");
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_EQ(event_base_priority_init(base, 3), 0);
    event_add(on_signal = evsignal_new(base, SIGUSR1, note_signal, NULL), NULL);
    hear_signal();
    mask(SIG_BLOCK);
    hear_signal();
    CHECK_EQ(run_in_child(free_in_child), 0);
    CHECK_EQ(run_in_child(hear_in_child), 0);
    hear_signal();
    free_in_child();
    CHECK_EQ(open_descriptors(), before);
}

static void open_with_signalfd(void) {
    CHECK(base_with(EVENT_BASE_FLAG_USE_SIGNALFD) || allocation_failed() || !fault_is_harmless());
    if (base)
        free_base();
}

TEST(making_a_base_with_a_signalfd_survives_any_fault) {
    sweep_allocations(open_with_signalfd);
    sweep_system_calls(open_with_signalfd);
}
