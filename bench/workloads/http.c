/* An evhttp server that gives every GET a 13-byte reply. */
#include "net.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>

static void on_request(struct evhttp_request *request, UNUSED void *arg)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    REQUIRE(evhttp_request_get_command(request) == EVHTTP_REQ_GET);
    REQUIRE(evhttp_add_header(headers, "Content-Type", "text/plain") == 0);
    REQUIRE(evbuffer_add(body, HTTP_BODY, sizeof HTTP_BODY - 1) == 0);
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 0, "");
    check_library("evhttp_new");
    struct event_base *base = event_base_new();
    REQUIRE(base);
    struct evhttp *server = evhttp_new(base);
    REQUIRE(server);
    evhttp_set_gencb(server, on_request, NULL);
    REQUIRE(evhttp_accept_socket(server, listen_and_report()) == 0);
    return event_base_dispatch(base);
}
