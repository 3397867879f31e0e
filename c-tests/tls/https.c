// evhttp over TLS: its server against its client, and against curl.
// test-libs: -levent_openssl -lssl -lcrypto
// test-backends: epoll
#include "faults.h"
#include "tls.h"

#include <event2/http.h>
#include <event2/http_struct.h>

static struct evhttp *http;
static struct evhttp_connection *connection;
static int port, accepted;
static char bytes[300000];

static struct {
    bool done;
    int status;
    size_t length;
    char body[sizeof bytes];
} reply;

static struct bufferevent *make_stream(enum bufferevent_ssl_state state) {
    const int owning = BEV_OPT_CLOSE_ON_FREE;
    if (carrier == OVER_SOCKET)
        return bufferevent_openssl_socket_new(base, -1, SSL_new(context), state, owning);
    struct bufferevent *under = bufferevent_socket_new(base, -1, owning);
    struct bufferevent *made = bufferevent_openssl_filter_new(base, under, SSL_new(context), state, owning);
    if (under && !made)
        bufferevent_free(under);
    return made;
}

static struct bufferevent *accept_tls(struct event_base *loop UNUSED, void *arg UNUSED) {
    accepted++;
    return make_stream(BUFFEREVENT_SSL_ACCEPTING);
}

static void answer(struct evhttp_request *request, void *arg UNUSED) {
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    if (strcmp(evhttp_request_get_uri(request), "/close") == 0)
        evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close");
    evhttp_send_reply(request, HTTP_OK, "OK", body);
}

/* Returns false if an injected fault got in the way, as do the next two. */
static bool serve(void) {
    rng_fill(bytes, sizeof bytes);
    if (!(http = evhttp_new(base)))
        return false;
    evhttp_set_bevcb(http, accept_tls, NULL);
    evhttp_set_gencb(http, answer, NULL);
    int fd = tcp_listen(&port);
    set_nonblocking(fd);
    return evhttp_accept_socket(http, fd) == 0 || (close(fd), false);
}

static bool dial(void) {
    struct bufferevent *stream = make_stream(BUFFEREVENT_SSL_CONNECTING);
    if (!stream)
        return false;
    client.ssl = bufferevent_openssl_get_ssl(stream);
    connection = evhttp_connection_base_bufferevent_new(base, NULL, stream, "127.0.0.1", port);
    if (!connection)
        bufferevent_free(stream);
    return connection;
}

static void keep_reply(struct evhttp_request *request, void *arg UNUSED) {
    reply.done = true;
    reply.status = request ? evhttp_request_get_response_code(request) : 0;
    reply.length = request ? evbuffer_remove(evhttp_request_get_input_buffer(request), reply.body, sizeof bytes) : 0;
}

/* Sends `copies` times the first `length` bytes, and waits for the outcome. */
static bool post(const char *path, size_t length, int copies) {
    struct evhttp_request *request = evhttp_request_new(keep_reply, NULL);
    reply.done = false;
    if (!request)
        return false;
    while (copies--) {
        if (evbuffer_add_reference(evhttp_request_get_output_buffer(request), bytes, length, NULL, NULL)) {
            evhttp_request_free(request);
            return false;
        }
    }
    if (evhttp_make_request(connection, request, EVHTTP_REQ_POST, path))
        return false;
    RUN_UNTIL(reply.done);
    return true;
}

static void check_echo(const char *path, size_t length) {
    CHECK(post(path, length, 1));
    CHECK_EQ(reply.status, HTTP_OK);
    CHECK_EQ(reply.length, length);
    CHECK_MEM(reply.body, bytes, length);
}

static void hang_up(void) {
    if (connection)
        evhttp_connection_free(connection);
    if (http)
        evhttp_free(http);
}

TLS_TEST(requests_share_a_connection) {
    CHECK(serve() && dial());
    check_echo("/", 10);
    check_echo("/", sizeof bytes);
    check_echo("/", 1);
    CHECK_EQ(accepted, 1);
    hang_up();
}

TLS_TEST(a_client_shakes_hands_again_after_the_server_closes) {
    CHECK(serve() && dial());
    if (carrier == OVER_STREAM)
        DIFFERS("the reference cannot connect again over a stream");
    check_echo("/close", sizeof bytes);
    check_echo("/", 10);
    CHECK_EQ(accepted, 2);
    hang_up();
}

TEST(an_upload_outlasts_the_timeout_while_it_leaves_the_stream_below) {
    DIFFERS("the reference times the read out");
    carrier = OVER_STREAM;
    set_up();
    CHECK(serve() && dial());
    check_echo("/", 1);
    struct bufferevent *under = bufferevent_get_underlying(evhttp_connection_get_bufferevent(connection));
    struct ev_token_bucket_cfg *slow = ev_token_bucket_cfg_new(1 << 20, 1 << 20, 1000, 1000, MS(50));
    CHECK_EQ(bufferevent_set_rate_limit(under, slow), 0);
    evhttp_connection_set_timeout(connection, 1);
    check_echo("/", 26000);
    hang_up();
    tear_down();
    ev_token_bucket_cfg_free(slow);
}

