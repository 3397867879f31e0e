// test-libs: -levent_openssl -lssl -lcrypto
/* Connecting to a name that has several addresses. */
#include "allocations.h"
#include "isolation.h"

#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>

enum { PORT = 8000 };
static const char HOSTS[] = "192.0.2.1 h\n127.0.0.1 h\n::1 h\n127.0.0.2 h\n";
static int events, calls, cause;

static void keep_events(UNUSED struct bufferevent *bev, short what, UNUSED void *arg) {
    cause = errno;
    events = what;
    calls++;
}

/* The first address has no route, and the others refuse until something listens. */
static void prepare(void) {
    isolate();
    start(0);
    REQUIRE_EQ(evdns_base_load_hosts(dns, temp_file(BYTES(HOSTS))), 0);
}

static int listen_at(const char *address) {
    int fd = socket_at(SOCK_STREAM, address, PORT);
    REQUIRE_EQ(listen(fd, 0), 0);
    return fd;
}

/* A listener with a full queue ignores further connections. */
static int be_silent(void) {
    int fd = listen_at("127.0.0.1");
    tcp_connect(PORT);
    CHECK(readable_within(fd, 10000));
    return fd;
}

static struct bufferevent *plain(void) {
    return bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
}

static struct bufferevent *dial(struct bufferevent *bev) {
    bufferevent_setcb(bev, NULL, NULL, keep_events, NULL);
    REQUIRE_EQ(bufferevent_socket_connect_hostname(bev, dns, AF_UNSPEC, "h", PORT), 0);
    return bev;
}

static int accept_input(int listener) {
    while (!readable_within(listener, 1))
        settle();
    int fd = accept(listener, NULL, NULL);
    while (!readable_within(fd, 1))
        settle();
    return fd;
}

TEST(a_later_address_is_reached_under_the_same_descriptor_and_options) {
    DIFFERS("the reference tries the first address alone");
    prepare();
    int listener = listen_at("::1"), on = 1, before = open_descriptors();
    struct bufferevent *bev = dial(plain());
    int fd = bufferevent_getfd(bev);
    CHECK_EQ(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), 0);
    bufferevent_write(bev, "x", 1);
    close(accept_input(listener));
    CHECK_EQ(calls, 1);
    CHECK_EQ(events, BEV_EVENT_CONNECTED);
    CHECK_EQ(bufferevent_getfd(bev), fd);
    CHECK_EQ(fcntl(fd, F_GETFD), 0);
    CHECK(getsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, &(socklen_t){sizeof on}) == 0 && on);
    CHECK_EQ(open_descriptors(), before + 1);
    bufferevent_free(bev);
    finish();
}

TEST(if_all_refuse_there_is_one_error) {
    prepare();
    evdns_base_clear_host_addresses(dns);
    evdns_base_load_hosts(dns, temp_file(BYTES("127.0.0.1 h\n::1 h\n192.0.2.1 h\n")));
    struct bufferevent *bev = dial(plain());
    RUN_UNTIL(calls);
    settle();
    CHECK_EQ(calls, 1);
    CHECK_EQ(events, BEV_EVENT_ERROR);
    CHECK_EQ(cause, ECONNREFUSED);
    bufferevent_free(bev);
    finish();
}

TEST(a_silent_address_does_not_use_up_the_timeout) {
    DIFFERS("the reference tries the first address alone");
    prepare();
    be_silent();
    listen_at("127.0.0.2");
    struct bufferevent *bev = dial(plain());
    bufferevent_set_timeouts(bev, NULL, MS(20000));
    RUN_UNTIL(calls);
    CHECK_EQ(events, BEV_EVENT_CONNECTED);
    bufferevent_free(bev);
    finish();
}

TEST(a_slow_first_address_keeps_its_chance_until_the_timeout) {
    prepare();
    evdns_base_clear_host_addresses(dns);
    evdns_base_load_hosts(dns, temp_file(BYTES("127.0.0.1 h\n::1 h\n")));
    be_silent();
    double began = now_ms();
    struct bufferevent *bev = dial(plain());
    bufferevent_set_timeouts(bev, NULL, MS(100));
    bufferevent_enable(bev, EV_WRITE);
    RUN_UNTIL(calls);
    CHECK_EQ(events, BEV_EVENT_TIMEOUT | BEV_EVENT_WRITING);
    CHECK_GE(now_ms() - began, 90);
    bufferevent_free(bev);
    finish();
}

