/* Callbacks and allocation hooks that free their owners and neighbours, or call back in. */
// test-backends: epoll
#include "allocations.h"
#include "rpc.h"

static void call_again(struct call *call) {
    if (echoed < 3)
        CHECK_EQ(CALL(Echo, call, "again"), 0);
}

TEST(a_callback_makes_the_next_call) {
    struct call call = {.then = call_again};
    CHECK(start_server() && start_pool(1) && CALL(Echo, &call, "a") == 0);
    expect_echo(&call);
    CHECK_EQ(echoed, 3);
    finish();
}

TEST(a_held_call_outlasts_its_procedure_and_its_base) {
    struct call first = {0}, second = {0};
    DIFFERS("the reference uses freed memory");
    CHECK(start_server() && start_pool(2) && CALL(Hold, &first, "a") == 0);
    RUN_UNTIL(held_count == 1);
    CHECK_EQ(CALL(Hold, &second, "b"), 0);
    RUN_UNTIL(held_count == 2);
    CHECK_EQ(EVRPC_UNREGISTER(service, Hold), 0);
    answer(0);
    expect_echo(&first);
    free_service();
    answer(1);
    expect_error(&second, EVRPC_STATUS_ERR_BADPAYLOAD);
    finish();
}

static int countdown;

static void count_down(void) {
    if (countdown > 0 && --countdown == 0)
        free_http();
}

static void *hook_malloc(size_t size) { return count_down(), malloc(size); }
static void *hook_realloc(void *block, size_t size) { return count_down(), realloc(block, size); }

static void echo_if_connected(EVRPC_STRUCT(Echo) * rpc, void *arg) {
    CHECK(evhttp_request_get_connection(EVRPC_REQUEST_HTTP(rpc)));
    countdown = 0;
    on_echo(rpc, arg);
}

TEST(no_handler_runs_once_an_allocation_hook_has_freed_the_server) {
    DIFFERS("the reference uses freed memory");
    event_set_mem_functions(hook_malloc, hook_realloc, free);
    for (int nth = 1; !echoed; nth++) {
        CHECK(start_server() && EVRPC_UNREGISTER(service, Echo) == 0);
        CHECK_EQ(EVRPC_REGISTER(service, Echo, note, note, echo_if_connected, NULL), 0);
        int fd = tcp_connect(port);
        run_for(2);
        write_text(fd, "POST /.rpc.Echo HTTP/1.1\r\nContent-Length: 35\r\n\r\n");
        write_all(fd, (char[35]){1, 0x10, 0x20}, 35);
        countdown = nth;
        while (countdown)
            CHECK_GE(event_base_loop(base, EVLOOP_ONCE), 0);
        close(fd);
        finish();
    }
}

static struct call calls[12];
static size_t made;
static int answered;
static struct {
    void *ctx;
    enum place place;
} pauses[COUNT(calls) * 2];
static size_t pause_count;
static void *handles[PLACES];
static bool playing;

static void meddle(void);
static void after_call(UNUSED struct call *call) { meddle(); }

static int meddling_hook(void *ctx, UNUSED struct evhttp_request *req, UNUSED struct evbuffer *body, void *place) {
    evrpc_hook_add_meta(ctx, "key", "value", 5);
    meddle();
    int result = rng_below(8) == 0 ? EVRPC_TERMINATE : rng_below(3) == 0 ? EVRPC_PAUSE : EVRPC_CONTINUE;
    if (result == EVRPC_PAUSE) {
        pauses[pause_count].ctx = ctx;
        pauses[pause_count++].place = (intptr_t)place;
    }
    return result;
}

static void meddling_handler(EVRPC_STRUCT(Echo) * rpc, void *arg) {
    meddle();
    on_echo(rpc, arg);
    meddle();
}

static void after_close(UNUSED struct evhttp_connection *connection, UNUSED void *arg) { meddle(); }

static void resume_one(void) {
    void *owner = owner_of(pauses[--pause_count].place);
    if (owner)
        CALL_ON(owner, CHECK(evrpc_resume_request(owner, pauses[pause_count].ctx, rng_below(8) ? 0 : -1) == 0));
}

static void meddle(void) {
    unsigned choice = rng_below(100);
    enum place place = rng_below(PLACES);
    if (!playing)
        return;
    if (choice == 0 && may_free(pool)) {
        free_pool();
    } else if (choice == 1 && may_free(service)) {
        free_service();
    } else if (choice == 2) {
        free_http();
    } else if (choice == 3 && service) {
        CALL_ON(service, EVRPC_UNREGISTER(service, Echo));
    } else if (choice < 10 && owner_of(place) && handles[place]) {
        CHECK_EQ(evrpc_remove_hook(owner_of(place), type_of(place), handles[place]), 1);
        handles[place] = NULL;
        CALL_ON(owner_of(place), handles[place] = add_hook(place, meddling_hook, (void *)place));
    } else if (choice < 40 && pool && made < COUNT(calls)) {
        struct call *call = &calls[made++];
        char text[] = {'a' + made, 0};
        call->then = after_call;
        bool echo = rng_below(4) || made > COUNT(held);
        CALL_ON(pool, CHECK((echo ? CALL(Echo, call, text) : CALL(Hold, call, text)) == 0));
    } else if (choice < 70 && pause_count) {
        resume_one();
    } else if (answered < held_count) {
        answer(answered++);
    }
}

static void play(void) {
    int succeeded = 0;
    for (int seed = 1; seed <= (under_valgrind() ? 15 : 300); seed++) {
        rng_seed(seed);
        made = pause_count = answered = held_count = 0;
        CHECK(start_server() && start_pool(0) && EVRPC_UNREGISTER(service, Echo) == 0);
        CHECK_EQ(EVRPC_REGISTER(service, Echo, note, note, meddling_handler, NULL), 0);
        evhttp_connection_set_closecb(add_connection(), after_close, NULL);
        evhttp_connection_set_closecb(add_connection(), after_close, NULL);
        for (intptr_t place = 0; place < PLACES; place++)
            handles[place] = add_hook(place, meddling_hook, (void *)place);
        evrpc_pool_set_timeout(pool, rng_below(2) ? 100 : -1);
        playing = true;
        for (int turn = 0; turn < 60; turn++) {
            meddle();
            CHECK_GE(event_base_loop(base, EVLOOP_ONCE | EVLOOP_NONBLOCK), 0);
        }
        free_pool();
        free_service();
        playing = false;
        while (answered < held_count)
            answer(answered++);
        finish();
        for (size_t i = 0; i < made; i++)
            if (calls[i].done && !calls[i].error)
                expect_echo(&calls[i]), succeeded++;
    }
    CHECK_GT(succeeded, 0);
    libevent_global_shutdown();
    CHECK_EQ(live_blocks(), 0);
}

TEST(any_callback_may_free_resume_answer_or_call) {
    DIFFERS("the reference uses freed memory");
    track_allocations();
    play();
}

TEST(allocation_hooks_may_free_resume_answer_or_call) {
    DIFFERS("the reference does not promise this");
    meddle_in_allocations(meddle, 8);
    play();
}
