/* Helpers for the evbuffer tests. */
#ifndef BUFFERS_H
#define BUFFERS_H

#include "harness.h"

#include <event2/buffer.h>
#include <event2/buffer_compat.h>
#include <event2/event.h>

#include <fcntl.h>

/* Appends `text` with each "|" starting a new extent. */
static inline void add_extents(struct evbuffer *buffer, const char *text) {
    struct evbuffer *piece = evbuffer_new();
    CHECK(piece);
    while (*text) {
        size_t length = strcspn(text, "|");
        CHECK_EQ(evbuffer_add(piece, text, length), 0);
        CHECK_EQ(evbuffer_add_buffer(buffer, piece), 0);
        text += length + (text[length] == '|');
    }
    evbuffer_free(piece);
}

static inline struct evbuffer *buffer_of(const char *text) {
    struct evbuffer *buffer = evbuffer_new();
    CHECK(buffer);
    add_extents(buffer, text);
    return buffer;
}

/* A copy of the bytes, made without repacking them; valid until the next call. */
static inline const char *contents(struct evbuffer *buffer) {
    static char text[1 << 18];
    static struct evbuffer_iovec extents[4096];
    int count = evbuffer_peek(buffer, -1, NULL, extents, COUNT(extents));
    size_t length = 0;
    CHECK_LT(evbuffer_get_length(buffer), sizeof text);
    for (int i = 0; i < count; i++) {
        if (extents[i].iov_len)
            memcpy(text + length, extents[i].iov_base, extents[i].iov_len);
        length += extents[i].iov_len;
    }
    CHECK_EQ(length, evbuffer_get_length(buffer));
    text[length] = 0;
    return text;
}

static inline struct evbuffer_ptr position_in(struct evbuffer *buffer, size_t offset) {
    struct evbuffer_ptr position;
    CHECK_EQ(evbuffer_ptr_set(buffer, &position, offset, EVBUFFER_PTR_SET), 0);
    return position;
}

static inline int file_of(const char *text) {
    int fd = open(temp_file(text, strlen(text)), O_RDONLY);
    CHECK_GE(fd, 0);
    return fd;
}

/* A cleanup function that counts its calls in the int at `counter`. */
static inline void count_cleanup(const void *data UNUSED, size_t length UNUSED, void *counter) {
    ++*(int *)counter;
}

#endif