TEST(a_bound_socket_keeps_its_source_address) {
    DIFFERS("the reference tries the first address alone");
    prepare();
    int listener = listen_at("127.0.0.2"), fd = socket_at(SOCK_STREAM, "127.0.0.9", 0);
    set_nonblocking(fd);
    struct bufferevent *bev = dial(bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE));
    RUN_UNTIL(calls);
    CHECK_EQ(events, BEV_EVENT_CONNECTED);
    struct sockaddr_in source;
    CHECK_GE(accept(listener, (struct sockaddr *)&source, &(socklen_t){sizeof source}), 0);
    CHECK_STR(inet_ntoa(source.sin_addr), "127.0.0.9");
    bufferevent_free(bev);
    finish();
}

TEST(tls_greets_the_address_that_answers) {
    DIFFERS("the reference tries the first address alone");
    prepare();
    int listener = listen_at("127.0.0.2");
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    for (int layered = 0; layered <= 1; layered++) {
        SSL *ssl = SSL_new(context);
        struct bufferevent *bev = dial(
            layered ? bufferevent_openssl_filter_new(base, plain(), ssl, BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE)
                    : bufferevent_openssl_socket_new(base, -1, ssl, BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE));
        bufferevent_enable(bev, EV_READ | EV_WRITE);
        char record[2];
        CHECK_EQ(read_all(accept_input(listener), record, 2), 2);
        CHECK_MEM(record, "\x16\3", 2);
        CHECK_EQ(calls, 0);
        bufferevent_free(bev);
    }
    SSL_CTX_free(context);
    finish();
}

static void keep_status(struct evhttp_request *request, void *status) {
    *(int *)status = request ? evhttp_request_get_response_code(request) : -1;
}

TEST(tls_and_http_hear_that_all_refused) {
    prepare();
    evdns_base_clear_host_addresses(dns);
    evdns_base_load_hosts(dns, temp_file(BYTES("127.0.0.1 h\n::1 h\n")));
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    struct bufferevent *bev =
        dial(bufferevent_openssl_socket_new(base, -1, SSL_new(context), BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_enable(bev, EV_READ | EV_WRITE);
    RUN_UNTIL(calls);
    CHECK(events & (BEV_EVENT_ERROR | BEV_EVENT_EOF));
    bufferevent_free(bev);
    SSL_CTX_free(context);

    int status = 1;
    struct evhttp_connection *connection = evhttp_connection_base_new(base, dns, "h", PORT);
    CHECK_EQ(evhttp_make_request(connection, evhttp_request_new(keep_status, &status), EVHTTP_REQ_GET, "/"), 0);
    RUN_UNTIL(status != 1);
    CHECK_EQ(status, 0);
    evhttp_connection_free(connection);
    finish();
}

TEST(http_gets_past_a_silent_and_a_refusing_address) {
    DIFFERS("the reference tries the first address alone");
    prepare();
    be_silent();
    int listener = listen_at("127.0.0.2"), status = 0;
    struct evhttp_connection *connection = evhttp_connection_base_new(base, dns, "h", PORT);
    CHECK_EQ(evhttp_make_request(connection, evhttp_request_new(keep_status, &status), EVHTTP_REQ_GET, "/"), 0);
    write_text(accept_input(listener), "HTTP/1.1 204 Fine\r\n\r\n");
    RUN_UNTIL(status);
    CHECK_EQ(status, 204);
    evhttp_connection_free(connection);
    finish();
}

TEST(freeing_the_stream_ends_every_attempt) {
    DIFFERS("the reference tries the first address alone");
    prepare();
    be_silent();
    int before = open_descriptors();
    struct bufferevent *bev = dial(plain());
    settle();
    bufferevent_free(bev);
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_EQ(calls, 0);
    CHECK_EQ(open_descriptors(), before);
    finish();
}

static void connect_past_refusals(void) {
    int listener = listen_at("127.0.0.2");
    base = event_base_new();
    dns = base ? evdns_base_new(base, 0) : NULL;
    struct bufferevent *bev = dns && evdns_base_load_hosts(dns, "/etc/hosts") == 0 ? plain() : NULL;
    if (bev) {
        bufferevent_setcb(bev, NULL, NULL, keep_events, NULL);
        if (bufferevent_socket_connect_hostname(bev, dns, AF_UNSPEC, "h", PORT) == 0) {
            event_base_dispatch(base);
            CHECK_EQ(calls, 1);
        }
        bufferevent_free(bev);
    }
    CHECK(events == BEV_EVENT_CONNECTED || allocation_failed());
    if (base)
        finish();
    close(listener);
}

TEST(any_failed_allocation_gives_one_event) {
    DIFFERS("the reference tries the first address alone");
    isolate_with_empty_etc();
    write_file("/etc/hosts", HOSTS);
    sweep_allocations(connect_past_refusals);
}
