/* Requests that a server refuses, and its limits. */
// test-backends: epoll
#include "fixture.h"

static void check_status(const char *request, int status) {
    const char *answer = exchange(request);
    if (atoi(answer + strlen("HTTP/1.1 ")) != status)
        FAIL("expected %d for\n%.200s\nbut got\n%s", status, request, answer);
    CHECK_CONTAINS(answer, CLOSE);
}

/* Each is refused, and the server goes on. */
static void check_refused(const char *const *requests, size_t count, int status) {
    server_start(serve_text);
    for (size_t i = 0; i < count; i++)
        check_status(requests[i], status);
    check_status(GET("/") CLOSE "\r\n", 200);
    server_stop();
}

TEST(a_malformed_head_gets_400) {
    static const char *const requests[] = {
        "nonsense\r\n",
        "GET /\r\n\r\n",
        "GET / HTTP/2.0\r\n\r\n",
        "GET / http/1.1\r\n\r\n",
        "GET / HTTP/1.1x\r\n\r\n",
        GET("http://[bad/") "\r\n",
        GET("/") "no colon\r\n\r\n",
        GET("/") " folded: under nothing\r\n\r\n",
        GET("/") "A: b\rc\r\n\r\n",
        POST "Content-Length: -1\r\n\r\n",
        POST "Content-Length: 2, 2\r\n\r\nab",
        POST "Content-Length: two\r\n\r\nab",
        POST "Content-Length:\r\n\r\n",
        POST "Content-Length: 5\r\n" CHUNKED "\r\n0\r\n\r\n",
        POST CHUNKED "Content-Length: 0\r\n\r\n0\r\n\r\n",
    };
    check_refused(requests, COUNT(requests), 400);
}

TEST(doubtful_framing_gets_400) {
    DIFFERS("the reference accepts these, or calls them too large");
    static const char *const requests[] = {
        POST "Content-Length: 2\r\nContent-Length: 3\r\n\r\nabc",
        POST "Content-Length : 2\r\n\r\nab",
        POST "Content-Length: +2\r\n\r\nab",
        POST "Content-Length: 18446744073709551618\r\n\r\nab",
        POST "Transfer-Encoding: gzip\r\n\r\n",
        POST "Transfer-Encoding: chunked, gzip\r\n\r\n0\r\n\r\n",
        POST CHUNKED CHUNKED "\r\n0\r\n\r\n",
        POST "Transfer-Encoding: chunked, CHUNKED\r\n\r\n0\r\n\r\n",
        POST CHUNKED "Transfer-Encoding: gzip\r\n\r\n0\r\n\r\n",
        POST "Transfer-Encoding: identity\r\nContent-Length: 2\r\n\r\nab",
        POST CHUNKED "\r\n0x2\r\nab\r\n0\r\n\r\n",
        POST CHUNKED "\r\n+2\r\nab\r\n0\r\n\r\n",
        POST CHUNKED "\r\n 2\r\nab\r\n0\r\n\r\n",
        POST CHUNKED "\r\n2 2\r\nab\r\n0\r\n\r\n",
        POST CHUNKED "\r\n2\r\nab0\r\n\r\n",
        POST CHUNKED "\r\n2\r\nab\r\n\r\n0\r\n\r\n",
        POST CHUNKED "\r\n2;a\rb\r\nab\r\n0\r\n\r\n",
        POST CHUNKED "\r\n10000000000000002\r\nab\r\n0\r\n\r\n",
        POST CHUNKED "\r\n2\nab\r\n0\r\n\r\n",
        POST CHUNKED "\r\n2;x\nab\r\n0\r\n\r\n",
        POST CHUNKED "\r\n2\r\nab\n0\r\n\r\n",
        POST CHUNKED "\r\n2\r\nab\r\n0\n\r\n",
        POST "Transfer-\vEncoding: chunked\r\n\r\n0\r\n\r\n",
        POST "Content-Length\xa0: 2\r\n\r\nab",
        GET("/") "Authorization : hidden\r\n\r\n",
        GET("/") "Host: a\r\nHost: b\r\n\r\n",
        GET("/a\rb") "\r\n",
    };
    check_refused(requests, COUNT(requests), 400);
}

TEST(an_unknown_or_unwanted_method_gets_501) {
    static const char *const requests[] = {"BREW / HTTP/1.1\r\n\r\n", "get / HTTP/1.1\r\n\r\n", "PATCH / HTTP/1.1\r\n\r\n"};
    check_refused(requests, COUNT(requests), 501);
}

TEST(an_unknown_expectation_gets_417) {
    static const char *const requests[] = {POST "Expect: miracles\r\nContent-Length: 2\r\n\r\n"};
    check_refused(requests, COUNT(requests), 417);
}

