// Handshakes, and the ways a connection ends.
// test-libs: -levent_openssl -lssl -lcrypto
// test-backends: epoll
#include "tls.h"

#include <event2/listener.h>
#include <fcntl.h>

TLS_TEST(both_protocol_versions_connect_and_carry_data) {
    const int versions[] = {TLS1_2_VERSION, TLS1_3_VERSION};
    for (size_t i = 0; i < COUNT(versions); i++) {
        SSL_CTX_set_max_proto_version(context, versions[i]);
        client = server = (struct end){0};
        open_ends(BEV_OPT_CLOSE_ON_FREE | (i ? BEV_OPT_DEFER_CALLBACKS : 0));
        exchange();
        CHECK_EQ(bufferevent_openssl_get_ssl(client.bev), client.ssl);
        CHECK_EQ(SSL_version(client.ssl), versions[i]);
        CHECK_EQ(bufferevent_getfd(client.bev), client.fd);
        CHECK_EQ(client.connections, 1);
        CHECK_EQ(server.connections, 1);
        close_end(&client);
        close_end(&server);
        event_base_loop(base, EVLOOP_NONBLOCK);
        CHECK_EQ(fcntl(client.fd, F_GETFD), -1);
    }
}

TLS_TEST(the_handshake_needs_no_call_to_enable) {
    int fds[2];
    tcp_pair(fds);
    open_end(&client, fds[0], BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE);
    server.bev = bufferevent_openssl_socket_new(base, fds[1], SSL_new(context), BUFFEREVENT_SSL_ACCEPTING,
                                                BEV_OPT_CLOSE_ON_FREE);
    on_read_call(&server, count_read);
    RUN_UNTIL(client.connections && server.connections);
    CHECK_EQ(bufferevent_get_enabled(server.bev), EV_WRITE);
}

