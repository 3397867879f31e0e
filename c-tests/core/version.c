// test-backends: epoll
#include "harness.h"

#include <event2/event.h>
#include <event2/event_struct.h>

TEST(the_version_is_in_the_series_of_the_headers_and_no_lower) {
    unsigned major, minor, patch;
    CHECK_EQ(sscanf(event_get_version(), "%u.%u.%u-stable", &major, &minor, &patch), 3);
    CHECK_EQ(event_get_version_number(), major << 24 | minor << 16 | patch << 8);
    CHECK_EQ(event_get_version_number() >> 16, LIBEVENT_VERSION_NUMBER >> 16);
    CHECK_GE(event_get_version_number(), LIBEVENT_VERSION_NUMBER);
}

TEST(the_version_is_2_1_13) {
    DIFFERS("the reference is 2.1.12");
    CHECK_STR(event_get_version(), "2.1.13-stable");
    CHECK_EQ(event_get_version_number(), 0x02010d00);
#ifdef EVENTIDE_VERSION
    CHECK_STR(event_get_version(), LIBEVENT_VERSION);
    CHECK_EQ(event_get_version_number(), LIBEVENT_VERSION_NUMBER);
#endif
}

TEST(the_size_of_an_event_is_that_of_the_headers) {
    CHECK_EQ(event_get_struct_event_size(), sizeof(struct event));
}
