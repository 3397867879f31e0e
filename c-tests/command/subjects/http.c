/* One HTTP request, with both of its ends. */
#include "protocol.h"

#include <event2/http.h>

static struct bufferevent *on_new_stream(struct event_base *own, UNUSED void *arg)
{
    work();
    return bufferevent_socket_new(own, -1, BEV_OPT_CLOSE_ON_FREE);
}

static void on_sent(UNUSED struct evhttp_request *request, UNUSED void *arg) { work(); }

static void on_close(UNUSED struct evhttp_connection *connection, UNUSED void *arg) { work(); }

static void on_request(struct evhttp_request *request, UNUSED void *arg)
{
    evhttp_request_set_on_complete_cb(request, on_sent, NULL);
    evhttp_connection_set_closecb(evhttp_request_get_connection(request), on_close, NULL);
    REQUIRE(evbuffer_add(evhttp_request_get_output_buffer(request), "x", 1) == 0);
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
    work();
}

static int on_headers(UNUSED struct evhttp_request *request, UNUSED void *arg)
{
    work();
    return 0;
}

static void on_chunk(UNUSED struct evhttp_request *request, UNUSED void *arg) { work(); }

static void on_reply(struct evhttp_request *request, UNUSED void *arg)
{
    REQUIRE(request && evhttp_request_get_response_code(request) == HTTP_OK);
    finish();
}

int main(void)
{
    REQUIRE((base = event_base_new()));
    struct evhttp *server = evhttp_new(base);
    evhttp_set_bevcb(server, on_new_stream, NULL);
    evhttp_set_gencb(server, on_request, NULL);
    REQUIRE(evhttp_bind_socket(server, "127.0.0.1", PORT) == 0);

    struct evhttp_connection *client = evhttp_connection_base_new(base, NULL, "127.0.0.1", PORT);
    struct evhttp_request *request = evhttp_request_new(on_reply, NULL);
    evhttp_request_set_header_cb(request, on_headers);
    evhttp_request_set_chunked_cb(request, on_chunk);
    evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close");
    REQUIRE(evhttp_make_request(client, request, EVHTTP_REQ_GET, "/") == 0);
    return event_base_dispatch(base);
}
