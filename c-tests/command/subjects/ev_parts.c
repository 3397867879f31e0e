/* libev's watchers that are made of other watchers. Each callback takes 5 ms. */
#include "subject.h"

#include <ev.h>
#include <libev/event.h>
#include <sys/stat.h>

static void on_stat(struct ev_loop *loop, UNUSED ev_stat *watcher, UNUSED int events)
{
    pause_ms(5);
    ev_break(loop, EVBREAK_ALL);
}

static void on_embedded(struct ev_loop *inner, ev_io *watcher, UNUSED int events)
{
    pause_ms(5);
    ev_io_stop(inner, watcher);
    REQUIRE(mkdir("watched", 0700) == 0);
}

static void on_emulated(UNUSED int fd, UNUSED short what, void *writable)
{
    pause_ms(5);
    ev_io_start(((ev_io *)writable)->data, writable);
}

int main(void)
{
    struct ev_loop *loop = EV_DEFAULT, *inner = ev_loop_new(EVBACKEND_EPOLL);
    ev_embed embed;
    ev_embed_init(&embed, NULL, inner);
    ev_embed_start(loop, &embed);

    remove("watched");
    ev_stat folder;
    ev_stat_init(&folder, on_stat, "watched", 0.1);
    ev_stat_start(loop, &folder);

    /* The test reads standard error from a pipe. */
    ev_io writable;
    ev_io_init(&writable, on_embedded, 2, EV_WRITE);
    writable.data = inner;

    struct event timer;
    REQUIRE(event_init());
    evtimer_set(&timer, on_emulated, &writable);
    REQUIRE(evtimer_add(&timer, (&(struct timeval){0, 1000})) == 0);
    ev_run(loop, 0);
}
