/* A bufferevent echo server with timeouts. The includer decides what wraps each socket. */
#include "net.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>

static struct bufferevent *wrap_socket(struct event_base *base, evutil_socket_t fd);

static void on_input(struct bufferevent *stream, UNUSED void *arg)
{
    REQUIRE(bufferevent_write_buffer(stream, bufferevent_get_input(stream)) == 0);
}

static void on_event(struct bufferevent *stream, short what, UNUSED void *arg)
{
    REQUIRE(!(what & BEV_EVENT_TIMEOUT));
    if (what & (BEV_EVENT_EOF | BEV_EVENT_ERROR))
        bufferevent_free(stream);
}

static void on_accept(UNUSED struct evconnlistener *listener, evutil_socket_t fd,
                      UNUSED struct sockaddr *peer, UNUSED int peer_size, void *base)
{
    static const struct timeval timeout = {IDLE_TIMEOUT_SECONDS, 0};
    struct bufferevent *stream = wrap_socket(base, fd);
    REQUIRE(stream);
    bufferevent_setcb(stream, on_input, NULL, on_event, NULL);
    REQUIRE(bufferevent_set_timeouts(stream, &timeout, &timeout) == 0);
    REQUIRE(bufferevent_enable(stream, EV_READ | EV_WRITE) == 0);
}

static int serve_echo(void)
{
    struct event_base *base = event_base_new();
    REQUIRE(base);
    REQUIRE(evconnlistener_new(base, on_accept, base, 0, 0, listen_and_report()));
    return event_base_dispatch(base);
}
