// The results of seeded random calls, and what the callbacks hear of them.
// test-backends: epoll
#include "random_calls.h"

/* What one callback heard during one call. It is summed, as the reference reports some calls in pieces. */
static struct listener {
    int rank;
    struct evbuffer_cb_info sum;
} listeners[3];
static int ranks;

static void listen_to(struct evbuffer *buffer, const struct evbuffer_cb_info *info, void *arg) {
    struct listener *listener = arg;
    REQUIRE_EQ(info->orig_size + info->n_added - info->n_deleted, evbuffer_get_length(buffer));
    if (!listener->rank)
        *listener = (struct listener){++ranks, {info->orig_size, 0, 0}};
    listener->sum.n_added += info->n_added;
    listener->sum.n_deleted += info->n_deleted;
}

TEST(random_calls_give_the_same_results_and_callbacks) {
    like_reference = true;
    start_random_calls(7);
    for (int i = 0; i < 3; i++)
        evbuffer_add_cb(pairs[i % 2].buffer, listen_to, &listeners[i]);
    for (int call = 0; call < 5000; call++) {
        printf("%d: %ld", call, random_call());
        for (struct listener *each = listeners; each < listeners + 3; each++)
            printf(", #%d %zu +%zu -%zu", each->rank, each->sum.orig_size, each->sum.n_added, each->sum.n_deleted);
        puts("");
        memset(listeners, ranks = 0, sizeof listeners);
    }
    end_random_calls();
}
