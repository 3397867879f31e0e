/* What the bufferevent tests share: sockets, and callbacks that write down what they are told. */
#ifndef STREAMS_H
#define STREAMS_H

#include "journal.h"
#include "loop.h"

#include <fcntl.h>

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_struct.h>
#include <event2/event.h>
#include <event2/listener.h>

static int event_errno;

static inline size_t input_length(struct bufferevent *bev) {
    return evbuffer_get_length(bufferevent_get_input(bev));
}

static inline size_t output_length(struct bufferevent *bev) {
    return evbuffer_get_length(bufferevent_get_output(bev));
}

static inline void jot_read(struct bufferevent *bev, void *name) {
    jot("%s:read(%ld) ", (const char *)name, (long)input_length(bev));
}

static inline void jot_write(struct bufferevent *bev, void *name) {
    jot("%s:write(%ld) ", (const char *)name, (long)output_length(bev));
}

static inline void jot_event(struct bufferevent *bev, short what, void *name) {
    (void)bev;
    event_errno = errno;
    jot("%s:event(%lx) ", (const char *)name, (long)what);
}

static inline struct bufferevent *journalled(struct bufferevent *bev, const char *name) {
    CHECK(bev != NULL);
    bufferevent_setcb(bev, jot_read, jot_write, jot_event, (void *)name);
    return bev;
}

static inline void run_until_called(void) {
    while (!journal[0])
        CHECK(event_base_loop(base, EVLOOP_ONCE) == 0 || journal[0]);
}

/* A bufferevent that owns one end of a socket pair. The other end goes to `peer`. */
static inline struct bufferevent *stream_to(int *peer, int options) {
    int ends[2];
    socket_pair(ends);
    *peer = ends[1];
    return journalled(bufferevent_socket_new(base, ends[0], options | BEV_OPT_CLOSE_ON_FREE), "a");
}

static inline void queue_text(struct bufferevent *bev, const char *text) {
    CHECK_EQ(bufferevent_write(bev, text, strlen(text)), 0);
}

static inline void queue_zeroes(struct bufferevent *bev, size_t count) {
    void *zeroes = calloc(1, count);
    CHECK_EQ(bufferevent_write(bev, zeroes, count), 0);
    free(zeroes);
}

static inline const char *received(int fd) {
    static char text[256];
    ssize_t count = recv(fd, text, sizeof text - 1, MSG_DONTWAIT);
    text[count < 0 ? 0 : count] = 0;
    return text;
}

static inline const char *take_input(struct bufferevent *bev) {
    static char text[256];
    text[bufferevent_read(bev, text, sizeof text - 1)] = 0;
    return text;
}

static inline size_t discard_from(int fd) {
    static char sink[65536];
    size_t total = 0;
    for (ssize_t count; (count = recv(fd, sink, sizeof sink, MSG_DONTWAIT)) > 0;)
        total += (size_t)count;
    return total;
}

static inline struct sockaddr_in address_of(int fd) {
    struct sockaddr_in address;
    socklen_t length = sizeof address;
    CHECK_EQ(getsockname(fd, (struct sockaddr *)&address, &length), 0);
    return address;
}

/* A TCP socket on a free loopback port, which refuses connections until `listen`. */
static inline int bound_socket(void) {
    struct sockaddr_in address = loopback_address(0);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_EQ(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

static inline int dial(int server) {
    struct sockaddr_in address = address_of(server);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_EQ(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

static inline int connect_to(struct bufferevent *bev, int server) {
    struct sockaddr_in address = address_of(server);
    return bufferevent_socket_connect(bev, (struct sockaddr *)&address, sizeof address);
}

static inline void finish(struct bufferevent *bev) {
    bufferevent_free(bev);
    event_base_free(base);
}

WARM_UP(streams) {
    int peer;
    open_base();
    struct bufferevent *bev = stream_to(&peer, 0);
    REQUIRE_EQ(bufferevent_enable(bev, EV_READ), 0);
    queue_text(bev, "out");
    write_text(peer, "in");
    run_for(1);
    take_input(bev);
    close(peer);
    settle();
    finish(bev);
    base = NULL;
    journal[0] = event_errno = 0;
}

#endif
