/* Messages that break the grammar in harmless ways, and that the reference reads. */
// test-backends: epoll
#include "fixture.h"

struct form {
    const char *text;
    size_t length;
    const char *seen;
};
#define FORM(text, seen) {text, sizeof text - 1, seen}
#define SIZED "\r\nContent-Length: 2\r\n\r\nab"
#define CHUNKS "\r\n2\r\nab\r\n0\r\n\r\n"

static void note_rest(struct evhttp_request *request) {
    struct evkeyval *first = TAILQ_FIRST(request->input_headers);
    if (strcmp(first->key, "Content-Length") && strcmp(first->key, "Transfer-Encoding"))
        jot("[%s=%s]", first->key, first->value);
    note_body(request->input_buffer);
    finished++;
}

static void note_response(struct evhttp_request *request, void *arg UNUSED) {
    CHECK(request);
    jot("%d|%s|", request->response_code, request->response_code_line);
    note_rest(request);
}

static void check_responses(const struct form *forms, size_t count) {
    for (const struct form *form = forms; form < forms + count; form++) {
        client_start();
        CHECK_EQ(evhttp_make_request(client, evhttp_request_new(note_response, NULL), EVHTTP_REQ_GET, "/"), 0);
        struct wire wire = pick_up();
        wire_send_bytes(&wire, form->text, form->length);
        POLL_UNTIL(finished);
        CHECK_STR(journal, form->seen);
        wire_close(&wire);
        client_stop();
    }
}

TEST(a_status_is_the_number_that_its_word_starts_with) {
    static const struct form forms[] = {
        FORM("HTTP/1.1 404.3 Not Found" SIZED, "404|Not Found|ab"),
        FORM("HTTP/1.1 200OK" SIZED, "200||ab"),
        FORM("HTTP/1.1 200\tOK" SIZED, "200||ab"),
        FORM("HTTP/1.1 \t+0200 OK" SIZED, "200|OK|ab"),
        FORM("HTTP/1.1 20 short" SIZED, "20|short|ab"),
        FORM("HTTP/1.1 99999 long" SIZED, "99999|long|ab"),
        FORM("HTTP/1.1 -1 own" SIZED, "-1|own|ab"),
        FORM("HTTP/1.1 199 own" SIZED, "199|own|"),
        FORM("HTTP/01.10 200 OK\0junk" SIZED, "200|OK|ab"),
    };
    check_responses(forms, COUNT(forms));
}

TEST(a_response_may_have_any_field_name) {
    static const struct form forms[] = {
        FORM(OK "Server : camera" SIZED, "200|OK|[Server =camera]ab"),
        FORM(OK ": b" SIZED, "200|OK|[=b]ab"),
        FORM(OK "\"A\1\": b" SIZED, "200|OK|[\"A\1\"=b]ab"),
        FORM(OK "A: b\0c" SIZED, "200|OK|[A=b]ab"),
        FORM(OK "A: \tb\t" SIZED, "200|OK|[A=\tb]ab"),
        FORM(OK "A:\r\n b\r\n \r\n\tc" SIZED, "200|OK|[A= b  c]ab"),
    };
    check_responses(forms, COUNT(forms));
}

TEST(a_response_may_be_framed_loosely) {
    static const struct form forms[] = {
        FORM(OK "Content-Length:\t+2\r\n\r\nab", "200|OK|ab"),
        FORM("HTTP/1.0 200 OK\r\n" CHUNKED CHUNKS, "200|OK|ab"),
        FORM(OK "Transfer-Encoding: chunked;a=b\r\n" CHUNKS, "200|OK|ab"),
        FORM(OK CHUNKED "\r\n\r\n 0x1\r\na\r\n\r\n+1 more\r\nb\r\n0\r\nA : b\r\n\r\n", "200|OK|ab"),
        FORM(OK "Connection: keep-alive\r\n\r\n", "200|OK|[Connection=keep-alive]"),
    };
    check_responses(forms, COUNT(forms));
}

TEST(a_response_is_framed_by_a_field_with_a_blank_before_its_colon) {
    DIFFERS("the reference ignores the field, and waits for the close");
    static const struct form forms[] = {
        FORM(OK "Content-Length : 2\r\n\r\nab", "200|OK|ab"),
        FORM(OK "transfer-encoding\t: chunked\r\n" CHUNKS, "200|OK|ab"),
    };
    check_responses(forms, COUNT(forms));
}

TEST(a_body_without_a_length_on_a_kept_connection_ends_with_a_pause) {
    struct form form = FORM(OK "Connection: keep-alive\r\n\r\nab", "200|OK|[Connection=keep-alive]ab");
    if (!on_eventide())
        form.seen = "200|OK|[Connection=keep-alive]";
    check_responses(&form, 1);
}

static void note_request(struct evhttp_request *request, void *arg) {
    jot("%s|", request->uri);
    note_rest(request);
    serve_text(request, arg);
}

TEST(a_request_may_be_odd_where_its_end_is_not_in_doubt) {
    static const struct form forms[] = {
        FORM("POST /a\tb\1 HTTP/01.10" SIZED, "/a\tb\1|ab"),
        FORM(POST "Two words: 1" SIZED, "/|[Two words=1]ab"),
        FORM(POST "a[1]/\xc3\xa9: 1" SIZED, "/|[a[1]/\xc3\xa9=1]ab"),
        FORM(POST ": 1" SIZED, "/|[=1]ab"),
        FORM(POST "Host: a\r\nHost: A:80" SIZED, "/|[Host=a]ab"),
        FORM(POST "Content-Length:\t2\r\n\r\nab", "/|ab"),
        FORM(POST "Transfer-Encoding: chunked;a=b\r\n" CHUNKS, "/|ab"),
        FORM("POST / HTTP/1.0\r\n" CHUNKED CHUNKS, "/|ab"),
    };
    server_start(note_request);
    for (const struct form *form = forms; form < forms + COUNT(forms); form++) {
        struct wire wire = dial();
        journal[0] = 0;
        wire_send(&wire, form->text);
        wire_expect(&wire, "hello");
        CHECK_STR(journal, form->seen);
        wire_close(&wire);
    }
    if (on_eventide()) /* The reference keeps this connection. */
        CHECK_CONTAINS(exchange("POST / HTTP/1.0\r\nConnection: keep-alive\r\n" CHUNKED CHUNKS), "hello");
    server_stop();
}
