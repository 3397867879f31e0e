/* What a peer can make a server hold. */
// test-backends: epoll
#include "allocations.h"
#include "fixture.h"

#include <netinet/tcp.h>

enum { PIECES = 400 };

static long held_bytes;

static void weigh(struct evhttp_request *request, void *arg UNUSED) {
    held_bytes = live_bytes();
    CHECK_GE(evbuffer_get_length(evhttp_request_get_input_buffer(request)), PIECES);
    reply_text(request, "weighed");
}

/* The bytes that the server has gained when its handler gets a body that came a byte to each `piece`. */
static long cost_of_dripping(const char *head, const char *piece, const char *end) {
    int on = 1;
    track_allocations();
    server_start(weigh);
    struct wire wire = dial();
    setsockopt(wire.fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    wire_send(&wire, head);
    run_for(10);
    long before = live_bytes();
    for (int i = 0; i < PIECES; i++) {
        wire_send(&wire, piece);
        turn();
    }
    wire_send(&wire, end);
    wire_expect(&wire, "weighed");
    wire_close(&wire);
    server_stop();
    return held_bytes - before;
}

TEST(a_dripped_body_takes_no_block_for_each_byte) {
    CHECK_LT(cost_of_dripping(POST "Content-Length: 400\r\n\r\n", "x", ""), 20000);
}

TEST(a_dripped_chunked_body_keeps_no_blocks_of_its_framing) {
    char piece[1000];
    snprintf(piece, sizeof piece, "\r\n%0900d\r\nx", 1);
    DIFFERS("the reference keeps the blocks in which the chunks arrived");
    CHECK_LT(cost_of_dripping(POST CHUNKED "\r\n1\r\nx", piece, "\r\n0\r\n\r\n"), 20000);
}

TEST(an_idle_server_keeps_nothing_of_a_large_head_that_it_refused) {
    char *value = repeated("v", 200000);
    track_allocations();
    server_start(serve_text);
    long before = live_bytes();
    struct wire wire = dial();
    wire_send(&wire, GET("/") "Large: ");
    wire_send(&wire, value);
    wire_send(&wire, "\r\nno colon\r\n\r\n");
    wire_expect(&wire, " 400 ");
    wire_expect_end(&wire);
    run_for(5);
    CHECK_LT(live_bytes() - before, 20000);
    free(value);
    wire_close(&wire);
    server_stop();
}

static void leave_waiting(struct evhttp_request *request UNUSED, void *arg UNUSED) { finished++; }

TEST(a_few_bytes_after_a_long_upload_cost_little) {
    static const char *const tails[] = {"GET /par", POST "Content-Length: 9\r\n\r\nabc", POST "Content-Length: 3\r\n\r\nabc"};
    char *text = repeated("x", 1001000);
    struct wire wires[12];
    track_allocations();
    server_start(leave_waiting);
    evhttp_set_cb(http, "/long", serve_text, NULL);
    long before = 0;
    for (size_t i = 0; i < COUNT(wires); i++) {
        wires[i] = dial();
        strcpy(text + 1000000, tails[i % COUNT(tails)]);
        wire_send(&wires[i], "POST /long HTTP/1.1\r\nContent-Length: 1000000\r\n\r\n");
        wire_send(&wires[i], text);
        wire_expect(&wires[i], "hello");
        run_for(3);
        before = i == 2 ? live_bytes() : before;
    }
    CHECK_EQ(finished, 4);
    CHECK_LT((live_bytes() - before) / 9, 16000);
    server_stop();
    for (size_t i = 0; i < COUNT(wires); i++)
        wire_close(&wires[i]);
    free(text);
}
