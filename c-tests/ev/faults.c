/* Failed allocations and system calls, mistakes of the program's, and which calls are made at all. */
#include "faults.h"
#include "support.h"

#include <fcntl.h>

enum { TIMERS = 40 };

struct world {
    ev_io io;
    ev_timer timers[TIMERS];
    ev_periodic periodic;
    ev_signal usr1;
    ev_child child;
    ev_stat file;
    ev_idle idle;
    ev_prepare prepare;
    ev_check check;
    ev_fork forked;
    ev_cleanup cleanup;
    ev_async async;
    ev_embed embed;
};

static int awaited, errors;

/* `data` is set while the watcher is yet to hear its event, or an error in its place. */
static void heard(UNUSED struct ev_loop *loop, ev_watcher *w, int revents) {
    if (revents & EV_ERROR) {
        CHECK(!ev_is_active(w));
        errors++;
    }
    if (w->data) awaited--;
    w->data = NULL;
}

static void once_heard(int revents, UNUSED void *unused) {
    errors += !!(revents & EV_ERROR);
    awaited--;
}

static void prepare_watcher(void *w, bool await) {
    ev_init((ev_watcher *)w, heard);
    ((ev_watcher *)w)->data = await ? w : NULL;
    awaited += await;
}

#define START(type, w, await, setup) \
    do {                             \
        prepare_watcher(w, await);   \
        setup;                       \
        ev_##type##_start(loop, w);  \
    } while (0)

static void carry_on(const char *message) { CHECK(message[0]); }

static void every_watcher(void) {
    static struct world w;
    int fds[2];
    ev_set_syserr_cb(carry_on);
    struct ev_loop *loop = ev_default_loop(0), *inner = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV);
    if (!loop || !inner) {
        CHECK(allocation_failed() || !fault_is_harmless());
        ev_loop_destroy(loop);
        ev_loop_destroy(inner);
        return;
    }
    readable_pair(fds);
    START(io, &w.io, true, ev_io_set(&w.io, fds[0], EV_READ));
    for (int i = 0; i < TIMERS; i++)
        START(timer, &w.timers[i], i % 2, ev_timer_set(&w.timers[i], i % 2 ? 0.001 : 100. * (i + 1), 0.));
    START(periodic, &w.periodic, true, ev_periodic_set(&w.periodic, 0., 0.001, 0));
    START(signal, &w.usr1, true, ev_signal_set(&w.usr1, SIGUSR1));
    START(child, &w.child, false, ev_child_set(&w.child, 0, 0));
    START(stat, &w.file, false, ev_stat_set(&w.file, "/no/such/file", 0.));
    START(idle, &w.idle, true, ev_set_priority(&w.idle, 1));
    START(prepare, &w.prepare, true, );
    START(check, &w.check, true, );
    START(fork, &w.forked, true, );
    START(cleanup, &w.cleanup, false, );
    START(async, &w.async, true, );
    START(embed, &w.embed, false, ev_embed_set(&w.embed, inner));
    awaited++;
    ev_once(loop, fds[1], EV_WRITE, 100., once_heard, NULL);
    ev_run(loop, EVRUN_NOWAIT);
    ev_loop_fork(loop);
    if (ev_is_active(&w.usr1)) raise(SIGUSR1);
    if (ev_is_active(&w.async)) ev_async_send(loop, &w.async);
    while (awaited) ev_run(loop, EVRUN_ONCE);
    CHECK(!errors || allocation_failed() || !fault_is_harmless());
    ev_embed_stop(loop, &w.embed);
    ev_signal_stop(loop, &w.usr1);
    finish(inner);
    finish(loop);
    close(fds[0]);
    close(fds[1]);
}

TEST(each_watcher_works_or_hears_an_error_whichever_allocation_fails) {
    sweep_allocations(every_watcher);
}

TEST(each_watcher_works_or_hears_an_error_whichever_system_call_fails) {
    sweep_system_calls(every_watcher);
}

TEST(a_running_loop_needs_no_memory) {
    DIFFERS("the reference aborts when its pending queue cannot grow");
    static ev_timer timers[3000];
    track_allocations();
    struct ev_loop *loop = new_loop();
    for (size_t i = 0; i < COUNT(timers); i++)
        START(timer, &timers[i], true, ev_timer_set(&timers[i], rng_below(20) / 1000., 0.));
    ev_run(loop, EVRUN_NOWAIT);
    fail_allocations(1, 1000000);
    ev_run(loop, 0);
    CHECK_EQ(awaited + errors, 0);
    finish(loop);
    CHECK_EQ(live_blocks(), 0);
}