static void answer_without_a_length(struct evhttp_request *request, void *arg UNUSED) {
    request->minor = 0;
    answer(request, NULL);
}

TLS_TEST(close_notify_ends_a_body_that_has_no_length) {
    DIFFERS("the reference sends none");
    CHECK(serve() && dial());
    evhttp_set_gencb(http, answer_without_a_length, NULL);
    check_echo("/", sizeof bytes);
    check_echo("/", 10);
    CHECK(!SSL_session_reused(client.ssl));
    hang_up();
}

/* Leaves the socket, which holds the unread reply, without room. */
static void choke(struct evhttp_request *request, void *arg UNUSED) {
    int fd = bufferevent_getfd(evhttp_connection_get_bufferevent(request->evcon));
    CHECK_EQ(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)), 0);
    reply.done = true;
}

static void answer_and_choke(struct evhttp_request *request, void *arg UNUSED) {
    bufferevent_disable(client.bev, EV_READ);
    evbuffer_add(request->output_buffer, bytes, 50000);
    evhttp_request_set_on_complete_cb(request, choke, NULL);
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

TLS_TEST(close_notify_waits_for_room) {
    DIFFERS("the reference sends none");
    struct sockaddr_storage name = {.ss_family = AF_UNIX};
    socklen_t size = sizeof name;
    int listening = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    CHECK(bind(listening, (void *)&name, sizeof name.ss_family) == 0 && listen(listening, 1) == 0);
    CHECK(getsockname(listening, (void *)&name, &size) == 0 && connect(fd, (void *)&name, size) == 0);
    CHECK(serve() && evhttp_accept_socket(http, listening) == 0);
    evhttp_set_gencb(http, answer_and_choke, NULL);
    open_end(&client, fd, BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_write(client.bev, "GET / HTTP/1.0\r\n\r\n", 18);
    RUN_UNTIL(reply.done);
    bufferevent_enable(client.bev, EV_READ);
    RUN_UNTIL(client.endings);
    CHECK_GT(evbuffer_get_length(bufferevent_get_input(client.bev)), 50000);
    CHECK(SSL_get_shutdown(client.ssl) & SSL_RECEIVED_SHUTDOWN);
    hang_up();
}

static void cut_off(struct evhttp_connection *server_side, void *arg UNUSED) { evhttp_connection_free(server_side); }

static void answer_and_cut_off(struct evhttp_request *request, void *arg UNUSED) {
    request->minor = 0;
    evhttp_send_reply_start(request, HTTP_OK, "OK");
    evhttp_send_reply_chunk_with_cb(request, request->input_buffer, cut_off, NULL);
}

TLS_TEST(a_reply_that_was_cut_off_gets_no_close_notify) {
    CHECK(serve() && dial());
    evhttp_set_gencb(http, answer_and_cut_off, NULL);
    CHECK(post("/", 2000, 1));
    CHECK_EQ(reply.status, 0);
    hang_up();
}

static int alerts[2];

static void count_close_notify(const SSL *ssl, int where, int alert) {
    if (where == SSL_CB_READ_ALERT && (alert & 255) == SSL_AD_CLOSE_NOTIFY)
        alerts[SSL_is_server(ssl)]++;
}

TLS_TEST(either_end_sends_close_notify_when_it_drops_an_idle_connection) {
    DIFFERS("the reference sends none");
    SSL_CTX_set_info_callback(context, count_close_notify);
    CHECK(serve() && dial());
    check_echo("/", 10);
    evhttp_connection_free(connection);
    RUN_UNTIL(alerts[1]);
    CHECK(dial());
    check_echo("/", 10);
    evhttp_free(http);
    http = NULL;
    RUN_UNTIL(alerts[0]);
    hang_up();
}

static struct evhttp_request *held;

static void note_gone(struct evhttp_connection *server_side UNUSED, void *gone) { *(bool *)gone = true; }

static void hold(struct evhttp_request *request, void *gone) {
    evhttp_connection_set_closecb((held = request)->evcon, note_gone, gone);
}

TLS_TEST(the_close_callback_tells_that_a_waiting_client_has_gone) {
    bool gone = false;
    DIFFERS("the reference notices nothing until the reply");
    CHECK(serve() && dial());
    evhttp_set_gencb(http, hold, &gone);
    CHECK_EQ(evhttp_make_request(connection, evhttp_request_new(keep_reply, NULL), EVHTTP_REQ_GET, "/"), 0);
    RUN_UNTIL(held);
    evhttp_connection_free(connection);
    connection = NULL;
    RUN_UNTIL(gone);
    evhttp_send_reply(held, HTTP_OK, "OK", NULL);
    hang_up();
}

static struct bufferevent *choose(struct event_base *loop, void *wants_tls) {
    if (!*(bool *)wants_tls)
        return NULL;
    if (carrier == OVER_SOCKET)
        return bufferevent_openssl_socket_new(loop, -1, NULL, BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
    return bufferevent_openssl_filter_new(loop, NULL, SSL_new(context), BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
}

TLS_TEST(a_failed_tls_bufferevent_never_means_plain_http) {
    bool wants_tls = false;
    CHECK(serve());
    evhttp_set_bevcb(http, choose, &wants_tls);
    CHECK(connection = evhttp_connection_base_bufferevent_new(base, NULL, choose(base, &wants_tls), "127.0.0.1", port));
    check_echo("/close", 10);
    DIFFERS("the reference goes on in the clear");
    wants_tls = true;
    CHECK(post("/", 10, 1));
    CHECK_EQ(reply.status, 0);
    CHECK(!evhttp_connection_base_bufferevent_new(base, NULL, choose(base, &wants_tls), "127.0.0.1", port));
    wants_tls = false;
    check_echo("/close", 10);
    hang_up();
}

static void answer_and_hang_up(struct evhttp_request *request, void *arg) {
    SSL_set_quiet_shutdown(bufferevent_openssl_get_ssl(evhttp_connection_get_bufferevent(request->evcon)), 1);
    answer_without_a_length(request, arg);
}

TLS_TEST(an_allowed_dirty_shutdown_ends_a_body_that_has_no_length) {
    DIFFERS("the reference takes the end for an error");
    CHECK(serve() && dial());
    evhttp_set_gencb(http, answer_and_hang_up, NULL);
    bufferevent_openssl_set_allow_dirty_shutdown(evhttp_connection_get_bufferevent(connection), 1);
    check_echo("/", 2000);
    hang_up();
}

TEST(an_untrusted_server_gets_no_request) {
    set_up();
    CHECK(serve() && dial());
    SSL_set_verify(client.ssl, SSL_VERIFY_PEER, NULL);
    CHECK(post("/", 10, 1));
    CHECK_EQ(reply.status, 0);
    unsigned long error = bufferevent_get_openssl_error(evhttp_connection_get_bufferevent(connection));
    CHECK_EQ(ERR_GET_REASON(error), SSL_R_CERTIFICATE_VERIFY_FAILED);
    hang_up();
    tear_down();
}

TEST(a_refusal_is_read_after_the_upload_has_failed) {
    set_up();
    CHECK(serve() && dial());
    evhttp_set_max_body_size(http, 100);
    evhttp_connection_set_flags(connection, EVHTTP_CON_READ_ON_WRITE_ERROR);
    CHECK(post("/", sizeof bytes, 100));
    CHECK_EQ(reply.status, HTTP_ENTITYTOOLARGE);
    hang_up();
    tear_down();
}

static void on_curl_output(evutil_socket_t fd, short what UNUSED, void *output) {
    reply.done = evbuffer_read(output, fd, -1) <= 0;
}

TLS_TEST(curl_gets_its_upload_back_twice_on_one_connection) {
    char command[512];
    if (carrier == OVER_STREAM)
        DIFFERS("the reference closes before the last reply has left the stream under it");
    CHECK(serve());
    snprintf(command, sizeof command,
             "curl --disable --silent --show-error --noproxy '*' --insecure --data-binary @%s "
             "https://127.0.0.1:%d/ https://127.0.0.1:%d/close",
             temp_file(bytes, sizeof bytes), port, port);
    FILE *curl = popen(command, "r");
    struct evbuffer *output = evbuffer_new();
    struct event *watch = event_new(base, fileno(curl), EV_READ | EV_PERSIST, on_curl_output, output);
    event_add(watch, NULL);
    RUN_UNTIL(reply.done);
    event_free(watch);
    CHECK_EQ(pclose(curl), 0);
    CHECK_EQ(evbuffer_get_length(output), 2 * sizeof bytes);
    CHECK_MEM(evbuffer_pullup(output, -1), bytes, sizeof bytes);
    CHECK_MEM(evbuffer_pullup(output, -1) + sizeof bytes, bytes, sizeof bytes);
    CHECK_EQ(accepted, 1);
    evbuffer_free(output);
    hang_up();
}

static void one_request(void) {
    if (!(base = event_base_new()))
        return;
    if (serve() && dial() && post("/", 2000, 1) && reply.status == HTTP_OK) {
        CHECK_EQ(reply.length, 2000);
        CHECK_MEM(reply.body, bytes, 2000);
    } else {
        CHECK(allocation_failed() || !fault_is_harmless());
    }
    hang_up();
    tear_down();
}

TEST(a_failed_allocation_fails_the_request_or_nothing) {
    make_context();
    sweep_allocations(one_request);
    SSL_CTX_free(context);
}

TEST(a_failed_system_call_fails_the_request_or_nothing) {
    make_context();
    sweep_system_calls(one_request);
    SSL_CTX_free(context);
}
