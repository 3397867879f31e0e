/* The time from event_active in another thread to the callback, with the loop asleep. */
#include "bench.h"

#include <event2/event.h>
#include <event2/thread.h>
#include <pthread.h>
#include <stdatomic.h>

/* Ample time for the loop to go back to sleep. */
#define REST_NS 100000

static struct event_base *base;
static long count;
static int64_t *delays;
static _Atomic int64_t sent_at;
static atomic_long heard;

static void on_wake(UNUSED evutil_socket_t fd, UNUSED short what, UNUSED void *arg)
{
    int64_t now = wall_ns();
    REQUIRE(heard < count);
    delays[heard] = now - sent_at;
    if (++heard == count)
        event_base_loopbreak(base);
}

static void *send_wakes(void *event)
{
    pin_thread(PARTNER_CORE);
    for (long sent = 0; sent < count; sent++) {
        for (int64_t until = wall_ns() + REST_NS; wall_ns() < until;)
            continue;
        sent_at = wall_ns();
        event_active(event, EV_READ, 0);
        while (heard == sent)
            continue;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 1, "WAKES");
    check_library("event_base_new");
    count = parse_count(argv[1]);
    delays = allocate(count, sizeof *delays);

    REQUIRE(evthread_use_pthreads() == 0);
    REQUIRE(base = event_base_new());
    struct event *event = event_new(base, -1, 0, on_wake, NULL);
    pthread_t sender;
    REQUIRE(event && pthread_create(&sender, NULL, send_wakes, event) == 0);
    REQUIRE(event_base_loop(base, EVLOOP_NO_EXIT_ON_EMPTY) == 0);
    REQUIRE(heard == count && pthread_join(sender, NULL) == 0);
    report("ns", percentile(delays, count, 50));
    return 0;
}
