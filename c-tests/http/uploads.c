/* Requests that the program refuses, routes or pauses before their body has arrived. */
// test-only: eventide
#include "service.h"

static struct evhttp_request *held;
static size_t taken;
static bool pauses_at_head, pauses_at_piece, keeps_pieces;

static void take_piece(struct evhttp_request *request, void *arg) {
    CHECK_EQ(arg, &taken);
    taken += evbuffer_get_length(request->input_buffer);
    if (!keeps_pieces)
        evbuffer_drain(request->input_buffer, -1);
    if (pauses_at_piece)
        CHECK_EQ(eventide_http_pause(request, 1), 0);
}

static void end_upload(struct evhttp_request *request, void *arg) {
    held = NULL;
    jot(request ? "end;" : "lost;");
    if (request) {
        CHECK_EQ(eventide_http_pause(request, 1), -1);
        serve_echo(request, arg);
    }
}

static void on_head(struct evhttp_request *request, void *arg UNUSED) {
    const char *path = evhttp_request_get_uri(request);
    CHECK_EQ(eventide_http_pause(request, 1), -1);
    if (strcmp(path, "/refused") == 0) {
        evhttp_add_header(request->output_headers, "WWW-Authenticate", "Bearer");
        evhttp_send_reply(request, HTTP_UNAUTHORIZED, NULL, NULL);
    } else if (strcmp(path, "/plain") != 0) {
        CHECK_EQ(eventide_http_route(request, take_piece, NULL, NULL), -1);
        CHECK_EQ(eventide_http_route(held = request, strcmp(path, "/whole") ? take_piece : NULL, end_upload, &taken), 0);
        if (pauses_at_head)
            CHECK_EQ(eventide_http_pause(request, 1), 0);
    }
}

static struct wire start(const char *head) {
    server_start(serve_text);
    eventide_http_set_headcb(http, on_head, NULL);
    struct wire wire = dial();
    wire_send(&wire, head);
    return wire;
}

static void finish(struct wire *wire, const char *heard) {
    wire_close(wire);
    server_stop();
    CHECK_JOURNAL(heard);
}

#define PUT(target) "PUT " target " HTTP/1.1\r\n"
#define REFUSAL "HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Bearer\r\nContent-Length: 0\r\n"

TEST(a_refusal_comes_in_place_of_100_continue) {
    struct wire wire = start(PUT("/refused") EXPECT LENGTH(200000000) "\r\n");
    wire_expect_end(&wire);
    CHECK_STR(undated(&wire), REFUSAL CLOSE "\r\n");
    finish(&wire, "");
}

TEST(a_client_that_sends_its_body_regardless_can_read_the_refusal_and_smuggles_nothing) {
    char *body = repeated(GET("/plain") "\r\n", 20000);
    struct wire wire = start(PUT("/refused") LENGTH(460000) "\r\n");
    for (int i = 0; i < 10; i++, turn())
        wire_send_bytes(&wire, body, 46000);
    wire_expect_end(&wire);
    CHECK_STR(undated(&wire), REFUSAL CLOSE "\r\n");
    CHECK_EQ(socket_option(wire.fd, SOL_SOCKET, SO_ERROR), 0);
    shutdown(wire.fd, SHUT_WR);
    POLL_UNTIL(evhttp_get_connection_count(http) == 0);
    free(body);
    finish(&wire, "");
}

TEST(refused_routed_and_plain_requests_share_a_connection_if_no_body_is_lost) {
    struct wire wire = start(GET("/refused") "\r\n" PUT("/whole") LENGTH(2) "\r\nhi" GET("/plain") CLOSE "\r\n");
    wire_expect_end(&wire);
    CHECK_STR(undated(&wire), REFUSAL "\r\n" OK LENGTH(2) "\r\nhi" OK LENGTH(5) CLOSE "\r\nhello");
    finish(&wire, "end;");
}

TEST(a_method_that_is_not_allowed_is_refused_before_the_head_callback) {
    struct wire wire = start("PATCH / HTTP/1.1\r\n" EXPECT LENGTH(5) "\r\n");
    wire_expect_end(&wire);
    CHECK_EQ(strstr(wire.text, "HTTP/1.1 501 "), wire.text);
    finish(&wire, "");
}

