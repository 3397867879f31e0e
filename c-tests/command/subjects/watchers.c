/* A loop that is slow only in its watchers: one iteration has 30 check watchers of 2 ms, then 30 prepare watchers. */
#include "subject.h"

#include <event2/event.h>
#include <event2/watch.h>

static int has_polled;

static void check(struct evwatch *watcher, UNUSED const struct evwatch_check_cb_info *info, UNUSED void *arg)
{
    has_polled = 1;
    pause_ms(2);
    evwatch_free(watcher);
}

static void prepare(struct evwatch *watcher, UNUSED const struct evwatch_prepare_cb_info *info, UNUSED void *arg)
{
    if (has_polled) {
        pause_ms(2);
        evwatch_free(watcher);
    }
}

static void end(UNUSED int fd, UNUSED short what, UNUSED void *arg) {}

int main(void)
{
    struct event_base *base = event_base_new();
    REQUIRE(base);
    for (int i = 0; i < 30; i++)
        REQUIRE(evwatch_check_new(base, check, NULL) && evwatch_prepare_new(base, prepare, NULL));
    REQUIRE(event_base_once(base, -1, EV_TIMEOUT, end, NULL, NULL) == 0);
    REQUIRE(event_base_once(base, -1, EV_TIMEOUT, end, NULL, &(struct timeval){0, 400000}) == 0);
    return event_base_dispatch(base) != 1;
}
