/* A TLS echo server on 127.0.0.1.
 *
 *     cc tls-echo.c $(pkg-config --cflags --libs libevent_openssl openssl) -o tls-echo
 *     openssl req -x509 -newkey ed25519 -noenc -subj /CN=localhost -keyout key.pem -out cert.pem
 *     ./tls-echo cert.pem key.pem 7443
 *     openssl s_client -connect 127.0.0.1:7443 -CAfile cert.pem -brief
 *
 * Ctrl-C stops it.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

/* Reading pauses while a client leaves this much of its echo unread. */
enum { BACKLOG_LIMIT = 1 << 20 };

static void echo(struct bufferevent *client, void *arg) {
    struct evbuffer *output = bufferevent_get_output(client);
    (void)arg;
    evbuffer_add_buffer(output, bufferevent_get_input(client));
    if (evbuffer_get_length(output) >= BACKLOG_LIMIT)
        bufferevent_disable(client, EV_READ);
}

static void read_more(struct bufferevent *client, void *arg) {
    (void)arg;
    bufferevent_enable(client, EV_READ);
}

/* Freeing alone sends no close_notify, and the client could not tell the end from a cut. */
static void say_goodbye(struct bufferevent *client, void *arg) {
    (void)arg;
    SSL_shutdown(bufferevent_openssl_get_ssl(client));
    bufferevent_free(client);
}

static void on_event(struct bufferevent *client, short what, void *arg) {
    if (what & BEV_EVENT_CONNECTED)
        return;
    if (!(what & BEV_EVENT_EOF)) {
        unsigned long error = bufferevent_get_openssl_error(client);
        const char *reason = what & BEV_EVENT_TIMEOUT ? "timed out"
                             : ERR_GET_LIB(error)     ? ERR_reason_error_string(error)
                                                      : strerror(errno);
        fprintf(stderr, "tls-echo: dropped a client: %s\n", reason ? reason : "TLS error");
        bufferevent_free(client);
    } else if (evbuffer_get_length(bufferevent_get_output(client)) > 0) {
        bufferevent_setcb(client, NULL, say_goodbye, on_event, arg);
        bufferevent_enable(client, EV_WRITE);
    } else {
        say_goodbye(client, arg);
    }
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *peer,
                      int peer_length, void *context) {
    static const struct timeval idle = {60, 0};
    SSL *ssl = SSL_new(context);
    struct bufferevent *client = NULL;
    (void)peer;
    (void)peer_length;
    if (ssl)
        client = bufferevent_openssl_socket_new(evconnlistener_get_base(listener), fd, ssl,
                                                BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
    if (!client) {
        evutil_closesocket(fd);
        return;
    }
    bufferevent_setcb(client, echo, read_more, on_event, NULL);
    bufferevent_set_timeouts(client, &idle, &idle);
    if (bufferevent_enable(client, EV_READ) != 0)
        bufferevent_free(client);
}

static void stop(evutil_socket_t number, short what, void *base) {
    (void)number;
    (void)what;
    event_base_loopbreak(base);
}

int main(int argc, char **argv) {
    char *rest = "";
    long port = argc == 4 ? strtol(argv[3], &rest, 10) : 0;
    if (*rest || port < 1 || port > 65535) {
        fputs("usage: tls-echo CERTIFICATE.pem KEY.pem PORT\n", stderr);
        return 2;
    }
    /* OpenSSL writes to the socket itself, and a closed one must not end the process. */
    signal(SIGPIPE, SIG_IGN);

    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context || SSL_CTX_use_certificate_chain_file(context, argv[1]) != 1 ||
        SSL_CTX_use_PrivateKey_file(context, argv[2], SSL_FILETYPE_PEM) != 1) {
        fprintf(stderr, "tls-echo: cannot use %s with %s\n", argv[1], argv[2]);
        ERR_print_errors_fp(stderr);
        return 1;
    }

    const struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct event_base *base = event_base_new();
    struct event *interrupt = base ? evsignal_new(base, SIGINT, stop, base) : NULL;
    struct evconnlistener *listener = NULL;
    if (interrupt && event_add(interrupt, NULL) == 0)
        listener = evconnlistener_new_bind(base, on_accept, context, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_REUSEABLE,
                                           -1, (const struct sockaddr *)&address, sizeof address);
    if (!listener) {
        perror("tls-echo: cannot listen");
        return 1;
    }

    int status = event_base_dispatch(base);
    evconnlistener_free(listener);
    event_free(interrupt);
    event_base_free(base);
    SSL_CTX_free(context);
    return status < 0;
}
