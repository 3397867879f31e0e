/* What the tests of event2/eventide_http.h and event2/ws.h share. */
#ifndef HTTP_SERVICE_H
#define HTTP_SERVICE_H

#include "fixture.h"

#include <event2/eventide_http.h>
#include <event2/ws.h>

#define LENGTH(size) "Content-Length: " #size "\r\n"
#define EXPECT "Expect: 100-continue\r\n"
#define UPGRADE "Upgrade: websocket\r\nConnection: keep-alive, Upgrade\r\n"
#define KEY "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
#define HANDSHAKE GET("/ws") UPGRADE KEY "Sec-WebSocket-Version: 13\r\n\r\n"

enum { MORE = 0, TEXT = 1, BINARY = 2, CLOSING = 8, PING = 9, PONG = 10, FIN = 0x80 };

/* A client's frame, for the caller to free. */
static inline char *frame(int first, const char *payload, size_t length, size_t *size) {
    char *bytes = malloc(length + 14), *mask;
    int extra = length < 126 ? 0 : length < 65536 ? 2 : 8;
    bytes[0] = first;
    bytes[1] = 0x80 | (extra == 0 ? length : extra == 2 ? 126 : 127);
    for (int i = 0; i < extra; i++)
        bytes[2 + i] = (uint64_t)length >> 8 * (extra - 1 - i);
    rng_fill(mask = bytes + 2 + extra, 4);
    for (size_t i = 0; i < length; i++)
        mask[4 + i] = payload[i] ^ mask[i % 4];
    *size = 2 + extra + 4 + length;
    return bytes;
}

static inline void send_frame(struct wire *wire, int first, const char *payload, size_t length) {
    size_t size;
    char *bytes = frame(first, payload, length, &size);
    wire_send_bytes(wire, bytes, size);
    free(bytes);
}
#define SEND(wire, first, literal) send_frame(wire, first, literal, sizeof literal - 1)

/* Takes exactly these bytes from the front of what the socket receives. */
static inline void expect_bytes(struct wire *wire, const char *bytes, size_t length) {
    while (wire->length < length && !wire->ended) {
        size_t before = wire->length;
        wire_receive(wire);
        if (wire->length == before)
            turn();
    }
    CHECK_GE(wire->length, length);
    CHECK_MEM(wire->text, bytes, length);
    memmove(wire->text, wire->text + length, (wire->length -= length) + 1);
    count_as_a_check();
}
#define RECEIVES(wire, literal) expect_bytes(wire, literal, sizeof literal - 1)

static inline struct wire dial_websocket(void) {
    struct wire wire = dial();
    wire_send(&wire, HANDSHAKE);
    wire_await(&wire, "\r\n\r\n");
    CHECK_CONTAINS(wire.text, "HTTP/1.1 101 Switching Protocols\r\n");
    expect_bytes(&wire, wire.text, body_of(wire.text) - wire.text);
    return wire;
}

static inline void echo_message(struct evws_connection *session, int type, const unsigned char *data, size_t size,
                                void *arg UNUSED) {
    if (type == WS_BINARY_FRAME) {
        evws_send_binary(session, (const char *)data, size);
    } else {
        char *text = strndup((const char *)data, size);
        evws_send_text(session, text);
        free(text);
    }
}

/* Sends what the socket takes of `total` bytes, repeating `block`, until it has stalled. Returns how many. */
static inline size_t send_until_stalled(struct wire *wire, const char *block, size_t size, size_t total) {
    size_t sent = 0;
    for (int stalls = 0; stalls < 20 && sent < total; turn()) {
        ssize_t count = write(wire->fd, block + sent % size, size - sent % size);
        stalls = count > 0 ? 0 : stalls + 1;
        sent += count > 0 ? count : 0;
    }
    return sent;
}

#endif
