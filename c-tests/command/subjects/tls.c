/* One byte over TLS, from an end that has its own socket to one that is a filter. */
#include "protocol.h"

#include <event2/bufferevent_ssl.h>
#include <openssl/ssl.h>

static void on_read(UNUSED struct bufferevent *stream, UNUSED void *arg) { finish(); }

static void on_written(UNUSED struct bufferevent *stream, UNUSED void *arg) { work(); }

static void on_connected(struct bufferevent *stream, short what, UNUSED void *arg)
{
    REQUIRE(what == BEV_EVENT_CONNECTED && bufferevent_write(stream, "x", 1) == 0);
    work();
}

int main(void)
{
    REQUIRE((base = event_base_new()));
    /* An anonymous cipher needs no certificate. */
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    REQUIRE(context && SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION));
    REQUIRE(SSL_CTX_set_cipher_list(context, "AECDH:@SECLEVEL=0"));
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);

    struct bufferevent *client =
        bufferevent_openssl_socket_new(base, ends[0], SSL_new(context), BUFFEREVENT_SSL_CONNECTING, 0);
    struct bufferevent *server = bufferevent_openssl_filter_new(base, bufferevent_socket_new(base, ends[1], 0),
                                                                SSL_new(context), BUFFEREVENT_SSL_ACCEPTING, 0);
    REQUIRE(client && server);
    bufferevent_setcb(client, NULL, on_written, on_connected, NULL);
    bufferevent_setcb(server, on_read, NULL, NULL, NULL);
    REQUIRE(bufferevent_enable(client, EV_READ) == 0 && bufferevent_enable(server, EV_READ) == 0);
    return event_base_dispatch(base);
}