TEST(a_pause_at_the_head_holds_back_100_continue_and_outlasts_the_timeout) {
    pauses_at_head = true;
    struct wire wire = start(PUT("/") EXPECT LENGTH(5) "\r\n");
    RUN_UNTIL(held);
    evhttp_connection_set_timeout_tv(held->evcon, MS(5));
    run_for(30);
    CHECK(!readable_within(wire.fd, 0));
    evhttp_connection_set_timeout(held->evcon, 20);
    CHECK_EQ(eventide_http_pause(held, 0), 0);
    wire_expect(&wire, "HTTP/1.1 100 Continue\r\n\r\n");
    wire_send(&wire, "12345");
    wire_expect(&wire, OK);
    CHECK_EQ(taken, 5);
    finish(&wire, "end;");
}

TEST(a_paused_request_can_be_refused_later) {
    pauses_at_piece = true;
    struct wire wire = start(PUT("/") LENGTH(5) "\r\n12");
    RUN_UNTIL(taken);
    evhttp_send_error(held, 507, NULL);
    wire_expect_end(&wire);
    CHECK_CONTAINS(wire.text, "HTTP/1.1 507 ");
    finish(&wire, "");
}

TEST(a_pause_stalls_the_client_even_inside_one_huge_chunk) {
    static char block[1 << 16];
    if (under_valgrind())
        SKIP("it fills the kernel's buffers");
    pauses_at_piece = true;
    struct wire wire = start(PUT("/") CHUNKED "\r\n280000000\r\n");
    size_t sent = send_until_stalled(&wire, block, sizeof block, 1 << 30);
    CHECK_LT(sent, 64 << 20);
    CHECK_LE(taken, sizeof block);
    pauses_at_piece = false;
    CHECK_EQ(eventide_http_pause(held, 0), 0);
    RUN_UNTIL(taken == sent);
    finish(&wire, "lost;");
}

TEST(what_a_piece_callback_leaves_stays_and_each_resume_brings_the_next_piece) {
    keeps_pieces = pauses_at_piece = true;
    struct wire wire = start(PUT("/") CHUNKED "\r\n1\r\na\r\n2\r\nbc\r\n0\r\n\r\n");
    RUN_UNTIL(taken == 1);
    eventide_http_pause(held, 0);
    eventide_http_pause(held, 1);
    settle();
    CHECK_EQ(taken, 1);
    eventide_http_pause(held, 0);
    RUN_UNTIL(taken == 4);
    eventide_http_pause(held, 0);
    wire_expect(&wire, "\r\n\r\nabc");
    finish(&wire, "end;");
}

TEST(a_request_is_lost_once_whether_it_is_cut_malformed_too_long_or_silent) {
    static const char *const endings[][2] = {{NULL, ""}, {"\r\nx\r\n", " 400 "}, {"\r\n9\r\n", " 413 "}, {"", ""}};
    server_start(serve_text);
    eventide_http_set_headcb(http, on_head, NULL);
    evhttp_set_max_body_size(http, 5);
    for (size_t i = 0; i < COUNT(endings); i++) {
        struct wire wire = dial();
        wire_send(&wire, PUT("/") CHUNKED "\r\n1\r\na");
        RUN_UNTIL(taken > i);
        if (!endings[i][0])
            shutdown(wire.fd, SHUT_WR);
        else if (!*endings[i][0])
            evhttp_connection_set_read_timeout_tv(held->evcon, MS(1));
        else
            wire_send(&wire, endings[i][0]);
        wire_expect_end(&wire);
        CHECK_CONTAINS(wire.text, endings[i][1]);
        CHECK_JOURNAL("lost;");
        wire_close(&wire);
    }
    server_stop();
}

TEST(the_body_of_a_request_that_the_program_frees_is_not_read_as_another) {
    struct wire wire = start(PUT("/") LENGTH(100) "\r\n");
    RUN_UNTIL(held);
    wire_send(&wire, GET("/plain") "\r\n");
    evhttp_request_free(held);
    wire_expect_end(&wire);
    CHECK_STR(wire.text, "");
    finish(&wire, "");
}
