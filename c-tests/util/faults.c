/* The helpers when memory or system calls fail. */
// test-backends: epoll
#include "faults.h"

#include <event2/util.h>

static void look_up_and_time(void) {
    struct addrinfo *list = NULL, hints = {.ai_flags = EVUTIL_AI_CANONNAME};
    int error = evutil_getaddrinfo("127.0.0.1", "80", &hints, &list);
    CHECK_EQ(error, allocation_failed() ? EVUTIL_EAI_MEMORY : 0);
    CHECK_EQ(list == NULL, error != 0);
    if (list) {
        CHECK_STR(list->ai_canonname, "127.0.0.1");
        CHECK(list->ai_next && list->ai_next->ai_next);
        evutil_freeaddrinfo(list);
    }
    struct evutil_monotonic_timer *timer = evutil_monotonic_timer_new();
    CHECK(timer || allocation_failed());
    evutil_monotonic_timer_free(timer);
}

TEST(a_failed_allocation_gives_no_list_and_leaks_nothing) {
    sweep_allocations(look_up_and_time);
}

TEST(results_live_in_the_programs_memory) {
    struct addrinfo *list;
    DIFFERS("the reference returns the C library's list");
    track_allocations();
    CHECK_EQ(evutil_getaddrinfo("::1", NULL, NULL, &list), 0);
    CHECK_GT(live_blocks(), 0);
    evutil_freeaddrinfo(list);
    CHECK_EQ(live_blocks(), 0);
}
