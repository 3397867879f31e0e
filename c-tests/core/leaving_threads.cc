// Leaving a callback by longjmp, an exception, pthread_exit or cancellation.
// test-backends: epoll
#include "core.h"
#include "leaving.h"

#include <event2/thread.h>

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

static void from_each_kind(const Way &way) {
    LEAKS("the frames that were left held memory");
    for (auto make_due : KINDS) {
        start();
        subject = nullptr;
        neighbour = added(timer("neighbour"), MS(HOUR));
        make_due();
        loop_and_leave(base, way);
        // The reference's signal event still points into the stack.
        if (subject && (on_eventide() || !(event_get_events(subject) & EV_SIGNAL)))
            CHECK_EQ(event_del_noblock(subject), 0);
        CHECK_EQ(event_pending(neighbour, ANY, nullptr), EV_TIMEOUT);
        CHECK_EQ(event_del(added(neighbour, MS(1))), 0);
        free_base();
    }
    CHECK_JOURNAL("");
}

TEST(longjmp_leaves_a_base_that_can_be_changed_and_freed) {
    from_each_kind(BY_LONGJMP);
    evthread_use_pthreads();
    from_each_kind(BY_LONGJMP);
}

TEST(a_loop_that_was_left_counts_as_still_running) {
    LEAKS("the frames that were left held memory");
    event_set_log_callback(keep_log);
    start();
    activated(calling(leaving, nullptr, -1, 0));
    loop_and_leave(base, BY_LONGJMP);
    CHECK_EQ(event_base_dispatch(base), -1);
}

TEST(an_exception_passes_through_the_loop) {
    from_each_kind(BY_EXCEPTION);
}

TEST(pthread_exit_passes_through_the_loop) {
    evthread_use_pthreads();
    from_each_kind(BY_THREAD_EXIT);
}

TEST(cancellation_in_a_callback_passes_through_the_loop) {
    evthread_use_pthreads();
    from_each_kind(BY_CANCELLATION);
}

static void provoke_a_warning(int, short, void *) {
    event_add(calling(note, nullptr, SIGKILL, EV_SIGNAL), nullptr);
}

static void provoke_a_fatal_error(int, short, void *) {
    event_assign(neighbour, base, -1, 0, note, nullptr);
}

TEST(the_log_and_fatal_hooks_can_be_left_in_every_way) {
    DIFFERS("the reference logs with the base locked");
    LEAKS("the frames that were left held memory");
    event_enable_debug_mode();
    evthread_use_pthreads();
    event_set_fatal_callback([](int) { leave(); });
    event_set_log_callback([](int severity, const char *) { severity == EVENT_LOG_WARN ? leave() : void(); });
    for (const Way &way : {BY_LONGJMP, BY_EXCEPTION, BY_THREAD_EXIT, BY_CANCELLATION})
        for (auto provoke : {provoke_a_warning, provoke_a_fatal_error}) {
            start();
            neighbour = added(timer("neighbour"), MS(HOUR));
            activated(calling(provoke, nullptr, -1, 0));
            loop_and_leave(base, way);
            CHECK_EQ(event_pending(neighbour, ANY, nullptr), EV_TIMEOUT);
            free_base();
        }
}

TEST(a_thread_can_be_cancelled_while_its_loop_sleeps) {
#ifdef __arm__
    if (on_backend("epoll"))
        SKIP("glibc's epoll_wait has no unwind table on 32-bit Arm");
#endif
    LEAKS("the frames that were left held memory");
    evthread_use_pthreads();
    for (const char *variable : {"EVENT_NOEPOLL", "EVENT_NOPOLL", "EVENT_NOSELECT"}) {
        start();
        struct event *ev = added(named("a", quiet_socket(), EV_READ), nullptr);
        run_until_the_thread_ends<true>(base);
        scrub_stack();
        CHECK_EQ(event_del(ev), 0);
        free_base();
        setenv(variable, "1", 1);
    }
}
