/* A message type in the shape that event_rpcgen.py gives, two RPCs that use it, and a server and a pool. */
#include "loop.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/event_compat.h>
#include <event2/http.h>
#include <event2/rpc.h>
#include <event2/rpc_struct.h>
#include <event2/tag.h>

struct note {
    const struct note_access *base;
    char text_data[32];
    uint8_t text_set;
};

struct note_access {
    int (*text_assign)(struct note *, const char *);
    int (*text_get)(struct note *, char **);
};

/* How many notes the library has made and not yet freed. */
static int live_notes;

static inline int note_text_assign(struct note *note, const char *text) {
    snprintf(note->text_data, sizeof note->text_data, "%s", text);
    note->text_set = 1;
    return 0;
}

static inline int note_text_get(struct note *note, char **text) {
    *text = note->text_data;
    return note->text_set ? 0 : -1;
}

static inline void note_clear(struct note *note) {
    static const struct note_access access = {note_text_assign, note_text_get};
    *note = (struct note){&access, "", 0};
}

static inline struct note *note_new_with_arg(UNUSED void *arg) {
    struct note *note = (struct note *)malloc(sizeof *note);
    note_clear(note);
    live_notes++;
    return note;
}

static inline void note_free(struct note *note) {
    live_notes--;
    free(note);
}

static inline int note_complete(struct note *note) { return EVTAG_HAS(note, text) ? 0 : -1; }

static inline void note_marshal(struct evbuffer *out, const struct note *note) {
    evtag_marshal(out, 1, note->text_data, sizeof note->text_data);
}

static inline int note_unmarshal(struct note *note, struct evbuffer *in) {
    if (evtag_unmarshal_fixed(in, 1, note->text_data, sizeof note->text_data) == -1)
        return -1;
    note->text_set = 1;
    return 0;
}

/* Echo answers at once, unless its text is "silence". Hold leaves its call in `held`. */
EVRPC_HEADER(Echo, note, note)
EVRPC_HEADER(Hold, note, note)
EVRPC_GENERATE(Echo, note, note)
EVRPC_GENERATE(Hold, note, note)

static struct evhttp *http;
static struct evrpc_base *service;
static struct evrpc_pool *pool;
static int port, echoed, held_count;
static EVRPC_STRUCT(Hold) * held[8];

static inline void on_echo(EVRPC_STRUCT(Echo) * rpc, UNUSED void *arg) {
    char *text;
    echoed++;
    CHECK_EQ(EVTAG_GET(rpc->request, text, &text), 0);
    if (strcmp(text, "silence") != 0)
        EVTAG_ASSIGN(rpc->reply, text, text);
    EVRPC_REQUEST_DONE(rpc);
}

static inline void on_hold(EVRPC_STRUCT(Hold) * rpc, UNUSED void *arg) { held[held_count++] = rpc; }

static inline void answer(int index) {
    EVTAG_ASSIGN(held[index]->reply, text, held[index]->request->text_data);
    EVRPC_REQUEST_DONE(held[index]);
}

/* These return whether they succeeded, which only a sweep needs to ask. */
static inline bool start_loop(void) {
    /* A sweep cannot use event_init, which exits if it fails. */
    return base || (base = on_eventide() ? event_base_new() : event_init());
}

static inline bool start_server(void) {
    struct evhttp_bound_socket *bound;
    if (!start_loop() || !(http = evhttp_new(base)) ||
        !(bound = evhttp_bind_socket_with_handle(http, "127.0.0.1", 0)) || !(service = evrpc_init(http)))
        return false;
    port = local_port(evhttp_bound_socket_get_fd(bound));
    return EVRPC_REGISTER(service, Echo, note, note, on_echo, NULL) == 0 &&
           EVRPC_REGISTER(service, Hold, note, note, on_hold, NULL) == 0;
}

