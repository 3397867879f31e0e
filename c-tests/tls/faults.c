// Failed allocations and system calls.
// test-libs: -levent_openssl -lssl -lcrypto
// test-backends: epoll
#include "faults.h"
#include "tls.h"

static char bytes[20000];

/* Like open_end, but anything may fail. */
static bool try_open(struct end *end, int fd, enum bufferevent_ssl_state state) {
    const int owning = BEV_OPT_CLOSE_ON_FREE;
    struct bufferevent *under = carrier == OVER_STREAM ? bufferevent_socket_new(base, fd, owning) : NULL;
    if (carrier == OVER_SOCKET)
        end->bev = bufferevent_openssl_socket_new(base, fd, SSL_new(context), state, owning);
    else if (under)
        end->bev = bufferevent_openssl_filter_new(base, under, SSL_new(context), state, owning);
    if (!end->bev) {
        under ? bufferevent_free(under) : (void)close(fd);
        return false;
    }
    on_read_call(end, end == &server ? echo : count_read);
    return bufferevent_enable(end->bev, EV_READ) == 0;
}

/* The echo either comes back whole, or an end is told why not. */
static void echo_once(void) {
    int fds[2];
    if (!(base = event_base_new()))
        return;
    tcp_pair(fds);
    bool going = try_open(&client, fds[0], BUFFEREVENT_SSL_CONNECTING);
    going &= try_open(&server, fds[1], BUFFEREVENT_SSL_ACCEPTING);
    going = going && bufferevent_write(client.bev, bytes, sizeof bytes) == 0;
    while (going && received(&client) < sizeof bytes)
        going = event_base_loop(base, EVLOOP_ONCE) == 0 && !client.endings && !server.endings;
    CHECK(going || allocation_failed() || !fault_is_harmless());
    if (client.bev) {
        static char echoed[sizeof bytes];
        CHECK_MEM(echoed, bytes, bufferevent_read(client.bev, echoed, sizeof echoed));
    }
    tear_down();
}

static void sweep(void (*method)(void (*)(void)), enum carrier over) {
    make_context();
    rng_fill(bytes, sizeof bytes);
    carrier = over;
    method(echo_once);
    SSL_CTX_free(context);
}

TEST(a_failed_allocation_over_a_socket_is_reported) { sweep(sweep_allocations, OVER_SOCKET); }
TEST(a_failed_allocation_over_a_stream_is_reported) { sweep(sweep_allocations, OVER_STREAM); }
TEST(a_failed_system_call_over_a_socket_is_reported) { sweep(sweep_system_calls, OVER_SOCKET); }
TEST(a_failed_system_call_over_a_stream_is_reported) { sweep(sweep_system_calls, OVER_STREAM); }
