/*
 * The static library's way to OpenSSL. The linker takes this member only for a program that makes a TLS
 * bufferevent, and then resolves the functions that the shared library looks up at run time.
 */
#include <event2/bufferevent_ssl.h>

typedef void function(void);

/* The Makefile lists functions.rs as FUNCTION(name) lines. */
#define FUNCTION(name) extern function name;
#include "openssl-functions.h"
#undef FUNCTION

static function *const table[] = {
#define FUNCTION(name) name,
#include "openssl-functions.h"
};

extern function *const *_Atomic eventide_openssl_table;

/* The prelink gives the library's own two functions these names. */
extern __typeof__(bufferevent_openssl_filter_new) eventide_openssl_filter_new;
extern __typeof__(bufferevent_openssl_socket_new) eventide_openssl_socket_new;

struct bufferevent *bufferevent_openssl_filter_new(struct event_base *base, struct bufferevent *underlying,
                                                   struct ssl_st *ssl, enum bufferevent_ssl_state state,
                                                   int options)
{
    eventide_openssl_table = table;
    return eventide_openssl_filter_new(base, underlying, ssl, state, options);
}

struct bufferevent *bufferevent_openssl_socket_new(struct event_base *base, evutil_socket_t fd,
                                                   struct ssl_st *ssl, enum bufferevent_ssl_state state,
                                                   int options)
{
    eventide_openssl_table = table;
    return eventide_openssl_socket_new(base, fd, ssl, state, options);
}
