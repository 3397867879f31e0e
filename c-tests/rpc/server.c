/* Procedures, and what a server says to plain HTTP requests. */
// test-backends: epoll
#include "allocations.h"
#include "rpc.h"

#define NOTE "\x01\x10\x20" "thirty-one letters of some text\0"

static int code;
static char content_type[64];

static void on_response(struct evhttp_request *request, UNUSED void *arg) {
    const char *type = evhttp_find_header(evhttp_request_get_input_headers(request), "Content-Type");
    snprintf(content_type, sizeof content_type, "%s", type ? type : "");
    code = evhttp_request_get_response_code(request);
    if (code == HTTP_OK)
        CHECK_MEM(evbuffer_pullup(evhttp_request_get_input_buffer(request), 35), NOTE, 35);
}

static int status_of(enum evhttp_cmd_type method, const char *path, size_t length) {
    struct evhttp_connection *connection = evhttp_connection_base_new(base, NULL, "127.0.0.1", port);
    struct evhttp_request *request = evhttp_request_new(on_response, NULL);
    evbuffer_add(evhttp_request_get_output_buffer(request), NOTE, length);
    code = 0;
    CHECK_EQ(evhttp_make_request(connection, request, method, path), 0);
    RUN_UNTIL(code);
    evhttp_connection_free(connection);
    return code;
}

TEST(only_a_post_of_a_whole_message_reaches_the_handler) {
    CHECK(start_server());
    CHECK_EQ(status_of(EVHTTP_REQ_PUT, "/.rpc.Echo", 35), HTTP_SERVUNAVAIL);
    CHECK_EQ(status_of(EVHTTP_REQ_POST, "/.rpc.echo", 35), HTTP_NOTFOUND);
    for (size_t length = 0; length < 35; length++)
        CHECK_EQ(status_of(EVHTTP_REQ_POST, "/.rpc.Echo", length), HTTP_SERVUNAVAIL);
    CHECK_EQ(echoed, 0);
    CHECK_EQ(status_of(EVHTTP_REQ_POST, "/.rpc.Echo", 35), HTTP_OK);
    CHECK_STR(content_type, "application/octet-stream");
    finish();
}

TEST(an_unregistered_procedure_is_not_found) {
    CHECK(start_server());
    CHECK_EQ(EVRPC_UNREGISTER(service, Echo), 0);
    CHECK_EQ(EVRPC_UNREGISTER(service, Echo), -1);
    CHECK_EQ(status_of(EVHTTP_REQ_POST, "/.rpc.Echo", 35), HTTP_NOTFOUND);
    CHECK_EQ(EVRPC_REGISTER(service, Echo, note, note, on_echo, NULL), 0);
    CHECK_EQ(status_of(EVHTTP_REQ_POST, "/.rpc.Echo", 35), HTTP_OK);
    free_service();
    CHECK_EQ(status_of(EVHTTP_REQ_POST, "/.rpc.Hold", 35), HTTP_NOTFOUND);
    finish();
}

TEST(a_name_keeps_its_first_handler) {
    CHECK(start_server());
    CHECK_EQ(EVRPC_REGISTER(service, Echo, note, note, on_hold, NULL), 0);
    CHECK_EQ(status_of(EVHTTP_REQ_POST, "/.rpc.Echo", 35), HTTP_OK);
    DIFFERS("the reference aborts when it unregisters the name a second time");
    finish();
}

static void check_fields(struct evrpc_req_generic *generic, void *definition) {
    EVRPC_STRUCT(Echo) *rpc = (void *)generic;
    CHECK(rpc->rpc == definition && rpc->rpc->base == service && rpc->rpc->cb_arg == definition);
    CHECK(evrpc_get_request(generic) == rpc->request && evrpc_get_reply(generic) == rpc->reply);
    CHECK_STR(evhttp_request_get_uri(EVRPC_REQUEST_HTTP(rpc)), "/.rpc.Own");
    evhttp_add_header(evhttp_request_get_output_headers(rpc->http_req), "content-type", "text/own");
    on_echo(rpc, NULL);
    CHECK_EQ(live_notes, 0);
}

TEST(the_base_takes_over_a_definition_of_the_programs) {
    struct call call = {0};
    track_allocations();
    CHECK(start_server() && start_pool(1) && CALL(Hold, &call, "a") == 0);
    RUN_UNTIL(held_count == 1);
    CHECK_STR(held[0]->rpc->uri, "Hold");
    struct evrpc *own = memcpy(tracked_malloc(sizeof *own), held[0]->rpc, sizeof *own);
    own->uri = strcpy(tracked_malloc(4), "Own");
    answer(0);
    expect_echo(&call);

    CHECK_EQ(evrpc_register_rpc(service, own, check_fields, own), 0);
    CHECK_EQ(status_of(EVHTTP_REQ_POST, "/.rpc.Own", 35), HTTP_OK);
    CHECK_STR(content_type, "text/own");
    finish();
    libevent_global_shutdown();
    CHECK_EQ(live_blocks(), 0);
}