TEST(memory_returns_after_a_burst) {
    DIFFERS("the reference never shrinks its arrays");
    static ev_timer timers[100000];
    if (under_valgrind()) SKIP("too slow");
    track_allocations();
    struct ev_loop *loop = new_loop();
    for (size_t i = 0; i < COUNT(timers); i++)
        START(timer, &timers[i], true, ev_timer_set(&timers[i], rng_below(20) / 1000., 0.));
    long peak = live_bytes();
    ev_run(loop, 0);
    ev_run(loop, EVRUN_NOWAIT);
    CHECK_LT(live_bytes(), peak / 8);
    finish(loop);
}

static void note_error(UNUSED const char *message) { jot_word(errno == EINVAL ? "syserr" : "other"); }

TEST(a_failed_poll_goes_to_the_hook_and_the_loop_goes_on) {
    struct ev_loop *loop = new_loop();
    ev_timer timer;
    ev_set_syserr_cb(note_error);
    start_timer(loop, &timer, "timer", 0.005, 0.);
    fail_calls(poll_call(), EINVAL, 1);
    ev_run(loop, 0);
    CHECK_JOURNAL("syserr timer");
    finish(loop);
}

static int mistake;

static void make_mistake(void) {
    static union ev_any_watcher w;
    struct ev_loop *loop = new_loop();
    LEAKS("it aborts");
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    (void)NAMED(&w, "w");
    switch (mistake) {
    case 0: watch_fd(loop, &w.io, "w", -1, EV_READ); break;
    case 1: watch_fd(loop, &w.io, "w", 0, EV_SIGNAL); break;
    case 2: start_timer(loop, &w.timer, "w", 1., -1.); break;
    case 3: watch_signal(loop, &w.signal, "w", 0); break;
    case 4: ev_child_start(loop, &w.child); break;
    case 5:
        start_timer(loop, &w.timer, "w", -1., 0.);
        w.timer.repeat = -1.;
        step(loop);
        break;
    case 6:
        ev_periodic_set(&w.periodic, 0., -1., 0);
        ev_periodic_start(loop, &w.periodic);
        break;
    case 7:
        ev_embed_set(&w.embed, ev_loop_new(EVBACKEND_POLL | EVFLAG_NOENV));
        ev_embed_start(loop, &w.embed);
        break;
    case 8:
        ev_idle_start(loop, &w.idle);
        (void)NAMED(&w, "overwritten");
        ev_verify(loop);
        break;
    case 9:
        fail_calls(poll_call(), EINVAL, 1);
        step(loop);
        break;
    }
}

TEST(mistakes_and_unhandled_system_errors_abort) {
    for (mistake = 0; mistake <= 9; mistake++) {
        int status = run_in_child(make_mistake);
        if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGABRT) FAIL("mistake %d went by", mistake);
    }
    CHECK_EQ(mistake, 10);
}

TEST(the_kernel_hears_only_of_real_changes) {
    if (!on_backend("epoll")) SKIP("only epoll keeps state in the kernel");
    struct ev_loop *loop = new_loop();
    int fds[2];
    ev_io r, w;
    step(loop);
    socket_pair(fds);
    long before = calls_made("epoll_ctl");
    watch_fd(loop, &r, "r", fds[0], EV_READ);
    watch_fd(loop, &w, "w", fds[0], EV_WRITE);
    ev_io_stop(loop, &w);
    CHECK_EQ(calls_made("epoll_ctl") - before, 0);
    for (int i = 0; i < 5; i++) {
        step(loop);
        ev_io_stop(loop, &r);
        ev_io_start(loop, &r);
        ev_io_start(loop, &w);
        ev_io_stop(loop, &w);
    }
    ev_io_stop(loop, &r);
    step(loop);
    close(fds[0]);
    step(loop);
    CHECK_EQ(calls_made("epoll_ctl") - before, 1);
    finish(loop);
}

TEST(a_send_to_a_loop_that_is_awake_makes_no_system_call) {
    struct ev_loop *loop = new_loop();
    ev_async async;
    ev_async_start(loop, NAMED(&async, "async"));
    step(loop);
    long before = calls_made("read") + calls_made("write");
    ev_async_send(loop, &async);
    ev_run(loop, EVRUN_ONCE);
    CHECK_JOURNAL("async");
    CHECK_EQ(calls_made("read") + calls_made("write"), before);
    finish(loop);
}
