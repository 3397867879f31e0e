/* Our client against the reference's server, and its client against our server. */
// test-backends: epoll
#include "fixture.h"
#include "peer.h"

static void serve_in_chunks(struct evhttp_request *request, void *arg UNUSED) {
    struct evbuffer *chunk = evbuffer_new();
    evhttp_send_reply_start(request, HTTP_OK, "OK");
    while (evbuffer_remove_buffer(request->input_buffer, chunk, 1 + rng_below(30000)) > 0)
        evhttp_send_reply_chunk(request, chunk);
    evhttp_send_reply_end(request);
    evbuffer_free(chunk);
}

/* Serves until the other process closes the channel or writes to it. */
static void be_the_server(int channel) {
    server_start(serve_echo);
    evhttp_set_cb(http, "/chunks", serve_in_chunks, NULL);
    send_number(channel, port);
    POLL_UNTIL(readable_within(channel, 0));
    server_stop();
}

static char bytes[200000];

static void check_echo(struct evhttp_request *request, void *length) {
    CHECK(request);
    CHECK_EQ(request->response_code, HTTP_OK);
    CHECK_EQ(evbuffer_get_length(request->input_buffer), length);
    if (length)
        CHECK_MEM(evbuffer_pullup(request->input_buffer, -1), bytes, (size_t)length);
    finished++;
}

static void be_the_client(int channel) {
    static const size_t lengths[] = {0, 1, 4096, sizeof bytes};
    int made = 0;
    rng_fill(bytes, sizeof bytes);
    base = event_base_new();
    client = connect_to(receive_number(channel));
    for (int way = 0; way < 8; way++) {
        for (size_t i = 0; i < COUNT(lengths); i++, made++) {
            struct evhttp_request *request = evhttp_request_new(check_echo, (void *)lengths[i]);
            evbuffer_add(request->output_buffer, bytes, lengths[i]);
            if (way & 1)
                evhttp_add_header(request->output_headers, "Connection", "close");
            if (way & 2)
                evhttp_add_header(request->output_headers, "Expect", "100-continue");
            CHECK_EQ(evhttp_make_request(client, request, EVHTTP_REQ_POST, way & 4 ? "/chunks" : "/"), 0);
        }
    }
    POLL_UNTIL(finished == made);
    evhttp_connection_free(client);
    loop_free();
    send_number(channel, made);
}

PEER(server) { be_the_server(channel); }
PEER(client) { be_the_client(channel); }

TEST(our_client_talks_to_the_references_server) {
    struct peer server = start_peer("server");
    be_the_client(server.channel);
    finish_peer(server);
}

TEST(the_references_client_talks_to_our_server) {
    struct peer other = start_peer("client");
    be_the_server(other.channel);
    CHECK_EQ(receive_number(other.channel), 32);
    finish_peer(other);
}
