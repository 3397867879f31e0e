/* Asking the loop to exit more than once. */
#include "loop.h"

TEST(two_requests_to_exit_end_one_run) {
    open_base();
    CHECK_EQ(event_base_loopexit(base, NULL), 0);
    CHECK_EQ(event_base_loopexit(base, NULL), 0);
    CHECK_EQ(event_base_get_num_events(base, EVENT_BASE_COUNT_ACTIVE), on_eventide() ? 1 : 2);
    run_until_stopped();
    run_until_empty();
    free_base();
}