static void accept_server(struct evconnlistener *listener UNUSED, int fd, struct sockaddr *address UNUSED,
                          int length UNUSED, void *arg UNUSED) {
    close_end(&server);
    server = (struct end){0};
    open_end(&server, fd, BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
}

static struct evconnlistener *listen_for_server(int *port) {
    int fd = tcp_listen(port);
    set_nonblocking(fd);
    return evconnlistener_new(base, accept_server, NULL, LEV_OPT_CLOSE_ON_FREE, 0, fd);
}

TLS_TEST(a_client_with_no_socket_connects_by_name) {
    int port;
    if (carrier == OVER_STREAM)
        DIFFERS("the reference sends its greeting twice");
    struct evconnlistener *listener = listen_for_server(&port);
    open_end(&client, -1, BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE);
    CHECK_EQ(bufferevent_socket_connect_hostname(client.bev, NULL, AF_INET, "127.0.0.1", port), 0);
    RUN_UNTIL(server.bev);
    exchange();
    CHECK_EQ(client.connections, 1);
    evconnlistener_free(listener);
}

TEST(a_new_descriptor_starts_a_new_handshake) {
    int fds[2];
    set_up();
    connect_ends();
    close_end(&server);
    RUN_UNTIL(client.endings);
    CHECK_EQ(bufferevent_setfd(client.bev, -1), 0);
    close(client.fd);
    tcp_pair(fds);
    server = (struct end){0};
    client.endings = 0;
    open_end(&server, fds[1], BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
    CHECK_EQ(bufferevent_setfd(client.bev, fds[0]), 0);
    exchange();
    CHECK_EQ(client.connections, 2);
    tear_down();
}

TLS_TEST(a_refused_connection_is_an_error) {
    int port, refusing = tcp_refusing(&port);
    struct sockaddr_in address = loopback_address(port);
    open_end(&client, -1, BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE);
    /* The reference would report the end of a connection that never was. */
    bufferevent_openssl_set_allow_dirty_shutdown(client.bev, on_eventide());
    CHECK_EQ(bufferevent_socket_connect(client.bev, (struct sockaddr *)&address, sizeof address), 0);
    RUN_UNTIL(client.endings);
    CHECK(client.what & BEV_EVENT_ERROR);
    CHECK_EQ(client.error, ECONNREFUSED);
    close(refusing);
}

TEST(an_open_session_moves_to_a_new_bufferevent_with_its_socket) {
    set_up();
    open_ends(0);
    exchange();
    close_end(&client);
    close_end(&server);
    event_base_loop(base, EVLOOP_NONBLOCK);
    CHECK_EQ(bufferevent_openssl_socket_new(base, server.fd, client.ssl, BUFFEREVENT_SSL_OPEN, 0), NULL);
    int fd = client.fd;
    open_end(&client, -1, BUFFEREVENT_SSL_OPEN, BEV_OPT_CLOSE_ON_FREE);
    open_end(&server, server.fd, BUFFEREVENT_SSL_OPEN, BEV_OPT_CLOSE_ON_FREE);
    CHECK_EQ(bufferevent_getfd(client.bev), fd);
    exchange();
    CHECK_EQ(client.connections, 1);
    tear_down();
}

TEST(tls_runs_over_a_pair_and_over_tls) {
    DIFFERS("the handshake starts over any kind of bufferevent");
    struct bufferevent *layer[2];
    set_up();
    CHECK_EQ(bufferevent_pair_new(base, 0, layer), 0);
    for (int i = 0; i < 4; i++)
        layer[i % 2] = bufferevent_openssl_filter_new(base, layer[i % 2], SSL_new(context), 1 + i % 2,
                                                      BEV_OPT_CLOSE_ON_FREE);
    client.bev = layer[0];
    server.bev = layer[1];
    bufferevent_enable(client.bev, EV_READ);
    bufferevent_enable(server.bev, EV_READ);
    exchange();
    tear_down();
}

static void send_last_words(void) {
    send_text(&client, "last words");
    RUN_UNTIL(!unsent(&client));
}

static void cut_off_client(void) {
    struct bufferevent *under = bufferevent_get_underlying(client.bev);
    RUN_UNTIL(!under || !evbuffer_get_length(bufferevent_get_output(under)));
    shutdown(client.fd, SHUT_WR);
}

TLS_TEST(close_notify_is_the_end_of_input_and_a_reply_still_goes_out) {
    connect_ends();
    send_last_words();
    SSL_shutdown(client.ssl);
    cut_off_client();
    RUN_UNTIL(server.endings);
    CHECK_EQ(server.what, BEV_EVENT_READING | BEV_EVENT_EOF);
    CHECK_EQ(bufferevent_get_openssl_error(server.bev), 0);
    expect_text(&server, "last words");
    send_text(&server, "reply");
    expect_text(&client, "reply");
    if (carrier == OVER_STREAM)
        DIFFERS("the end of the stream under a clean shutdown is no error");
    CHECK_EQ(server.endings, 1);
}

TLS_TEST(a_dirty_shutdown_is_an_error) {
    connect_ends();
    CHECK_EQ(bufferevent_openssl_get_allow_dirty_shutdown(server.bev), 0);
    send_last_words();
    cut_off_client();
    RUN_UNTIL(server.endings);
    CHECK_EQ(server.what, BEV_EVENT_ERROR | (carrier == OVER_SOCKET ? BEV_EVENT_READING : 0));
    if (carrier == OVER_SOCKET)
#ifdef SSL_OP_IGNORE_UNEXPECTED_EOF
        CHECK_EQ(ERR_GET_REASON(bufferevent_get_openssl_error(server.bev)), SSL_R_UNEXPECTED_EOF_WHILE_READING);
#else
        CHECK_EQ(bufferevent_get_openssl_error(server.bev), SSL_ERROR_SYSCALL);
#endif
    expect_text(&server, "last words");
}

TLS_TEST(an_allowed_dirty_shutdown_is_the_end_of_input) {
    connect_ends();
    bufferevent_openssl_set_allow_dirty_shutdown(server.bev, 5);
    CHECK_EQ(bufferevent_openssl_get_allow_dirty_shutdown(server.bev), 1);
    if (carrier == OVER_SOCKET)
        DIFFERS("OpenSSL 3 reports it in a way that the reference does not know");
    send_last_words();
    cut_off_client();
    RUN_UNTIL(server.endings);
    CHECK_EQ(server.what, BEV_EVENT_EOF | (carrier == OVER_SOCKET ? BEV_EVENT_READING : 0));
    expect_text(&server, "last words");
    send_text(&server, "reply");
    expect_text(&client, "reply");
    CHECK_EQ(SSL_get_options(server.ssl), SSL_CTX_get_options(context));
}

TLS_TEST(the_end_waits_behind_input_that_a_watermark_holds_back) {
    DIFFERS("the high watermark is exact, and the end comes after all the data");
    char text[16] = "";
    connect_ends();
    bufferevent_setwatermark(server.bev, EV_READ, 0, 3);
    bufferevent_openssl_set_allow_dirty_shutdown(server.bev, 1);
    send_last_words();
    cut_off_client();
    while (!server.endings) {
        RUN_UNTIL(received(&server) || server.endings);
        CHECK_LE(received(&server), 3);
        bufferevent_read(server.bev, text + strlen(text), 3);
    }
    CHECK_STR(text, "last words");
    CHECK(server.what & BEV_EVENT_EOF);
}

TLS_TEST(a_reset_is_an_error_with_its_errno) {
    connect_ends();
    struct linger at_once = {1, 0};
    setsockopt(client.fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    close_end(&client);
    RUN_UNTIL(server.endings);
    CHECK_EQ(server.what, BEV_EVENT_READING | BEV_EVENT_ERROR);
    CHECK_EQ(server.error, ECONNRESET);
    CHECK_EQ(bufferevent_get_openssl_error(server.bev), carrier == OVER_SOCKET ? SSL_ERROR_SYSCALL : 0);
}

TLS_TEST(a_failed_handshake_leaves_its_reasons_with_the_bufferevent) {
    client.ssl = SSL_new(context);
    SSL_set_verify(client.ssl, SSL_VERIFY_PEER, NULL);
    open_ends(BEV_OPT_CLOSE_ON_FREE);
    RUN_UNTIL(client.endings && server.endings);
    CHECK_EQ(client.what, BEV_EVENT_READING | BEV_EVENT_ERROR);
    CHECK_EQ(client.connections, 0);
    if (carrier == OVER_STREAM)
        DIFFERS("the reference goes on with the failed session, and buries the reason");
    CHECK_EQ(ERR_GET_REASON(bufferevent_get_openssl_error(client.bev)), SSL_R_CERTIFICATE_VERIFY_FAILED);
    CHECK_EQ(bufferevent_get_openssl_error(client.bev), SSL_ERROR_SSL);
    CHECK_EQ(bufferevent_get_openssl_error(client.bev), 0);
    CHECK_EQ(ERR_peek_error(), 0);
}

TLS_TEST(plain_text_in_place_of_a_handshake_is_one_error) {
    int fds[2];
    tcp_pair(fds);
    open_end(&server, fds[1], BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_openssl_set_allow_dirty_shutdown(server.bev, 1);
    write_text(fds[0], "GET / HTTP/1.1\r\n\r\n");
    RUN_UNTIL(server.endings);
    CHECK_EQ(server.what, BEV_EVENT_READING | BEV_EVENT_ERROR);
    CHECK_EQ(ERR_GET_REASON(bufferevent_get_openssl_error(server.bev)), SSL_R_HTTP_REQUEST);
    run_for(10);
    CHECK_EQ(server.endings, 1);
    close(fds[0]);
}

/* OpenSSL 3 calls this a protocol error. */
TLS_TEST(a_peer_that_leaves_during_the_handshake_makes_a_dirty_shutdown) {
    for (int round = 0; round < 8; round++) {
        int fds[2], allowed = round & 1;
        tcp_pair(fds);
        memset(&server, 0, sizeof server);
        open_end(&server, fds[1], round & 2 ? BUFFEREVENT_SSL_CONNECTING : BUFFEREVENT_SSL_ACCEPTING,
                 BEV_OPT_CLOSE_ON_FREE);
        bufferevent_openssl_set_allow_dirty_shutdown(server.bev, allowed);
        if (round & 4) /* Part of a record. */
            write_text(fds[0], "\x16\x03\x01\x01\x01\x01");
        shutdown(fds[0], SHUT_WR);
        RUN_UNTIL(server.endings);
        CHECK_EQ(server.connections, 0);
        if (on_eventide() || !allowed) /* 2.1.12 reports an error even if it is allowed. */
            CHECK_EQ(server.what & ~BEV_EVENT_READING, allowed ? BEV_EVENT_EOF : BEV_EVENT_ERROR);
        close_end(&server);
        close(fds[0]);
    }
}

TLS_TEST(an_error_that_the_program_left_in_the_queue_does_no_harm) {
    open_ends(BEV_OPT_CLOSE_ON_FREE);
    while (!client.connections || !server.connections) {
        CHECK(!BIO_new_file("", "r") && ERR_peek_error());
        event_base_loop(base, EVLOOP_ONCE);
        CHECK_EQ(client.endings + server.endings, 0);
    }
}

TEST(the_tls_calls_refuse_other_bufferevents) {
    set_up();
    client.bev = bufferevent_socket_new(base, -1, 0);
    CHECK_EQ(bufferevent_openssl_get_ssl(client.bev), NULL);
    CHECK_EQ(bufferevent_ssl_renegotiate(client.bev), -1);
    CHECK_EQ(bufferevent_get_openssl_error(client.bev), 0);
    bufferevent_openssl_set_allow_dirty_shutdown(client.bev, 1);
    CHECK_EQ(bufferevent_openssl_get_allow_dirty_shutdown(client.bev), -1);
    CHECK_EQ(bufferevent_openssl_filter_new(base, NULL, SSL_new(context), BUFFEREVENT_SSL_OPEN,
                                            BEV_OPT_CLOSE_ON_FREE), NULL);
    tear_down();
}

TLS_TEST(enabling_after_the_end_reports_it_again) {
    connect_ends();
    SSL_shutdown(client.ssl);
    RUN_UNTIL(server.endings);
    CHECK_EQ(bufferevent_get_enabled(server.bev), EV_READ | EV_WRITE);
    DIFFERS("the reference waits for the socket first");
    bufferevent_enable(server.bev, EV_READ);
    RUN_UNTIL(server.endings == 2);
    CHECK_EQ(server.what, BEV_EVENT_READING | BEV_EVENT_EOF);
    run_for(10);
    CHECK_EQ(server.endings, 2);
}

TEST(a_reset_is_the_end_of_input_where_a_dirty_shutdown_is_allowed) {
    set_up();
    connect_ends();
    bufferevent_openssl_set_allow_dirty_shutdown(server.bev, 1);
    setsockopt(client.fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close_end(&client);
    RUN_UNTIL(server.endings);
    CHECK_EQ(server.what, BEV_EVENT_READING | BEV_EVENT_EOF);
    tear_down();
}

TEST(a_borrowed_socket_keeps_the_bytes_after_close_notify) {
    char rest[8] = "";
    set_up();
    open_ends(0);
    exchange();
    SSL_shutdown(client.ssl);
    write_text(client.fd, "plain");
    RUN_UNTIL(server.endings);
    tear_down();
    CHECK_EQ(read(server.fd, rest, sizeof rest), 5);
    CHECK_STR(rest, "plain");
    SSL_free(client.ssl);
    SSL_free(server.ssl);
    close(client.fd);
    close(server.fd);
}
