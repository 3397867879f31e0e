/* A client's queue of requests: connecting, retrying, cancelling and freeing. */
#include "fixture.h"

#include <arpa/inet.h>
#include <event2/dns.h>

#define EMPTY OK "Content-Length: 0\r\n\r\n"

TEST(queued_requests_go_one_at_a_time_over_one_connection) {
    client_start();
    evhttp_connection_set_closecb(client, note_close, NULL);
    get(client, "/1");
    get(client, "/2");
    struct wire wire = pick_up();
    CHECK_STR(wire.text, GET("/1") "\r\n");
    wire_send(&wire, OK "Content-Length: 1\r\n\r\na");
    wire_expect(&wire, GET("/2"));
    wire_send(&wire, OK "Content-Length: 1\r\n" CLOSE "\r\nb");
    wire_expect_end(&wire);
    CHECK_STR(journal, "200 a;close;200 b;");
    wire_close(&wire);
    client_stop();
}

/* After `response` the client drops the connection, and sends its next request on a new one. */
static void check_reconnects_after(const char *response, bool hang_up) {
    client_start();
    get(client, "/1");
    get(client, "/2");
    struct wire first = pick_up();
    wire_send(&first, response);
    if (hang_up)
        shutdown(first.fd, SHUT_WR);
    struct wire second = pick_up();
    CHECK_STR(second.text, GET("/2") "\r\n");
    wire_send(&second, OK "Content-Length: 1\r\n\r\nb");
    POLL_UNTIL(finished == 2);
    CHECK_CONTAINS(journal, ";200 b;");
    wire_close(&first);
    wire_close(&second);
    client_stop();
}

TEST(the_queue_goes_on_over_a_new_connection) {
    check_reconnects_after(OK CLOSE "Content-Length: 0\r\n\r\n", false);
    check_reconnects_after("nonsense\r\n", false);
    DIFFERS("the reference sends the next request on the spent connection");
    check_reconnects_after(OK "\r\nuntil close", true);
    check_reconnects_after("HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n", false);
    check_reconnects_after(EMPTY "unasked", false);
}

TEST(an_idle_connection_notices_the_close) {
    client_start();
    evhttp_connection_set_closecb(client, note_close, NULL);
    for (int round = 1; round <= 2; round++) {
        journal[0] = 0;
        get(client, "/");
        struct wire wire = pick_up();
        wire_send(&wire, EMPTY);
        POLL_UNTIL(finished == round);
        CHECK_EQ(ntohs(((const struct sockaddr_in *)evhttp_connection_get_addr(client))->sin_port), port);
        wire_close(&wire);
        POLL_UNTIL(strstr(journal, "close"));
        CHECK_STR(journal, "200 ;close;");
    }
    client_stop();
}

TEST(a_silent_server_times_out) {
    client_start();
    evhttp_connection_set_closecb(client, note_close, NULL);
    get(client, "/");
    struct wire wire = pick_up();
    evhttp_connection_set_timeout_tv(client, MS(30));
    POLL_UNTIL(finished);
    CHECK_STR(journal, "close;timeout;failed;");
    wire_close(&wire);
    client_stop();
}

static int refusing_client(void) {
    base = event_base_new();
    listening = tcp_refusing(&port);
    client = connect_to(port);
    return listening;
}

TEST(a_refused_connection_completes_every_request_with_status_0) {
    refusing_client();
    get(client, "/1");
    get(client, "/2");
    POLL_UNTIL(finished == 2);
    CHECK_STR(journal, "0 ;0 ;");
    client_stop();
}

TEST(the_address_that_refused_is_known_for_the_next_attempt) {
    refusing_client();
    get(client, "/");
    POLL_UNTIL(finished);
    const struct sockaddr_in *address = (const struct sockaddr_in *)evhttp_connection_get_addr(client);
    CHECK(address && address->sin_addr.s_addr == htonl(INADDR_LOOPBACK));
    CHECK_EQ(ntohs(address->sin_port), port);
    client_stop();
}

