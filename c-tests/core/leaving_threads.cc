// Leaving a callback by longjmp, an exception, pthread_exit or cancellation.
// test-backends: epoll
#include "core.h"

#include <event2/thread.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdexcept>

static jmp_buf outside;
static void (*leave)();
static struct event *subject, *neighbour;

static void leaving(int, short, void *) {
    leave();
}

static void leaving_finalizer(struct event *, void *) {
    leave();
}

// Each makes a callback of one kind due, with another one queued behind it.
static void (*const KINDS[])() = {
    [] { subject = added(calling(leaving, nullptr, -1, EV_PERSIST), MS(1)); },
    [] { subject = added(calling(leaving, nullptr, readable_socket(), EV_READ), nullptr); },
    [] { event_active(subject = calling(leaving, nullptr, SIGUSR1, EV_SIGNAL), EV_SIGNAL, 3); },
    [] { event_base_once(base, -1, EV_TIMEOUT, leaving, nullptr, nullptr); },
    [] { event_finalize(0, timer("a"), leaving_finalizer); },
};

// Overwrites the frames that were left, so that a pointer into them shows.
__attribute__((noinline)) static void scrub_stack() {
    volatile char junk[32768];
    for (volatile char &byte : junk)
        byte = 0x55;
}

static void from_each_kind(void (*how)(), void (*run_and_get_out)()) {
    LEAKS("the frames that were left held memory");
    leave = how;
    for (auto make_due : KINDS) {
        start();
        subject = nullptr;
        neighbour = added(timer("neighbour"), MS(HOUR));
        make_due();
        run_and_get_out();
        scrub_stack();
        // The reference's signal event still points into the stack.
        if (subject && (on_eventide() || !(event_get_events(subject) & EV_SIGNAL)))
            CHECK_EQ(event_del_noblock(subject), 0);
        CHECK_EQ(event_pending(neighbour, ANY, nullptr), EV_TIMEOUT);
        CHECK_EQ(event_del(added(neighbour, MS(1))), 0);
        free_base();
    }
    CHECK_JOURNAL("");
}

static void jump() {
    longjmp(outside, 1);
}

static void run_until_the_jump() {
    if (setjmp(outside) == 0)
        FAIL("the loop returned %d", event_base_dispatch(base));
}

TEST(longjmp_leaves_a_base_that_can_be_changed_and_freed) {
    from_each_kind(jump, run_until_the_jump);
    evthread_use_pthreads();
    from_each_kind(jump, run_until_the_jump);
}

TEST(a_loop_that_was_left_counts_as_still_running) {
    LEAKS("the frames that were left held memory");
    event_set_log_callback(keep_log);
    start();
    leave = jump;
    activated(calling(leaving, nullptr, -1, 0));
    run_until_the_jump();
    CHECK_EQ(event_base_dispatch(base), -1);
}

static void run_until_the_exception() {
    try {
        FAIL("the loop returned %d", event_base_dispatch(base));
    } catch (const std::runtime_error &error) {
        CHECK_STR(error.what(), "thrown");
    }
}

TEST(an_exception_passes_through_the_loop) {
    from_each_kind([] { throw std::runtime_error("thrown"); }, run_until_the_exception);
}

static void *loop_in_thread(void *) {
    struct Unwound {
        ~Unwound() { log_count++; }
    } unwound;
    FAIL("the loop returned %d", event_base_dispatch(base));
}

static void end_a_thread(bool cancel) {
    pthread_t thread;
    void *result;
    log_count = 0;
    CHECK_EQ(pthread_create(&thread, nullptr, loop_in_thread, nullptr), 0);
    if (cancel)
        CHECK_EQ(pthread_cancel(thread), 0);
    CHECK_EQ(pthread_join(thread, &result), 0);
    CHECK(result == PTHREAD_CANCELED);
    CHECK_EQ(log_count, 1);
}

TEST(pthread_exit_passes_through_the_loop) {
    evthread_use_pthreads();
    from_each_kind([] { pthread_exit(PTHREAD_CANCELED); }, [] { end_a_thread(false); });
}

static void cancel_self() {
    pthread_cancel(pthread_self());
    pthread_testcancel();
}

TEST(cancellation_in_a_callback_passes_through_the_loop) {
    evthread_use_pthreads();
    from_each_kind(cancel_self, [] { end_a_thread(false); });
}

TEST(a_thread_can_be_cancelled_while_its_loop_sleeps) {
    LEAKS("the frames that were left held memory");
    evthread_use_pthreads();
    for (const char *variable : {"EVENT_NOEPOLL", "EVENT_NOPOLL", "EVENT_NOSELECT"}) {
        start();
        struct event *ev = added(named("a", quiet_socket(), EV_READ), nullptr);
        end_a_thread(true);
        scrub_stack();
        CHECK_EQ(event_del(ev), 0);
        free_base();
        setenv(variable, "1", 1);
    }
}
