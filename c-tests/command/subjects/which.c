/* Runs a libevent loop, and says which library served it. */
#include "subject.h"

#include <event2/event.h>
#include <event2/thread.h>

int main(void)
{
    REQUIRE(evthread_use_pthreads() == 0);
    struct event_base *base = event_base_new();
    REQUIRE(base && event_base_loopexit(base, &(struct timeval){0, 1000}) == 0);
    REQUIRE(event_base_dispatch(base) == 0 && event_base_got_exit(base));
    say_which_library();
}