TEST(retries_wait_twice_as_long_each_time) {
    refusing_client();
    evhttp_connection_set_retries(client, 3);
    evhttp_connection_set_initial_retry_tv(client, MS(10));
    double start = now_ms();
    get(client, "/");
    POLL_UNTIL(finished);
    CHECK_GE(now_ms() - start, on_eventide() ? 70 : 55);
    CHECK_STR(journal, "0 ;");
    client_stop();
}

TEST(used_up_retries_stay_used_up_until_a_connection_succeeds) {
    refusing_client();
    evhttp_connection_set_retries(client, 1);
    evhttp_connection_set_initial_retry_tv(client, MS(1));
    get(client, "/");
    POLL_UNTIL(finished);
    DIFFERS("the reference never connects again, and the request waits for ever");
    evhttp_connection_set_initial_retry_tv(client, MS(3600000));
    get(client, "/");
    POLL_UNTIL(finished == 2);
    CHECK_STR(journal, "0 ;0 ;");
    client_stop();
}

TEST(a_retry_reaches_a_server_that_starts_late) {
    int fd = refusing_client();
    evhttp_connection_set_retries(client, -1);
    evhttp_connection_set_initial_retry_tv(client, MS(10));
    get(client, "/");
    run_for(15);
    CHECK_EQ(listen(fd, 1), 0);
    struct wire wire = pick_up();
    wire_send(&wire, EMPTY);
    POLL_UNTIL(finished);
    CHECK_STR(journal, "200 ;");
    wire_close(&wire);
    client_stop();
}

TEST(a_local_address_is_bound_before_connecting) {
    client_start();
    evhttp_connection_set_local_address(client, "127.0.0.2");
    evhttp_connection_set_family(client, AF_INET);
    get(client, "/");
    struct wire wire = pick_up();
    struct sockaddr_in from;
    socklen_t length = sizeof from;
    CHECK_EQ(getpeername(wire.fd, (struct sockaddr *)&from, &length), 0);
    CHECK_STR(inet_ntoa(from.sin_addr), "127.0.0.2");
    wire_close(&wire);
    client_stop();
}

TEST(an_attempt_that_was_cancelled_does_not_pass_for_a_connection_during_the_next_lookup) {
    char address[32];
    int silent_port, silent = udp_bind(&silent_port);
    client_start();
    struct evdns_base *dns = evdns_base_new(base, 0);
    snprintf(address, sizeof address, "127.0.0.1:%d", silent_port);
    CHECK_EQ(evdns_base_nameserver_ip_add(dns, address), 0);
    CHECK_EQ(evdns_base_load_hosts(dns, temp_file("127.0.0.1 here\n", 15)), 0);
    evhttp_connection_free(client);
    client = evhttp_connection_base_new(base, dns, "here", port);
    evhttp_connection_set_local_address(client, "127.0.0.1");
    evhttp_connection_set_closecb(client, note_close, NULL);
    struct evhttp_request *first = noted_request(), *second = noted_request();
    CHECK_EQ(evhttp_make_request(client, first, EVHTTP_REQ_GET, "/"), 0);
    evhttp_cancel_request(first);
    evdns_base_clear_host_addresses(dns);
    CHECK_EQ(evhttp_make_request(client, second, EVHTTP_REQ_GET, "/"), 0);
    POLL_UNTIL(readable_within(silent, 0));
    run_for(5);
    evhttp_cancel_request(second);
    CHECK_STR(journal, "cancel;cancel;");
    turn();
    evdns_base_free(dns, 0);
    close(silent);
    client_stop();
}

TEST(cancelling_resets_the_connection_only_for_the_current_request) {
    client_start();
    struct evhttp_request *first = noted_request(), *second = noted_request();
    CHECK_EQ(evhttp_make_request(client, first, EVHTTP_REQ_GET, "/1"), 0);
    CHECK_EQ(evhttp_make_request(client, second, EVHTTP_REQ_GET, "/2"), 0);
    get(client, "/3");
    struct wire wire = pick_up();
    evhttp_cancel_request(second);
    CHECK_STR(journal, "");
    evhttp_cancel_request(first);
    CHECK_STR(journal, "cancel;");
    wire_expect_end(&wire);
    struct wire next = pick_up();
    CHECK_STR(next.text, GET("/3") "\r\n");
    wire_close(&wire);
    wire_close(&next);
    client_stop();
    CHECK_STR(journal, "cancel;");
}

