/* A TLS server's context, with a certificate that it makes for itself. */
#include "bench.h"

#include <openssl/ssl.h>

static inline SSL_CTX *new_server_context(void)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    REQUIRE(key && certificate && X509_set_pubkey(certificate, key));
    REQUIRE(X509_gmtime_adj(X509_getm_notBefore(certificate), 0));
    REQUIRE(X509_gmtime_adj(X509_getm_notAfter(certificate), 3600));
    REQUIRE(X509_sign(certificate, key, EVP_sha256()));
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    REQUIRE(context);
    REQUIRE(SSL_CTX_use_certificate(context, certificate) && SSL_CTX_use_PrivateKey(context, key));
    return context;
}
