/* Failed allocations and system calls: a request may fail, but a 200 always has the right body. */
// test-backends: epoll
#include "faults.h"
#include "fixture.h"

#define BODY "0123456789"

static bool undisturbed(void) { return !allocation_failed() && fault_is_harmless(); }

static void serve_in_chunks(struct evhttp_request *request, void *arg UNUSED) {
    struct evbuffer *half = evbuffer_new();
    if (!half || evbuffer_remove_buffer(request->input_buffer, half, 5) != 5) {
        evhttp_send_error(request, HTTP_INTERNAL, NULL);
    } else {
        evhttp_send_reply_start(request, HTTP_OK, "OK");
        evhttp_send_reply_chunk(request, half);
        evhttp_send_reply_chunk(request, request->input_buffer);
        evhttp_send_reply_end(request);
    }
    if (half)
        evbuffer_free(half);
}

static void check_response(struct evhttp_request *request, void *expected) {
    int status = request ? request->response_code : -1;
    CHECK(status == (intptr_t)expected || !undisturbed());
    if (status == HTTP_OK) {
        char body[sizeof BODY + 1] = "";
        CHECK_EQ(expected, HTTP_OK);
        evbuffer_copyout(request->input_buffer, body, sizeof BODY);
        CHECK_STR(body, BODY);
    }
    finished++;
}

/* Returns how many callbacks are owed. */
static int post(const char *target, const char *name, const char *value, intptr_t expected) {
    struct evhttp_request *request = evhttp_request_new(check_response, (void *)expected);
    if (!request)
        return 0;
    if (evhttp_add_header(request->output_headers, name, value) || evbuffer_add(request->output_buffer, BODY, 10)) {
        evhttp_request_free(request);
        return 0;
    }
    return evhttp_make_request(client, request, EVHTTP_REQ_POST, target) == 0;
}

static bool serve(void) {
    struct evhttp *host = evhttp_new(NULL);
    if (!host)
        return false;
    if (evhttp_add_virtual_host(http, "*.test", host)) {
        evhttp_free(host);
        return false;
    }
    if (evhttp_set_cb(http, "/", serve_echo, NULL) || evhttp_set_cb(host, "/chunks", serve_in_chunks, NULL))
        return false;
    struct evhttp_bound_socket *bound = evhttp_bind_socket_with_handle(http, "127.0.0.1", 0);
    port = bound ? local_port(evhttp_bound_socket_get_fd(bound)) : 0;
    return bound;
}

static void conversation(void) {
    int owed = 0;
    base = event_base_new();
    http = base ? evhttp_new(base) : NULL;
    if (http && serve() && (client = evhttp_connection_base_new(base, NULL, "127.0.0.1", port))) {
        owed += post("/?query", "Expect", "100-continue", HTTP_OK);
        owed += post("/chunks", "Host", "virtual.test", HTTP_OK);
        owed += post("/missing", "Host", "other", HTTP_NOTFOUND);
        owed += post("/", "Connection", "close", HTTP_OK);
        while (finished < owed)
            CHECK(event_base_loop(base, EVLOOP_ONCE) == 0 || !undisturbed());
        evhttp_connection_free(client);
    }
    CHECK(owed == 4 || !undisturbed());
    if (http)
        evhttp_free(http);
    if (base)
        event_base_free(base);
}

TEST(a_conversation_survives_any_failed_allocation) { sweep_allocations(conversation); }
TEST(a_conversation_survives_running_out_of_memory) { sweep_exhaustion(conversation); }
TEST(a_conversation_survives_any_failed_system_call) { sweep_system_calls(conversation); }

static void check_text(char *text, const char *expected) {
    CHECK(text || allocation_failed());
    if (text) {
        CHECK_STR(text, expected);
        tracked_free(text);
    }
}

static void texts(void) {
    char joined[64];
    check_text(evhttp_uriencode("a b/c", -1, 1), "a+b%2Fc");
    check_text(evhttp_uridecode("a+b%2Fc", 1, NULL), "a b/c");
    check_text(evhttp_htmlescape("<&>"), "&lt;&amp;&gt;");

    struct evkeyvalq list;
    if (evhttp_parse_query("/?a=1&b=2", &list) == 0)
        CHECK_STR(evhttp_find_header(&list, "b"), "2");
    else
        CHECK(allocation_failed() && TAILQ_EMPTY(&list));
    evhttp_clear_headers(&list);

    struct evhttp_uri *uri = evhttp_uri_parse("http://u@h:1/p?q#f");
    CHECK(uri || allocation_failed());
    if (uri) {
        const char *expected = evhttp_uri_set_host(uri, "new") ? "http://u@h:1/p?q#f" : "http://u@new:1/p?q#f";
        if (evhttp_uri_join(uri, joined, sizeof joined))
            CHECK_STR(joined, expected);
        evhttp_uri_free(uri);
    }
}

TEST(text_functions_do_all_or_nothing) { sweep_allocations(texts); }
