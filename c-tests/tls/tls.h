/* A TLS client and server in one loop, over sockets or over other bufferevents. */
#ifndef TLS_H
#define TLS_H

#include "loop.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>

#include <openssl/err.h>
#include <openssl/ssl.h>

/* OpenSSL 1.1.1 needs no leave for this. */
#ifndef SSL_OP_ALLOW_CLIENT_RENEGOTIATION
#define SSL_OP_ALLOW_CLIENT_RENEGOTIATION 0
#endif

enum carrier { OVER_SOCKET, OVER_STREAM };

/* Defines a case for each carrier. */
#define TLS_TEST(name)                                                                     \
    static void name(void);                                                                \
    TEST(name##_over_a_socket) { carrier = OVER_SOCKET; set_up(); name(); tear_down(); }   \
    TEST(name##_over_a_stream) { carrier = OVER_STREAM; set_up(); name(); tear_down(); }   \
    static void name(void)

struct end {
    struct bufferevent *bev;
    SSL *ssl;
    int fd;
    int connections, reads, writes;
    /* The events other than a connection: how many, and the last with its errno. */
    int endings, what, error;
};

static SSL_CTX *context;
static enum carrier carrier;
static struct end client, server;

/* Makes a key and a certificate for it, which both ends use. */
static inline void make_context(void) {
    static const unsigned char secret[32] = {1};
    EVP_PKEY *key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, secret, sizeof secret);
    X509 *certificate = X509_new();
    CHECK(key && certificate && X509_set_pubkey(certificate, key));
    CHECK(X509_gmtime_adj(X509_getm_notBefore(certificate), 0));
    CHECK(X509_gmtime_adj(X509_getm_notAfter(certificate), 3600));
    CHECK(X509_sign(certificate, key, NULL));
    CHECK(context = SSL_CTX_new(TLS_method()));
    CHECK(SSL_CTX_use_certificate(context, certificate) && SSL_CTX_use_PrivateKey(context, key));
    SSL_CTX_set_options(context, SSL_OP_ALLOW_CLIENT_RENEGOTIATION);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

static inline void set_up(void) {
    make_context();
    open_base();
}

static inline void close_end(struct end *end) {
    struct bufferevent *bev = end->bev;
    end->bev = NULL;
    if (bev)
        bufferevent_free(bev);
}

static inline void tear_down(void) {
    close_end(&client);
    close_end(&server);
    event_base_loop(base, EVLOOP_NONBLOCK);
    event_base_free(base);
    SSL_CTX_free(context);
    context = NULL;
}

static inline void count_read(struct bufferevent *bev UNUSED, void *end) {
    ((struct end *)end)->reads++;
}

static inline void count_write(struct bufferevent *bev UNUSED, void *end) {
    ((struct end *)end)->writes++;
}

static inline void note_event(struct bufferevent *bev UNUSED, short what, void *arg) {
    struct end *end = (struct end *)arg;
    if (what == BEV_EVENT_CONNECTED) {
        end->connections++;
    } else {
        end->error = errno;
        end->endings++;
        end->what = what;
    }
}

static inline void echo(struct bufferevent *bev, void *end) {
    count_read(bev, end);
    CHECK_EQ(bufferevent_write_buffer(bev, bufferevent_get_input(bev)), 0);
}

static inline void on_read_call(struct end *end, bufferevent_data_cb callback) {
    bufferevent_setcb(end->bev, callback, count_write, note_event, end);
}

/* Opens `end` on `fd`, with a new SSL unless it has one. */
static inline void open_end(struct end *end, int fd, enum bufferevent_ssl_state state, int options) {
    end->fd = fd;
    if (!end->ssl)
        end->ssl = SSL_new(context);
    if (carrier == OVER_SOCKET) {
        end->bev = bufferevent_openssl_socket_new(base, fd, end->ssl, state, options);
    } else {
        struct bufferevent *under = bufferevent_socket_new(base, fd, options);
        end->bev = bufferevent_openssl_filter_new(base, under, end->ssl, state, options);
    }
    CHECK(end->bev);
    on_read_call(end, count_read);
    CHECK_EQ(bufferevent_enable(end->bev, EV_READ | EV_WRITE), 0);
}

static inline void open_ends(int options) {
    int fds[2];
    tcp_pair(fds);
    open_end(&client, fds[0], BUFFEREVENT_SSL_CONNECTING, options);
    open_end(&server, fds[1], BUFFEREVENT_SSL_ACCEPTING, options);
}

static inline size_t received(struct end *end) {
    return evbuffer_get_length(bufferevent_get_input(end->bev));
}

static inline size_t unsent(struct end *end) {
    return evbuffer_get_length(bufferevent_get_output(end->bev));
}

static inline void send_text(struct end *end, const char *text) {
    CHECK_EQ(bufferevent_write(end->bev, text, strlen(text)), 0);
}

/* Waits for these bytes, and takes them. */
static inline void take_bytes(struct end *end, const void *bytes, size_t length) {
    RUN_UNTIL(received(end) >= length || end->endings);
    CHECK_EQ(received(end), length);
    CHECK_MEM(evbuffer_pullup(bufferevent_get_input(end->bev), -1), bytes, length);
    evbuffer_drain(bufferevent_get_input(end->bev), length);
}

static inline void expect(struct end *end, const void *bytes, size_t length) {
    take_bytes(end, bytes, length);
    count_as_a_check();
}

static inline void expect_text(struct end *end, const char *text) {
    expect(end, text, strlen(text));
}

/* One message each way, after which nothing is in flight. */
static inline void ping_pong(void) {
    send_text(&client, "ping");
    take_bytes(&server, "ping", 4);
    send_text(&server, "pong");
    take_bytes(&client, "pong", 4);
}

/* Checks that the connection carries data. */
static inline void exchange(void) {
    ping_pong();
    count_as_a_check();
}

static inline void connect_ends(void) {
    open_ends(BEV_OPT_CLOSE_ON_FREE);
    ping_pong();
}

WARM_UP(tls) {
    /* Its clean-up at exit could not be warmed up. */
    OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
    set_up();
    for (int round = 0; round < 2; round++) {
        carrier = round ? OVER_SOCKET : OVER_STREAM;
        REQUIRE(SSL_CTX_set_max_proto_version(context, round ? TLS1_3_VERSION : TLS1_2_VERSION));
        connect_ends();
        close_end(&client);
        close_end(&server);
        memset(&client, 0, sizeof client);
        memset(&server, 0, sizeof server);
    }
    tear_down();
    base = NULL;
}

#endif
