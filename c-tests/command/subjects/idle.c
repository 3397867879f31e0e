/* Says that its loop runs, and then ticks until it is killed. */
#include <event2/event.h>

#include <stdio.h>

static void tick(evutil_socket_t fd, short what, void *count)
{
    (void)fd, (void)what;
    if (++*(int *)count == 2)
        fputs("running\n", stderr);
}

int main(void)
{
    int count = 0;
    struct event_base *base = event_base_new();
    event_add(event_new(base, -1, EV_PERSIST, tick, &count), &(struct timeval){0, 10000});
    return event_base_dispatch(base);
}
