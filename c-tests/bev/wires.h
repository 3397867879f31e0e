/* A stream under test on each kind of descriptor and under each kind of layer, and a peer that the test works by
 * hand. Sockets keep their default options, and nothing here depends on time. */
#ifndef WIRES_H
#define WIRES_H

#include "../tls/tls.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

enum medium { TCP, UNIX, PACKETS, PIPE_IN, PIPE_OUT, PAIR };
enum layer { BARE, FILTER, TLS_SOCKET, TLS_STREAM, FILTER_OVER_TLS };

static struct wire {
    enum medium medium;
    enum layer layer;
    struct bufferevent *bev, *partner;
    int fd, peer;
    SSL *peer_ssl;
    /* What the peer has sent and received, the hash of the latter, and its longest message. */
    size_t sent, got, longest;
    uint64_t hash;
    bool peer_saw_end;
} wire;

/* How many seeds a trace tries: the runner's `--exhaustive` gives ten times as many. */
static inline unsigned seeds(unsigned quick) {
    return getenv("TEST_EXHAUSTIVE") && !under_valgrind() ? 10 * quick : under_valgrind() ? 1 : quick;
}

static inline uint64_t hashed(uint64_t hash, const void *bytes, size_t length) {
    for (size_t i = 0; i < length; i++)
        hash = hash * 31 + ((const unsigned char *)bytes)[i];
    return hash;
}

/* Up to 64 KiB of a fixed sequence, from this place in it. */
static inline const char *sequence_at(size_t place) {
    static char bytes[251 + 65536];
    for (size_t i = bytes[1] ? sizeof bytes : 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i % 251);
    return bytes + place % 251;
}

static inline int queued(int fd, unsigned long request) {
    int count = 0;
    return ioctl(fd, request, &count) == 0 ? count : 0;
}

/* Has a TCP socket that has read everything acknowledge it now, so that Nagle's algorithm lets the rest go. */
static inline void acknowledge(int fd) {
    if (wire.medium == TCP)
        setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
}

/* Waits until what the peer has just sent can be read. */
static inline void deliver(void) {
    if (wire.medium == TCP)
        CHECK(readable_within(wire.fd, 5000));
}

/* The peer reads until nothing is left or it has `most` bytes. */
static inline void peer_reads(size_t most) {
    static char bytes[65536];
    for (size_t until = wire.got + most; wire.got < until && wire.medium != PIPE_IN;) {
        size_t size = wire.medium == PACKETS || until - wire.got > sizeof bytes ? sizeof bytes : until - wire.got;
        ssize_t count = wire.partner    ? (ssize_t)bufferevent_read(wire.partner, bytes, size)
                        : wire.peer < 0 ? -1
                        : wire.peer_ssl ? SSL_read(wire.peer_ssl, bytes, (int)size)
                                        : read(wire.peer, bytes, size);
        ERR_clear_error();
        wire.peer_saw_end |= count == 0 && !wire.partner;
        if (count <= 0)
            return;
        wire.got += (size_t)count;
        wire.longest = (size_t)count > wire.longest ? (size_t)count : wire.longest;
        wire.hash = hashed(wire.hash, bytes, (size_t)count);
    }
}

/* All that has left the stream so far. */
static inline size_t peer_total(void) {
    double until = now_ms() + 5000;
    do {
        peer_reads(SIZE_MAX / 2);
        acknowledge(wire.peer);
    } while (wire.medium == TCP && wire.peer >= 0 && queued(wire.fd, SIOCOUTQ) > 0 && now_ms() < until);
    peer_reads(SIZE_MAX / 2);
    return wire.got;
}

/* Sends as much of `size` as goes at once. After a refusal, TLS needs the same size again. */
static inline void peer_sends(size_t size) {
    const char *bytes = sequence_at(wire.sent);
    acknowledge(wire.fd);
    ssize_t count = wire.partner    ? (bufferevent_write(wire.partner, bytes, size), (ssize_t)size)
                    : wire.peer_ssl ? SSL_write(wire.peer_ssl, bytes, (int)size)
                                    : write(wire.peer, bytes, size);
    wire.sent += count > 0 ? (size_t)count : 0;
}

