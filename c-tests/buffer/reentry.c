// Callbacks, cleanup functions and allocation hooks that call back in.
// test-backends: epoll
#include "allocations.h"
#include "buffers.h"

enum { BUFFERS = 3, CALLBACKS = 4 };

static struct evbuffer *buffers[BUFFERS];
static struct evbuffer_cb_entry *entries[BUFFERS][CALLBACKS];
static int depth, references, cleanups;
static bool stopping, frees_buffers = true;

static void act(void);

static void on_change(struct evbuffer *buffer UNUSED, const struct evbuffer_cb_info *info, void *arg UNUSED) {
    CHECK(info->n_added || info->n_deleted);
    CHECK_LT(info->orig_size, 1 << 30);
    act();
}

static void on_cleanup(const void *data UNUSED, size_t length UNUSED, void *arg UNUSED) {
    cleanups++;
    act();
}

/* Every buffer only ever holds this letter, so any other shows freed or foreign memory. */
static char letters[3000];

static void check_letters(struct evbuffer *buffer) {
    char copied[sizeof letters];
    ev_ssize_t count = evbuffer_copyout(buffer, copied, sizeof copied);
    if (count > 0)
        CHECK_MEM(copied, letters, count);
}

static void act(void) {
    unsigned which = rng_below(BUFFERS), size = rng_below(rng_below(2) ? 50 : sizeof letters);
    struct evbuffer *buffer = buffers[which], *other = buffers[rng_below(BUFFERS)];
    struct evbuffer_cb_entry **entry = &entries[which][rng_below(CALLBACKS)];
    if (stopping || depth > 2 || !buffer || !other)
        return;
    depth++;
    switch (rng_below(14)) {
    case 0: evbuffer_add(buffer, letters, size); break;
    case 1: evbuffer_prepend(buffer, letters, size); break;
    case 2: evbuffer_add_printf(buffer, "%.*s", (int)size, letters); break;
    case 3:
    case 4:
        if (evbuffer_add_reference(buffer, letters, size, on_cleanup, NULL) == 0)
            references++;
        break;
    case 5: evbuffer_drain(buffer, 3 * size); break;
    case 6: evbuffer_pullup(buffer, size); break;
    case 7: evbuffer_add_buffer(buffer, other); break;
    case 8: evbuffer_remove_buffer(buffer, other, size); break;
    case 9:
        if (evbuffer_get_length(other) < 10000)
            evbuffer_add_buffer_reference(buffer, other);
        break;
    case 10:
        if (evbuffer_remove_cb_entry(buffer, *entry) != 0)
            *entry = evbuffer_add_cb(buffer, on_change, NULL);
        break;
    case 11:
        if (frees_buffers && !rng_below(4)) {
            buffers[which] = evbuffer_new();
            evbuffer_free(buffer);
        }
        break;
    default: check_letters(buffer);
    }
    depth--;
}

static void run(void) {
    memset(letters, 'x', sizeof letters);
    for (int i = 0; i < BUFFERS; i++)
        buffers[i] = evbuffer_new();
    for (int step = 0; step < (under_valgrind() ? 3000 : 40000); step++)
        act();
    stopping = true;
    for (int i = 0; i < BUFFERS; i++) {
        check_letters(buffers[i]);
        evbuffer_free(buffers[i]);
    }
    CHECK_GT(references, 100);
    CHECK_EQ(cleanups, references);
    CHECK_EQ(live_blocks(), 0);
}

TEST(callbacks_and_cleanups_may_do_anything) {
    DIFFERS("they may even free the buffer and remove other callbacks");
    track_allocations();
    run();
}

TEST(allocation_hooks_may_use_the_buffer_that_is_allocating) {
    DIFFERS("such a call fails if the buffer is in mid-change");
    meddle_in_allocations(act, 1);
    frees_buffers = false;
    run();
}
