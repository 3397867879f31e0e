/* A base, named events, and a journal of their callbacks: what most core tests start from. */
#ifndef CORE_H
#define CORE_H

#include "journal.h"
#include "loop.h"

#include <event2/event.h>
#include <event2/event_struct.h>

/* Makes `base`, consuming `config`. It is freed at exit, with whatever events are still added. */
static inline void start_with(struct event_config *config) {
    base = event_base_new_with_config(config);
    CHECK(base);
    event_config_free(config);
    atexit(free_base);
}

static inline void start_with_flags(int flags) {
    struct event_config *config = event_config_new();
    CHECK_EQ(event_config_set_flag(config, flags), 0);
    start_with(config);
}

static inline void start(void) {
    start_with_flags(0);
}

/* A callback that writes its argument and its reasons in the journal, as in "a:TR". */
static inline void note(UNUSED evutil_socket_t fd, short what, void *name) {
    char word[64];
    snprintf(word, sizeof word, "%s:%s%s%s%s%s", (const char *)name, what & EV_TIMEOUT ? "T" : "",
             what & EV_READ ? "R" : "", what & EV_WRITE ? "W" : "", what & EV_SIGNAL ? "S" : "",
             what & EV_CLOSED ? "C" : "");
    jot_word(word);
}

/* An event of `base` that needs no freeing. */
static inline struct event *calling(event_callback_fn callback, void *argument, int fd, short what) {
    static struct event pool[64];
    static size_t used;
    CHECK_LT(used, COUNT(pool));
    CHECK_EQ(event_assign(&pool[used], base, fd, what, callback, argument), 0);
    return &pool[used++];
}

static inline struct event *named(const char *name, int fd, short what) {
    return calling(note, (void *)name, fd, what);
}

static inline struct event *timer(const char *name) {
    return named(name, -1, 0);
}

static inline struct event *added(struct event *ev, const struct timeval *delay) {
    CHECK_EQ(event_add(ev, delay), 0);
    return ev;
}

static inline struct event *activated(struct event *ev) {
    event_active(ev, 0, 0);
    return ev;
}

static inline struct event *at_priority(int priority, struct event *ev) {
    CHECK_EQ(event_priority_set(ev, priority), 0);
    return ev;
}

static inline void break_loop(UNUSED evutil_socket_t fd, UNUSED short what, UNUSED void *unused) {
    CHECK_EQ(event_base_loopbreak(base), 0);
}

static inline void count_calls(UNUSED evutil_socket_t fd, UNUSED short what, void *count) {
    ++*(int *)count;
}

/* Gives a socket with a byte to read. Its peer stays open. */
static inline int readable_socket(void) {
    int fds[2];
    socket_pair(fds);
    write_text(fds[1], "x");
    return fds[0];
}

static inline int quiet_socket(void) {
    int fds[2];
    socket_pair(fds);
    return fds[0];
}

static inline double ms_of(struct timeval time) {
    return (double)time.tv_sec * 1e3 + (double)time.tv_usec / 1e3;
}

static inline double wall_ms(void) {
    struct timeval now;
    gettimeofday(&now, NULL);
    return ms_of(now);
}

/* When `ev` times out, on the wall clock. */
static inline double deadline_of(const struct event *ev) {
    struct timeval at;
    CHECK_EQ(event_pending(ev, EV_TIMEOUT, &at), EV_TIMEOUT);
    return ms_of(at);
}

enum { HOUR = 3600 * 1000, ANY = EV_TIMEOUT | EV_READ | EV_WRITE | EV_SIGNAL | EV_CLOSED };

static char last_log[512] UNUSED;
static int last_severity UNUSED, log_count UNUSED;

static inline void keep_log(int severity, const char *message) {
    snprintf(last_log, sizeof last_log, "%s", message);
    last_severity = severity;
    log_count++;
}

#endif