/* The status that the server gives to `start`, `count` times `filler`, and `end`. */
static int status_for(const char *start, const char *filler, size_t count, const char *end) {
    char *middle = repeated(filler, count);
    struct wire wire = dial();
    wire_send(&wire, start);
    wire_send(&wire, middle);
    wire_send(&wire, end);
    wire_expect(&wire, "\r\n\r\n");
    int status = atoi(wire.text + strlen("HTTP/1.1 "));
    wire_close(&wire);
    free(middle);
    return status;
}

TEST(a_nul_in_a_head_gets_400) {
    DIFFERS("the reference cuts the line short");
    static const char request[] = GET("/") "A: b\0c\r\n\r\n";
    server_start(serve_text);
    struct wire wire = dial();
    wire_send_bytes(&wire, request, sizeof request - 1);
    wire_expect(&wire, "HTTP/1.1 400 ");
    wire_close(&wire);
    server_stop();
}

TEST(the_head_limit_counts_lines_without_their_endings) {
    server_start(serve_text);
    evhttp_set_max_headers_size(http, 100);
    CHECK_EQ(status_for(GET("/") "A:", "x", 100 - 16, "\r\n\r\n"), 200);
    CHECK_EQ(status_for(GET("/") "A:", "x", 100 - 15, "\r\n\r\n"), 400);
    CHECK_EQ(status_for("GET /", "x", 200, ""), 400);
    server_stop();
}

TEST(a_head_is_limited_to_a_mebibyte_unless_the_program_says_otherwise) {
    DIFFERS("the reference has no default limit");
    server_start(serve_text);
    CHECK_EQ(status_for(GET("/") "A:", "xxxxxxxxxxxxxxxx", 65535, "\r\n\r\n"), 200);
    CHECK_EQ(status_for(GET("/") "A:", "xxxxxxxxxxxxxxxx", 65535, "x"), 400);
    evhttp_set_max_headers_size(http, -1);
    CHECK_EQ(status_for(GET("/") "A:", "xxxxxxxxxxxxxxxx", 70000, "\r\n\r\n"), 200);
    server_stop();
}

TEST(nothing_but_a_body_can_go_on_for_ever) {
    DIFFERS("the reference keeps reading a chunk-size line");
    server_start(serve_text);
    evhttp_set_max_headers_size(http, 1000);
    CHECK_EQ(status_for(POST CHUNKED "\r\n", "0", 5000, ""), 400);
    CHECK_EQ(status_for(POST CHUNKED "\r\n1;", "x", 5000, ""), 400);
    CHECK_EQ(status_for(POST CHUNKED "\r\n0\r\n", "A: b\r\n", 500, ""), 400);
    CHECK_EQ(status_for("", "\r\n", 2000, ""), 400);
    server_stop();
}

TEST(a_body_past_the_limit_gets_413_before_it_is_sent) {
    server_start(serve_text);
    evhttp_set_max_body_size(http, 4);
    check_status(POST CLOSE "Content-Length: 4\r\n\r\nabcd", 200);
    check_status(POST CLOSE CHUNKED "\r\n2\r\nab\r\n2\r\ncd\r\n0\r\n\r\n", 200);
    check_status(POST "Content-Length: 5\r\n\r\n", 413);
    if (on_eventide()) {
        /* Their low 32 bits say 2. */
        check_status(POST "Content-Length: 4294967298\r\n\r\nab", 413);
        check_status(POST CHUNKED "\r\n100000002\r\nab\r\n0\r\n\r\n", 413);
    }
    check_status(POST "Content-Length: 5\r\nExpect: 100-continue\r\n\r\n", 413);
    check_status(POST CHUNKED "\r\n2\r\nab\r\n3\r\n", 413);
    server_stop();
}

TEST(a_lingering_server_reads_the_body_before_it_refuses) {
    server_start(serve_text);
    evhttp_set_max_body_size(http, 4);
    CHECK_NE(evhttp_set_flags(http, 2), 0);
    CHECK_EQ(evhttp_set_flags(http, EVHTTP_SERVER_LINGERING_CLOSE), 0);
    struct wire wire = dial();
    wire_send(&wire, POST "Content-Length: 8\r\n\r\n123456");
    run_for(20);
    CHECK(!readable_within(wire.fd, 0));
    wire_send(&wire, "78");
    wire_expect(&wire, "HTTP/1.1 413 ");
    wire_close(&wire);
    server_stop();
}

static void note_length(struct evhttp_request *request, void *arg) {
    jot("%zu", strlen(evhttp_find_header(request->input_headers, "A")));
    serve_text(request, arg);
}

TEST(two_hundred_thousand_folded_lines_are_read) {
    DIFFERS("the reference needs time that grows with the square of their number");
    server_start(note_length);
    CHECK_EQ(status_for(GET("/") "A: x\r\n", " x\n", under_valgrind() ? 2000 : 200000, "\r\n"), 200);
    CHECK_STR(journal, under_valgrind() ? "4001" : "400001");
    server_stop();
}
