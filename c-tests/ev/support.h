/* Shared by the libev tests: watchers that write their names in the journal. */
#ifndef EV_SUPPORT_H
#define EV_SUPPORT_H

#include "journal.h"

#include <ev.h>
#include <sys/wait.h>

static int last_revents;

static inline void note_watcher(UNUSED struct ev_loop *loop, ev_watcher *w, int revents) {
    last_revents = revents;
    jot_word((const char *)w->data);
}

/* Sets up a watcher of any type whose callback jots `name`. */
#define NAMED(w, name) (init_named((ev_watcher *)(void *)(w), name), (w))

static inline void init_named(ev_watcher *w, const char *name) {
    ev_init(w, note_watcher);
    w->data = (void *)name;
}

static inline struct ev_loop *new_loop(void) {
    struct ev_loop *loop = ev_loop_new(0);
    CHECK(loop);
    return loop;
}

static inline void finish(struct ev_loop *loop) {
    ev_verify(loop);
    ev_loop_destroy(loop);
}

static inline void step(struct ev_loop *loop) { ev_run(loop, EVRUN_NOWAIT); }

static inline void run_until_noted(struct ev_loop *loop) {
    while (!journal[0]) ev_run(loop, EVRUN_ONCE);
}

static inline void watch_fd(struct ev_loop *loop, ev_io *w, const char *name, int fd, int events) {
    (void)NAMED(w, name);
    ev_io_set(w, fd, events);
    ev_io_start(loop, w);
}

static inline void start_timer(struct ev_loop *loop, ev_timer *w, const char *name, double after,
                               double repeat) {
    (void)NAMED(w, name);
    ev_timer_set(w, after, repeat);
    ev_timer_start(loop, w);
}

static inline void watch_signal(struct ev_loop *loop, ev_signal *w, const char *name, int number) {
    (void)NAMED(w, name);
    ev_signal_set(w, number);
    ev_signal_start(loop, w);
}

/* A pair whose first socket is readable. */
static inline void readable_pair(int fds[2]) {
    socket_pair(fds);
    write_text(fds[1], "x");
}

static inline const char *poll_call(void) {
    return on_backend("epoll") ? "epoll_wait" : getenv("TEST_BACKEND");
}

static inline bool near(double a, double b) { return a - b < 1e-5 && b - a < 1e-5; }

#endif
