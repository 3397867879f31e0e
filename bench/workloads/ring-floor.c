/* The ring on bare epoll, with no timeouts. */
#include "ring.h"

#include <sys/epoll.h>

enum { BATCH = 256 };

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 3, RING_USAGE);
    int poller = epoll_create1(0);
    REQUIRE(poller >= 0);
    ring_open(argv + 1);

    for (long i = 0; i < ring.pairs; i++) {
        struct epoll_event interest = {EPOLLIN, {.ptr = &ring.links[i]}};
        REQUIRE(epoll_ctl(poller, EPOLL_CTL_ADD, ring.links[i].in, &interest) == 0);
    }
    for (;;) {
        struct epoll_event ready[BATCH];
        int count = epoll_wait(poller, ready, BATCH, -1);
        REQUIRE(count > 0);
        for (int i = 0; i < count; i++)
            if (!ring_hop(ready[i].data.ptr))
                return 0;
    }
}
