/* The echo server over TLS. */
#include "echo.h"
#include "tls.h"

#include <event2/bufferevent_ssl.h>

static SSL_CTX *context;

static struct bufferevent *wrap_socket(struct event_base *base, evutil_socket_t fd)
{
    return bufferevent_openssl_socket_new(base, fd, SSL_new(context), BUFFEREVENT_SSL_ACCEPTING,
                                          BEV_OPT_CLOSE_ON_FREE);
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 0, "");
    check_library("bufferevent_openssl_socket_new");
    context = new_server_context();
    return serve_echo();
}
