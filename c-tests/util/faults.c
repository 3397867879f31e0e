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
        /* musl lists no raw socket. */
        CHECK(list->ai_next && (list->ai_next->ai_next || under_tool("musl")));
        evutil_freeaddrinfo(list);
    }
    struct evutil_monotonic_timer *timer = evutil_monotonic_timer_new();
    CHECK(timer || allocation_failed());
    evutil_monotonic_timer_free(timer);
}

TEST(a_failed_allocation_gives_no_list_and_leaks_nothing) {
    sweep_allocations(look_up_and_time);
}

TEST(libc_can_free_a_list_whatever_the_allocator) {
    struct addrinfo *list;
    track_allocations();
    CHECK_EQ(evutil_getaddrinfo("::1", NULL, NULL, &list), 0);
    CHECK_EQ(live_blocks(), 0);
    freeaddrinfo(list);
}
