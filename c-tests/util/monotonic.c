/* The monotonic timer. */
// test-backends: epoll
#include "harness.h"

#include <event2/util.h>
#include <time.h>

static int64_t microseconds(struct evutil_monotonic_timer *timer) {
    struct timeval now;
    CHECK_EQ(evutil_gettime_monotonic(timer, &now), 0);
    CHECK(now.tv_usec >= 0 && now.tv_usec < 1000000);
    return now.tv_sec * 1000000LL + now.tv_usec;
}

TEST(time_passes_with_every_flag) {
    for (int flags = 0; flags <= (EV_MONOT_PRECISE | EV_MONOT_FALLBACK); flags++) {
        struct evutil_monotonic_timer *timer = evutil_monotonic_timer_new();
        CHECK_EQ(evutil_configure_monotonic_time(timer, flags), 0);
        int64_t start = microseconds(timer);
        CHECK_GE(microseconds(timer), start);
        sleep_ms(25);
        CHECK_GE(microseconds(timer) - start, 10000);
        evutil_monotonic_timer_free(timer);
    }
    evutil_monotonic_timer_free(NULL);
}

TEST(a_timer_reads_the_wall_clock_until_it_is_configured) {
    struct evutil_monotonic_timer *timer = evutil_monotonic_timer_new();
    CHECK_LE(llabs(microseconds(timer) / 1000000 - time(NULL)), 30);
    evutil_configure_monotonic_time(timer, EV_MONOT_PRECISE);
    double before = now_ms(), read = microseconds(timer) / 1000.0;
    CHECK(before - 0.002 <= read && read <= now_ms());
    evutil_monotonic_timer_free(timer);
}
