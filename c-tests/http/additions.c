/* What libevent 2.2 adds to event2/http.h. */
// test-only: eventide
// test-backends: epoll
#include "service.h"

#include <sys/un.h>

enum { PURGE = EVHTTP_REQ_MAX << 1, UNSAFE = EVHTTP_REQ_MAX << 2 };

static void serve_method(struct evhttp_request *request, void *arg) {
    const char *length = evhttp_find_header(request->input_headers, "Content-Length");
    jot("%x %s;", evhttp_request_get_command(request), length ? length : "-");
    serve_text(request, arg);
}

static int name_method(struct evhttp_ext_method *method) {
    if (method->method ? strcmp(method->method, "PURGE") != 0 : method->type != PURGE && method->type != UNSAFE)
        return -1;
    *method = (struct evhttp_ext_method){method->type == UNSAFE ? "GET /\r\n" : "PURGE", PURGE, EVHTTP_METHOD_HAS_BODY};
    return 0;
}

TEST(webdav_and_the_programs_own_methods_are_served_only_on_request) {
    server_start(serve_method);
    CHECK_CONTAINS(exchange("PROPFIND / HTTP/1.1\r\n\r\n"), " 501 ");
    /* A binary for 2.1 may leave anything in the upper half. */
    evhttp_set_allowed_methods(http, 0xffff0000 | EVHTTP_REQ_PROPFIND | EVHTTP_REQ_MOVE);
    CHECK_CONTAINS(exchange("PURGE / HTTP/1.1\r\n\r\n"), " 501 ");
    evhttp_set_ext_method_cmp(http, name_method);
    CHECK_CONTAINS(exchange("OTHER / HTTP/1.1\r\n\r\n"), " 501 ");
    client = connect_to(port);
    CHECK_EQ(evhttp_make_request(client, noted_request(), (int)PURGE, "/"), -1);
    evhttp_connection_set_ext_method_cmp(client, name_method);
    CHECK_EQ(evhttp_make_request(client, noted_request(), (int)UNSAFE, "/"), -1);
    CHECK_EQ(evhttp_make_request(client, noted_request(), (int)PURGE, "/"), 0);
    CHECK_EQ(evhttp_make_request(client, noted_request(), EVHTTP_REQ_MOVE, "/"), 0);
    RUN_UNTIL(finished == 2);
    CHECK_JOURNAL("10000 0;200 hello;8000 -;200 hello;");
    evhttp_connection_free(client);
    server_stop();
}

TEST(past_the_connection_limit_a_request_gets_503_until_there_is_room) {
    server_start(serve_text);
    evhttp_set_max_connections(http, 1);
    struct wire first = dial(), second = dial();
    wire_send(&first, GET("/") "\r\n");
    wire_expect(&first, "hello");
    CHECK_CONTAINS(exchange(POST EXPECT LENGTH(5) "\r\n"), "HTTP/1.1 503 ");
    CHECK_EQ(evhttp_get_connection_count(http), 1);
    wire_close(&first);
    POLL_UNTIL(evhttp_get_connection_count(http) == 0);
    CHECK_CONTAINS(exchange(GET("/") CLOSE "\r\n"), "hello");
    wire_close(&second);
    server_stop();
}

TEST(a_flood_past_the_limit_holds_a_bounded_number_of_descriptors) {
    int fds[150], before;
    server_start(serve_text);
    evhttp_set_max_connections(http, 1);
    before = open_descriptors();
    for (size_t i = 0; i < COUNT(fds); i++, step())
        fds[i] = tcp_connect(port);
    settle();
    CHECK_LE(open_descriptors() - before, COUNT(fds) + 1 + 128);
    for (size_t i = 0; i < COUNT(fds); i++)
        close(fds[i]);
    server_stop();
}

static int note_head(struct evhttp_request *request, void *arg) {
    CHECK_EQ(arg, http);
    jot("head;");
    return strcmp(request->uri, "/bad") ? 0 : -1;
}

static void note_chunk(struct evhttp_request *request, void *arg UNUSED) { note_body(request->input_buffer); }

static int note_new(struct evhttp_request *request, void *verdict) {
    const char *address;
    ev_uint16_t from;
    evhttp_connection_get_peer(evhttp_request_get_connection(request), &address, &from);
    jot("new %s;", address);
    evhttp_request_set_header_cb(request, note_head);
    evhttp_request_set_chunked_cb(request, note_chunk);
    return (intptr_t)verdict;
}

