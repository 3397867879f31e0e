/* One loop that runs the evhttp side of a test, and a plain socket that plays its peer. */
#ifndef HTTP_FIXTURE_H
#define HTTP_FIXTURE_H

#include "journal.h"
#include "loop.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/http_struct.h>
#include <event2/keyvalq_struct.h>
#include <sys/queue.h>

typedef void request_fn(struct evhttp_request *, void *);

/* ---- What the callbacks saw, in order ---- */

static inline void note_close(struct evhttp_connection *connection UNUSED, void *arg UNUSED) { jot("close;"); }

static inline void note_body(struct evbuffer *body) {
    size_t length = evbuffer_get_length(body);
    if (length > 100)
        jot("%zu bytes", length);
    else if (length)
        jot("%.*s", (int)length, (char *)evbuffer_pullup(body, -1));
}

/* ---- The plain socket ---- */

struct wire {
    int fd;
    bool ended;
    size_t length, capacity;
    char *text; /* all that it has received */
};

static inline struct wire wire_on(int fd) {
    set_nonblocking(fd);
    return (struct wire){.fd = fd, .text = calloc(1, 1)};
}

static inline void wire_close(struct wire *wire) {
    close(wire->fd);
    free(wire->text);
}

static inline void wire_receive(struct wire *wire) {
    static char block[1 << 18];
    ssize_t got = read(wire->fd, block, sizeof block);
    if (got <= 0) {
        wire->ended = got == 0 || errno != EAGAIN;
        return;
    }
    if (wire->length + got >= wire->capacity)
        wire->text = realloc(wire->text, wire->capacity = 2 * (wire->length + got));
    memcpy(wire->text + wire->length, block, got);
    wire->length += got;
    wire->text[wire->length] = 0;
}

/* Runs the loop while the socket is full. Stops early if the other side has closed. */
static inline void wire_send_bytes(struct wire *wire, const char *bytes, size_t length) {
    while (length) {
        /* valgrind looks at every byte that is offered, even to a full socket. */
        ssize_t sent = write(wire->fd, bytes, under_valgrind() && length > 16384 ? 16384 : length);
        if (sent < 0 && errno != EAGAIN)
            return;
        if (sent < 0) {
            turn();
        } else {
            bytes += sent;
            length -= sent;
        }
    }
}

static inline void wire_send(struct wire *wire, const char *text) { wire_send_bytes(wire, text, strlen(text)); }

static inline void wire_await(struct wire *wire, const char *part) {
    POLL_UNTIL((wire_receive(wire), wire->ended || strstr(wire->text, part)));
    CHECK_CONTAINS(wire->text, part);
}

static inline void wire_expect(struct wire *wire, const char *part) {
    wire_await(wire, part);
    count_as_a_check();
}

static inline void wire_expect_end(struct wire *wire) { POLL_UNTIL((wire_receive(wire), wire->ended)); }

/* What the socket has received, without the lines that tell the time. */
static inline const char *undated(struct wire *wire) {
    for (char *date; (date = strstr(wire->text, "Date: "));) {
        char *next = strchr(date, '\n') + 1;
        wire->length -= next - date;
        memmove(date, next, strlen(next) + 1);
    }
    return wire->text;
}

static inline const char *body_of(const char *message) {
    CHECK_CONTAINS(message, "\r\n\r\n");
    return strstr(message, "\r\n\r\n") + 4;
}

/* `count` copies of `text`, for the caller to free. */
static inline char *repeated(const char *text, size_t count) {
    size_t length = strlen(text);
    char *all = calloc(length * count + 1, 1);
    for (size_t i = 0; i < count; i++)
        memcpy(all + i * length, text, length);
    return all;
}

/* ---- An evhttp server ---- */

static struct evhttp *http;
static int port;

static inline void server_start(request_fn *handler) {
    if (!base)
        base = event_base_new();
    CHECK(http = evhttp_new(base));
    evhttp_set_gencb(http, handler, NULL);
    evhttp_set_default_content_type(http, NULL);
    struct evhttp_bound_socket *bound = evhttp_bind_socket_with_handle(http, "127.0.0.1", 0);
    CHECK(bound);
    port = local_port(evhttp_bound_socket_get_fd(bound));
}

