/* Events that activate themselves again, with or without locking. */
#include "bench.h"

#include <event2/event.h>
#include <event2/event_struct.h>
#include <event2/thread.h>
#include <string.h>

struct runner {
    struct event event;
    long calls_left;
};

static void on_active(UNUSED evutil_socket_t fd, UNUSED short what, void *arg)
{
    struct runner *runner = arg;
    if (--runner->calls_left > 0)
        event_active(&runner->event, EV_READ, 0);
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 3, "plain|locked EVENTS CALLS_EACH");
    check_library("event_base_new");
    if (strcmp(argv[1], "locked") == 0)
        REQUIRE(evthread_use_pthreads() == 0);
    else
        REQUIRE(strcmp(argv[1], "plain") == 0);
    long count = parse_count(argv[2]), calls_each = parse_count(argv[3]);

    struct event_base *base = event_base_new();
    REQUIRE(base);
    struct runner *runners = allocate(count, sizeof *runners);
    for (long i = 0; i < count; i++) {
        runners[i].calls_left = calls_each;
        REQUIRE(event_assign(&runners[i].event, base, -1, 0, on_active, &runners[i]) == 0);
        event_active(&runners[i].event, EV_READ, 0);
    }

    int64_t start = cpu_ns(0);
    REQUIRE(event_base_dispatch(base) >= 0);
    int64_t spent = cpu_ns(0) - start;

    for (long i = 0; i < count; i++)
        REQUIRE(runners[i].calls_left == 0);
    report("ns", (double)spent / (count * calls_each));
    return 0;
}