TEST(the_new_request_callback_can_watch_or_end_each_request) {
    server_start(serve_text);
    evhttp_set_newreqcb(http, note_new, NULL);
    CHECK_CONTAINS(exchange(POST LENGTH(2) "\r\nhi" GET("/") CLOSE "\r\n"), "hello");
    CHECK_JOURNAL("new 127.0.0.1;head;hinew 127.0.0.1;head;");
    CHECK_STR(exchange(GET("/bad") "\r\n"), "");
    evhttp_set_newreqcb(http, note_new, (void *)-1);
    CHECK_STR(exchange(GET("/") "\r\n"), "");
    CHECK_JOURNAL("new 127.0.0.1;head;new 127.0.0.1;");
    server_stop();
}

static void serve_peer(struct evhttp_request *request, void *arg UNUSED) { reply_text(request, request->remote_host); }

TEST(a_peers_address_has_no_leading_zeros) {
    server_start(serve_peer);
    client = connect_to(port);
    evhttp_connection_set_local_address(client, "127.100.10.209");
    get(client, "/");
    RUN_UNTIL(finished);
    CHECK_JOURNAL("200 127.100.10.209;");
    evhttp_connection_free(client);
    server_stop();
}

static int write_page(struct evhttp_request *request UNUSED, struct evbuffer *page, int code, const char *reason,
                      void *arg UNUSED) {
    if (code != HTTP_NOTIMPLEMENTED)
        evbuffer_add_printf(page, "%d: %s", code, reason);
    return code == HTTP_BADREQUEST ? -1 : 0;
}

TEST(the_error_callback_writes_a_page_or_leaves_it_to_the_library) {
    server_start(NULL);
    evhttp_set_errorcb(http, write_page, NULL);
    CHECK_STR(body_of(exchange(GET("/") "\r\n")), "404: Not Found");
    CHECK_EQ(*body_of(exchange("?\r\n\r\n")), '<');
    CHECK_CONTAINS(exchange("TRACE / HTTP/1.1\r\n\r\n"), "<H1>Not Implemented");
    server_stop();
}

static void serve_much(struct evhttp_request *request, void *arg UNUSED) {
    static const char block[1 << 20];
    for (int i = 0; i < 64; i++)
        evbuffer_add_reference(request->output_buffer, block, sizeof block, NULL, NULL);
    evhttp_connection_set_closecb(request->evcon, note_close, NULL);
    evhttp_send_reply(request, HTTP_OK, NULL, NULL);
}

TEST(a_server_times_reading_and_writing_apart) {
    server_start(serve_much);
    evhttp_set_write_timeout_tv(http, MS(10));
    struct wire wire = dial();
    run_for(40);
    wire_send(&wire, GET("/") "\r\n");
    RUN_UNTIL(*journal);
    evhttp_set_write_timeout_tv(http, NULL);
    evhttp_set_read_timeout_tv(http, MS(10));
    CHECK_STR(exchange(""), "");
    wire_close(&wire);
    server_stop();
}

TEST(a_client_times_connecting_reading_and_writing_apart) {
    client_start();
    get(client, "/");
    struct wire wire = pick_up();
    evhttp_connection_set_connect_timeout_tv(client, MS(10));
    evhttp_connection_set_write_timeout_tv(client, MS(10));
    run_for(30);
    CHECK_JOURNAL("");
    evhttp_connection_set_read_timeout_tv(client, MS(1));
    RUN_UNTIL(finished);
    CHECK_JOURNAL("timeout;failed;");
    /* With its backlog full, the listener answers no more. */
    REQUIRE_EQ(listen(listening, 0), 0);
    int filler = tcp_connect(port);
    evhttp_connection_set_timeout(client, 100);
    get(client, "/");
    RUN_UNTIL(finished == 2);
    CHECK_JOURNAL("0 ;");
    close(filler);
    wire_close(&wire);
    client_stop();
}

static void get_twice_with_a_close_between(void) {
    struct evhttp_request *closing = noted_request();
    evhttp_add_header(closing->output_headers, "Connection", "close");
    CHECK_EQ(evhttp_make_request(client, closing, EVHTTP_REQ_GET, "/"), 0);
    get(client, "/");
    RUN_UNTIL(finished == 2);
    CHECK_JOURNAL("200 hello;200 hello;");
    evhttp_connection_free(client);
    server_stop();
}

