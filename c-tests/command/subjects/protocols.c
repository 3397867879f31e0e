/* Spends 5 ms in a callback of each kind that the library reaches through functions of its own. */
#include "subject.h"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>

static struct event_base *base;

static void work(void) { pause_ms(5); }

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
}

static void finish(void)
{
    work();
    event_base_loopexit(base, NULL);
}

static void on_buffer(UNUSED struct evbuffer *buffer, UNUSED const struct evbuffer_cb_info *change, UNUSED void *arg)
{
    work();
}

static void on_read(UNUSED struct bufferevent *stream, UNUSED void *arg) { finish(); }

static void on_written(UNUSED struct bufferevent *stream, UNUSED void *arg) { work(); }

static void on_connected(struct bufferevent *stream, short what, UNUSED void *arg)
{
    REQUIRE(what == BEV_EVENT_CONNECTED && bufferevent_write(stream, "x", 1) == 0);
    work();
}

static void on_accept(UNUSED struct evconnlistener *listener, int fd, UNUSED struct sockaddr *peer,
                      UNUSED int size, UNUSED void *arg)
{
    struct bufferevent *stream = bufferevent_socket_new(base, fd, BEV_OPT_DEFER_CALLBACKS);
    bufferevent_setcb(stream, on_read, NULL, NULL, NULL);
    REQUIRE(evbuffer_add_cb(bufferevent_get_input(stream), on_buffer, NULL));
    REQUIRE(bufferevent_enable(stream, EV_READ) == 0);
    work();
}

static void streams(void)
{
    struct sockaddr_in address = loopback(7001);
    REQUIRE(evconnlistener_new_bind(base, on_accept, NULL, LEV_OPT_REUSEABLE, -1, (void *)&address, sizeof address));
    struct bufferevent *client = bufferevent_socket_new(base, -1, 0);
    bufferevent_setcb(client, NULL, on_written, on_connected, NULL);
    REQUIRE(bufferevent_socket_connect(client, (void *)&address, sizeof address) == 0);
    REQUIRE(event_base_dispatch(base) == 0);
}

int main(void)
{
    REQUIRE((base = event_base_new()));
    streams();
}
