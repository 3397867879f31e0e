/* A TCP echo server on 127.0.0.1.
 *
 *     cc echo-server.c $(pkg-config --cflags --libs libevent) -o echo-server
 *     ./echo-server 7000
 *
 * With no port it takes a free one. Ctrl-C stops it.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>

/* Reading pauses while a client leaves this much of its echo unread. */
enum { BACKLOG_LIMIT = 1 << 20 };

static void on_drained(struct bufferevent *client, void *arg);
static void on_event(struct bufferevent *client, short what, void *arg);

static void on_read(struct bufferevent *client, void *arg) {
    struct evbuffer *output = bufferevent_get_output(client);
    evbuffer_add_buffer(output, bufferevent_get_input(client));
    if (evbuffer_get_length(output) >= BACKLOG_LIMIT) {
        bufferevent_disable(client, EV_READ);
        bufferevent_setcb(client, on_read, on_drained, on_event, arg);
    }
}

static void on_drained(struct bufferevent *client, void *arg) {
    bufferevent_setcb(client, on_read, NULL, on_event, arg);
    bufferevent_enable(client, EV_READ);
}

static void on_last_byte_sent(struct bufferevent *client, void *arg) {
    (void)arg;
    bufferevent_free(client);
}

static void on_event(struct bufferevent *client, short what, void *arg) {
    /* A client that has finished sending still gets the rest of its echo. */
    if ((what & BEV_EVENT_EOF) && evbuffer_get_length(bufferevent_get_output(client)) > 0)
        bufferevent_setcb(client, NULL, on_last_byte_sent, on_event, arg);
    else
        bufferevent_free(client);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *peer,
                      int peer_length, void *arg) {
    static const struct timeval idle = {60, 0};
    struct bufferevent *client =
        bufferevent_socket_new(evconnlistener_get_base(listener), fd, BEV_OPT_CLOSE_ON_FREE);
    (void)peer;
    (void)peer_length;
    if (!client) {
        evutil_closesocket(fd);
        return;
    }
    bufferevent_setcb(client, on_read, NULL, on_event, arg);
    bufferevent_set_timeouts(client, &idle, &idle);
    if (bufferevent_enable(client, EV_READ) != 0)
        bufferevent_free(client);
}

static void on_interrupt(evutil_socket_t number, short what, void *base) {
    (void)number;
    (void)what;
    event_base_loopbreak(base);
}

static int fail(const char *what) {
    fprintf(stderr, "echo-server: cannot %s: %s\n", what, strerror(errno));
    return 1;
}

int main(int argc, char **argv) {
    char *rest = "";
    long port = argc > 1 ? strtol(argv[1], &rest, 10) : 0;
    if (argc > 2 || *rest || port < 0 || port > 65535) {
        fputs("usage: echo-server [PORT]\n", stderr);
        return 2;
    }
    /* Writing to a closed connection must be an error, not the end of the process. */
    signal(SIGPIPE, SIG_IGN);

    struct event_base *base = event_base_new();
    if (!base)
        return fail("make a loop");
    struct event *interrupt = evsignal_new(base, SIGINT, on_interrupt, base);
    if (!interrupt || event_add(interrupt, NULL) != 0)
        return fail("watch for Ctrl-C");

    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    socklen_t length = sizeof address;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    struct evconnlistener *listener =
        evconnlistener_new_bind(base, on_accept, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_REUSEABLE,
                                -1, (struct sockaddr *)&address, (int)length);
    if (!listener)
        return fail("listen");
    getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&address, &length);
    printf("listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
    fflush(stdout);

    int status = event_base_dispatch(base);
    evconnlistener_free(listener);
    event_free(interrupt);
    event_base_free(base);
    return status < 0;
}
