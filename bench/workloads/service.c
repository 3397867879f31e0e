/* Servers that only eventide can run: a WebSocket echo at /echo, and an upload that is dropped piece
 * by piece. With "stream", a plain bufferevent drops the same bytes, and gives the same reply. */
#include "net.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/eventide_http.h>
#include <event2/listener.h>
#include <event2/ws.h>
#include <string.h>

static void on_message(struct evws_connection *session, UNUSED int type, const unsigned char *data,
                       size_t size, UNUSED void *arg)
{
    evws_send_binary(session, (const char *)data, size);
}

static void on_piece(struct evhttp_request *request, UNUSED void *arg)
{
    REQUIRE(evbuffer_drain(evhttp_request_get_input_buffer(request), -1) == 0);
}

static void on_end(struct evhttp_request *request, UNUSED void *arg)
{
    REQUIRE(request);
    REQUIRE(evbuffer_add(evhttp_request_get_output_buffer(request), HTTP_BODY, sizeof HTTP_BODY - 1) == 0);
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void on_head(struct evhttp_request *request, UNUSED void *arg)
{
    if (strcmp(evhttp_request_get_uri(request), "/echo") == 0)
        REQUIRE(evws_new_session(request, on_message, NULL, 0));
    else
        REQUIRE(eventide_http_route(request, on_piece, on_end, NULL) == 0);
}

static void on_input(struct bufferevent *stream, void *counter)
{
    static const char reply[] = "HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\n" HTTP_BODY;
    size_t *received = counter;
    *received += evbuffer_get_length(bufferevent_get_input(stream));
    REQUIRE(evbuffer_drain(bufferevent_get_input(stream), -1) == 0);
    if (*received == sizeof UPLOAD_HEAD - 1 + UPLOAD_SIZE) {
        *received = 0;
        REQUIRE(bufferevent_write(stream, reply, sizeof reply - 1) == 0);
    }
}

static void on_accept(UNUSED struct evconnlistener *listener, evutil_socket_t fd,
                      UNUSED struct sockaddr *peer, UNUSED int peer_size, void *base)
{
    struct bufferevent *stream = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE);
    REQUIRE(stream);
    bufferevent_setcb(stream, on_input, NULL, NULL, allocate(1, sizeof(size_t)));
    REQUIRE(bufferevent_enable(stream, EV_READ) == 0);
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 1, "http|stream");
    check_library("evws_new_session");
    struct event_base *base = event_base_new();
    REQUIRE(base);
    if (strcmp(argv[1], "stream") == 0) {
        REQUIRE(evconnlistener_new(base, on_accept, base, 0, 0, listen_and_report()));
    } else {
        struct evhttp *server = evhttp_new(base);
        REQUIRE(server && evhttp_accept_socket(server, listen_and_report()) == 0);
        eventide_http_set_headcb(server, on_head, NULL);
    }
    return event_base_dispatch(base);
}