TEST(a_client_connects_to_a_unix_socket_again_and_again) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/http", temp_dir());
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    REQUIRE(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 8) == 0);
    server_start(serve_text);
    REQUIRE_EQ(evhttp_accept_socket(http, fd), 0);
    char *too_long = repeated("x", sizeof address.sun_path);
    CHECK(!evhttp_connection_base_bufferevent_unix_new(base, NULL, too_long));
    free(too_long);
    CHECK(client = evhttp_connection_base_bufferevent_unix_new(base, NULL, address.sun_path));
    get_twice_with_a_close_between();
}

TEST(a_client_takes_over_a_connected_stream_and_later_finds_its_address) {
    server_start(serve_text);
    int fd = tcp_connect(port);
    set_nonblocking(fd);
    CHECK(!evhttp_connection_base_bufferevent_reuse_new(base, NULL, NULL));
    CHECK(client = evhttp_connection_base_bufferevent_reuse_new(base, NULL, bufferevent_socket_new(base, fd, 0)));
    CHECK_EQ(bufferevent_getfd(evhttp_connection_get_bufferevent(client)), fd);
    get_twice_with_a_close_between();
}

static struct bufferevent *make_stream(struct event_base *on, void *name) {
    jot("%s;", (char *)name);
    return strcmp(name, "none") ? bufferevent_socket_new(on, -1, BEV_OPT_CLOSE_ON_FREE) : NULL;
}

TEST(a_sockets_own_bufferevent_callback_comes_before_the_servers) {
    server_start(serve_text);
    evhttp_set_bevcb(http, make_stream, "server");
    struct evhttp_bound_socket *bound = evhttp_bind_socket_with_handle(http, "127.0.0.1", 0);
    evhttp_bound_set_bevcb(bound, make_stream, "own");
    exchange(GET("/") CLOSE "\r\n");
    port = local_port(evhttp_bound_socket_get_fd(bound));
    exchange(GET("/") CLOSE "\r\n");
    evhttp_bound_set_bevcb(bound, make_stream, "none");
    exchange(GET("/") CLOSE "\r\n");
    CHECK_JOURNAL("server;own;none;server;");
    server_stop();
}

static const char *arguments(const char *query, unsigned flags) {
    struct evkeyvalq list;
    struct evkeyval *entry;
    journal[0] = 0;
    if (evhttp_parse_query_str_flags(query, &list, flags))
        return NULL;
    TAILQ_FOREACH(entry, &list, next) jot("%s=%s;", entry->key, entry->value);
    evhttp_clear_headers(&list);
    return journal;
}

TEST(query_flags_forgive_odd_arguments_and_keep_the_last_value) {
    CHECK_STR(arguments("a=1&b&&=2&c=%33", 0), NULL);
    CHECK_STR(arguments("a=1&b&&=2&c=%33", EVHTTP_URI_QUERY_NONCONFORMANT), "a=1;b=;c=3;");
    CHECK_STR(arguments("a=1&b=2&A=3&a=4&c=5", EVHTTP_URI_QUERY_LAST_VAL), "b=2;a=4;c=5;");
}

TEST(uris_name_unix_sockets_and_lose_their_brackets_on_request) {
    static const char *const rows[][4] = {
        {"http://me@unix:/run/a.sock:/path?q", "/run/a.sock", NULL, "/path"},
        {"http://unix:a:", "a", NULL, ""},
        {"http://unix:80/x", NULL, "unix", "/x"},
        {"http://[::1]:80/x", NULL, "::1", "/x"},
    };
    char joined[64];
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct evhttp_uri *uri = evhttp_uri_parse_with_flags(rows[i][0], EVHTTP_URI_UNIX_SOCKET | EVHTTP_URI_HOST_STRIP_BRACKETS);
        CHECK_STR(evhttp_uri_get_unixsocket(uri), rows[i][1]);
        CHECK_STR(evhttp_uri_get_host(uri), rows[i][2]);
        CHECK_STR(evhttp_uri_get_path(uri), rows[i][3]);
        CHECK_STR(evhttp_uri_join((const struct evhttp_uri *)uri, joined, sizeof joined), rows[i][0]);
        CHECK_EQ(evhttp_uri_set_unixsocket(uri, "a:b"), -1);
        CHECK_EQ(evhttp_uri_set_unixsocket(uri, "/b"), 0);
        CHECK_CONTAINS(evhttp_uri_join(uri, joined, sizeof joined), "unix:/b:");
        evhttp_uri_free(uri);
    }
    CHECK(!evhttp_uri_parse("http://unix:a:"));
}
