/* Callbacks and hooks that free, re-add, break and call back in, in seeded random order. */
#include "allocations.h"
#include "core.h"

#include <event2/thread.h>
#include <fcntl.h>

enum { SLOTS = 16, BUDGET = 1500 };

/* `finalizing` events belong to the library until their finalizer has run. */
static struct slot {
    struct event *ev;
    bool finalizing;
} slots[SLOTS];
static int fds[2], budget, onces, callbacks;

static void meddle(struct slot *self);

static void called(UNUSED int fd, UNUSED short what, void *argument) {
    struct slot *slot = argument;
    CHECK(slot->ev && !slot->finalizing);
    CHECK_EQ(event_base_get_running_event(base), slot->ev);
    callbacks++;
    meddle(slot);
}

static void called_once(UNUSED int fd, UNUSED short what, UNUSED void *unused) {
    onces--;
    meddle(NULL);
}

static void finalized(struct event *ev, void *argument) {
    struct slot *slot = argument;
    CHECK(slot->ev == ev && slot->finalizing);
    *slot = (struct slot){0};
    meddle(NULL);
}

static void create(struct slot *slot) {
    static const short kinds[] = {0, EV_READ, EV_WRITE, EV_SIGNAL};
    short what = kinds[rng_below(COUNT(kinds))];
    int fd = what == EV_SIGNAL ? SIGUSR1 : what ? fds[0] : -1;
    slot->ev = event_new(base, fd, what | (rng_below(2) ? EV_PERSIST : 0), called, slot);
    event_priority_set(slot->ev, (int)rng_below(3));
    added(slot->ev, MS(rng_below(2)));
}

static int count_event(UNUSED const struct event_base *of, UNUSED const struct event *ev, void *n) {
    ++*(int *)n;
    return 0;
}

static void change(struct slot *slot) {
    switch (rng_below(7)) {
    case 0: event_free(slot->ev); slot->ev = NULL; break;
    case 1: slot->finalizing = event_free_finalize(0, slot->ev, finalized) == 0; break;
    case 2: CHECK_EQ(event_del(slot->ev), 0); break;
    case 3: added(slot->ev, MS(rng_below(2))); break;
    case 4: added(slot->ev, event_base_init_common_timeout(base, MS(1))); break;
    case 5: event_remove_timer(slot->ev); break;
    default: event_active(slot->ev, EV_READ, (short)(1 + rng_below(3)));
    }
}

static void disturb_the_base(void) {
    switch (rng_below(7)) {
    case 0: event_base_loopbreak(base); break;
    case 1: event_base_loopcontinue(base); break;
    case 2: event_base_loopexit(base, NULL); break;
    case 3: onces += event_base_once(base, fds[0], EV_WRITE, called_once, NULL, NULL) == 0; break;
    case 4: raise(SIGUSR1); break;
    case 5: event_base_active_by_fd(base, fds[0], EV_READ); break;
    default: CHECK_EQ(event_base_foreach_event(base, count_event, &(int){0}), 0);
    }
}

static void meddle(struct slot *self) {
    for (unsigned turns = rng_below(4); turns > 0 && budget > 0; turns--, budget--) {
        struct slot *slot = self && rng_below(2) ? self : &slots[rng_below(SLOTS)];
        if (rng_below(5) == 0)
            disturb_the_base();
        else if (!slot->ev)
            create(slot);
        else if (!slot->finalizing)
            change(slot);
    }
    if (budget == 0)
        event_base_loopbreak(base);
}

static void play(uint64_t seed, void (*between_loops)(void)) {
    signal(SIGUSR1, SIG_IGN);
    rng_seed(seed);
    start();
    event_base_priority_init(base, 3);
    socket_pair(fds);
    write_text(fds[1], "x");
    for (budget = BUDGET, callbacks = 0; budget > 0; step()) {
        meddle(NULL);
        if (between_loops)
            between_loops();
    }
    for (int i = 0; i < SLOTS; i++)
        if (slots[i].ev && !slots[i].finalizing) {
            event_free(slots[i].ev);
            slots[i].ev = NULL;
        }
    while (event_base_dispatch(base) != 1) {
    }
    for (int i = 0; i < SLOTS; i++)
        CHECK(!slots[i].ev);
    CHECK_EQ(onces, 0);
    CHECK_GT(callbacks, 50);
    free_base();
}

static void check_nothing_is_left(void) {
    libevent_global_shutdown();
    CHECK_EQ(live_blocks(), 0);
}

