/* A line server with default socket options. It works for 2 µs on each line, and answers a
 * question in two parts: one from the read callback, and one from a later callback. */
#include "net.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <stdlib.h>

enum { WORK_NS = 2000 };

static void finish_answer(UNUSED evutil_socket_t fd, UNUSED short what, void *stream)
{
    REQUIRE(bufferevent_write(stream, "body", 4) == 0);
}

static void on_input(struct bufferevent *stream, void *finisher)
{
    struct evbuffer *input = bufferevent_get_input(stream);
    for (char *line; (line = evbuffer_readln(input, NULL, EVBUFFER_EOL_LF)); free(line)) {
        for (int64_t end = wall_ns() + WORK_NS; wall_ns() < end;)
            continue;
        if (line[0] == '?') {
            REQUIRE(bufferevent_write(stream, "head", 4) == 0);
            event_active(finisher, 0, 0);
        }
    }
}

static void on_event(struct bufferevent *stream, UNUSED short what, void *finisher)
{
    event_free(finisher);
    bufferevent_free(stream);
}

static void on_accept(UNUSED struct evconnlistener *listener, evutil_socket_t fd,
                      UNUSED struct sockaddr *peer, UNUSED int peer_size, void *base)
{
    struct bufferevent *stream = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE);
    struct event *finisher = event_new(base, -1, 0, finish_answer, stream);
    REQUIRE(stream && finisher);
    bufferevent_setcb(stream, on_input, NULL, on_event, finisher);
    REQUIRE(bufferevent_enable(stream, EV_READ) == 0);
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 0, "");
    check_library("bufferevent_socket_new");
    struct sockaddr_in address;
    int fd = bind_loopback(SOCK_STREAM | SOCK_NONBLOCK, &address);
    struct event_base *base = event_base_new();
    REQUIRE(base && evconnlistener_new(base, on_accept, base, 0, SOMAXCONN, fd));
    report("port", ntohs(address.sin_port));
    return event_base_dispatch(base);
}
