// For C++ tests: the ways in which a program leaves a callback without returning.
#ifndef LEAVING_H
#define LEAVING_H

#include "harness.h"

#include <event2/event.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdexcept>

struct Way {
    void (*leave)();
    void (*run_and_get_out)(struct event_base *);
};

// What the callback under test calls.
static void (*leave)();
static jmp_buf outside;
static bool unwound;

// Overwrites the frames that were left, so that a pointer into them shows.
__attribute__((noinline)) static void scrub_stack() {
    volatile char junk[32768];
    for (volatile char &byte : junk)
        byte = 0x55;
}

static void run_until_the_jump(struct event_base *loop) {
    if (setjmp(outside) == 0)
        FAIL("the loop returned %d", event_base_dispatch(loop));
}

static void run_until_the_exception(struct event_base *loop) {
    try {
        FAIL("the loop returned %d", event_base_dispatch(loop));
    } catch (const std::runtime_error &error) {
        CHECK_STR(error.what(), "thrown");
    }
}

static void *loop_in_thread(void *loop) {
    struct Witness {
        ~Witness() { unwound = true; }
    } witness;
    FAIL("the loop returned %d", event_base_dispatch(static_cast<struct event_base *>(loop)));
}

template <bool cancel> static void run_until_the_thread_ends(struct event_base *loop) {
    pthread_t thread;
    void *result;
    unwound = false;
    CHECK_EQ(pthread_create(&thread, nullptr, loop_in_thread, loop), 0);
    if (cancel)
        CHECK_EQ(pthread_cancel(thread), 0);
    CHECK_EQ(pthread_join(thread, &result), 0);
    CHECK(result == PTHREAD_CANCELED);
    CHECK(unwound);
}

static void cancel_self() {
    pthread_cancel(pthread_self());
    pthread_testcancel();
}

static const Way BY_LONGJMP = {[] { longjmp(outside, 1); }, run_until_the_jump};
static const Way BY_EXCEPTION = {[] { throw std::runtime_error("thrown"); }, run_until_the_exception};
static const Way BY_THREAD_EXIT = {[] { pthread_exit(PTHREAD_CANCELED); }, run_until_the_thread_ends<false>};
static const Way BY_CANCELLATION = {cancel_self, run_until_the_thread_ends<false>};

// Runs `loop` until one of its callbacks calls `leave`.
static void loop_and_leave(struct event_base *loop, const Way &way) {
    leave = way.leave;
    way.run_and_get_out(loop);
    scrub_stack();
}

#endif
