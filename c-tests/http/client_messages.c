/* What a client sends, and what it makes of a response. */
// test-backends: epoll
#include "fixture.h"

static const char *sent_for(enum evhttp_cmd_type method, const char *name, const char *value, const char *body) {
    static char sent[256];
    client_start();
    struct evhttp_request *request = noted_request();
    if (name)
        evhttp_add_header(request->output_headers, name, value);
    evbuffer_add(request->output_buffer, body, strlen(body));
    CHECK_EQ(evhttp_make_request(client, request, method, "/x"), 0);
    struct wire wire = pick_up();
    wire_expect(&wire, body);
    snprintf(sent, sizeof sent, "%s", wire.text);
    wire_close(&wire);
    client_stop();
    return sent;
}

TEST(a_request_has_the_programs_fields_and_a_length) {
    CHECK_STR(sent_for(EVHTTP_REQ_GET, "Host", "h", ""), GET("/x") "Host: h\r\n\r\n");
    CHECK_STR(sent_for(EVHTTP_REQ_POST, NULL, NULL, ""), "POST /x HTTP/1.1\r\nContent-Length: 0\r\n\r\n");
    CHECK_STR(sent_for(EVHTTP_REQ_PUT, "Proxy-Connection", "close", "ab"), "PUT /x HTTP/1.1\r\nContent-Length: 2\r\n\r\nab");
    CHECK_STR(sent_for(EVHTTP_REQ_CONNECT, NULL, NULL, "ab"), "CONNECT /x HTTP/1.1\r\n\r\nab");
    CHECK_STR(sent_for(EVHTTP_REQ_GET, "Upgrade", "u", "ab"), GET("/x") "Upgrade: u\r\n\r\nab");
    DIFFERS("the reference gives a length to POST and PUT, always, and to nothing else");
    CHECK_STR(sent_for(EVHTTP_REQ_PATCH, NULL, NULL, "ab"), "PATCH /x HTTP/1.1\r\nContent-Length: 2\r\n\r\nab");
    CHECK_STR(sent_for(EVHTTP_REQ_POST, "Transfer-Encoding", "chunked", "1\r\na\r\n0\r\n\r\n"),
              "POST /x HTTP/1.1\r\n" CHUNKED "\r\n1\r\na\r\n0\r\n\r\n");
}

TEST(a_target_may_be_empty_or_hold_a_tab) {
    static const char *const targets[][2] = {{"", GET("")}, {"/a\tb", GET("/a\tb")}};
    for (size_t i = 0; i < COUNT(targets); i++) {
        client_start();
        get(client, targets[i][0]);
        struct wire wire = pick_up();
        CHECK_CONTAINS(wire.text, targets[i][1]);
        wire_close(&wire);
        client_stop();
    }
}

static void note_socket(struct evhttp_request *request, void *arg) {
    struct bufferevent *stream = evhttp_connection_get_bufferevent(client);
    note_done(request, arg);
    jot("%s;", bufferevent_getfd(stream) >= 0 ? "open" : "closed");
    note_body(bufferevent_get_input(stream));
}

TEST(the_callback_finds_the_socket_and_its_surplus_unless_a_field_closed_it) {
    static const char *const forms[][2] = {
        {"HTTP/1.0 200 OK\r\nContent-Length: 1\r\n\r\na", "200 a;open;"},
        {OK "Content-Length: 1\r\n\r\namore", "200 a;open;more"},
        {OK CLOSE "Content-Length: 1\r\n\r\na", "200 a;closed;"},
    };
    for (size_t i = 0; i < COUNT(forms); i++) {
        client_start();
        CHECK_EQ(evhttp_make_request(client, evhttp_request_new(note_socket, NULL), EVHTTP_REQ_GET, "/"), 0);
        struct wire wire = pick_up();
        wire_send(&wire, forms[i][0]);
        POLL_UNTIL(finished);
        CHECK_STR(journal, forms[i][1]);
        wire_close(&wire);
        client_stop();
    }
}

TEST(a_target_cannot_split_a_request) {
    DIFFERS("the reference sends the target as it is");
    client_start();
    CHECK_EQ(evhttp_make_request(client, noted_request(), EVHTTP_REQ_GET, "/ HTTP/1.1\r\nA: b"), -1);
    CHECK_EQ(evhttp_make_request(client, noted_request(), EVHTTP_REQ_GET, "/\n"), -1);
    CHECK_STR(journal, "");
    client_stop();
}

