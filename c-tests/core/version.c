// test-backends: epoll
#include "harness.h"

#include <event2/event.h>
#include <event2/event_struct.h>

TEST(the_version_is_that_of_the_headers) {
    CHECK_STR(event_get_version(), "2.1.12-stable");
    CHECK_STR(event_get_version(), LIBEVENT_VERSION);
    CHECK_EQ(event_get_version_number(), 0x02010c00);
    CHECK_EQ(event_get_version_number(), LIBEVENT_VERSION_NUMBER);
}

TEST(the_size_of_an_event_is_that_of_the_headers) {
    CHECK_EQ(event_get_struct_event_size(), sizeof(struct event));
}
