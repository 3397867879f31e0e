/* Calls from a pool to a server: their bytes, their order and their errors. */
// test-backends: epoll
#include "rpc.h"

TEST(a_call_is_a_post_to_the_name_of_its_procedure) {
    static const char head[] = "POST /.rpc.Echo HTTP/1.1\r\nContent-Length: 35\r\n\r\n\x01\x10\x20hi";
    char bytes[sizeof head - 1];
    struct call call = {0};
    int listener = tcp_listen(&port);
    CHECK(start_pool(1));
    CHECK_EQ(CALL(Echo, &call, "hi"), 0);
    int fd = accept(listener, NULL, NULL);
    while (!readable_within(fd, 0))
        run_for(1);
    CHECK_EQ(read_all(fd, bytes, sizeof bytes), sizeof bytes);
    CHECK_MEM(bytes, head, sizeof bytes);
    close_with_reset(fd);
    expect_error(&call, EVRPC_STATUS_ERR_TIMEOUT);
    CHECK_EQ(call.code, -1);
    close(listener);
    finish();
}

TEST(queued_calls_share_a_connection_in_order) {
    struct call calls[3] = {0};
    CHECK(start_server() && start_pool(1));
    CHECK(CALL(Hold, &calls[0], "a") == 0 && CALL(Echo, &calls[1], "b") == 0 && CALL(Hold, &calls[2], "c") == 0);
    RUN_UNTIL(held_count == 1);
    CHECK_EQ(echoed, 0);
    answer(0);
    RUN_UNTIL(held_count == 2);
    CHECK(calls[0].done && calls[1].done && calls[1].code == HTTP_OK);
    answer(1);
    for (int i = 0; i < 3; i++)
        expect_echo(&calls[i]);
    finish();
}

TEST(calls_wait_for_a_connection_and_take_any_idle_one) {
    struct call slow = {0}, quick = {0};
    CHECK(start_server() && start_pool(1));
    CHECK(CALL(Hold, &slow, "slow") == 0 && CALL(Echo, &quick, "quick") == 0);
    RUN_UNTIL(held_count == 1);
    add_connection();
    expect_echo(&quick);
    CHECK(!slow.done);
    answer(0);
    expect_echo(&slow);
    finish();
}

TEST(a_removed_connection_ends_its_call_and_gets_no_other) {
    struct call first = {0}, second = {0};
    CHECK(start_server() && start_pool(0));
    struct evhttp_connection *connection = add_connection();
    CHECK(CALL(Echo, &first, "a") == 0 && CALL(Echo, &second, "b") == 0);
    evrpc_pool_remove_connection(pool, connection);
    expect_echo(&first);
    run_for(10);
    CHECK_EQ(echoed, 1);
    evhttp_connection_free(connection);
    finish();
    CHECK(!second.done);
}

TEST(a_prepared_call_can_change_its_pool_and_callback) {
    struct call call = {0};
    CHECK(start_server() && start_pool(1));
    struct evrpc_pool *empty = evrpc_pool_new(base);
    prepare(&call, "moved");
    struct evrpc_request_wrapper *ctx = EVRPC_MAKE_CTX(Echo, note, note, empty, &call.request, &call.reply, NULL, NULL);
    CHECK_EQ(evrpc_request_get_pool(ctx), empty);
    evrpc_request_set_pool(ctx, pool);
    evrpc_request_set_cb(ctx, (void (*)(struct evrpc_status *, void *, void *, void *))on_done, &call);
    evrpc_pool_free(empty);
    CHECK_EQ(evrpc_make_request(ctx), 0);
    expect_echo(&call);
    finish();
}

TEST(an_incomplete_reply_is_refused_and_the_next_call_reconnects) {
    struct call first = {0}, second = {0};
    CHECK(start_server() && start_pool(1));
    CHECK(CALL(Echo, &first, "silence") == 0 && CALL(Echo, &second, "again") == 0);
    expect_error(&first, EVRPC_STATUS_ERR_BADPAYLOAD);
    CHECK_EQ(first.code, HTTP_SERVUNAVAIL);
    expect_echo(&second);
    finish();
}

TEST(a_refused_connection_is_a_bad_payload_with_status_zero) {
    struct call call = {0};
    int fd = tcp_refusing(&port);
    CHECK(start_pool(1));
    CHECK_EQ(CALL(Echo, &call, "a"), 0);
    expect_error(&call, EVRPC_STATUS_ERR_BADPAYLOAD);
    CHECK_EQ(call.code, 0);
    close(fd);
    finish();
}

static int accept_anything(UNUSED struct note *note, UNUSED struct evbuffer *in) { return 0; }

TEST(an_error_is_no_reply_even_if_no_field_is_required) {
    struct call call = {0};
    int fd = tcp_refusing(&port);
    CHECK(start_pool(1));
    prepare(&call, "a");
#define note_unmarshal accept_anything
    CHECK_EQ(evrpc_make_request(EVRPC_MAKE_CTX(Echo, note, note, pool, &call.request, &call.reply, on_done, &call)), 0);
#undef note_unmarshal
    RUN_UNTIL(call.done);
    CHECK_EQ(call.error, on_eventide() ? EVRPC_STATUS_ERR_BADPAYLOAD : EVRPC_STATUS_ERR_NONE);
    close(fd);
    finish();
}

TEST(the_timeout_limits_a_whole_call_even_if_its_reply_drips) {
    struct call call = {0};
    int listener = tcp_listen(&port);
    CHECK(start_pool(1));
    evrpc_pool_set_timeout(pool, 1);
    double start = now_ms();
    CHECK_EQ(CALL(Echo, &call, "a"), 0);
    int fd = accept(listener, NULL, NULL);
    run_for(10);
    write_text(fd, "HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n");
    while (!call.done) {
        write_text(fd, ".");
        run_for(50);
    }
    CHECK_GE(now_ms() - start, 990);
    expect_error(&call, EVRPC_STATUS_ERR_TIMEOUT);
    close(fd);
    close(listener);
    finish();
}

TEST(a_late_answer_never_reaches_the_next_call) {
    struct call late = {0}, next = {0};
    CHECK(start_server() && start_pool(0));
    evrpc_pool_set_timeout(pool, 1);
    add_connection();
    CHECK(CALL(Hold, &late, "late") == 0 && CALL(Echo, &next, "next") == 0);
    evrpc_pool_set_timeout(pool, 0);
    expect_error(&late, EVRPC_STATUS_ERR_TIMEOUT);
    /* On a slow machine the call may have timed out before it was sent. */
    int answered = 0;
    while (!next.done || answered < held_count)
        answered < held_count ? answer(answered++) : run_for(1);
    expect_echo(&next);
    finish();
}

TEST(a_call_waits_in_a_pool_that_has_no_connection) {
    struct call call = {0};
    DIFFERS("the reference aborts");
    CHECK(start_server() && start_pool(0) && CALL(Echo, &call, "a") == 0 && add_connection());
    expect_echo(&call);
    finish();
}

TEST(a_pool_takes_a_connection_that_has_a_base) {
    struct call call = {0};
    DIFFERS("the reference aborts");
    CHECK(start_server() && start_pool(0));
    struct event_base *other = event_base_new();
    evrpc_pool_add_connection(pool, evhttp_connection_base_new(other, NULL, "127.0.0.1", port));
    event_base_free(other);
    CHECK_EQ(CALL(Echo, &call, "a"), 0);
    expect_echo(&call);
    finish();
}
