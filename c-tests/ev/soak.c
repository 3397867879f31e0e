/* The default loop under a daemon's mix of work, for as long as `make soak` asks. */
#include "soak.h"
#include "allocations.h"
#include "support.h"

enum { TIMERS = 2000, CONNECTIONS = 8 };

static struct ev_loop *loop;
static int awaited;
static struct { long timers, ticks, connections, signals, sends, forks; } done;
static ev_async async;

static struct timer {
    ev_timer watcher;
    double due_ms;
} timers[TIMERS];

static void on_timer(UNUSED struct ev_loop *l, ev_timer *w, UNUSED int revents) {
    CHECK(now_ms() >= ((struct timer *)w)->due_ms);
    done.timers++;
    ev_timer_stop(loop, w);
}

static void stir_timers(void) {
    double now = now_ms();
    ev_now_update(loop);
    for (int i = 0; i < TIMERS / 4; i++) {
        struct timer *timer = &timers[rng_below(TIMERS)];
        /* No delay stops it. */
        unsigned ms = rng_below(2 << rng_below(20));
        timer->due_ms = now + ms;
        timer->watcher.repeat = ms / 1e3;
        ev_timer_again(loop, &timer->watcher);
    }
}

static void on_readable(UNUSED struct ev_loop *l, ev_io *w, int revents) {
    char byte;
    CHECK_EQ(revents, EV_READ);
    if (read(w->fd, &byte, 1) == 1) return CHECK(byte == 'x');
    ev_io_stop(loop, w);
    close(w->fd);
    free(w);
    done.connections++;
    awaited--;
}

static void connect_and_hang_up(void) {
    int fds[2];
    ev_io *w = malloc(sizeof *w);
    tcp_pair(fds);
    ev_io_init(w, on_readable, fds[0], EV_READ);
    ev_io_start(loop, w);
    write_text(fds[1], "xxx");
    (void)(rng_below(2) ? close(fds[1]) : (close_with_reset(fds[1]), 0));
    awaited++;
}

static void on_tick(UNUSED struct ev_loop *l, UNUSED ev_periodic *w, UNUSED int revents) { done.ticks++; }

static void on_signal(UNUSED struct ev_loop *l, UNUSED ev_signal *w, UNUSED int revents) {
    done.signals++;
    ev_async_send(loop, &async);
}

static void on_async(UNUSED struct ev_loop *l, UNUSED ev_async *w, UNUSED int revents) {
    done.sends++;
    awaited--;
}

static void on_child(UNUSED struct ev_loop *l, ev_child *w, UNUSED int revents) {
    CHECK_EQ(w->rstatus, 0);
    done.forks++;
    awaited--;
}

static void on_rested(UNUSED int revents, UNUSED void *argument) { awaited--; }

static void signal_and_wait(void) {
    raise(SIGUSR1);
    awaited++;
    while (awaited) ev_run(loop, EVRUN_ONCE);
}

static void fork_a_child(void) {
    pid_t child = fork();
    CHECK(child >= 0);
    if (!child) {
        LEAKS("the parent frees what both hold");
        ev_loop_fork(loop);
        step(loop);
        signal_and_wait();
        _exit(0);
    }
    awaited++;
}

static void one_round(void) {
    if (rng_below(4) == 0) fork_a_child();
    stir_timers();
    for (int i = 0; i < CONNECTIONS; i++) connect_and_hang_up();
    ev_once(loop, -1, 0, 0.1, on_rested, NULL);
    awaited++;
    signal_and_wait();
    ev_verify(loop);
}

TEST(memory_and_descriptors_stay_flat) {
    ev_periodic tick;
    ev_signal signal;
    ev_child child;
    track_allocations();
    loop = ev_default_loop(0);
    for (int i = 0; i < TIMERS; i++) ev_init(&timers[i].watcher, on_timer);
    ev_periodic_init(&tick, on_tick, 0., 0.25, NULL);
    ev_periodic_start(loop, &tick);
    ev_signal_init(&signal, on_signal, SIGUSR1);
    ev_signal_start(loop, &signal);
    ev_async_init(&async, on_async);
    ev_async_start(loop, &async);
    ev_child_init(&child, on_child, 0, 0);
    ev_child_start(loop, &child);

    soak(one_round);
    printf("%ld timers, %ld ticks, %ld connections, %ld signals, %ld sends, %ld forks\n", done.timers,
           done.ticks, done.connections, done.signals, done.sends, done.forks);
    finish(loop);
    CHECK(!on_eventide() || live_blocks() == 0);
}
