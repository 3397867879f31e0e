/* What a server's handler is given. */
// test-backends: epoll
#include "fixture.h"

static void describe(struct evhttp_request *request, void *arg UNUSED) {
    struct evkeyval *field;
    TAILQ_FOREACH(field, request->input_headers, next)
        jot("[%s=%s]", field->key, field->value);
    note_body(request->input_buffer);
    reply_text(request, "done");
}

static const char *seen_in(const char *request) {
    journal[0] = 0;
    server_start(describe);
    struct wire wire = dial();
    wire_send(&wire, request);
    wire_expect(&wire, "done");
    wire_close(&wire);
    server_stop();
    return journal;
}

static void check_fields(struct evhttp_request *request, void *arg UNUSED) {
    CHECK_EQ(request->kind, EVHTTP_REQUEST);
    CHECK_EQ(request->type, EVHTTP_REQ_PUT);
    CHECK_EQ(evhttp_request_get_command(request), EVHTTP_REQ_PUT);
    CHECK_EQ(request->flags, EVHTTP_REQ_OWN_CONNECTION);
    CHECK_STR(request->uri, "/a%20b?q=1");
    CHECK_EQ(evhttp_request_get_uri(request), request->uri);
    CHECK_EQ(evhttp_request_get_evhttp_uri(request), request->uri_elems);
    CHECK_STR(evhttp_uri_get_path(request->uri_elems), "/a%20b");
    CHECK_STR(evhttp_uri_get_query(request->uri_elems), "q=1");
    CHECK_STR(evhttp_request_get_host(request), "example.test");
    CHECK_STR(request->remote_host, "127.0.0.1");
    CHECK_EQ(request->major * 10 + request->minor, 11);
    CHECK_EQ(request->headers_size, 23 + 21 + 17 + 17);
    CHECK_EQ(request->body_size, 2);
    CHECK_EQ(evhttp_request_get_input_headers(request), request->input_headers);
    CHECK_EQ(evhttp_request_get_output_buffer(request), request->output_buffer);

    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    CHECK_EQ(connection, request->evcon);
    CHECK_EQ(evhttp_connection_get_server(connection), http);
    CHECK_EQ(evhttp_connection_get_base(connection), base);
    char *address;
    ev_uint16_t peer_port;
    evhttp_connection_get_peer(connection, &address, &peer_port);
    CHECK_STR(address, "127.0.0.1");
    CHECK_EQ(peer_port, request->remote_port);
    CHECK_EQ(ntohs(((const struct sockaddr_in *)evhttp_connection_get_addr(connection))->sin_port), peer_port);
    serve_echo(request, NULL);
}

TEST(the_struct_and_its_accessors_describe_the_request) {
    server_start(check_fields);
    const char *request = "PUT /a%20b?q=1 HTTP/1.1\r\nHost: example.test:80\r\nContent-Length: 2\r\n" CLOSE "\r\nab";
    CHECK_STR(body_of(exchange(request)), "ab");
    server_stop();
}

TEST(fields_keep_their_order_and_case_and_lose_their_padding) {
    CHECK_STR(seen_in(GET("/") "b:  1 \t\r\nA:\r\nB:x: y\r\n\r\n"), "[b=1][A=][B=x: y]");
    CHECK_STR(seen_in(GET("/") "A:\t1\r\nB:\r\n 2\r\n \r\n 3\r\n\r\n"), "[A=\t1][B= 2  3]");
}

TEST(a_lone_line_feed_ends_a_field) {
    CHECK_STR(seen_in("POST / HTTP/1.1\nTransfer-Encoding: chunked\n\n2\r\nab\r\n0\r\n\n"), "[Transfer-Encoding=chunked]ab");
}

TEST(folded_lines_join_with_one_space) {
    CHECK_STR(seen_in(GET("/") "A: 1 \r\n\t 2 \r\n 3\r\nB: 4\r\n 5\r\n\r\n"), "[A=1 2 3][B=4 5]");
}

TEST(trailers_do_not_become_headers) {
    CHECK_STR(seen_in(POST CHUNKED "\r\n2\r\nab\r\nA\r\n0123456789\r\n0\r\nLate: 1\r\n\r\n"),
              "[Transfer-Encoding=chunked]ab0123456789");
}

TEST(a_repeated_length_is_accepted) {
    CHECK_CONTAINS(seen_in(POST "Content-Length: 2\r\ncontent-length: 2\r\n\r\nab"), "]ab");
}

TEST(a_chunk_extension_is_ignored) {
    DIFFERS("the reference refuses chunk extensions");
    CHECK_CONTAINS(seen_in(POST CHUNKED "\r\n5;name=value\r\nhello\r\n0 ; last\r\n\r\n"), "]hello");
}

TEST(any_method_may_have_a_body) {
    CHECK_CONTAINS(seen_in(GET("/") "Content-Length: 2\r\n\r\nab"), "]ab");
    DIFFERS("the reference reads the body of HEAD as the next request");
    CHECK_STR(seen_in("HEAD / HTTP/1.1\r\nContent-Length: 4\r\n\r\nbody" GET("/") "\r\n"), "[Content-Length=4]body");
}

TEST(empty_lines_before_a_request_are_skipped) {
    DIFFERS("the reference answers 400");
    CHECK_STR(seen_in("\r\n\n" GET("/") "A: 1\r\n\r\n"), "[A=1]");
}