static void cancel_own_request(struct evhttp_request *request, void *arg UNUSED) { evhttp_cancel_request(request); }

TEST(a_request_can_be_cancelled_from_its_chunk_callback) {
    client_start();
    struct evhttp_request *request = noted_request();
    evhttp_request_set_chunked_cb(request, cancel_own_request);
    CHECK_EQ(evhttp_make_request(client, request, EVHTTP_REQ_GET, "/"), 0);
    struct wire wire = pick_up();
    wire_send(&wire, OK CHUNKED "\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n");
    wire_expect_end(&wire);
    CHECK_STR(journal, "cancel;");
    wire_close(&wire);
    client_stop();
}

static void own_and_free_connection(struct evhttp_request *request, void *kept) {
    evhttp_request_own(request);
    *(struct evhttp_request **)kept = request;
    evhttp_connection_free(client);
    client = NULL;
}

TEST(a_callback_may_keep_its_request_and_free_its_connection) {
    struct evhttp_request *kept = NULL;
    client_start();
    CHECK_EQ(evhttp_make_request(client, evhttp_request_new(own_and_free_connection, &kept), EVHTTP_REQ_GET, "/"), 0);
    get(client, "/never");
    struct wire wire = pick_up();
    wire_send(&wire, "HTTP/1.1 201 Made\r\nContent-Length: 1\r\n\r\na");
    wire_expect_end(&wire);
    CHECK_EQ(kept->kind, EVHTTP_RESPONSE);
    CHECK_EQ(evhttp_request_get_connection(kept), NULL);
    CHECK_STR(evhttp_request_get_response_code_line(kept), "Made");
    CHECK_EQ(evbuffer_get_length(evhttp_request_get_input_buffer(kept)), 1);
    CHECK_STR(journal, "");
    evhttp_request_free(kept);
    wire_close(&wire);
    client_stop();
}

TEST(a_disowned_connection_frees_itself_once_it_is_closed) {
    static const char *const responses[] = {EMPTY, OK CLOSE "Content-Length: 0\r\n\r\n", "nonsense\r\n"};
    for (size_t i = 0; i < COUNT(responses); i++) {
        client_start();
        evhttp_connection_set_closecb(client, note_close, NULL);
        get(client, "/");
        evhttp_connection_free_on_completion(client);
        client = NULL;
        struct wire wire = pick_up();
        wire_send(&wire, responses[i]);
        POLL_UNTIL(finished);
        wire_close(&wire);
        POLL_UNTIL(strstr(journal, "close"));
        CHECK_EQ(event_base_dispatch(base), 1);
        client_stop();
    }
}

static void upload_too_much(int flags) {
    server_start(serve_text);
    evhttp_set_max_body_size(http, 10);
    client = connect_to(port);
    CHECK_NE(evhttp_connection_set_flags(client, 1), 0);
    CHECK_EQ(evhttp_connection_set_flags(client, flags), 0);
    struct evhttp_request *request = noted_request();
    char *text = repeated("0123456789abcdef", 1 << 17);
    evbuffer_add(request->output_buffer, text, 1 << 21);
    CHECK_EQ(evhttp_make_request(client, request, EVHTTP_REQ_POST, "/"), 0);
    POLL_UNTIL(finished);
    free(text);
    evhttp_connection_free(client);
    server_stop();
}

TEST(a_server_that_closes_during_an_upload_fails_the_request) {
    upload_too_much(0);
    CHECK_STR(journal, "eof;failed;");
}

TEST(a_refusal_can_be_read_after_a_failed_write) {
    upload_too_much(EVHTTP_CON_READ_ON_WRITE_ERROR);
    CHECK_STR(journal, "413 120 bytes;");
}
