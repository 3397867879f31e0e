/* What the resolver logs. */
#include "mock.h"

static int messages;

static void count_message(UNUSED int is_warning, UNUSED const char *text) { messages++; }

TEST(a_lookup_that_goes_well_logs_nothing) {
    start(0);
    add_mock(give_answer);
    evdns_set_log_fn(count_message);
    CHECK_EQ(resolve("a.test").code, DNS_ERR_NONE);
    CHECK_EQ(messages == 0, on_eventide());
    finish();
}
