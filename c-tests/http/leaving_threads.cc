// Leaving a callback of a server or a client by longjmp, an exception, pthread_exit or cancellation.
// test-backends: epoll
#include "leaving.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>

enum Place { HANDLER, DRAINED, SENT, HEAD, CHUNK, DONE, CLOSED, PLACES };

static Place exit_place;

template <Place place, typename Subject> static void passing(Subject *, void *) {
    if (place == exit_place) {
        exit_place = PLACES;
        leave();
    }
}

static void serve(evhttp_request *request, void *) {
    passing<HANDLER>(request, nullptr);
    evhttp_request_set_on_complete_cb(request, passing<SENT>, nullptr);
    evhttp_send_reply_start(request, HTTP_OK, "OK");
    evbuffer *chunk = evhttp_request_get_input_buffer(request);
    evbuffer_add(chunk, "text", 4);
    auto end = [](evhttp_connection *connection, void *request) {
        passing<DRAINED>(connection, nullptr);
        evhttp_send_reply_end(static_cast<evhttp_request *>(request));
    };
    evhttp_send_reply_chunk_with_cb(request, chunk, end, request);
}

// Whichever callback is left, all can be freed afterwards, and that closes every socket of theirs.
static void from_each_place(const Way &way) {
    LEAKS("the frames that were left held counts");
    for (int place = 0; place < PLACES; place++) {
        exit_place = Place(place);
        event_base *base = event_base_new();
        int before = open_descriptors();
        evhttp *server = evhttp_new(base);
        evhttp_set_gencb(server, serve, nullptr);
        int port = local_port(evhttp_bound_socket_get_fd(evhttp_bind_socket_with_handle(server, "127.0.0.1", 0)));
        evhttp_connection *client = evhttp_connection_base_new(base, nullptr, "127.0.0.1", port);
        evhttp_connection_set_closecb(client, passing<CLOSED>, nullptr);
        evhttp_request *request = evhttp_request_new(passing<DONE>, nullptr);
        evhttp_request_set_chunked_cb(request, passing<CHUNK>);
        evhttp_request_set_header_cb(request, [](evhttp_request *it, void *) { return passing<HEAD>(it, nullptr), 0; });
        evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close");
        CHECK_EQ(evhttp_make_request(client, request, EVHTTP_REQ_GET, "/"), 0);

        loop_and_leave(base, way);
        CHECK_EQ(exit_place, PLACES);
        evhttp_connection_free(client);
        evhttp_free(server);
        CHECK(open_descriptors() == before || !on_eventide());
        event_base_free(base);
    }
}

TEST(longjmp_may_leave_any_http_callback) { from_each_place(BY_LONGJMP); }
TEST(an_exception_may_leave_any_http_callback) { from_each_place(BY_EXCEPTION); }
TEST(pthread_exit_may_leave_any_http_callback) { from_each_place(BY_THREAD_EXIT); }
TEST(cancellation_may_leave_any_http_callback) { from_each_place(BY_CANCELLATION); }
