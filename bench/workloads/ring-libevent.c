/* The ring on persistent read events with a timeout. "rewatch" deletes and adds at every hop. */
#include "ring.h"

#include <event2/event.h>
#include <event2/event_struct.h>
#include <string.h>

struct watcher {
    struct event event;
    struct link link;
};

static const struct timeval timeout = {RING_TIMEOUT_SECONDS, 0};
static struct event_base *base;
static bool rewatch;

static void on_readable(UNUSED evutil_socket_t fd, short what, void *arg)
{
    struct watcher *watcher = arg;
    REQUIRE(what == EV_READ);
    if (!ring_hop(&watcher->link))
        event_base_loopbreak(base);
    if (rewatch)
        REQUIRE(event_del(&watcher->event) == 0 && event_add(&watcher->event, &timeout) == 0);
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 4, "keep|rewatch " RING_USAGE);
    check_library("event_base_new");
    rewatch = strcmp(argv[1], "rewatch") == 0;
    REQUIRE(rewatch || strcmp(argv[1], "keep") == 0);
    REQUIRE(base = event_base_new());
    ring_open(argv + 2);

    struct watcher *watchers = allocate(ring.pairs, sizeof *watchers);
    for (long i = 0; i < ring.pairs; i++) {
        struct watcher *watcher = &watchers[i];
        watcher->link = ring.links[i];
        REQUIRE(event_assign(&watcher->event, base, watcher->link.in, EV_READ | EV_PERSIST,
                             on_readable, watcher) == 0);
        REQUIRE(event_add(&watcher->event, &timeout) == 0);
    }
    REQUIRE(event_base_dispatch(base) == 0 && ring.hops_left <= 0);
    return 0;
}