static inline void peer_half_closes(void) {
    acknowledge(wire.fd);
    if (wire.partner) {
        bufferevent_flush(wire.partner, EV_WRITE, BEV_FINISHED);
    } else if (wire.peer_ssl) {
        SSL_shutdown(wire.peer_ssl);
    } else if (shutdown(wire.peer, SHUT_WR) != 0) {
        close(wire.peer);
        wire.peer = -1;
    }
    deliver();
}

static inline void peer_resets(void) {
    if (wire.partner)
        return peer_half_closes();
    wire.medium == TCP ? close_with_reset(wire.peer) : (void)close(wire.peer);
    wire.peer = -1;
    deliver();
}

static inline void open_descriptors_of(enum medium medium, int fds[2]) {
    int port, listener;
    if (medium == TCP) {
        struct sockaddr_in address = (listener = tcp_listen(&port), loopback_address(port));
        fds[1] = socket(AF_INET, SOCK_STREAM, 0);
        CHECK_EQ(connect(fds[1], (struct sockaddr *)&address, sizeof address), 0);
        fds[0] = accept(listener, NULL, NULL);
        close(listener);
    } else if (medium == UNIX || medium == PACKETS) {
        CHECK_EQ(socketpair(AF_UNIX, medium == UNIX ? SOCK_STREAM : SOCK_SEQPACKET, 0, fds), 0);
    } else {
        int ends[2];
        CHECK_EQ(pipe(ends), 0);
        fds[0] = ends[medium == PIPE_OUT];
        fds[1] = ends[medium == PIPE_IN];
    }
    set_nonblocking(fds[0]);
    set_nonblocking(fds[1]);
}

static inline void shake_hands(void) {
    wire.peer_ssl = SSL_new(context);
    SSL_set_fd(wire.peer_ssl, wire.peer);
    SSL_set_mode(wire.peer_ssl, SSL_MODE_ENABLE_PARTIAL_WRITE);
    SSL_set_connect_state(wire.peer_ssl);
    /* The last flights are the server's tickets. */
    for (int flight = 0; flight < 4; flight++) {
        acknowledge(wire.fd);
        peer_total();
        event_base_loop(base, EVLOOP_NONBLOCK);
    }
    CHECK(SSL_is_init_finished(wire.peer_ssl));
}

/* Makes a base, and a stream that owns all that is under it. */
static inline struct bufferevent *open_wire(enum medium medium, enum layer layer, int options) {
    int fds[2] = {-1, -1};
    struct bufferevent *pair[2] = {NULL, NULL}, *bev = NULL;
    options |= BEV_OPT_CLOSE_ON_FREE;
    CHECK(base = event_base_new());
    if (layer >= TLS_SOCKET && !context)
        make_context();
    if (medium == PAIR) {
        CHECK_EQ(bufferevent_pair_new(base, options, pair), 0);
        bufferevent_enable(pair[1], EV_READ);
        bev = pair[0];
    } else {
        open_descriptors_of(medium, fds);
    }
    wire = (struct wire){.medium = medium, .layer = layer, .partner = pair[1], .fd = fds[0], .peer = fds[1]};
    if (layer == TLS_SOCKET || layer == FILTER_OVER_TLS)
        bev = bufferevent_openssl_socket_new(base, fds[0], SSL_new(context), BUFFEREVENT_SSL_ACCEPTING, options);
    else if (!bev)
        bev = bufferevent_socket_new(base, fds[0], options);
    if (layer == TLS_STREAM)
        bev = bufferevent_openssl_filter_new(base, bev, SSL_new(context), BUFFEREVENT_SSL_ACCEPTING, options);
    if (layer >= TLS_SOCKET) {
        bufferevent_enable(bev, EV_READ);
        shake_hands();
    }
    if (layer == FILTER || layer == FILTER_OVER_TLS)
        bev = bufferevent_filter_new(bev, NULL, NULL, options, NULL, NULL);
    CHECK(bev);
    return wire.bev = bev;
}

static inline void close_wire(void) {
    if (wire.bev)
        bufferevent_free(wire.bev);
    if (wire.partner)
        bufferevent_free(wire.partner);
    event_base_loop(base, EVLOOP_NONBLOCK);
    event_base_free(base);
    SSL_free(wire.peer_ssl);
    if (wire.peer >= 0)
        close(wire.peer);
}

#endif