TEST(a_request_sent_a_byte_at_a_time_is_read_the_same) {
    server_start(describe);
    struct wire wire = dial();
    for (const char *byte = POST "A: 1\r\n 2\r\n" CHUNKED "\r\n3\r\nabc\r\n0\r\nT: 1\r\n\r\n"; *byte; byte++) {
        CHECK_STR(journal, "");
        wire_send_bytes(&wire, byte, 1);
        turn();
    }
    wire_expect(&wire, "done");
    CHECK_STR(journal, "[A=1 2][Transfer-Encoding=chunked]abc");
    wire_close(&wire);
    server_stop();
}

static void serve_target(struct evhttp_request *request, void *arg UNUSED) { reply_text(request, request->uri); }

TEST(pipelined_requests_are_answered_in_order) {
    server_start(serve_target);
    CHECK_STR(exchange(GET("/1") "\r\nPOST /2 HTTP/1.1\r\nContent-Length: 1\r\n\r\nx" GET("/3") CLOSE "\r\n"),
              OK "Content-Length: 2\r\n\r\n/1" OK "Content-Length: 2\r\n\r\n/2" OK "Content-Length: 2\r\n" CLOSE "\r\n/3");
    server_stop();
}

static void describe_and_edit(struct evhttp_request *request, void *arg) {
    struct evkeyval *first = TAILQ_FIRST(request->input_headers), *added = calloc(1, sizeof *added);
    TAILQ_REMOVE(request->input_headers, first, next);
    free(first->key);
    free(first->value);
    free(first);
    added->key = strdup("N");
    added->value = strdup("new");
    TAILQ_INSERT_TAIL(request->input_headers, added, next);
    CHECK_STR(request->uri, "/long/target");
    free(request->uri);
    request->uri = strdup("/");
    describe(request, arg);
}

TEST(a_handler_may_edit_the_lists_and_strings_itself) {
    server_start(describe_and_edit);
    exchange(GET("/long/target") "A: 1\r\nB: 2\r\n\r\n" GET("/long/target") "Longer: value\r\n" CLOSE "C: 333333\r\n\r\n");
    CHECK_STR(journal, "[B=2][N=new][Connection=close][C=333333][N=new]");
    server_stop();
}

TEST(a_client_that_expects_continue_is_told_to_go_on) {
    server_start(serve_echo);
    struct wire wire = dial();
    wire_send(&wire, POST "Expect: 100-Continue\r\nContent-Length: 4\r\n\r\n");
    wire_expect(&wire, "\r\n\r\n");
    CHECK_STR(wire.text, "HTTP/1.1 100 Continue\r\n\r\n");
    wire_send(&wire, "body");
    wire_expect(&wire, "\r\n\r\nbody");
    wire_close(&wire);
    server_stop();
}

static void note_authority(struct evhttp_request *request, void *arg UNUSED) {
    jot("%s %d", evhttp_request_get_host(request), evhttp_uri_get_port(request->uri_elems));
    evhttp_send_error(request, 403, NULL);
}

TEST(connect_names_a_host_and_a_port) {
    server_start(note_authority);
    evhttp_set_allowed_methods(http, EVHTTP_REQ_CONNECT);
    struct wire wire = dial();
    wire_send(&wire, "CONNECT example.test:443 HTTP/1.1\r\n\r\n");
    wire_expect(&wire, "</HTML>");
    CHECK_STR(journal, "example.test 443");
    wire_close(&wire);
    server_stop();
}

static int buffer_changes;

static void count_change(struct evbuffer *buffer UNUSED, const struct evbuffer_cb_info *info UNUSED, void *arg UNUSED) {
    buffer_changes++;
}

static void note_sent(struct evhttp_request *request UNUSED, void *arg UNUSED) { jot("sent;"); }

/* Leaves marks on a request that has a query, and one kind of mark on its buffer. */
static void describe_and_mark(struct evhttp_request *request, void *kind) {
    const char *query = evhttp_uri_get_query(request->uri_elems), *host = evhttp_request_get_host(request);
    jot("%s %s %s %s ", request->uri, evhttp_uri_get_path(request->uri_elems), query ? query : "-", host ? host : "-");
    CHECK(TAILQ_EMPTY(request->output_headers) && !evbuffer_get_length(request->output_buffer));
    CHECK(!request->response_code && !request->response_code_line && !evhttp_request_is_owned(request));
    CHECK_STR(request->remote_host, "127.0.0.1");
    if (query) {
        evhttp_add_header(request->output_headers, "Date", "long ago");
        evhttp_request_set_on_complete_cb(request, note_sent, NULL);
        request->remote_host[3] = 0;
        if (kind == (void *)1)
            evbuffer_add_cb(request->input_buffer, count_change, NULL);
        if (kind == (void *)2)
            evbuffer_freeze(request->input_buffer, 0);
        if (kind == (void *)3)
            evbuffer_add(request->input_buffer, "+", 1);
    }
    describe(request, NULL);
}

TEST(a_request_inherits_nothing_from_the_one_before) {
    for (intptr_t kind = 0; kind < 4; kind++) {
        server_start(NULL);
        evhttp_set_gencb(http, describe_and_mark, (void *)kind);
        exchange("GET http://far.test:81/long?query HTTP/1.1\r\nCookie: secret\r\nA: 1\r\n" CLOSE "\r\n");
        CHECK_CONTAINS(journal, "/long query far.test [Cookie=secret][A=1]");
        CHECK_CONTAINS(journal, "sent;");
        journal[0] = 0;
        const char *reply = exchange(POST "A: longer\r\ncookie: x\r\nContent-Length: 2\r\n" CLOSE "\r\nab");
        CHECK_STR(reply, OK "Content-Length: 4\r\n" CLOSE "\r\ndone");
        CHECK_STR(journal, "/ / - - [A=longer][cookie=x][Content-Length=2][Connection=close]ab");
        CHECK_EQ(buffer_changes, 0);
        server_stop();
    }
}
