/* Allocation hooks that use evhttp in the middle of its work, at each allocation in turn. */
// test-backends: epoll
#include "fixture.h"

static void (*interruption)(void);
static int countdown;

static void count_down(void) {
    if (countdown > 0 && --countdown == 0)
        interruption();
}

static void *hook_malloc(size_t size) { return count_down(), malloc(size); }
static void *hook_realloc(void *block, size_t size) { return count_down(), realloc(block, size); }
static void hook_free(void *block) { count_down(), free(block); }

static struct evhttp_request *streamed;

static void send_inner_chunk(void) { reply_chunk(streamed, "inner"); }

static void stream_with_an_interruption(struct evhttp_request *request, void *nth) {
    static char text[20000];
    struct evbuffer *chunk = evbuffer_new();
    memset(text, 'x', sizeof text);
    evhttp_send_reply_start(streamed = request, HTTP_OK, "OK");
    for (int i = 0; i < 3; i++) {
        evbuffer_add_reference(chunk, text, sizeof text, NULL, NULL);
        countdown = *(int *)nth;
        evhttp_send_reply_chunk(request, chunk);
        if (countdown)
            countdown = 0, send_inner_chunk();
    }
    evbuffer_free(chunk);
    evhttp_send_reply_end(request);
}

TEST(a_chunk_sent_inside_another_follows_it) {
    DIFFERS("the reference does not promise this");
    event_set_mem_functions(hook_malloc, hook_realloc, hook_free);
    interruption = send_inner_chunk;
    server_start(NULL);
    struct evhttp_connection *connection = connect_to(port);
    for (int nth = 1; nth < 5; nth++) {
        evhttp_set_gencb(http, stream_with_an_interruption, &nth);
        journal[0] = finished = 0;
        get(connection, "/");
        POLL_UNTIL(finished);
        CHECK_STR(journal, "200 60015 bytes;");
    }
    evhttp_connection_free(connection);
    server_stop();
}

static void free_server(void) {
    evhttp_free(http);
    http = NULL;
}

static void serve_a_connected_request(struct evhttp_request *request, void *arg UNUSED) {
    CHECK(http && evhttp_request_get_connection(request));
    countdown = 0;
    finished++;
}

TEST(no_handler_runs_once_the_server_is_freed) {
    DIFFERS("the reference does not promise this");
    event_set_mem_functions(hook_malloc, hook_realloc, hook_free);
    interruption = free_server;
    for (int nth = 1; !finished; nth++) {
        server_start(serve_a_connected_request);
        CHECK_EQ(evhttp_add_virtual_host(http, "elsewhere", evhttp_new(NULL)), 0);
        struct wire wire = dial();
        run_for(3);
        wire_send(&wire, GET("/") "Host: here\r\n\r\n");
        for (countdown = nth; countdown;)
            event_base_loop(base, EVLOOP_ONCE);
        if (http)
            free_server();
        wire_close(&wire);
        loop_free();
    }
}
