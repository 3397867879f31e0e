// Handshakes after the first.
// test-libs: -levent_openssl -lssl -lcrypto
// test-backends: epoll
#include "faults.h"
#include "tls.h"

static int handshakes;

static void count_handshakes(const SSL *ssl UNUSED, int where, int result UNUSED) {
    handshakes += (where & SSL_CB_HANDSHAKE_DONE) != 0;
}

static void renegotiate(struct end *end) {
    if (carrier == OVER_STREAM)
        DIFFERS("the reference never finishes a renegotiation over a stream");
    /* The reference can return 1. */
    int result = bufferevent_ssl_renegotiate(end->bev);
    CHECK(result == 0 || (result == 1 && !on_eventide()));
}

TLS_TEST(either_end_can_renegotiate) {
    SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION);
    connect_ends();
    SSL_set_info_callback(client.ssl, count_handshakes);
    renegotiate(&client);
    RUN_UNTIL(client.connections == 2);
    exchange();
    CHECK_EQ(handshakes, 1);
    renegotiate(&server);
    RUN_UNTIL(handshakes == 2);
    exchange();
    CHECK_EQ(server.connections, 2);
}

TLS_TEST(a_write_can_wait_for_a_handshake_while_reading_is_disabled) {
    SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION);
    connect_ends();
    SSL_set_info_callback(client.ssl, count_handshakes);
    bufferevent_disable(client.bev, EV_READ);
    CHECK_EQ(SSL_renegotiate(client.ssl), 1);
    send_text(&client, "after");
    expect_text(&server, "after");
    CHECK_EQ(handshakes, 1);
}

TLS_TEST(tls_1_3_survives_a_call_to_renegotiate_and_a_key_update) {
    connect_ends();
    renegotiate(&client);
    RUN_UNTIL(client.connections == 2);
    CHECK_EQ(SSL_key_update(client.ssl, SSL_KEY_UPDATE_REQUESTED), 1);
    exchange();
}

static void renegotiate_with_a_full_socket(struct bufferevent *bev UNUSED, void *end) {
    on_read_call(end, count_read);
    CHECK_EQ(SSL_renegotiate(client.ssl), 1);
    fail_calls("write", EAGAIN, 1);
}

TEST(a_handshake_that_begins_between_two_records_can_wait_for_room) {
    set_up();
    SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION);
    connect_ends();
    SSL_set_info_callback(client.ssl, count_handshakes);
    on_read_call(&client, renegotiate_with_a_full_socket);
    CHECK_EQ(SSL_write(server.ssl, "one", 3), 3);
    CHECK_EQ(SSL_write(server.ssl, "two", 3), 3);
    expect_text(&client, "onetwo");
    RUN_UNTIL(handshakes == 1 || client.endings);
    exchange();
    tear_down();
}

TLS_TEST(data_in_flight_survives_a_renegotiation) {
    SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION);
    connect_ends();
    DIFFERS("the reference can take the data for a broken handshake");
    SSL_set_info_callback(client.ssl, count_handshakes);
    send_text(&server, "crossing");
    bufferevent_disable(client.bev, EV_READ);
    RUN_UNTIL(!unsent(&server));
    renegotiate(&client);
    send_text(&client, "waiting");
    /* The handshake waits behind the data. */
    run_for(20);
    CHECK_EQ(client.connections, 1);
    bufferevent_enable(client.bev, EV_READ);
    expect_text(&client, "crossing");
    expect_text(&server, "waiting");
    RUN_UNTIL(client.connections == 2);
    CHECK_EQ(handshakes, 1);
}