static inline void loop_free(void) {
    turn();
    event_base_free(base);
    base = NULL;
}

static inline void server_stop(void) {
    evhttp_free(http);
    loop_free();
}

static inline struct wire dial(void) { return wire_on(tcp_connect(port)); }

/* All that the server answers to `request` before it closes, undated. Valid until the next call. */
static inline const char *exchange(const char *request) {
    static char answer[4096];
    struct wire wire = dial();
    wire_send(&wire, request);
    wire_expect_end(&wire);
    snprintf(answer, sizeof answer, "%s", undated(&wire));
    wire_close(&wire);
    return answer;
}

static inline void reply_text(struct evhttp_request *request, const char *text) {
    struct evbuffer *body = evbuffer_new();
    evbuffer_add(body, text, strlen(text));
    evhttp_send_reply(request, HTTP_OK, "OK", body);
    CHECK_EQ(evbuffer_get_length(body), 0);
    evbuffer_free(body);
}

static inline void reply_chunk(struct evhttp_request *request, const char *text) {
    struct evbuffer *chunk = evbuffer_new();
    evbuffer_add(chunk, text, strlen(text));
    evhttp_send_reply_chunk(request, chunk);
    evbuffer_free(chunk);
}

/* Answers with `arg`, or else "hello". */
static inline void serve_text(struct evhttp_request *request, void *arg) { reply_text(request, arg ? arg : "hello"); }

static inline void serve_echo(struct evhttp_request *request, void *arg UNUSED) {
    evhttp_send_reply(request, HTTP_OK, "OK", evhttp_request_get_input_buffer(request));
}

/* ---- An evhttp client ---- */

static int finished;

static inline void note_error(enum evhttp_request_error error, void *arg UNUSED) {
    static const char *const names[] = {"timeout", "eof", "invalid", "buffer", "cancel", "too long"};
    jot("%s;", names[error]);
}

static inline void note_done(struct evhttp_request *request, void *arg UNUSED) {
    finished++;
    if (!request) {
        jot("failed;");
        return;
    }
    jot("%d ", evhttp_request_get_response_code(request));
    note_body(evhttp_request_get_input_buffer(request));
    jot(";");
}

static inline struct evhttp_request *noted_request(void) {
    struct evhttp_request *request = evhttp_request_new(note_done, NULL);
    CHECK(request);
    evhttp_request_set_error_cb(request, note_error);
    return request;
}

static inline void get(struct evhttp_connection *connection, const char *target) {
    CHECK_EQ(evhttp_make_request(connection, noted_request(), EVHTTP_REQ_GET, target), 0);
}

static inline struct evhttp_connection *connect_to(int to) {
    struct evhttp_connection *connection = evhttp_connection_base_new(base, NULL, "127.0.0.1", to);
    CHECK(connection);
    return connection;
}

/* ---- An evhttp client whose server is a plain socket ---- */

static struct evhttp_connection *client;
static int listening;

static inline void client_start(void) {
    base = event_base_new();
    listening = tcp_listen(&port);
    client = connect_to(port);
    journal[0] = finished = 0;
}

static inline void client_stop(void) {
    if (client)
        evhttp_connection_free(client);
    close(listening);
    loop_free();
}

/* Accepts the client's next connection, and reads the head of a request from it. */
static inline struct wire pick_up(void) {
    POLL_UNTIL(readable_within(listening, 0));
    struct wire wire = wire_on(accept(listening, NULL, NULL));
    wire_await(&wire, "\r\n\r\n");
    return wire;
}

#define OK "HTTP/1.1 200 OK\r\n"
#define CLOSE "Connection: close\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n"
#define GET(target) "GET " target " HTTP/1.1\r\n"
#define POST "POST / HTTP/1.1\r\n"

WARM_UP(http) {
    server_start(serve_echo);
    exchange(POST CLOSE CHUNKED "\r\n1\r\nx\r\n0\r\n\r\n");
    struct evhttp_connection *connection = connect_to(port);
    get(connection, "/");
    RUN_UNTIL(finished);
    evhttp_connection_free(connection);
    server_stop();
    http = NULL;
    journal[0] = finished = port = 0;
}

#endif
