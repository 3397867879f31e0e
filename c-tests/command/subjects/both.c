/* A libev loop in one thread, and in another a libevent loop that is called once at a time. */
#include "subject.h"

#include <ev.h>
#include <pthread.h>

/* The two libraries' headers do not go together. */
void *event_base_new(void);
int event_base_loop(void *base, int flags);
int event_base_loopexit(void *base, const void *delay);

static void on_watcher(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events) { pause_ms(2); }

static void *run_libevent(void *base)
{
    for (int runs = 0;; runs++) {
        REQUIRE(event_base_loopexit(base, NULL) == 0 && event_base_loop(base, 0) == 0);
        pause_ms(5);
        if (runs == 2)
            fputs("running\n", stderr);
    }
    return NULL;
}

int main(void)
{
    ev_timer timer;
    ev_timer_init(&timer, on_watcher, 0, 0.01);
    ev_timer_start(EV_DEFAULT, &timer);
    REQUIRE(pthread_create(&(pthread_t){0}, NULL, run_libevent, event_base_new()) == 0);
    return ev_run(EV_DEFAULT, 0);
}
