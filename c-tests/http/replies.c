/* What a server sends. */
// test-backends: epoll
#include "fixture.h"

#include <time.h>

static const char *answer_to(const char *request, request_fn *handler) {
    server_start(handler);
    const char *answer = exchange(request);
    server_stop();
    return answer;
}

TEST(a_reply_gets_a_date_a_length_and_the_default_type) {
    server_start(serve_text);
    evhttp_set_default_content_type(http, "text/plain");
    struct wire wire = dial();
    time_t start = time(NULL);
    wire_send(&wire, GET("/") "\r\n");
    wire_expect(&wire, "hello");
    bool dated = false;
    for (time_t second = start; second <= time(NULL) + 1; second++) {
        char line[64];
        strftime(line, sizeof line, "\r\nDate: %a, %d %b %Y %H:%M:%S GMT\r\n", gmtime(&second));
        dated |= strstr(wire.text, line) != NULL;
    }
    CHECK(dated);
    CHECK_STR(undated(&wire), OK "Content-Length: 5\r\nContent-Type: text/plain\r\n\r\nhello");
    wire_close(&wire);
    server_stop();
}

static void serve_own_fields(struct evhttp_request *request, void *arg UNUSED) {
    evhttp_add_header(request->output_headers, "date", "never");
    evhttp_add_header(request->output_headers, "content-length", "7");
    evhttp_add_header(request->output_headers, "Connection", "close");
    evbuffer_add(request->output_buffer, "a ", 2);
    reply_text(request, "reply");
    CHECK_EQ(evhttp_request_get_response_code(request), 200);
    CHECK_STR(evhttp_request_get_response_code_line(request), "OK");
}

TEST(the_programs_fields_and_output_buffer_come_first) {
    CHECK_STR(answer_to(GET("/") "\r\n", serve_own_fields), OK "date: never\r\ncontent-length: 7\r\n" CLOSE "\r\na reply");
}

TEST(http_1_0_closes_unless_it_asks_to_keep_alive) {
    CHECK_STR(answer_to("GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\nGET / HTTP/1.0\r\n\r\n", serve_text),
              "HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: 5\r\n\r\nhelloHTTP/1.0 200 OK\r\n\r\nhello");
}

TEST(close_counts_anywhere_in_the_connection_list) {
    DIFFERS("the reference looks for the whole value");
    CHECK_CONTAINS(answer_to(GET("/") "Connection: TE, Close\r\n\r\n", serve_text), CLOSE);
}

TEST(a_proxy_request_closes_the_connection) {
    CHECK_STR(answer_to(GET("http://example.test/") "\r\n", serve_text), OK "Content-Length: 5\r\n\r\nhello");
}

static void serve_stream(struct evhttp_request *request, void *arg UNUSED) {
    evhttp_send_reply_start(request, HTTP_OK, NULL);
    reply_chunk(request, "0123456789a");
    reply_chunk(request, "");
    reply_chunk(request, "b");
    evhttp_send_reply_end(request);
}

TEST(a_stream_is_chunked_where_the_client_can_read_that) {
    CHECK_STR(answer_to(GET("/") CLOSE "\r\n", serve_stream), OK CHUNKED CLOSE "\r\nb\r\n0123456789a\r\n1\r\nb\r\n0\r\n\r\n");
    CHECK_STR(answer_to("GET / HTTP/1.0\r\n\r\n", serve_stream), "HTTP/1.0 200 OK\r\n\r\n0123456789ab");
    DIFFERS("the reference announces a length of 0 and then sends the body");
    CHECK_STR(answer_to("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", serve_stream),
              "HTTP/1.0 200 OK\r\n\r\n0123456789ab");
}

static void serve_sized_stream(struct evhttp_request *request, void *arg) {
    evhttp_add_header(request->output_headers, "Content-Length", "12");
    serve_stream(request, arg);
}

TEST(a_stream_with_a_length_is_not_chunked) {
    CHECK_STR(answer_to(GET("/") CLOSE "\r\n", serve_sized_stream), OK "Content-Length: 12\r\n" CLOSE "\r\n0123456789ab");
}

static void send_next_chunk(struct evhttp_connection *connection, void *request) {
    static int sent;
    CHECK_EQ(evbuffer_get_length(bufferevent_get_output(evhttp_connection_get_bufferevent(connection))), 0);
    if (sent == 3) {
        evhttp_send_reply_end(request);
        return;
    }
    struct evbuffer *chunk = evbuffer_new();
    evbuffer_add_printf(chunk, "%d", sent++);
    evhttp_send_reply_chunk_with_cb(request, chunk, send_next_chunk, request);
    evbuffer_free(chunk);
}

static void serve_paced_stream(struct evhttp_request *request, void *arg UNUSED) {
    evhttp_send_reply_start(request, HTTP_OK, "OK");
    evbuffer_add(request->input_buffer, "go", 2);
    evhttp_send_reply_chunk_with_cb(request, request->input_buffer, send_next_chunk, request);
}

