/* The ring on an ev_io for each pair, and an ev_timer that every hop restarts. */
#include "ring.h"

#include <ev.h>

struct watcher {
    ev_io io;
    ev_timer timeout;
    struct link link;
};

static void on_readable(struct ev_loop *loop, ev_io *io, int what)
{
    struct watcher *watcher = (struct watcher *)io;
    REQUIRE(what == EV_READ);
    ev_timer_again(loop, &watcher->timeout);
    if (!ring_hop(&watcher->link))
        ev_break(loop, EVBREAK_ALL);
}

static void on_timeout(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int what)
{
    fail(__FILE__, __LINE__, "no pair times out");
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 3, RING_USAGE);
    check_library("ev_run");
    struct ev_loop *loop = ev_loop_new(EVBACKEND_EPOLL);
    REQUIRE(loop);
    ring_open(argv + 1);

    struct watcher *watchers = allocate(ring.pairs, sizeof *watchers);
    for (long i = 0; i < ring.pairs; i++) {
        struct watcher *watcher = &watchers[i];
        watcher->link = ring.links[i];
        ev_io_init(&watcher->io, on_readable, watcher->link.in, EV_READ);
        ev_io_start(loop, &watcher->io);
        ev_timer_init(&watcher->timeout, on_timeout, 0., RING_TIMEOUT_SECONDS);
        ev_timer_again(loop, &watcher->timeout);
    }
    ev_run(loop, 0);
    REQUIRE(ring.hops_left <= 0);
    return 0;
}
