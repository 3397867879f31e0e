/* The resident memory that streams take for each byte that they still hold.
 *
 *   line    each gets a burst of lines that ends inside one, and takes the whole lines
 *   relay   each gets small messages one at a time, and passes them to a stream that cannot write
 *   tls     each gets small records one at a time, and takes nothing */
#include "tls.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LINE = 100, REST = 20, BURST = 3000 * LINE + REST, MESSAGE = 100, MESSAGES = 200 };

struct connection {
    struct bufferevent *stream;
    struct evbuffer *holder;
    int peer;
    SSL *peer_tls;
    size_t taken;
};

static struct event_base *base;
static char bytes[BURST];

static void turn(void)
{
    REQUIRE(event_base_loop(base, EVLOOP_ONCE | EVLOOP_NONBLOCK) >= 0);
}

static int open_wire(struct connection *c)
{
    int fds[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) == 0);
    c->peer = fds[1];
    return fds[0];
}

static void listen_to(struct connection *c, struct bufferevent *stream, bufferevent_data_cb on_input)
{
    REQUIRE(c->stream = stream);
    c->holder = bufferevent_get_input(stream);
    bufferevent_setcb(stream, on_input, NULL, NULL, c);
    REQUIRE(bufferevent_enable(stream, EV_READ) == 0);
}

static void take_lines(UNUSED struct bufferevent *stream, void *arg)
{
    struct connection *c = arg;
    for (char *line; (line = evbuffer_readln(c->holder, NULL, EVBUFFER_EOL_LF)); free(line))
        c->taken += strlen(line) + 1;
}

static void open_line_reader(struct connection *c)
{
    listen_to(c, bufferevent_socket_new(base, open_wire(c), BEV_OPT_CLOSE_ON_FREE), take_lines);
}

static void pass_on(struct bufferevent *stream, void *arg)
{
    struct connection *c = arg;
    REQUIRE(bufferevent_read_buffer(stream, c->holder) == 0);
}

static void open_relay(struct connection *c)
{
    struct bufferevent *onward = bufferevent_socket_new(base, -1, 0);
    REQUIRE(onward && bufferevent_disable(onward, EV_WRITE) == 0);
    listen_to(c, bufferevent_socket_new(base, open_wire(c), BEV_OPT_CLOSE_ON_FREE), pass_on);
    c->holder = bufferevent_get_output(onward);
}

static void open_tls(struct connection *c)
{
    static SSL_CTX *server, *client;
    if (!server) {
        server = new_server_context();
        REQUIRE(client = SSL_CTX_new(TLS_client_method()));
    }
    listen_to(c,
              bufferevent_openssl_socket_new(base, open_wire(c), SSL_new(server),
                                             BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE),
              NULL);
    REQUIRE((c->peer_tls = SSL_new(client)) && SSL_set_fd(c->peer_tls, c->peer));
    for (int result; (result = SSL_connect(c->peer_tls)) != 1; turn())
        REQUIRE(SSL_get_error(c->peer_tls, result) == SSL_ERROR_WANT_READ);
    turn();
}

static void send_burst(struct connection *c)
{
    for (size_t sent = 0; c->taken + evbuffer_get_length(c->holder) < BURST; turn()) {
        ssize_t size = write(c->peer, bytes + sent, BURST - sent);
        REQUIRE(size >= 0 || errno == EAGAIN);
        sent += size > 0 ? size : 0;
    }
}

static void send_messages(struct connection *c)
{
    for (size_t sent = MESSAGE; sent <= MESSAGE * MESSAGES; sent += MESSAGE) {
        REQUIRE((c->peer_tls ? SSL_write(c->peer_tls, bytes, MESSAGE)
                             : write(c->peer, bytes, MESSAGE)) == MESSAGE);
        while (evbuffer_get_length(c->holder) < sent)
            turn();
    }
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 2, "line|relay|tls CONNECTIONS");
    check_library("bufferevent_socket_new");
    bool is_line = strcmp(argv[1], "line") == 0, is_tls = strcmp(argv[1], "tls") == 0;
    REQUIRE(is_line || is_tls || strcmp(argv[1], "relay") == 0);
    long count = parse_count(argv[2]);
    size_t held = is_line ? REST : MESSAGE * MESSAGES;
    for (int i = 0; i < BURST; i++)
        bytes[i] = i % LINE == LINE - 1 ? '\n' : 'x';

    REQUIRE(base = event_base_new());
    struct connection *connections = allocate(count, sizeof *connections);
    for (long i = 0; i < count; i++)
        (is_line ? open_line_reader : is_tls ? open_tls : open_relay)(&connections[i]);

    int64_t before = resident_bytes(0);
    for (long i = 0; i < count; i++) {
        (is_line ? send_burst : send_messages)(&connections[i]);
        REQUIRE(evbuffer_get_length(connections[i].holder) == held);
    }
    report("bytes", (double)(resident_bytes(0) - before) / count / held);
    return 0;
}
