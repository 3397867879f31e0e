/* Hooks at the four places that a call passes. */
// test-backends: epoll
#include "rpc.h"

static char trace[64];

static int mark(UNUSED void *ctx, UNUSED struct evhttp_request *req, UNUSED struct evbuffer *body, void *name) {
    strcat(trace, name);
    return EVRPC_CONTINUE;
}

static int terminate(UNUSED void *ctx, UNUSED struct evhttp_request *req, UNUSED struct evbuffer *body,
                     UNUSED void *arg) {
    return EVRPC_TERMINATE;
}

static const int error_at[PLACES] = {EVRPC_STATUS_ERR_UNSTARTED, EVRPC_STATUS_ERR_BADPAYLOAD,
                                     EVRPC_STATUS_ERR_BADPAYLOAD, EVRPC_STATUS_ERR_HOOKABORTED};
static const int code_at[PLACES] = {-1, HTTP_SERVUNAVAIL, HTTP_SERVUNAVAIL, HTTP_OK};

TEST(hooks_run_in_the_order_they_were_added) {
    struct call call = {0};
    CHECK(start_server() && start_pool(1));
    void *removed = add_hook(SERVER_IN, mark, "x");
    CHECK(add_hook(CLIENT_IN, mark, "e") && add_hook(SERVER_OUT, mark, "d") && add_hook(SERVER_IN, mark, "b"));
    CHECK(add_hook(SERVER_IN, mark, "c") && add_hook(CLIENT_OUT, mark, "a"));
    CHECK_EQ(evrpc_remove_hook(service, EVRPC_OUTPUT, removed), 0);
    CHECK_EQ(evrpc_remove_hook(pool, EVRPC_INPUT, removed), 0);
    CHECK_EQ(evrpc_remove_hook(service, EVRPC_INPUT, removed), 1);
    CHECK_EQ(CALL(Echo, &call, "a"), 0);
    CHECK_STR(trace, "a");
    expect_echo(&call);
    CHECK_STR(trace, "abcde");
    finish();
}

/* Wraps a body on its way out, and unwraps it on its way in. A note goes from each side's first hook to its second. */
static int wrap(void *ctx, UNUSED struct evhttp_request *req, struct evbuffer *body, void *arg) {
    enum place place = (intptr_t)arg;
    char wrapper[3], *data;
    size_t size;
    CHECK(evrpc_hook_get_connection(ctx));
    if (type_of(place) == EVRPC_OUTPUT) {
        CHECK_EQ(evbuffer_prepend(body, "zip", 3), 0);
    } else {
        CHECK_EQ(evbuffer_remove(body, wrapper, 3), 3);
        CHECK_MEM(wrapper, "zip", 3);
    }
    if (place == CLIENT_OUT || place == SERVER_IN) {
        evrpc_hook_add_meta(ctx, "key", "first", 6);
        evrpc_hook_add_meta(ctx, "key", "second", 7);
    }
    CHECK_EQ(evrpc_hook_find_meta(ctx, "Key", (void **)&data, &size), -1);
    CHECK_EQ(evrpc_hook_find_meta(ctx, "key", (void **)&data, &size), 0);
    CHECK(size == 6 && strcmp(data, "first") == 0);
    return EVRPC_CONTINUE;
}

TEST(hooks_change_bodies_and_share_notes) {
    struct call call = {0};
    CHECK(start_server() && start_pool(1));
    for (intptr_t place = 0; place < PLACES; place++)
        CHECK(add_hook(place, wrap, (void *)place));
    CHECK_EQ(CALL(Echo, &call, "a"), 0);
    expect_echo(&call);
    finish();
}

TEST(a_hook_ends_a_call) {
    struct call call = {0};
    CHECK(start_server() && start_pool(1));
    for (enum place place = 0; place < PLACES; place++) {
        void *hook = add_hook(place, terminate, NULL);
        CHECK_EQ(CALL(Echo, &call, "a"), 0);
        expect_error(&call, error_at[place]);
        CHECK_EQ(call.code, code_at[place]);
        CHECK_EQ(evrpc_remove_hook(owner_of(place), type_of(place), hook), 1);
    }
    CHECK_EQ(echoed, 2);
    finish();
}

