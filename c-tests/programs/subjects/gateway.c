/* A server for real clients, plain on port 8080 and with TLS on 8443.
 *
 * /echo is a WebSocket, which closes with 4000 when told "bye". /sink takes an upload in a thread that is slower
 * than the network, and answers with its size. /page is page.html. Any other target is printed. */
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <fcntl.h>

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/eventide_http.h>
#include <event2/thread.h>
#include <event2/ws.h>
#include <openssl/ssl.h>

#define UNUSED __attribute__((unused))

static struct event_base *base;
static struct evhttp_request *upload;
static unsigned long long total, pauses;
static sem_t batches;

static void on_message(struct evws_connection *session, int type, const unsigned char *data, size_t size, void *arg UNUSED) {
    char *text = strndup((const char *)data, size);
    if (type == WS_BINARY_FRAME)
        evws_send_binary(session, (const char *)data, size);
    else if (strcmp(text, "bye") == 0)
        evws_close(session, 4000);
    else
        evws_send_text(session, text);
    free(text);
}

static void take_batch(void) {
    total += evbuffer_get_length(evhttp_request_get_input_buffer(upload));
    evbuffer_drain(evhttp_request_get_input_buffer(upload), -1);
}

static void resume(evutil_socket_t fd UNUSED, short what UNUSED, void *arg UNUSED) {
    take_batch();
    assert(eventide_http_pause(upload, 0) == 0);
}

static void *disk(void *arg) {
    while (sem_wait(&batches) == 0) {
        usleep(1000);
        assert(event_base_once(base, -1, EV_TIMEOUT, resume, NULL, NULL) == 0);
    }
    return arg;
}

static void on_piece(struct evhttp_request *request, void *arg UNUSED) {
    if (evbuffer_get_length(evhttp_request_get_input_buffer(request)) >= 1 << 20) {
        assert(eventide_http_pause(request, 1) == 0 && sem_post(&batches) == 0);
        pauses++;
    }
}

static void on_end(struct evhttp_request *request, void *arg UNUSED) {
    assert(request);
    take_batch();
    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%llu %llu", total, pauses);
    evhttp_send_reply(request, HTTP_OK, NULL, NULL);
    total = pauses = 0;
}

static void on_head(struct evhttp_request *request, void *arg UNUSED) {
    const char *target = evhttp_request_get_uri(request);
    if (strcmp(target, "/echo") == 0) {
        evws_new_session(request, on_message, NULL, 0);
    } else if (strcmp(target, "/sink") == 0) {
        assert(eventide_http_route(upload = request, on_piece, on_end, NULL) == 0);
    } else {
        if (strcmp(target, "/page") == 0)
            assert(evbuffer_add_file(evhttp_request_get_output_buffer(request), open("page.html", O_RDONLY), 0, -1) == 0);
        printf("%s\n", target);
        fflush(stdout);
        evhttp_send_reply(request, HTTP_OK, NULL, NULL);
    }
}

static struct bufferevent *with_tls(struct event_base *on, void *context) {
    return bufferevent_openssl_socket_new(on, -1, SSL_new(context), BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
}

int main(void) {
    pthread_t thread;
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    assert(SSL_CTX_use_certificate_chain_file(context, "cert.pem") == 1);
    assert(SSL_CTX_use_PrivateKey_file(context, "key.pem", SSL_FILETYPE_PEM) == 1);
    assert(evthread_use_pthreads() == 0 && (base = event_base_new()));
    assert(sem_init(&batches, 0, 0) == 0 && pthread_create(&thread, NULL, disk, NULL) == 0);
    struct evhttp *http = evhttp_new(base);
    eventide_http_set_headcb(http, on_head, NULL);
    assert(evhttp_bind_socket(http, "127.0.0.1", 8080) == 0);
    evhttp_bound_set_bevcb(evhttp_bind_socket_with_handle(http, "127.0.0.1", 8443), with_tls, context);
    return event_base_dispatch(base);
}
