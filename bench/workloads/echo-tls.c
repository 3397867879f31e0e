/* The echo server over TLS, with a certificate that it makes for itself. */
#include "echo.h"

#include <event2/bufferevent_ssl.h>
#include <openssl/ssl.h>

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

    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    REQUIRE(key && certificate && X509_set_pubkey(certificate, key));
    REQUIRE(X509_gmtime_adj(X509_getm_notBefore(certificate), 0));
    REQUIRE(X509_gmtime_adj(X509_getm_notAfter(certificate), 3600));
    REQUIRE(X509_sign(certificate, key, EVP_sha256()));
    REQUIRE(context = SSL_CTX_new(TLS_server_method()));
    REQUIRE(SSL_CTX_use_certificate(context, certificate) && SSL_CTX_use_PrivateKey(context, key));
    return serve_echo();
}
