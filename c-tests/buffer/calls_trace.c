// The results of seeded random calls, and what the callbacks hear of them.
// test-backends: epoll
#include "random_calls.h"

static void print_change(struct evbuffer *buffer, const struct evbuffer_cb_info *info, void *name) {
    printf("  %s: %zu +%zu -%zu = %zu\n", (char *)name, info->orig_size, info->n_added, info->n_deleted,
           evbuffer_get_length(buffer));
}

TEST(random_calls_give_the_same_results_and_callbacks) {
    start_random_calls(7);
    evbuffer_add_cb(pairs[0].buffer, print_change, "first");
    evbuffer_add_cb(pairs[0].buffer, print_change, "first again");
    evbuffer_add_cb(pairs[1].buffer, print_change, "second");
    for (int call = 0; call < 5000; call++)
        printf("%d: %ld\n", call, random_call(false));
    end_random_calls();
}
