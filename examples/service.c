/* An HTTPS service on 127.0.0.1, with a connection limit. Ctrl-C or SIGTERM stops it gracefully.
 *
 *     cc service.c $(pkg-config --cflags --libs libevent_openssl libevent_pthreads openssl) -pthread -o service
 *     openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=localhost -keyout key.pem -out cert.pem
 *     TOKEN=secret ./service cert.pem key.pem 8443
 *
 *     curl --cacert cert.pem https://localhost:8443/sha256 -d hello           JSON, from a worker thread
 *     curl --cacert cert.pem https://localhost:8443/upload --oauth2-bearer secret -T big.iso
 *     wss://localhost:8443/echo                                               a WebSocket
 */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/eventide_http.h>
#include <event2/thread.h>
#include <event2/ws.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

enum { MAX_CONNECTIONS = 64, MAX_JSON_BODY = 64 << 10, DISK_BATCH = 1 << 20, TIMEOUT = 60, STOP_SECONDS = 10 };

static struct event_base *base;
static char authorization[256];

/* ---- The worker thread. A job belongs to it from `submit` until it has run. ---- */

struct job {
    void (*run)(struct job *);
    STAILQ_ENTRY(job) link;
    struct evhttp_request *request;
    struct eventide_http_reply *reply;
    struct evbuffer *data;
    /* The rest is an upload's. */
    struct event *written;
    char name[sizeof "upload-XXXXXX"];
    int file;
    bool is_writing, has_ended, has_failed;
};

static STAILQ_HEAD(, job) jobs = STAILQ_HEAD_INITIALIZER(jobs);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static void submit(struct job *job) {
    pthread_mutex_lock(&lock);
    STAILQ_INSERT_TAIL(&jobs, job, link);
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}

static void *work(void *arg) {
    for (;;) {
        pthread_mutex_lock(&lock);
        while (STAILQ_EMPTY(&jobs))
            pthread_cond_wait(&changed, &lock);
        struct job *job = STAILQ_FIRST(&jobs);
        STAILQ_REMOVE_HEAD(&jobs, link);
        pthread_mutex_unlock(&lock);
        if (!job->run)
            return arg;
        job->run(job);
    }
}

/* ---- /sha256: the worker reads the request and replies, whether or not the client has stayed. ---- */

static void hash(struct job *job) {
    struct evbuffer *body = evhttp_request_get_input_buffer(job->request), *json = evbuffer_new();
    size_t size = evbuffer_get_length(body);
    unsigned char *bytes = evbuffer_pullup(body, -1), sum[SHA256_DIGEST_LENGTH];
    char hex[2 * sizeof sum + 1];
    bool ok = json && (bytes || !size) && SHA256(bytes, size, sum) &&
              OPENSSL_buf2hexstr_ex(hex, sizeof hex, NULL, sum, sizeof sum, 0) &&
              evbuffer_add_printf(json, "{\"size\": %zu, \"sha256\": \"%s\"}\n", size, hex) > 0;
    eventide_http_send(job->reply, ok ? HTTP_OK : HTTP_INTERNAL, json, 0);
    if (json)
        evbuffer_free(json);
    free(job);
}

static void on_hash(struct evhttp_request *request, void *arg) {
    struct job *job = calloc(1, sizeof *job);
    (void)arg;
    if (job && (job->reply = eventide_http_hand_over(request))) {
        job->run = hash;
        job->request = request;
        submit(job);
    } else {
        evhttp_send_error(request, HTTP_INTERNAL, NULL);
        free(job);
    }
}

/* ---- /upload: the request is paused while the worker writes, so a slow disk slows the client. ---- */

static void write_batch(struct job *job) {
    while (!job->has_failed && evbuffer_get_length(job->data))
        job->has_failed = evbuffer_write(job->data, job->file) <= 0;
    event_active(job->written, 0, 0);
}

static void end_upload(struct job *job) {
    struct evbuffer *json = job->request ? evhttp_request_get_output_buffer(job->request) : NULL;
    bool is_stored = job->file >= 0 && close(job->file) == 0 && json && !job->has_failed &&
                     evbuffer_add_printf(json, "{\"file\": \"%s\"}\n", job->name) > 0;
    if (job->file >= 0 && !is_stored)
        unlink(job->name);
    if (job->request)
        evhttp_send_reply(job->request, is_stored ? HTTP_CREATED : HTTP_INTERNAL, NULL, NULL);
    if (job->written)
        event_free(job->written);
    if (job->data)
        evbuffer_free(job->data);
    free(job);
}

static void on_written(evutil_socket_t fd, short what, void *arg) {
    struct job *job = arg;
    (void)fd, (void)what;
    job->is_writing = false;
    if (job->has_ended || job->has_failed)
        end_upload(job);
    else
        eventide_http_pause(job->request, 0);
}

static void on_piece(struct evhttp_request *request, void *arg) {
    struct job *job = arg;
    evbuffer_add_buffer(job->data, evhttp_request_get_input_buffer(request));
    if (evbuffer_get_length(job->data) >= DISK_BATCH) {
        eventide_http_pause(request, 1);
        job->is_writing = true;
        submit(job);
    }
}

