// Leaving a hook, a handler or a call's callback by longjmp, an exception, pthread_exit or cancellation.
// test-backends: epoll
// test-skip: valgrind
#include "leaving.h"
#include "rpc.h"

enum { HANDLER = PLACES, DONE, EXITS };

// Whichever is left, all can be freed afterwards, and that closes every socket of theirs.
static void from_each_place(const Way &way) {
    LEAKS("the frames that were left held counts");
    for (int where = 0; where < EXITS; where++) {
        static struct call call;
        CHECK(start_loop());
        int before = open_descriptors();
        CHECK(start_server() && start_pool(1));
        call.then = [](struct call *) { leave(); };
        if (where < PLACES) {
            add_hook(place(where), [](void *, evhttp_request *, evbuffer *, void *) { return leave(), 0; }, nullptr);
        } else if (where == HANDLER) {
            CHECK_EQ(EVRPC_UNREGISTER(service, Echo), 0);
            CHECK_EQ(EVRPC_REGISTER(service, Echo, note, note, +[](EVRPC_STRUCT(Echo) *, void *) { leave(); }, nullptr), 0);
        }
        auto make = [](int, short, void *) { CHECK_EQ(CALL(Echo, &call, "text"), 0); };
        CHECK_EQ(event_base_once(base, -1, EV_TIMEOUT, make, nullptr, nullptr), 0);

        loop_and_leave(base, way);
        CHECK_EQ(call.done, where == DONE);
        free_pool();
        free_service();
        free_http();
        CHECK(open_descriptors() == before || !on_eventide());
        live_notes = 0; // A call that was left keeps its messages.
        finish();
    }
}

TEST(longjmp_may_leave_any_rpc_callback) { from_each_place(BY_LONGJMP); }
TEST(an_exception_may_leave_any_rpc_callback) { from_each_place(BY_EXCEPTION); }
TEST(pthread_exit_may_leave_any_rpc_callback) { from_each_place(BY_THREAD_EXIT); }
TEST(cancellation_may_leave_any_rpc_callback) { from_each_place(BY_CANCELLATION); }