static int note_head(struct evhttp_request *request, void *arg UNUSED) {
    jot("head %d;", request->response_code);
    return evhttp_find_header(request->input_headers, "Unwanted") ? -1 : 0;
}

static void note_chunk(struct evhttp_request *request, void *arg UNUSED) {
    jot("chunk ");
    note_body(request->input_buffer);
    jot(";");
}

enum { HANG_UP = 1, IN_CHUNKS = 2, WITH_HEAD = 4 };

/* The callbacks that `response` causes. */
static const char *outcome(enum evhttp_cmd_type method, const char *response, int how) {
    client_start();
    evhttp_connection_set_max_body_size(client, 20);
    evhttp_connection_set_max_headers_size(client, 100);
    struct evhttp_request *request = noted_request();
    if (how & IN_CHUNKS)
        evhttp_request_set_chunked_cb(request, note_chunk);
    if (how & WITH_HEAD)
        evhttp_request_set_header_cb(request, note_head);
    CHECK_EQ(evhttp_make_request(client, request, method, "/"), 0);
    struct wire wire = pick_up();
    wire_send(&wire, response);
    if (how & HANG_UP)
        shutdown(wire.fd, SHUT_WR);
    POLL_UNTIL(finished);
    wire_close(&wire);
    client_stop();
    return journal;
}

static const char *got(const char *response, int how) { return outcome(EVHTTP_REQ_GET, response, how); }

TEST(a_body_ends_by_length_by_chunk_or_by_close) {
    CHECK_STR(got(OK "Content-Length: 2\r\n\r\nab", 0), "200 ab;");
    CHECK_STR(got(OK CHUNKED "\r\n2\r\nab\r\n1\r\nc\r\n0\r\nT: 1\r\n\r\n", 0), "200 abc;");
    CHECK_STR(got(OK "\r\nabcd", HANG_UP), "200 abcd;");
    CHECK_STR(got(OK "Transfer-Encoding: gzip\r\n\r\nabcd", HANG_UP), "200 abcd;");
    CHECK_STR(got("HTTP/1.0 200\nOdd name: 1\nContent-Length: 0\n\n", 0), "200 ;");
    DIFFERS("the reference drops a body without a length if there is a Connection field");
    CHECK_STR(got(OK "Connection: keep-alive\r\n\r\nabcd", HANG_UP), "200 abcd;");
}

static void note_trailer(struct evhttp_request *request, void *arg) {
    jot("%s;", evhttp_find_header(request->input_headers, "Late") ? "a header" : "no header");
    note_done(request, arg);
}

TEST(the_trailers_of_a_response_do_not_become_headers) {
    client_start();
    CHECK_EQ(evhttp_make_request(client, evhttp_request_new(note_trailer, NULL), EVHTTP_REQ_GET, "/"), 0);
    struct wire wire = pick_up();
    wire_send(&wire, OK CHUNKED "\r\n2\r\nab\r\n0\r\nLate: 1\r\n\r\n");
    POLL_UNTIL(finished);
    CHECK_STR(journal, "no header;200 ab;");
    wire_close(&wire);
    client_stop();
}

TEST(some_responses_have_no_body_whatever_they_say) {
    CHECK_STR(outcome(EVHTTP_REQ_HEAD, OK "Content-Length: 500\r\n\r\n", 0), "200 ;");
    CHECK_STR(outcome(EVHTTP_REQ_CONNECT, OK "\r\ntunnel", 0), "200 ;");
    CHECK_STR(got("HTTP/1.1 204 No Content\r\n\r\n", 0), "204 ;");
    CHECK_STR(got("HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n", 0), "304 ;");
    CHECK_STR(got("HTTP/1.1 101 Switching Protocols\r\n\r\nother", 0), "101 ;");
}

TEST(interim_responses_are_skipped) {
    CHECK_STR(got("HTTP/1.1 100 Continue\r\n\r\n" OK "Content-Length: 1\r\n\r\na", WITH_HEAD), "head 100;head 200;200 a;");
    DIFFERS("the reference takes 103 for the final response");
    CHECK_STR(got("HTTP/1.1 103 Early Hints\r\nContent-Length: 9\r\n\r\n" OK "Content-Length: 1\r\n\r\na", 0), "200 a;");
    char *endless = repeated("HTTP/1.1 100 Continue\r\n\r\n", 10);
    CHECK_STR(got(endless, 0), "invalid;failed;");
    free(endless);
}