/* `request` is null if it was lost. */
static void on_body_end(struct evhttp_request *request, void *arg) {
    struct job *job = arg;
    job->request = request;
    job->has_ended = true;
    if (!job->is_writing)
        submit(job);
}

static void begin_upload(struct evhttp_request *request) {
    const char *given = evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");
    struct job *job = NULL;
    if (!given || strlen(given) != strlen(authorization) || CRYPTO_memcmp(given, authorization, strlen(given))) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "WWW-Authenticate", "Bearer");
        evhttp_send_reply(request, HTTP_UNAUTHORIZED, NULL, NULL);
    } else if (!(job = malloc(sizeof *job))) {
        evhttp_send_error(request, HTTP_INTERNAL, NULL);
    } else {
        *job = (struct job){.run = write_batch, .request = request, .name = "upload-XXXXXX", .data = evbuffer_new(),
                            .written = event_new(base, -1, 0, on_written, job)};
        job->file = mkstemp(job->name);
        job->has_failed = job->file < 0 || !job->data || !job->written;
        if (job->has_failed)
            end_upload(job);
        else
            eventide_http_route(request, on_piece, on_body_end, job);
    }
}

static void on_head(struct evhttp_request *request, void *arg) {
    bool is_upload = strcmp(evhttp_request_get_uri(request), "/upload") == 0;
    (void)arg;
    evhttp_connection_set_max_body_size(evhttp_request_get_connection(request), is_upload ? -1 : MAX_JSON_BODY);
    if (is_upload)
        begin_upload(request);
}

/* ---- /echo. One that trusts cookies would check the Origin header first. ---- */

static void on_message(struct evws_connection *session, int type, const unsigned char *data, size_t size, void *arg) {
    char *text = NULL;
    (void)arg;
    if (type == WS_TEXT_FRAME && (text = strndup((const char *)data, size)))
        evws_send_text(session, text);
    else
        evws_send_binary(session, (const char *)data, size);
    free(text);
}

static void on_echo(struct evhttp_request *request, void *arg) { evws_new_session(request, on_message, arg, 0); }

/* ---- Starting and stopping ---- */

static struct bufferevent *with_tls(struct event_base *on, void *context) {
    return bufferevent_openssl_socket_new(on, -1, SSL_new(context), BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
}

static void on_stopped(struct evhttp *http, int cut_off, void *arg) {
    (void)http, (void)arg;
    printf("stopped; %d cut off\n", cut_off);
    event_base_loopbreak(base);
}

static void on_signal(evutil_socket_t number, short what, void *http) {
    (void)number, (void)what;
    if (eventide_http_stop(http, &(struct timeval){STOP_SECONDS, 0}, on_stopped, NULL) != 0)
        exit(1);
}

int main(int argc, char **argv) {
    const char *token = getenv("TOKEN");
    int port = argc == 4 ? atoi(argv[3]) : 0;
    if (port < 1 || port > 65535 || !token || !*token || strlen(token) > 200)
        return fputs("usage: TOKEN=SECRET service CERTIFICATE.pem KEY.pem PORT\n", stderr), 2;
    snprintf(authorization, sizeof authorization, "Bearer %s", token);
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context || SSL_CTX_use_certificate_chain_file(context, argv[1]) != 1 ||
        SSL_CTX_use_PrivateKey_file(context, argv[2], SSL_FILETYPE_PEM) != 1)
        return ERR_print_errors_fp(stderr), 1;

    pthread_t worker;
    struct evhttp *http = evthread_use_pthreads() == 0 && (base = event_base_new()) ? evhttp_new(base) : NULL;
    struct event *interrupt = evsignal_new(base, SIGINT, on_signal, http);
    struct event *terminate = evsignal_new(base, SIGTERM, on_signal, http);
    if (!http || !interrupt || !terminate || event_add(interrupt, NULL) || event_add(terminate, NULL) ||
        evhttp_set_cb(http, "/sha256", on_hash, NULL) || evhttp_set_cb(http, "/echo", on_echo, NULL) ||
        evhttp_bind_socket(http, "127.0.0.1", port) || pthread_create(&worker, NULL, work, NULL))
        return perror("service: cannot start"), 1;
    evhttp_set_bevcb(http, with_tls, context);
    evhttp_set_default_content_type(http, "application/json");
    evhttp_set_max_connections(http, MAX_CONNECTIONS);
    evhttp_set_timeout(http, TIMEOUT);
    eventide_http_set_headcb(http, on_head, NULL);
    int status = event_base_dispatch(base);

    evhttp_free(http);
    submit(&(struct job){.run = NULL});
    pthread_join(worker, NULL);
    event_free(interrupt), event_free(terminate);
    event_base_dispatch(base); /* Clears away the uploads that were cut off. */
    event_base_free(base);
    SSL_CTX_free(context);
    return status < 0;
}