TEST(a_chunks_callback_runs_once_it_is_written) {
    CHECK_STR(body_of(answer_to(GET("/") CLOSE "\r\n", serve_paced_stream)),
              "2\r\ngo\r\n1\r\n0\r\n1\r\n1\r\n1\r\n2\r\n0\r\n\r\n");
}

static void serve_status(struct evhttp_request *request, void *arg UNUSED) {
    evbuffer_add(request->output_buffer, "body", 4);
    evhttp_send_reply(request, atoi(request->uri + 1), NULL, NULL);
}

TEST(a_reply_that_can_have_no_body_gets_none) {
    CHECK_STR(answer_to("HEAD / HTTP/1.1\r\n" CLOSE "\r\n", serve_stream), OK CLOSE "\r\n");
    DIFFERS("the reference sends the body");
    CHECK_STR(answer_to("HEAD / HTTP/1.1\r\n" CLOSE "\r\n", serve_text), OK CLOSE "\r\n");
    CHECK_STR(answer_to(GET("/204") CLOSE "\r\n", serve_status), "HTTP/1.1 204 No Content\r\n" CLOSE "\r\n");
    CHECK_STR(answer_to(GET("/304") CLOSE "\r\n", serve_status), "HTTP/1.1 304 Not Modified\r\n" CLOSE "\r\n");
    CHECK_STR(body_of(answer_to("HEAD / HTTP/1.1\r\n\r\n", NULL)), "");
}

static void serve_error(struct evhttp_request *request, void *reason) {
    evhttp_add_header(request->output_headers, "Dropped", "yes");
    evhttp_send_error(request, 403, reason);
}

TEST(an_error_is_a_page_and_closes_the_connection) {
    CHECK_STR(answer_to("GET / HTTP/1.0\r\n\r\n", serve_error),
              "HTTP/1.1 403 Forbidden\r\nContent-Type: text/html\r\n" CLOSE "Content-Length: 90\r\n\r\n"
              "<HTML><HEAD>\n<TITLE>403 Forbidden</TITLE>\n</HEAD><BODY>\n<H1>Forbidden</H1>\n</BODY></HTML>\n");
}

TEST(error_pages_escape_what_they_echo) {
    server_start(NULL);
    evhttp_set_cb(http, "/error", serve_error, "<b>");
    const char *answer = exchange(GET("/<script>") "\r\n");
    CHECK_CONTAINS(answer, "HTTP/1.1 404 Not Found\r\n");
    CHECK_CONTAINS(answer, "/&lt;script&gt;");
    answer = exchange(GET("/error") "\r\n");
    server_stop();
    DIFFERS("the reference copies the reason into the page as it is");
    CHECK_CONTAINS(answer, "<H1>&lt;b&gt;</H1>");
    CHECK(!strstr(body_of(answer), "<b>"));
}

static void serve_line_breaks(struct evhttp_request *request, void *arg UNUSED) {
    CHECK_EQ(evhttp_parse_query_str("A=1%0D%0AB: 2&C\nD=3&E:F=4& G=5", request->output_headers), 0);
    evhttp_send_reply(request, HTTP_OK, "OK\r\nH: 6", NULL);
}

TEST(text_from_the_program_cannot_split_a_reply) {
    DIFFERS("the reference writes reasons and list entries as they are");
    CHECK_STR(answer_to(GET("/") CLOSE "\r\n", serve_line_breaks),
              "HTTP/1.1 200 OK  H: 6\r\nA: 1  B: 2\r\nContent-Length: 0\r\n" CLOSE "\r\n");
}

static void serve_file(struct evhttp_request *request, void *arg UNUSED) {
    FILE *file = fopen(temp_file("file contents", 13), "r");
    struct evbuffer *body = evbuffer_new();
    CHECK_EQ(evbuffer_add_file(body, dup(fileno(file)), 5, 8), 0);
    evhttp_send_reply(request, HTTP_OK, "OK", body);
    evbuffer_free(body);
    fclose(file);
}

TEST(a_body_may_come_from_a_file) { CHECK_STR(body_of(answer_to(GET("/") CLOSE "\r\n", serve_file)), "contents"); }

static void serve_hints_first(struct evhttp_request *request, void *arg UNUSED) {
    evhttp_send_reply_start(request, 100, "Continue");
    evhttp_send_reply_start(request, 103, "Early Hints");
    if (strcmp(request->uri, "/whole") == 0) {
        reply_text(request, "text");
    } else {
        evhttp_send_reply_start(request, HTTP_OK, "OK");
        reply_chunk(request, "text");
        evhttp_send_reply_end(request);
    }
}

#define INTERIM "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n"

TEST(a_reply_may_follow_interim_heads) {
    server_start(serve_hints_first);
    struct wire wire = dial();
    wire_send(&wire, GET("/whole") "\r\n" GET("/streamed") "\r\n");
    wire_expect(&wire, "\r\n0\r\n\r\n");
    CHECK_STR(undated(&wire), INTERIM OK "Content-Length: 4\r\n\r\ntext" INTERIM OK CHUNKED "\r\n4\r\ntext\r\n0\r\n\r\n");
    wire_close(&wire);
    server_stop();
}
