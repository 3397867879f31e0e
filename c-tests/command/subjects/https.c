/* Asks itself for a page over TLS, again and again. */
#include "protocol.h"

#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <openssl/ssl.h>

static SSL_CTX *context;
static struct evhttp_connection *client;

static struct bufferevent *new_stream(struct event_base *own, void *state)
{
    return bufferevent_openssl_socket_new(own, -1, SSL_new(context), (long)state, BEV_OPT_CLOSE_ON_FREE);
}

static void on_request(struct evhttp_request *request, UNUSED void *arg) { evhttp_send_reply(request, HTTP_OK, "OK", NULL); }

static void on_reply(struct evhttp_request *request, void *is_first)
{
    if (is_first && request)
        fputs("served\n", stderr);
    REQUIRE(evhttp_make_request(client, evhttp_request_new(on_reply, request ? NULL : "first"), EVHTTP_REQ_GET, "/") == 0);
}

int main(void)
{
    /* An anonymous cipher needs no certificate. */
    REQUIRE((context = SSL_CTX_new(TLS_method())) && SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION));
    REQUIRE(SSL_CTX_set_cipher_list(context, "AECDH:@SECLEVEL=0") && (base = event_base_new()));
    struct evhttp *server = evhttp_new(base);
    evhttp_set_bevcb(server, new_stream, (void *)BUFFEREVENT_SSL_ACCEPTING);
    evhttp_set_gencb(server, on_request, NULL);
    REQUIRE(evhttp_bind_socket(server, "127.0.0.1", PORT) == 0);
    struct bufferevent *stream = new_stream(base, (void *)BUFFEREVENT_SSL_CONNECTING);
    REQUIRE((client = evhttp_connection_base_bufferevent_new(base, NULL, stream, "127.0.0.1", PORT)));
    on_reply(NULL, NULL);
    return event_base_dispatch(base);
}