/* The reference takes only connections that were made without a base, and those need a current one. */
static inline struct evhttp_connection *add_connection(void) {
    struct evhttp_connection *connection = evhttp_connection_base_new(NULL, NULL, "127.0.0.1", port);
    if (connection)
        evrpc_pool_add_connection(pool, connection);
    return connection;
}

static inline bool start_pool(int connections) {
    bool made = start_loop() && (pool = evrpc_pool_new(base));
    while (made && connections--)
        made = add_connection();
    return made;
}

static inline void free_pool(void) {
    struct evrpc_pool *doomed = pool;
    pool = NULL;
    if (doomed)
        evrpc_pool_free(doomed);
}

static inline void free_service(void) {
    struct evrpc_base *doomed = service;
    service = NULL;
    if (doomed)
        evrpc_free(doomed);
}

static inline void free_http(void) {
    struct evhttp *doomed = http;
    http = NULL;
    if (doomed)
        evhttp_free(doomed);
}

static inline void finish(void) {
    free_pool();
    free_service();
    free_http();
    free_base();
    CHECK_EQ(live_notes, 0);
}

/* One call, and what its callback was told. `code` is -1 if there was no HTTP request. */
struct call {
    struct note request, reply;
    int done, error, code;
    void (*then)(struct call *);
};

static inline void on_done(struct evrpc_status *status, struct note *request, struct note *reply, void *arg) {
    struct call *call = (struct call *)arg;
    CHECK(request == &call->request && reply == &call->reply);
    CHECK_EQ(call->done++, 0);
    call->error = status->error;
    call->code = status->http_req ? evhttp_request_get_response_code(status->http_req) : -1;
    if (call->then)
        call->then(call);
}

static inline void prepare(struct call *call, const char *text) {
    call->done = 0;
    note_clear(&call->request);
    note_clear(&call->reply);
    EVTAG_ASSIGN(&call->request, text, text);
}

#define CALL(name, call, text) \
    (prepare(call, text), EVRPC_MAKE_REQUEST(name, pool, &(call)->request, &(call)->reply, on_done, call))

static inline void expect_echo(struct call *call) {
    RUN_UNTIL(call->done);
    CHECK_EQ(call->error, EVRPC_STATUS_ERR_NONE);
    CHECK_STR(call->reply.text_data, call->request.text_data);
    count_as_a_check();
}

static inline void expect_error(struct call *call, int error) {
    RUN_UNTIL(call->done);
    CHECK_EQ(call->error, error);
    CHECK(!EVTAG_HAS(&call->reply, text));
    count_as_a_check();
}

WARM_UP(rpc) {
    static struct call call;
    REQUIRE(start_server() && start_pool(1));
    CALL(Echo, &call, "warm");
    expect_echo(&call);
    finish();
    port = echoed = 0;
}

/* The four places for a hook, in the order that a call passes them. */
enum place { CLIENT_OUT, SERVER_IN, SERVER_OUT, CLIENT_IN, PLACES };

typedef int hook_fn(void *, struct evhttp_request *, struct evbuffer *, void *);

static inline void *owner_of(enum place place) {
    return place == CLIENT_OUT || place == CLIENT_IN ? (void *)pool : (void *)service;
}

static inline enum EVRPC_HOOK_TYPE type_of(enum place place) {
    return place == CLIENT_OUT || place == SERVER_OUT ? EVRPC_OUTPUT : EVRPC_INPUT;
}

static inline void *add_hook(enum place place, hook_fn *hook, void *arg) {
    return evrpc_add_hook(owner_of(place), type_of(place), hook, arg);
}

static void *paused;

static inline int pause_hook(void *ctx, UNUSED struct evhttp_request *req, UNUSED struct evbuffer *body,
                             UNUSED void *arg) {
    paused = ctx;
    return EVRPC_PAUSE;
}

static inline int resume(enum place place, enum EVRPC_HOOK_RESULT result) {
    void *ctx = paused;
    paused = NULL;
    return evrpc_resume_request(owner_of(place), ctx, result);
}
