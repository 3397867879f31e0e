// How data moves: large transfers, watermarks, rate limits, timeouts and system calls.
// test-libs: -levent_openssl -lssl -lcrypto
#include "faults.h"
#include "tls.h"

static char bytes[1 << 20];

static size_t fill_bytes(void) {
    rng_fill(bytes, sizeof bytes);
    return under_valgrind() ? 100000 : sizeof bytes;
}

TLS_TEST(many_extents_come_back_whole_through_small_socket_buffers) {
    size_t total = fill_bytes();
    int fds[2], small = 4096;
    socket_pair(fds);
    for (int i = 0; i < 2; i++)
        setsockopt(fds[i], SOL_SOCKET, SO_SNDBUF, &small, sizeof small);
    open_end(&client, fds[0], BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE);
    open_end(&server, fds[1], BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
    on_read_call(&server, echo);
    for (size_t at = 0, size; at < total; at += size) {
        size = 1 + rng_below(rng_below(4) ? 200 : 40000);
        size = size < total - at ? size : total - at;
        evbuffer_add_reference(bufferevent_get_output(client.bev), bytes + at, size, NULL, NULL);
    }
    expect(&client, bytes, total);
    CHECK_GT(client.writes, 0);
}

TLS_TEST(a_file_goes_out_encrypted) {
    connect_ends();
    FILE *file = fopen(temp_file("from a file", 11), "r");
    CHECK_EQ(evbuffer_add_file(bufferevent_get_output(client.bev), dup(fileno(file)), 0, 11), 0);
    fclose(file);
    expect_text(&server, "from a file");
}

TLS_TEST(watermarks_hold_reading_back_and_lose_nothing) {
    char taken[700];
    size_t total = fill_bytes() / 8, done = 0;
    connect_ends();
    bufferevent_setwatermark(server.bev, EV_READ, 10, 1000);
    server.reads = 0;
    bufferevent_write(client.bev, bytes, 9);
    RUN_UNTIL(received(&server) == 9);
    CHECK_EQ(server.reads, 0);
    bufferevent_write(client.bev, bytes + 9, total - 9);
    DIFFERS("the high watermark is exact, and the reference can stall at it");
    while (done < total) {
        RUN_UNTIL(received(&server));
        CHECK_LE(received(&server), 1000);
        size_t count = bufferevent_read(server.bev, taken, sizeof taken);
        CHECK_MEM(taken, bytes + done, count);
        done += count;
    }
    CHECK_GT(server.reads, 0);
}

TEST(the_underlying_write_watermark_holds_encryption_back) {
    carrier = OVER_STREAM;
    set_up();
    connect_ends();
    struct bufferevent *under = bufferevent_get_underlying(client.bev);
    bufferevent_setwatermark(under, EV_WRITE, 0, 5000);
    bufferevent_write(client.bev, bytes, 60000);
    CHECK_EQ(evbuffer_get_length(bufferevent_get_output(under)), 5000);
    expect(&server, bytes, 60000);
    tear_down();
}

static void take_one_and_stop(struct bufferevent *bev, void *end) {
    count_read(bev, end);
    bufferevent_disable(bev, EV_READ);
}

TLS_TEST(records_that_arrived_together_survive_a_pause) {
    connect_ends();
    on_read_call(&server, take_one_and_stop);
    for (int i = 0; i < 5; i++)
        CHECK_EQ(SSL_write(client.ssl, "record", 6), 6);
    while (received(&server) < 30) {
        server.reads = 0;
        bufferevent_enable(server.bev, EV_READ);
        RUN_UNTIL(server.reads);
    }
    expect_text(&server, "recordrecordrecordrecordrecord");
}

TLS_TEST(disabled_directions_move_nothing) {
    connect_ends();
    bufferevent_disable(client.bev, EV_WRITE);
    bufferevent_disable(server.bev, EV_READ);
    send_text(&client, "held");
    run_for(10);
    CHECK_EQ(unsent(&client), 4);
    bufferevent_enable(client.bev, EV_WRITE);
    RUN_UNTIL(!unsent(&client));
    run_for(10);
    CHECK_EQ(received(&server), 0);
    bufferevent_enable(server.bev, EV_READ);
    expect_text(&server, "held");
}

TEST(half_a_record_does_not_keep_the_loop_busy) {
    char record[256];
    set_up();
    connect_ends();
    BIO *memory = BIO_new(BIO_s_mem());
    bufferevent_disable(client.bev, EV_READ | EV_WRITE);
    SSL_set0_wbio(client.ssl, memory);
    SSL_write(client.ssl, "first", 5);
    SSL_write(client.ssl, "second", 6);
    int length = BIO_read(memory, record, sizeof record);
    write_all(client.fd, record, length - 3);
    expect_text(&server, "first");
    long before = calls_made("");
    run_for(30);
    CHECK_LT(calls_made("") - before, 20);
    write_all(client.fd, record + length - 3, 3);
    expect_text(&server, "second");
    tear_down();
}

TLS_TEST(rate_limits_slow_each_direction) {
    if (carrier == OVER_SOCKET)
        DIFFERS("the reference can stall with part of a record inside OpenSSL");
    struct ev_token_bucket_cfg *rate = ev_token_bucket_cfg_new(2000, 2000, 2000, 2000, MS(10));
    connect_ends();
    for (int reading = 0; reading < 2; reading++) {
        struct bufferevent *limited = reading ? server.bev : client.bev;
        double start = now_ms();
        CHECK_EQ(bufferevent_set_rate_limit(limited, rate), 0);
        for (int i = 0; i < 3; i++) {
            bufferevent_write(client.bev, bytes, 6000);
            expect(&server, bytes, 6000);
        }
        CHECK_GE(now_ms() - start, 30);
        bufferevent_set_rate_limit(limited, NULL);
    }
    ev_token_bucket_cfg_free(rate);
}

TLS_TEST(a_silent_peer_times_out) {
    connect_ends();
    double start = now_ms();
    bufferevent_set_timeouts(server.bev, MS(20), MS(1));
    RUN_UNTIL(server.endings);
    CHECK_GE(now_ms() - start, 15);
    CHECK_EQ(server.what, BEV_EVENT_READING | BEV_EVENT_TIMEOUT);
    CHECK_EQ(bufferevent_get_enabled(server.bev) & EV_READ, carrier == OVER_SOCKET ? EV_READ : 0);
}

TLS_TEST(a_handshake_that_gets_no_answer_times_out) {
    int fds[2];
    tcp_pair(fds);
    open_end(&client, fds[0], BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_set_timeouts(client.bev, MS(10), NULL);
    RUN_UNTIL(client.endings);
    CHECK_EQ(client.what, BEV_EVENT_TIMEOUT | (carrier == OVER_SOCKET ? 0 : BEV_EVENT_READING));
    close(fds[1]);
}

TLS_TEST(a_peer_that_does_not_read_times_the_write_out) {
    int fds[2];
    socket_pair(fds);
    open_end(&client, fds[0], BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE);
    open_end(&server, fds[1], BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
    exchange();
    if (carrier == OVER_STREAM)
        bufferevent_setwatermark(bufferevent_get_underlying(client.bev), EV_WRITE, 0, 5000);
    bufferevent_disable(server.bev, EV_READ);
    bufferevent_set_timeouts(client.bev, NULL, MS(20));
    bufferevent_write(client.bev, bytes, sizeof bytes);
    RUN_UNTIL(client.endings);
    CHECK_EQ(client.what, BEV_EVENT_WRITING | BEV_EVENT_TIMEOUT);
}

TLS_TEST(a_message_costs_one_write) {
    DIFFERS("extents share a record, and the poller is left alone");
    connect_ends();
    const char *call = carrier == OVER_SOCKET ? "write" : "send";
    long writes = calls_made(call), changes = calls_made("epoll_ctl");
    for (int i = 0; i < 10; i++) {
        struct evbuffer *message = evbuffer_new();
        evbuffer_add_reference(message, "head ", 5, NULL, NULL);
        evbuffer_add_reference(message, "body", 4, NULL, NULL);
        bufferevent_write_buffer(client.bev, message);
        evbuffer_free(message);
        expect_text(&server, "head body");
    }
    CHECK_EQ(calls_made(call) - writes, 10);
    CHECK_EQ(calls_made("epoll_ctl"), changes);
}

TEST(a_session_does_not_read_ahead) {
    set_up();
    connect_ends();
    CHECK_EQ(SSL_get_read_ahead(client.ssl), 0);
    tear_down();
}

TLS_TEST(a_group_counts_the_bytes_on_the_wire) {
    struct ev_token_bucket_cfg *rate = ev_token_bucket_cfg_new(100000, 100000, 100000, 100000, NULL);
    struct bufferevent_rate_limit_group *group = bufferevent_rate_limit_group_new(base, rate);
    ev_uint64_t read, written;
    connect_ends();
    bufferevent_add_to_rate_limit_group(client.bev, group);
    exchange();
    bufferevent_rate_limit_group_get_totals(group, &read, &written);
    /* A TLS 1.3 record adds a header of 5 bytes, a type of 1 and a tag of 16. */
    CHECK_EQ(read, 4 + 22);
    CHECK_EQ(written, 4 + 22);
    bufferevent_remove_from_rate_limit_group(client.bev);
    bufferevent_rate_limit_group_free(group);
    ev_token_bucket_cfg_free(rate);
}

TEST(output_that_is_added_while_a_write_waits_follows_it) {
    set_up();
    connect_ends();
    fail_calls("write", EAGAIN, 1);
    send_text(&client, "first");
    RUN_UNTIL(SSL_want_write(client.ssl));
    send_text(&client, " second");
    expect_text(&server, "first second");
    tear_down();
}

TEST(output_that_openssl_has_begun_to_send_cannot_be_drained) {
    DIFFERS("draining it would corrupt the stream");
    int fds[2];
    set_up();
    socket_pair(fds);
    open_end(&client, fds[0], BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE);
    open_end(&server, fds[1], BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
    exchange();
    fill_bytes();
    bufferevent_disable(server.bev, EV_READ);
    bufferevent_write(client.bev, bytes, sizeof bytes);
    RUN_UNTIL(SSL_want_write(client.ssl));
    CHECK_EQ(evbuffer_drain(bufferevent_get_output(client.bev), 1), -1);
    bufferevent_enable(server.bev, EV_READ);
    expect(&server, bytes, sizeof bytes);
    tear_down();
}
