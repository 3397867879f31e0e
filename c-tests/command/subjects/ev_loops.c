/* The "block" scenario of loops.c, on libev. */
#include "subject.h"

#include <ev.h>

void blocker(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events) { pause_ms((long)timer->data); }

static ev_timer first, last;

static void victim(UNUSED int events, void *loop)
{
    ev_now_update(loop);
    ev_timer_start(loop, &last);
}

int main(void)
{
    struct ev_loop *loop = EV_DEFAULT;
    ev_timer_init(&first, blocker, 0.010, 0);
    ev_timer_init(&last, blocker, 0.050, 0);
    first.data = (void *)60;
    last.data = (void *)20;
    ev_timer_start(loop, &first);
    ev_once(loop, -1, 0, 0.010001, victim, loop);
    return ev_run(loop, 0);
}
