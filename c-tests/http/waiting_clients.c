/* A client that goes while its request waits for a reply. */
#include "allocations.h"
#include "fixture.h"

static struct evhttp_request *held;
static void (*on_close)(struct evhttp_connection *, void *) = note_close;

static void hold(struct evhttp_request *request, void *arg UNUSED) {
    held = request;
    evhttp_connection_set_closecb(request->evcon, on_close, NULL);
}

static struct wire held_request(void) {
    struct wire wire = dial();
    held = NULL;
    journal[0] = 0;
    wire_send(&wire, GET("/") "\r\n");
    POLL_UNTIL(held);
    return wire;
}

static void reset(struct wire *wire) {
    close_with_reset(wire->fd);
    free(wire->text);
}

TEST(the_close_callback_tells_of_a_reset_or_a_close_once) {
    DIFFERS("the reference notices nothing until the reply");
    track_allocations();
    server_start(hold);
    int before = open_descriptors();
    for (int way = 0; way < 8; way++) {
        struct wire wire = held_request();
        if (way & 1)
            wire_send(&wire, GET("/next") "\r\n");
        run_for(way & 2 ? 30 : 0);
        (way & 4 ? reset : wire_close)(&wire);
        POLL_UNTIL(journal[0]);
        CHECK_EQ(open_descriptors(), before);
        char *address;
        ev_uint16_t from;
        evhttp_connection_get_peer(evhttp_request_get_connection(held), &address, &from);
        CHECK_STR(address, "127.0.0.1");
        reply_text(held, "too late");
        CHECK_STR(held->uri, "/");
        run_for(3);
        CHECK_STR(journal, "close;");
    }
    server_stop();
    CHECK_EQ(live_blocks(), 0);
}

static void end_request(struct evhttp_connection *connection, void *arg) {
    static int way;
    note_close(connection, arg);
    if (way++ % 2)
        evhttp_request_free(held);
    else
        evhttp_send_reply_end(held);
}

TEST(the_close_callback_may_drop_the_request) {
    DIFFERS("the reference notices nothing until the reply");
    track_allocations();
    on_close = end_request;
    server_start(hold);
    long blocks[4];
    for (size_t i = 0; i < COUNT(blocks); i++) {
        struct wire wire = held_request();
        reset(&wire);
        POLL_UNTIL(journal[0]);
        run_for(5);
        blocks[i] = live_blocks();
    }
    CHECK_EQ(blocks[3], blocks[0]);
    server_stop();
    CHECK_EQ(live_blocks(), 0);
}

TEST(a_client_that_only_stopped_sending_gets_its_reply) {
    server_start(hold);
    struct wire wire = held_request();
    shutdown(wire.fd, SHUT_WR);
    run_for(80);
    CHECK_STR(journal, "");
    reply_text(held, "hello");
    wire_expect_end(&wire);
    CHECK_STR(undated(&wire), OK "Content-Length: 5\r\n\r\nhello");
    wire_close(&wire);
    server_stop();
}

TEST(without_a_close_callback_a_request_outlasts_its_client_and_the_timeout) {
    on_close = NULL;
    server_start(hold);
    evhttp_set_timeout_tv(http, MS(200));
    struct wire wire = held_request();
    reset(&wire);
    run_for(250);
    CHECK_GE(bufferevent_getfd(evhttp_connection_get_bufferevent(held->evcon)), 0);
    evhttp_connection_set_closecb(held->evcon, note_close, NULL);
    reply_text(held, "hello");
    POLL_UNTIL(journal[0]);
    server_stop();
}

static void keep_socket(struct evhttp_bound_socket *bound, void *place) { *(struct evhttp_bound_socket **)place = bound; }

TEST(a_waiting_request_is_not_read_from_and_keeps_no_loop_running) {
    server_start(hold);
    struct wire wire = held_request();
    wire_send(&wire, "early");
    run_for(30);
    char text[8] = "";
    CHECK_EQ(read(bufferevent_getfd(evhttp_connection_get_bufferevent(held->evcon)), text, sizeof text), 5);
    static struct evhttp_bound_socket *only;
    evhttp_foreach_bound_socket(http, keep_socket, &only);
    evhttp_del_accept_socket(http, only);
    CHECK_EQ(event_base_dispatch(base), 1);
    wire_close(&wire);
    server_stop();
}
