/* Offers an SSL of any TLS library to a bufferevent. It is a program, or with PLUG_IN a library. */
#include "subject.h"

#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <openssl/ssl.h>

int offer(void)
{
    SSL_library_init();
    SSL *ssl = SSL_new(SSL_CTX_new(SSLv23_method()));
    REQUIRE(ssl);
    return !bufferevent_openssl_socket_new(event_base_new(), -1, ssl, BUFFEREVENT_SSL_CONNECTING, 0);
}

#ifndef PLUG_IN
int main(void)
{
    int status = offer();
    say_which_library();
    return status;
}
#endif
