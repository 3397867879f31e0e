/* Seeded random calls on every type of watcher, from outside the loop and from callbacks. */
// test-backends: epoll poll
#include "still_clock.h"
#include "support.h"

enum kind { IO, TIMER, PERIODIC, SIGNAL, IDLE, PREPARE, CHECK_, ASYNC, KINDS };
enum { EACH = 5, WATCHERS = KINDS * EACH };

static struct ev_loop *loop;
static union ev_any_watcher watchers[WATCHERS];
static int fds[2], budget;
static unsigned serial;

static void act(bool may_nest);

static void called(UNUSED struct ev_loop *same, ev_watcher *w, int revents) {
    int index = (int)((union ev_any_watcher *)w - watchers);
    printf("call %d %x active %d depth %u\n", index, revents, !!ev_is_active(w), ev_depth(loop));
    for (unsigned n = rng_below(3); n && budget > 0; n--, budget--)
        act(index / EACH != PREPARE && index / EACH != CHECK_);
}

/* No two deadlines are equal, since neither library promises an order among those, and none is
 * near a time at which the clock stands. */
static double delay(void) { return rng_below(40) / 8. + (++serial % 8000 + 1) / 65536.; }

static ev_tstamp ask(ev_periodic *w, ev_tstamp now) { return now + w->offset; }

static void start(int index) {
    union ev_any_watcher *w = &watchers[index];
    bool fresh = !ev_is_active(w);
    if (fresh && !ev_is_pending(w)) ev_set_priority(w, (int)rng_below(5) - 2);
    switch (index / EACH) {
    case IO:
        if (fresh) ev_io_set(&w->io, fds[0], 1 + rng_below(3));
        ev_io_start(loop, &w->io);
        break;
    case TIMER:
        if (fresh) ev_timer_set(&w->timer, delay() - 1, rng_below(2) ? 3 + delay() : 0.);
        ev_timer_start(loop, &w->timer);
        break;
    case PERIODIC:
        if (fresh && index % EACH == 0) ev_periodic_set(&w->periodic, ev_now(loop) + delay(), 0., 0);
        else if (fresh && index % EACH == 1) ev_periodic_set(&w->periodic, delay(), 0., ask);
        else if (fresh) ev_periodic_set(&w->periodic, delay(), 1. + rng_below(4), 0);
        ev_periodic_start(loop, &w->periodic);
        break;
    case SIGNAL:
        if (fresh) ev_signal_set(&w->signal, index % 2 ? SIGUSR1 : SIGUSR2);
        ev_signal_start(loop, &w->signal);
        break;
    case IDLE: ev_idle_start(loop, &w->idle); break;
    case PREPARE: ev_prepare_start(loop, &w->prepare); break;
    case CHECK_: ev_check_start(loop, &w->check); break;
    case ASYNC: ev_async_start(loop, &w->async); break;
    }
}

static void stop(int index) {
    union ev_any_watcher *w = &watchers[index];
    switch (index / EACH) {
    case IO: ev_io_stop(loop, &w->io); break;
    case TIMER: ev_timer_stop(loop, &w->timer); break;
    case PERIODIC: ev_periodic_stop(loop, &w->periodic); break;
    case SIGNAL: ev_signal_stop(loop, &w->signal); break;
    case IDLE: ev_idle_stop(loop, &w->idle); break;
    case PREPARE: ev_prepare_stop(loop, &w->prepare); break;
    case CHECK_: ev_check_stop(loop, &w->check); break;
    case ASYNC: ev_async_stop(loop, &w->async); break;
    }
}

/* What suits the watcher's type, beyond starting and stopping. */
static void poke(int index) {
    union ev_any_watcher *w = &watchers[index];
    char bytes[64];
    switch (index / EACH) {
    case IO:
        if (index % 3 == 0) write_text(fds[1], "x");
        else if (index % 3 == 1) printf("read %d\n", (int)read(fds[0], bytes, sizeof bytes));
        else ev_feed_fd_event(loop, fds[0], 1 + rng_below(3));
        break;
    case TIMER:
        w->timer.repeat = rng_below(5) ? 3 + delay() : 0.;
        ev_timer_again(loop, &w->timer);
        break;
    case PERIODIC:
        if (ev_is_active(w)) ev_periodic_again(loop, &w->periodic);
        break;
    case SIGNAL: ev_feed_signal_event(loop, index % 2 ? SIGUSR1 : SIGUSR2); break;
    case ASYNC:
        if (ev_is_active(w)) ev_async_send(loop, &w->async);
        break;
    }
}

static void act(bool may_nest) {
    int index = (int)rng_below(WATCHERS), what = (int)rng_below(20);
    union ev_any_watcher *w = &watchers[index];
    if (what < 6) start(index);
    else if (what < 11) stop(index);
    else if (what < 16) poke(index);
    else if (what == 16) ev_feed_event(loop, w, EV_CUSTOM);
    else if (what == 17) printf("cleared %x\n", ev_clear_pending(loop, w));
    else if (what == 18) ev_break(loop, (int)rng_below(3));
    else if (may_nest && ev_depth(loop) < 3) printf("nested %d\n", ev_run(loop, EVRUN_NOWAIT));
    printf("%d on %d: active %d pending %d", what, index, !!ev_is_active(w), !!ev_is_pending(w));
    if (index / EACH == TIMER) printf(" left %.6f", ev_timer_remaining(loop, &w->timer));
    if (index / EACH == PERIODIC) printf(" at %.6f", ev_periodic_at(w));
    printf("\n");
}

static void trace(uint64_t seed) {
    rng_seed(seed);
    stop_clocks();
    loop = new_loop();
    socket_pair(fds);
    for (int i = 0; i < WATCHERS; i++) ev_init(&watchers[i].w, called);
    for (int round = 0; round < 400; round++) {
        budget = 20;
        for (unsigned n = rng_below(8); n; n--) act(false);
        pass(rng_below(8) / 8.);
        printf("run %d", ev_run(loop, EVRUN_NOWAIT));
        printf(" iteration %u now %.3f\n", ev_iteration(loop), ev_now(loop));
        ev_verify(loop);
    }
    finish(loop);
}

TEST(random_calls_from_seed_1) { trace(1); }
TEST(random_calls_from_seed_2) { trace(2); }
TEST(random_calls_from_seed_3) { trace(3); }
TEST(random_calls_from_seed_4) { trace(4); }