TEST(callbacks_may_do_anything_to_themselves_and_their_neighbours) {
    DIFFERS("the reference can crash on such sequences");
    track_allocations();
    for (uint64_t seed = 1; seed <= 5; seed++)
        play(seed, NULL);
    check_nothing_is_left();
}

TEST(callbacks_may_do_anything_with_checked_locks_and_in_debug_mode) {
    DIFFERS("the reference can crash on such sequences");
    track_allocations();
    event_enable_debug_mode();
    evthread_use_pthreads();
    evthread_enable_lock_debugging();
    play(6, NULL);
    check_nothing_is_left();
}

static void meddle_from_the_log(UNUSED int severity, UNUSED const char *message) {
    log_count++;
    meddle(NULL);
}

static void provoke_warnings(void) {
    static int file;
    struct event ev;
    if (!file)
        file = open(temp_file("x", 1), O_RDONLY);
    event_assign(&ev, base, file, EV_READ, note, "file");
    event_add(&ev, MS(1));
    event_del(&ev);
    evsignal_assign(&ev, base, SIGKILL, note, "kill");
    CHECK_EQ(event_add(&ev, MS(1)), -1);
}

TEST(the_log_hook_may_call_back_in) {
    DIFFERS("the reference hangs");
    track_allocations();
    evthread_use_pthreads();
    event_set_log_callback(meddle_from_the_log);
    play(7, provoke_warnings);
    CHECK_GT(log_count, 5);
    check_nothing_is_left();
}

/* An allocator that keeps a timer on the base, as one that trims its caches later might. */
static struct event trim;
static bool in_hook;

static void use_the_base(void) {
    if (!base || in_hook || budget <= 0)
        return;
    in_hook = true;
    if (!event_initialized(&trim))
        evtimer_assign(&trim, base, count_calls, &log_count);
    event_base_get_num_events(base, EVENT_BASE_COUNT_ADDED);
    allocation_count() % 3 ? event_add(&trim, MS(0)) : event_del(&trim);
    in_hook = false;
}

TEST(the_memory_hooks_may_call_back_in) {
    DIFFERS("the reference does not promise this");
    meddle_in_allocations(use_the_base, 1);
    play(8, NULL);
    CHECK_GT(log_count, 0);
    check_nothing_is_left();
}

TEST(the_memory_hooks_may_also_with_checked_locks_and_in_debug_mode) {
    DIFFERS("the reference does not promise this");
    meddle_in_allocations(use_the_base, 1);
    event_enable_debug_mode();
    evthread_use_pthreads();
    evthread_enable_lock_debugging();
    play(9, NULL);
    CHECK_GT(log_count, 0);
    check_nothing_is_left();
}

enum { LOW = 100, HIGH = 400 };
static struct event writers[HIGH + 1];
static int allocations_to_go;

static void watch_a_duplicate(int fd) {
    CHECK_EQ(dup2(fds[0], fd), fd);
    event_assign(&writers[fd], base, fd, EV_WRITE, count_calls, &callbacks);
    added(&writers[fd], NULL);
}

static void *malloc_that_watches_a_high_number(size_t size) {
    if (--allocations_to_go == 0)
        watch_a_duplicate(HIGH);
    return tracked_malloc(size);
}

TEST(room_that_a_memory_hook_made_outlasts_the_call_that_it_interrupted) {
    DIFFERS("the reference does not promise this");
    event_set_mem_functions(malloc_that_watches_a_high_number, tracked_realloc, tracked_free);
    socket_pair(fds);
    for (int nth = 1; allocations_to_go <= 0; nth++) {
        start_with_flags(EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST);
        allocations_to_go = nth;
        callbacks = 0;
        for (int fd = LOW; fd < HIGH; fd++)
            watch_a_duplicate(fd);
        run_until_empty();
        CHECK_EQ(callbacks, HIGH - LOW + (allocations_to_go <= 0));
        free_base();
    }
}

static void finalize_the_next(UNUSED struct event *ev, void *next) {
    jot_word("finalized");
    if (next)
        event_free_finalize(0, next, finalize_the_next);
}

TEST(a_finalizer_run_by_freeing_the_base_may_finalize_more) {
    track_allocations();
    start();
    struct event *last = added(evtimer_new(base, note, NULL), MS(HOUR));
    event_free_finalize(0, evtimer_new(base, note, last), finalize_the_next);
    free_base();
    CHECK_JOURNAL("finalized finalized");
    check_nothing_is_left();
}
