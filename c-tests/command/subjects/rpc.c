/* One RPC with empty messages, and a hook at each end. */
#include "protocol.h"

#include <event2/event_compat.h>
#include <event2/http.h>
#include <event2/rpc.h>
#include <event2/rpc_struct.h>

/* These stand for generated code. */
static int message;
static void *message_new(UNUSED void *arg) { return &message; }
static void message_forget(UNUSED void *it) {}
static int message_complete(UNUSED void *it) { return 0; }
static void message_marshal(struct evbuffer *out, UNUSED void *it) { evbuffer_add(out, "x", 1); }
static int message_unmarshal(UNUSED void *it, struct evbuffer *in) { return evbuffer_drain(in, 1); }

static int on_hook(UNUSED void *context, UNUSED struct evhttp_request *request, UNUSED struct evbuffer *body,
                   UNUSED void *arg)
{
    work();
    return EVRPC_CONTINUE;
}

static void on_call(struct evrpc_req_generic *call, UNUSED void *arg)
{
    work();
    evrpc_request_done(call);
}

static void on_result(struct evrpc_status *status, UNUSED void *request, UNUSED void *reply, UNUSED void *arg)
{
    REQUIRE(status->error == EVRPC_STATUS_ERR_NONE);
    finish();
}

int main(void)
{
    /* A pool takes connections that were made with no base, which needs a current one. */
    REQUIRE((base = event_init()));
    struct evhttp *http = evhttp_new(base);
    REQUIRE(evhttp_bind_socket(http, "127.0.0.1", PORT) == 0);
    struct evrpc_base *server = evrpc_init(http);
    REQUIRE(evrpc_add_hook(server, EVRPC_INPUT, on_hook, NULL));
    REQUIRE(evrpc_register_generic(server, "Call", on_call, NULL, message_new, NULL, message_forget, message_unmarshal,
                                   message_new, NULL, message_forget, message_complete, message_marshal) == 0);

    struct evrpc_pool *pool = evrpc_pool_new(base);
    REQUIRE(evrpc_add_hook(pool, EVRPC_OUTPUT, on_hook, NULL));
    evrpc_pool_add_connection(pool, evhttp_connection_base_new(NULL, NULL, "127.0.0.1", PORT));
    REQUIRE(evrpc_send_request_generic(pool, &message, &message, on_result, NULL, "Call", message_marshal,
                                       message_forget, message_unmarshal) == 0);
    return event_base_dispatch(base);
}
