// Seeded random calls against a plain byte vector.
// test-backends: epoll
#include "random_calls.h"

static void run(void) {
    for (int seed = 1; seed <= (under_valgrind() ? 2 : 20); seed++) {
        start_random_calls(seed);
        for (int call = 0; call < 2000; call++)
            CHECK_GE(random_call(), 0);
        end_random_calls();
    }
}

TEST(buffers_hold_what_a_vector_would) {
    like_reference = true;
    run();
}

TEST(buffers_that_refer_to_each_other_hold_what_a_vector_would) {
    DIFFERS("buffers that refer to each other are freed");
    run();
}
