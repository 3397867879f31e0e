// A program that does not link OpenSSL.
// test-backends: epoll
#include "harness.h"

#include <event2/bufferevent_ssl.h>
#include <event2/event.h>

#include <dlfcn.h>

static bool is_openssl_mapped(void) {
    char line[512];
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        found |= strstr(line, "/libssl.") || strstr(line, "/libcrypto.");
    fclose(maps);
    return found;
}

TEST(bufferevents_without_tls_do_not_load_openssl) {
    struct event_base *base = event_base_new();
    bufferevent_free(bufferevent_socket_new(base, -1, 0));
    event_base_dispatch(base);
    event_base_free(base);
    CHECK(!is_openssl_mapped());
}

static char warning[256];

static void keep_warning(int severity UNUSED, const char *message) {
    snprintf(warning, sizeof warning, "%s", message);
}

TEST(tls_uses_a_copy_that_was_loaded_privately_and_never_loads_one) {
    DIFFERS("the TLS calls are in the main library");
    LEAKS("OpenSSL stays loaded");
    __typeof__(bufferevent_openssl_socket_new) *make = dlsym(RTLD_DEFAULT, "bufferevent_openssl_socket_new");
    struct event_base *base = event_base_new();
    event_set_log_callback(keep_warning);
    CHECK_EQ(make(base, -1, (struct ssl_st *)warning, BUFFEREVENT_SSL_OPEN, 0), NULL);
    CHECK_CONTAINS(warning, "OpenSSL 1.1.1, 3 or 4");
    CHECK(!is_openssl_mapped());

    void *openssl = dlopen("libssl.so.3", RTLD_NOW | RTLD_LOCAL);
    void *(*method)(void) = dlsym(openssl, "TLS_method");
    void *(*new_context)(void *) = dlsym(openssl, "SSL_CTX_new"), *(*new_ssl)(void *) = dlsym(openssl, "SSL_new");
    struct bufferevent *bev =
        make(base, -1, new_ssl(new_context(method())), BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE);
    CHECK(bev);
    bufferevent_free(bev);
    event_base_free(base);
}