static void pause_everywhere(enum EVRPC_HOOK_RESULT result) {
    struct call call = {0};
    CHECK(start_server() && start_pool(1));
    for (enum place place = 0; place < PLACES; place++) {
        void *hook = add_hook(place, pause_hook, NULL), *next = add_hook(place, mark, "x");
        CHECK_EQ(CALL(Echo, &call, "a"), 0);
        RUN_UNTIL(paused);
        run_for(5);
        CHECK(!call.done);
        CHECK_EQ(evrpc_resume_request(owner_of(place), &call, result), -1);
        CHECK_EQ(resume(place, result), 0);
        if (result == EVRPC_TERMINATE)
            expect_error(&call, error_at[place]);
        else
            expect_echo(&call);
        CHECK(evrpc_remove_hook(owner_of(place), type_of(place), hook));
        CHECK(evrpc_remove_hook(owner_of(place), type_of(place), next));
    }
    CHECK_STR(trace, on_eventide() && result != EVRPC_TERMINATE ? "xxxx" : "");
    finish();
}

TEST(a_resumed_call_goes_on_with_the_remaining_hooks) { pause_everywhere(EVRPC_CONTINUE); }
TEST(a_call_resumed_with_a_pause_goes_on_with_the_remaining_hooks) { pause_everywhere(EVRPC_PAUSE); }
TEST(a_paused_call_can_be_ended) { pause_everywhere(EVRPC_TERMINATE); }

TEST(a_hook_behind_two_pauses_can_still_end_the_call) {
    DIFFERS("the reference skips the hooks after a pause");
    struct call call = {0};
    CHECK(start_server() && start_pool(1));
    for (enum place place = 0; place < PLACES; place++) {
        void *hooks[4];
        for (int i = 0; i < 4; i++)
            hooks[i] = add_hook(place, i == 0 ? mark : i < 3 ? pause_hook : terminate, "x");
        CHECK_EQ(CALL(Echo, &call, "a"), 0);
        for (int i = 1; i <= 2; i++) {
            RUN_UNTIL(paused);
            CHECK(evrpc_remove_hook(owner_of(place), type_of(place), hooks[i]));
            CHECK_EQ(resume(place, EVRPC_CONTINUE), 0);
        }
        expect_error(&call, error_at[place]);
        CHECK(evrpc_remove_hook(owner_of(place), type_of(place), hooks[0]));
        CHECK(evrpc_remove_hook(owner_of(place), type_of(place), hooks[3]));
    }
    CHECK_STR(trace, "xxxx");
    finish();
}

TEST(a_paused_call_leaves_its_connection_to_others) {
    struct call first = {0}, second = {0};
    CHECK(start_server() && start_pool(1));
    void *hook = add_hook(CLIENT_OUT, pause_hook, NULL);
    CHECK_EQ(CALL(Echo, &first, "a"), 0);
    CHECK(evrpc_remove_hook(pool, EVRPC_OUTPUT, hook));
    CHECK_EQ(CALL(Hold, &second, "b"), 0);
    RUN_UNTIL(held_count == 1);
    CHECK_EQ(resume(CLIENT_OUT, EVRPC_CONTINUE), 0);
    answer(0);
    expect_echo(&first);
    expect_echo(&second);
    finish();
}

TEST(a_long_queue_of_calls_that_a_hook_ends_is_worked_off) {
    int count = under_valgrind() ? 100 : 20000;
    struct call first = {0}, *calls = calloc(count, sizeof *calls);
    CHECK(start_server() && start_pool(1) && CALL(Echo, &first, "a") == 0);
    CHECK(add_hook(CLIENT_OUT, terminate, NULL));
    for (int i = 0; i < count; i++)
        CHECK_EQ(CALL(Echo, &calls[i], "a"), 0);
    expect_echo(&first);
    run_for(5);
    CHECK(calls[0].done);
    CHECK_EQ(calls[1].done, on_eventide());
    CHECK_EQ(calls[count - 1].done, on_eventide());
    finish();
    free(calls);
}
