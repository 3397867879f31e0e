/* Peers that write before they read, and replies that must not wait for the peer. */
// test-backends: epoll
#include "fixture.h"

#include <fcntl.h>
#include <netinet/tcp.h>

enum { MIB = 1 << 20 };
static char block[MIB];

static void shrink_buffers(int fd) {
    int size = 128 << 10;
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
}

static void add_blocks(struct evbuffer *to, int count) {
    while (count--)
        CHECK_EQ(evbuffer_add_reference(to, block, MIB, NULL, NULL), 0);
}

static void send_blocks(struct wire *wire, int count) {
    while (count--)
        wire_send_bytes(wire, block, MIB);
}

/* Starts an upload that is too long for the socket to hold. */
static struct wire start_upload(void) {
    client_start();
    shrink_buffers(listening);
    evhttp_connection_set_max_body_size(client, 8 * MIB);
    struct evhttp_request *request = noted_request();
    add_blocks(request->output_buffer, 8);
    REQUIRE_EQ(evhttp_make_request(client, request, EVHTTP_REQ_POST, "/"), 0);
    return pick_up();
}

TEST(a_client_takes_a_long_response_while_it_uploads) {
    struct wire wire = start_upload();
    wire_send(&wire, OK "Content-Length: 8388608\r\n\r\n");
    send_blocks(&wire, 8);
    POLL_UNTIL((wire_receive(&wire), finished));
    CHECK_STR(journal, "200 8388608 bytes;");
    wire_close(&wire);
    client_stop();
}

TEST(a_client_fails_a_request_whose_response_piles_up_past_the_limit) {
    DIFFERS("the reference buffers all that arrives");
    struct wire wire = start_upload();
    wire_send(&wire, OK "\r\n");
    send_blocks(&wire, 66);
    POLL_UNTIL(finished);
    CHECK_STR(journal, "too long;failed;");
    wire_close(&wire);
    client_stop();
}

static void serve_long_reply(struct evhttp_request *request, void *arg UNUSED) {
    shrink_buffers(bufferevent_getfd(evhttp_connection_get_bufferevent(request->evcon)));
    add_blocks(request->output_buffer, 2);
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

/* What follows the long reply, if the client first sends a request with `count` blocks of body. */
static void check_next_reply(int count, const char *expected) {
    char head[100];
    snprintf(head, sizeof head, POST CLOSE "Content-Length: %d\r\n\r\n", count * MIB);
    server_start(serve_text);
    evhttp_set_cb(http, "/long", serve_long_reply, NULL);
    evhttp_set_max_body_size(http, 8 * MIB);
    struct wire wire = dial();
    shrink_buffers(wire.fd);
    wire_send(&wire, GET("/long") "\r\n");
    wire_send(&wire, head);
    send_blocks(&wire, count);
    run_for(20);
    wire_expect_end(&wire);
    CHECK_CONTAINS(body_of(wire.text) + 2 * MIB, expected);
    wire_close(&wire);
    server_stop();
}

TEST(a_server_takes_the_next_request_while_it_replies) { check_next_reply(8, "hello"); }

TEST(a_server_finishes_its_reply_and_refuses_what_piled_up_past_the_limit) {
    DIFFERS("the reference buffers all that arrives");
    check_next_reply(80, "HTTP/1.1 413 ");
}

static int served_fd;

static void serve_file(struct evhttp_request *request, void *path) {
    served_fd = bufferevent_getfd(evhttp_connection_get_bufferevent(request->evcon));
    evbuffer_set_flags(request->output_buffer, EVBUFFER_FLAG_DRAINS_TO_FD);
    CHECK_EQ(evbuffer_add_file(request->output_buffer, open(path, O_RDONLY), 0, 4), 0);
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static bool delays(int fd) {
    int on;
    CHECK_EQ(getsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, &(socklen_t){sizeof on}), 0);
    return !on;
}

TEST(neither_end_of_a_kept_connection_waits_for_acknowledgements) {
    DIFFERS("the reference leaves Nagle's algorithm on");
    server_start(NULL);
    evhttp_set_gencb(http, serve_file, (void *)temp_file("file", 4));
    struct evhttp_connection *connection = connect_to(port);
    get(connection, "/");
    POLL_UNTIL(finished);
    CHECK_STR(journal, "200 file;");
    CHECK(!delays(served_fd));
    CHECK(!delays(bufferevent_getfd(evhttp_connection_get_bufferevent(connection))));
    evhttp_connection_free(connection);
    server_stop();
}
