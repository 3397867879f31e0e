// Leaving a callback or a hook by longjmp, an exception, pthread_exit or cancellation.
// test-backends: epoll
#define EV_COMPAT3 0
#include "support.h"

// leaving.h runs a loop with event_base_dispatch, which libev has too. Its header redefines EV_WRITE.
static const int WRITABLE = EV_WRITE;
#include "leaving.h"

static struct ev_loop *loop, *inner;
static ev_any_watcher w;
static ev_timer inner_timer;

template <class Watcher> static void leaving(struct ev_loop *, Watcher *, int) { leave(); }

#define STARTED(type, ...)                                                 \
    {[] {                                                                  \
         ev_init(&w.type, leaving);                                        \
         __VA_ARGS__;                                                      \
         ev_##type##_start(loop, &w.type);                                 \
     },                                                                    \
     [] { ev_##type##_stop(loop, &w.type); }}

static int writable_socket() {
    int fds[2];
    socket_pair(fds);
    return fds[0];
}

static void start_async() {
    ev_async_init(&w.async, leaving);
    ev_async_start(loop, &w.async);
    ev_async_send(loop, &w.async);
}

static void start_signal() {
    ev_signal_init(&w.signal, leaving, SIGUSR1);
    ev_signal_start(loop, &w.signal);
    raise(SIGUSR1);
}

static void start_stat() {
    const char *path = temp_file("x", 1);
    ev_stat_init(&w.stat, leaving, path, 0.1);
    ev_stat_start(loop, &w.stat);
    unlink(path);
}

static void start_child() {
    pid_t child = fork();
    if (!child) execlp("true", "true", nullptr), _exit(0);
    ev_child_init(&w.child, leaving, child, 0);
    ev_child_start(loop, &w.child);
}

static void sweep(struct ev_loop *, ev_embed *embed, int) { ev_embed_sweep(loop, embed); }

static void start_embed() {
    ev_timer_init(&inner_timer, leaving, -1., 0.);
    ev_timer_start(inner, &inner_timer);
    ev_embed_init(&w.embed, sweep, inner);
    ev_embed_start(loop, &w.embed);
    ev_feed_event(loop, &w.embed, EV_EMBED);
}

// Each makes one kind of call due, and takes away its cause afterwards.
static const struct {
    void (*begin)(), (*end)();
} KINDS[] = {
    STARTED(io, ev_io_set(&w.io, writable_socket(), WRITABLE)),
    STARTED(timer, ev_timer_set(&w.timer, -1., 0.001)),
    STARTED(periodic, ev_periodic_set(&w.periodic, 0., 0.001, 0)),
    STARTED(idle, ),
    STARTED(prepare, ),
    STARTED(check, ev_once(loop, -1, 0, 0., [](int, void *) {}, nullptr)),
    STARTED(fork, ev_loop_fork(loop)),
    {start_async, [] { ev_async_stop(loop, &w.async); }},
    {start_signal, [] { ev_signal_stop(loop, &w.signal); }},
    {start_stat, [] { ev_stat_stop(loop, &w.stat); }},
    {start_child, [] { ev_child_stop(loop, &w.child); }},
    {start_embed, [] { ev_embed_stop(loop, &w.embed); }},
    {[] { ev_once(loop, -1, 0, 0., [](int, void *) { leave(); }, nullptr); }, [] {}},
    {[] { ev_set_invoke_pending_cb(loop, [](struct ev_loop *) { leave(); }); },
     [] { ev_set_invoke_pending_cb(loop, ev_invoke_pending); }},
};

static void from_each_kind(const Way &way) {
    LEAKS("a call of ev_run that never returned still holds the emptied loop");
    ev_timer far, after;
    loop = EV_DEFAULT;
    inner = new_loop();
    start_timer(loop, &far, "far", 1000., 0.);
    for (auto kind : KINDS) {
        kind.begin();
        loop_and_leave(reinterpret_cast<struct event_base *>(loop), way);
        kind.end();
        start_timer(loop, &after, "after", -1., 0.);
        run_until_noted(loop);
        CHECK_JOURNAL("after");
        ev_verify(loop);
    }
    CHECK_EQ(ev_depth(loop), COUNT(KINDS));
    finish(inner);
    finish(loop);
}

TEST(a_loop_goes_on_after_a_longjmp) { from_each_kind(BY_LONGJMP); }
TEST(a_loop_goes_on_after_an_exception) { from_each_kind(BY_EXCEPTION); }
TEST(a_loop_goes_on_after_its_thread_has_exited) { from_each_kind(BY_THREAD_EXIT); }
TEST(a_loop_goes_on_after_its_thread_was_cancelled) { from_each_kind(BY_CANCELLATION); }
