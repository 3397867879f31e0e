/* Failed allocations and system calls: a call may fail, but it ends once, and never with a wrong reply. */
// test-backends: epoll
#include "faults.h"
#include "rpc.h"

static bool undisturbed(void) { return !allocation_failed() && fault_is_harmless(); }

static enum place paused_at;

static int note_and_pause(void *ctx, struct evhttp_request *req, struct evbuffer *body, void *place) {
    void *data;
    size_t size;
    paused_at = (intptr_t)place;
    if (paused_at == CLIENT_OUT || paused_at == SERVER_IN)
        evrpc_hook_add_meta(ctx, "key", "value", 5);
    else
        CHECK_EQ(evrpc_hook_find_meta(ctx, "key", &data, &size), 0);
    return pause_hook(ctx, req, body, NULL);
}

static void conversation(void) {
    struct call call = {0};
    bool ready = start_server() && start_pool(1);
    for (intptr_t place = 0; ready && place < PLACES; place++)
        ready = add_hook(place, note_and_pause, (void *)place);
    if (ready)
        evrpc_pool_set_timeout(pool, 600);
    for (int round = 0; ready && round < 2 && (ready = CALL(Echo, &call, round ? "two" : "one") == 0); round++) {
        while (!call.done || paused)
            if (paused)
                CHECK_EQ(resume(paused_at, EVRPC_CONTINUE), 0);
            else
                CHECK(event_base_loop(base, EVLOOP_ONCE) == 0 || !undisturbed());
        if (!call.error || undisturbed())
            expect_echo(&call);
        else
            ready = false;
    }
    CHECK(ready || !undisturbed());
    finish();
}

TEST(a_conversation_survives_any_failed_allocation) { sweep_allocations(conversation); }
TEST(a_conversation_survives_running_out_of_memory) { sweep_exhaustion(conversation); }
TEST(a_conversation_survives_any_failed_system_call) { sweep_system_calls(conversation); }
