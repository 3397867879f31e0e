/* The base of a libevent test, and the ways to run it. The case's time limit bounds every wait. */
#ifndef HARNESS_LOOP_H
#define HARNESS_LOOP_H

#include "harness.h"

#include <event2/event.h>
#include <pthread.h>

static struct event_base *base;

static inline void open_base(void) {
    REQUIRE(base = event_base_new());
}

static inline void free_base(void) {
    if (base)
        event_base_free(base);
    base = NULL;
}

/* One poll that does not wait, and the callbacks that it makes due. */
static inline void step(void) {
    REQUIRE(event_base_loop(base, EVLOOP_ONCE | EVLOOP_NONBLOCK) >= 0);
}

/* Runs what is ready, and what follows from it, without waiting. */
static inline void settle(void) {
    for (int i = 0; i < 8; i++)
        step();
}

/* Waits for an event, and runs its callbacks. */
static inline void run_once(void) {
    REQUIRE_EQ(event_base_loop(base, EVLOOP_ONCE), 0);
}

static inline void run_until_empty(void) {
    REQUIRE_EQ(event_base_dispatch(base), 1);
}

static inline void run_until_stopped(void) {
    REQUIRE_EQ(event_base_dispatch(base), 0);
}

static inline void run_for(long ms) {
    REQUIRE_EQ(event_base_loopexit(base, MS(ms)), 0);
    run_until_stopped();
}

/* For a condition that a callback brings about. */
#define RUN_UNTIL(condition) \
    while (!(condition))     \
    run_once()

static inline void do_nothing(UNUSED evutil_socket_t fd, UNUSED short what, UNUSED void *unused) {}

/* One turn of the loop, which waits a millisecond at most. */
static inline void turn(void) {
    struct event *tick = evtimer_new(base, do_nothing, NULL);
    REQUIRE_EQ(evtimer_add(tick, MS(1)), 0);
    REQUIRE(event_base_loop(base, EVLOOP_ONCE) >= 0);
    event_free(tick);
}

/* For a condition that the loop does not wake for, such as bytes at a socket that the test reads itself. */
#define POLL_UNTIL(condition) \
    while (!(condition))      \
    turn()

static pthread_t loop_thread UNUSED;

static inline void *loop_until_told(UNUSED void *unused) {
    REQUIRE_EQ(event_base_loop(base, EVLOOP_NO_EXIT_ON_EMPTY), 0);
    return NULL;
}

/* `base` must have been made after evthread_use_pthreads. */
static inline void start_loop_thread(void) {
    REQUIRE_EQ(pthread_create(&loop_thread, NULL, loop_until_told, NULL), 0);
}

static inline void stop_loop_thread(void) {
    REQUIRE_EQ(event_base_loopexit(base, NULL), 0);
    REQUIRE_EQ(pthread_join(loop_thread, NULL), 0);
}

#endif
