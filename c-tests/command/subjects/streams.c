/* A listener, socket bufferevents, a filter and evbuffers. */
#include "protocol.h"

#include <event2/listener.h>

static void on_buffer(UNUSED struct evbuffer *buffer, UNUSED const struct evbuffer_cb_info *change, UNUSED void *arg)
{
    work();
}

static void on_cleanup(UNUSED const void *data, UNUSED size_t size, UNUSED void *arg) { work(); }

static enum bufferevent_filter_result on_filter(struct evbuffer *from, struct evbuffer *to, UNUSED ev_ssize_t limit,
                                                UNUSED enum bufferevent_flush_mode mode, UNUSED void *arg)
{
    work();
    return evbuffer_add_buffer(to, from) == 0 ? BEV_OK : BEV_ERROR;
}

static void on_read(UNUSED struct bufferevent *stream, UNUSED void *arg) { finish(); }

static void on_written(UNUSED struct bufferevent *stream, UNUSED void *arg) { work(); }

static void on_connected(struct bufferevent *stream, short what, UNUSED void *arg)
{
    REQUIRE(what == BEV_EVENT_CONNECTED);
    REQUIRE(evbuffer_add_reference(bufferevent_get_output(stream), "x", 1, on_cleanup, NULL) == 0);
    work();
}

static void on_accept(UNUSED struct evconnlistener *listener, int fd, UNUSED struct sockaddr *peer,
                      UNUSED int size, UNUSED void *arg)
{
    struct bufferevent *below = bufferevent_socket_new(base, fd, 0);
    struct bufferevent *stream = bufferevent_filter_new(below, on_filter, NULL, BEV_OPT_DEFER_CALLBACKS, NULL, NULL);
    bufferevent_setcb(stream, on_read, NULL, NULL, NULL);
    REQUIRE(evbuffer_add_cb(bufferevent_get_input(stream), on_buffer, NULL));
    REQUIRE(bufferevent_enable(stream, EV_READ) == 0);
    work();
}

int main(void)
{
    REQUIRE((base = event_base_new()));
    struct sockaddr_in address = loopback();
    REQUIRE(evconnlistener_new_bind(base, on_accept, NULL, LEV_OPT_REUSEABLE, -1, (void *)&address, sizeof address));
    struct bufferevent *client = bufferevent_socket_new(base, -1, 0);
    bufferevent_setcb(client, NULL, on_written, on_connected, NULL);
    REQUIRE(bufferevent_socket_connect(client, (void *)&address, sizeof address) == 0);
    return event_base_dispatch(base);
}
