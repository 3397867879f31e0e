/* The TCP side of a mock name server. */
#ifndef DNS_STREAM_MOCK_H
#define DNS_STREAM_MOCK_H

#include "mock.h"

#include <netinet/tcp.h>

static inline bool give_truncated(UNUSED struct mock *mock, struct message *m) {
    set16(m, 2, RESPONSE | TRUNCATED);
    set16(m, ANSWERS, 40);
    put(m, BYTES(ASKED "\0\1"));
    return true;
}

/* Starts a server that truncates every reply, with a TCP socket that is bound to the same port. */
static inline struct mock *truncating_mock(int *stream) {
    for (;;) {
        struct mock *mock = unlisted_mock(give_truncated);
        struct sockaddr_in address = loopback_address(mock->port);
        *stream = socket(AF_INET, SOCK_STREAM, 0);
        if (bind(*stream, (struct sockaddr *)&address, sizeof address) == 0)
            return mock;
        CHECK_EQ(errno, EADDRINUSE);
        close(*stream);
        event_free(mock->event);
        close(mock->fd);
        mock_count--;
    }
}

static inline void run_until_readable(int fd) {
    while (!readable_within(fd, 1))
        settle();
}

/* Runs the loop until a connection has brought a query. */
static inline int accept_query(int listener) {
    run_until_readable(listener);
    int fd = accept(listener, NULL, NULL), on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    run_until_readable(fd);
    return fd;
}

/* Reads a query from a connection, and makes of it a reply with `count` addresses. */
static inline void prepare_stream_reply(int fd, struct message *m, int count) {
    CHECK_EQ(read_all(fd, m->bytes, 2), 2);
    m->length = get16(m, 0);
    CHECK_EQ(read_all(fd, m->bytes, m->length), m->length);
    set16(m, 2, RESPONSE);
    for (int i = 0; i < count; i++)
        put_record(m, ANSWERS, ASKED, EVDNS_TYPE_A, 60, (unsigned char[]){10, 0, 0, (unsigned char)i}, 4);
}

static inline struct message framed(const struct message *m) {
    struct message frame = {.length = 0};
    put16(&frame, (unsigned)m->length);
    put(&frame, m->bytes, m->length);
    return frame;
}

#endif