TEST(the_chunk_callback_gets_whole_chunks_and_then_they_are_gone) {
    CHECK_STR(got(OK CHUNKED "\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n", IN_CHUNKS), "chunk ab;chunk c;200 ;");
    CHECK_STR(got(OK CHUNKED "\r\n2\r\nab\r\n3\r\nc", IN_CHUNKS | HANG_UP), "chunk ab;eof;failed;");
    CHECK_STR(got(OK "Content-Length: 3\r\n\r\nab", IN_CHUNKS | HANG_UP), "chunk ab;eof;failed;");
    CHECK_STR(got(OK "Content-Length: 0\r\n\r\n", IN_CHUNKS), "200 ;");
}

TEST(the_header_callback_can_end_the_request) {
    CHECK_STR(got(OK "Unwanted: 1\r\nContent-Length: 1\r\n\r\na", WITH_HEAD), "head 200;eof;failed;");
}

TEST(a_bad_response_fails_the_request) {
    CHECK_STR(got("", HANG_UP), "eof;failed;");
    CHECK_STR(got(OK "Content-Length: 3\r\n\r\nab", HANG_UP), "eof;failed;");
    CHECK_STR(got("nonsense\r\n", 0), "invalid;failed;");
    CHECK_STR(got(OK "Content-Length: -1\r\n\r\n", 0), "invalid;failed;");
    CHECK_STR(got(OK "Content-Length: 21\r\n\r\n", 0), "too long;failed;");
    CHECK_STR(got(OK CHUNKED "\r\n15\r\n", 0), "too long;failed;");
    CHECK_STR(got(OK "\r\n123456789012345678901", 0), "too long;failed;");
    char *large = repeated("HTTP/1.1 200 long ", 10);
    CHECK_STR(got(large, 0), "invalid;failed;");
    free(large);
    DIFFERS("the reference accepts doubtful framing, and calls a bad chunk too long");
    CHECK_STR(got(OK "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", 0), "invalid;failed;");
    CHECK_STR(got(OK CHUNKED "\r\n2\nab\r\n0\r\n\r\n", 0), "invalid;failed;");
    CHECK_STR(got(OK CHUNKED "\r\n2;x\nab\r\n0\r\n\r\n", 0), "invalid;failed;");
    CHECK_STR(got(OK CHUNKED "\r\n2\r\nab\n0\r\n\r\n", 0), "invalid;failed;");
    CHECK_STR(got(OK CHUNKED "\r\nzz\r\n", 0), "invalid;failed;");
}

TEST(a_response_head_is_limited_to_a_mebibyte) {
    DIFFERS("the reference has no default limit");
    client_start();
    get(client, "/");
    struct wire wire = pick_up();
    char *filler = repeated("xxxxxxxxxxxxxxxx", 65536);
    wire_send(&wire, OK "A: ");
    wire_send(&wire, filler);
    POLL_UNTIL(finished);
    CHECK_STR(journal, "invalid;failed;");
    free(filler);
    wire_close(&wire);
    client_stop();
}

static struct wire ask_to_continue(void) {
    client_start();
    struct evhttp_request *request = noted_request();
    evhttp_add_header(request->output_headers, "Expect", "100-continue");
    evbuffer_add(request->output_buffer, "body", 4);
    CHECK_EQ(evhttp_make_request(client, request, EVHTTP_REQ_POST, "/"), 0);
    struct wire wire = pick_up();
    run_for(10);
    wire_receive(&wire);
    CHECK_STR(body_of(wire.text), "");
    return wire;
}

TEST(a_body_waits_for_continue) {
    struct wire wire = ask_to_continue();
    wire_send(&wire, "HTTP/1.1 100 Continue\r\n\r\n");
    wire_expect(&wire, "body");
    wire_send(&wire, OK "Content-Length: 1\r\n\r\na");
    POLL_UNTIL(finished);
    CHECK_STR(journal, "200 a;");
    wire_close(&wire);
    client_stop();
}

TEST(a_connection_that_owes_a_body_is_not_used_again) {
    DIFFERS("the reference sends the next request where the server expects the body");
    struct wire wire = ask_to_continue();
    wire_send(&wire, "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n");
    wire_expect_end(&wire);
    CHECK_STR(journal, "403 ;");
    wire_close(&wire);
    client_stop();
}
