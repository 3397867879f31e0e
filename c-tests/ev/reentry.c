/* Callbacks and hooks that free and make watchers in seeded random order, call back in, or never return. */
#include "faults.h"
#include "support.h"

#include <setjmp.h>

enum kind { IO, TIMER, PERIODIC, SIGNAL, CHILD, STAT, IDLE, PREPARE, CHECK_, FORK, ASYNC, EMBED, KINDS };
enum { SLOTS = 3 * KINDS };

static struct ev_loop *loop, *inner[3];
static union ev_any_watcher *slots[SLOTS];
static int fds[2], budget, calls[KINDS];
static jmp_buf escape;
static bool may_jump;
static void (*each_round)(void);

static void discard(int slot) {
    union ev_any_watcher *w = slots[slot];
    if (!w) return;
    switch (slot % KINDS) {
    case IO: ev_io_stop(loop, &w->io); break;
    case TIMER: ev_timer_stop(loop, &w->timer); break;
    case PERIODIC: ev_periodic_stop(loop, &w->periodic); break;
    case SIGNAL: ev_signal_stop(loop, &w->signal); break;
    case CHILD: ev_child_stop(loop, &w->child); break;
    case STAT: ev_stat_stop(loop, &w->stat); break;
    case IDLE: ev_idle_stop(loop, &w->idle); break;
    case PREPARE: ev_prepare_stop(loop, &w->prepare); break;
    case CHECK_: ev_check_stop(loop, &w->check); break;
    case FORK: ev_fork_stop(loop, &w->fork); break;
    case ASYNC: ev_async_stop(loop, &w->async); break;
    case EMBED: ev_embed_stop(loop, &w->embed); break;
    }
    memset(w, 0, sizeof *w);
    __asm__ volatile("" : : "r"(w) : "memory");
    free(w);
    slots[slot] = NULL;
}

static void called(struct ev_loop *same, ev_watcher *w, int revents);

static void create(int slot) {
    discard(slot);
    union ev_any_watcher *w = slots[slot] = malloc(sizeof *w);
    ev_init(&w->w, called);
    ev_set_priority(w, (int)rng_below(5) - 2);
    w->w.data = &slots[slot];
    switch (slot % KINDS) {
    case IO:
        ev_io_set(&w->io, fds[slot % 2], 1 + rng_below(3));
        ev_io_start(loop, &w->io);
        break;
    case TIMER:
        ev_timer_set(&w->timer, -1., rng_below(2) * 1e-6);
        ev_timer_start(loop, &w->timer);
        break;
    case PERIODIC:
        ev_periodic_set(&w->periodic, 0., rng_below(2) * 1e-3, 0);
        ev_periodic_start(loop, &w->periodic);
        break;
    case SIGNAL:
        ev_signal_set(&w->signal, SIGUSR1);
        ev_signal_start(loop, &w->signal);
        raise(SIGUSR1);
        break;
    case CHILD:
        ev_child_set(&w->child, 0, 0);
        ev_child_start(loop, &w->child);
        ev_feed_event(loop, w, EV_CHILD);
        break;
    case STAT:
        ev_stat_set(&w->stat, temp_dir(), 0.);
        ev_stat_start(loop, &w->stat);
        chmod(temp_dir(), 0700 + rng_below(64));
        break;
    case IDLE: ev_idle_start(loop, &w->idle); break;
    case PREPARE: ev_prepare_start(loop, &w->prepare); break;
    case CHECK_: ev_check_start(loop, &w->check); break;
    case FORK: ev_fork_start(loop, &w->fork); break;
    case ASYNC:
        ev_async_start(loop, &w->async);
        ev_async_send(loop, &w->async);
        break;
    case EMBED:
        ev_embed_set(&w->embed, inner[slot / KINDS]);
        ev_embed_start(loop, &w->embed);
        ev_feed_event(loop, w, EV_EMBED);
        break;
    }
}

static void called(UNUSED struct ev_loop *same, ev_watcher *w, int revents) {
    CHECK(!(revents & EV_ERROR));
    int slot = (int)((union ev_any_watcher **)w->data - slots), kind = slot % KINDS;
    CHECK_EQ(slots[slot], w);
    calls[kind]++;
    for (unsigned n = rng_below(4); n && budget > 0; n--, budget--) {
        int other = (int)rng_below(SLOTS);
        switch (rng_below(9)) {
        case 0: discard(slot); break;
        case 1: discard(other); break;
        case 2: create(slot); break;
        case 3: ev_break(loop, (int)rng_below(3)); break;
        case 4: ev_invoke_pending(loop); break;
        case 5:
            if (kind != PREPARE && kind != CHECK_ && kind != FORK) ev_run(loop, EVRUN_NOWAIT);
            break;
        case 6:
            if (may_jump) longjmp(escape, 1);
            break;
        default: create(other);
        }
    }
}

static void set_up(void) {
    for (size_t i = 0; i < COUNT(inner); i++) inner[i] = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV);
    readable_pair(fds);
}

static void churn(void) {
    loop = EV_DEFAULT;
    set_up();
    for (volatile int round = 0; round < 300; round++) {
        budget = 25;
        create((int)rng_below(SLOTS));
        if (each_round) each_round();
        if (round % 10 == 9) ev_loop_fork(loop);
        if (!setjmp(escape)) ev_run(loop, EVRUN_NOWAIT);
        ev_verify(loop);
    }
    budget = 0;
    for (int slot = 0; slot < SLOTS; slot++) discard(slot);
    for (int kind = 0; kind < KINDS; kind++) CHECK_GT(calls[kind], 0);
    CHECK_EQ(ev_run(loop, 0), 0);
    for (size_t i = 0; i < COUNT(inner); i++) finish(inner[i]);
    finish(loop);
}

static void meddle(void) {
    for (unsigned n = rng_below(3); n && budget > 0; n--, budget--)
        (rng_below(2) ? create : discard)((int)rng_below(SLOTS));
}

static int hooks_called[4];

static void meddle_once(UNUSED int revents, UNUSED void *unused) {
    hooks_called[0]++;
    meddle();
}

static void meddle_around_the_callbacks(UNUSED struct ev_loop *same) {
    hooks_called[1]++;
    meddle();
    ev_invoke_pending(loop);
}

static void meddle_around_the_poll(UNUSED struct ev_loop *same) {
    hooks_called[2]++;
    meddle();
}

static void meddle_after_an_error(UNUSED const char *message) {
    hooks_called[3]++;
    meddle();
}

static void provoke_the_hooks(void) {
    ev_set_syserr_cb(meddle_after_an_error);
    ev_set_invoke_pending_cb(loop, meddle_around_the_callbacks);
    ev_set_loop_release_cb(loop, meddle_around_the_poll, meddle_around_the_poll);
    ev_once(loop, fds[0], EV_READ, 0., meddle_once, NULL);
    if (!rng_below(8)) fail_calls(poll_call(), EINVAL, 1);
}

TEST(hooks_and_once_callbacks_may_call_back_in) {
    DIFFERS("the reference does not promise this");
    each_round = provoke_the_hooks;
    churn();
    for (size_t i = 0; i < COUNT(hooks_called); i++) CHECK_GT(hooks_called[i], 0);
}

static void clean_up(UNUSED struct ev_loop *same, ev_cleanup *w, UNUSED int revents) {
    ev_cleanup *other = w->data;
    jot_word("cleanup");
    for (int slot = 0; slot < SLOTS; slot++) create(slot), discard(slot);
    ev_cleanup_stop(loop, other);
    ev_cleanup_stop(loop, w);
    free(other);
    free(w);
}

TEST(a_cleanup_callback_may_use_the_loop_and_free_the_next_one) {
    ev_cleanup *pair[] = {malloc(sizeof(ev_cleanup)), malloc(sizeof(ev_cleanup))};
    loop = EV_DEFAULT;
    set_up();
    for (int slot = 0; slot < KINDS; slot++) create(slot);
    for (int i = 0; i < 2; i++) {
        ev_cleanup_init(pair[i], clean_up);
        pair[i]->data = pair[1 - i];
        ev_cleanup_start(loop, pair[i]);
    }
    finish(loop);
    CHECK_JOURNAL("cleanup");
    for (size_t i = 0; i < COUNT(inner); i++) finish(inner[i]);
}

static int allocations_to_go, hooks_kind;

static void *allocate_and_start_a_watcher(void *block, long size) {
    if (--allocations_to_go == 0) create(KINDS + hooks_kind);
    if (size) return tracked_realloc(block, (size_t)size);
    tracked_free(block);
    return NULL;
}

TEST(the_allocator_may_start_a_watcher_while_another_starts) {
    DIFFERS("the reference does not promise this");
    ev_set_allocator(allocate_and_start_a_watcher);
    set_up();
    for (hooks_kind = 0; hooks_kind < KINDS; hooks_kind++)
        for (int nth = 1, reached = hooks_kind != CHILD; reached; nth++) {
            int before = open_descriptors(), filler[64];
            loop = new_loop();
            /* The descriptors that the loop opens now lie past the end of its table. */
            for (size_t i = 0; i < COUNT(filler); i++) filler[i] = dup(fds[0]);
            allocations_to_go = nth;
            create(hooks_kind);
            reached = allocations_to_go <= 0;
            allocations_to_go = 0;
            step(loop);
            ev_verify(loop);
            discard(hooks_kind);
            discard(KINDS + hooks_kind);
            CHECK_EQ(ev_run(loop, 0), 0);
            finish(loop);
            for (size_t i = 0; i < COUNT(filler); i++) close(filler[i]);
            CHECK_EQ(open_descriptors(), before);
        }
    for (size_t i = 0; i < COUNT(inner); i++) finish(inner[i]);
    CHECK_EQ(live_blocks(), 0);
}

static ev_signal from_the_allocator;

static void *allocate_and_watch_a_signal(void *block, long size) {
    if (allocations_to_go-- == 1) watch_signal(loop, &from_the_allocator, "usr2", SIGUSR2);
    return size ? realloc(block, (size_t)size) : (free(block), NULL);
}

TEST(a_signal_that_the_allocator_began_to_watch_stays_watched) {
    DIFFERS("the reference does not promise this");
    ev_signal usr1;
    loop = new_loop();
    ev_set_allocator(allocate_and_watch_a_signal);
    allocations_to_go = 1;
    watch_signal(loop, &usr1, "usr1", SIGUSR1);
    raise(SIGUSR1);
    raise(SIGUSR2);
    step(loop);
    CHECK_JOURNAL("usr1 usr2");
    finish(loop);
}

TEST(callbacks_free_themselves_and_each_other) { churn(); }

TEST(callbacks_also_leave_by_longjmp) {
    LEAKS("a call of ev_run that never returned still holds the emptied loop");
    may_jump = true;
    churn();
}

static void jump(UNUSED struct ev_loop *same, UNUSED ev_timer *w, UNUSED int revents) {
    longjmp(escape, 1);
}

TEST(a_longjmp_keeps_the_depth_and_the_other_pending_events) {
    static ev_timer first, second;
    LEAKS("a call of ev_run that never returned still holds the emptied loop");
    int before = open_descriptors();
    loop = new_loop();
    ev_timer_init(&first, jump, -2., 0.);
    ev_timer_start(loop, &first);
    start_timer(loop, &second, "second", -1., 0.);
    if (!setjmp(escape)) ev_run(loop, 0);
    CHECK_EQ(ev_depth(loop), 1);
    CHECK(ev_is_pending(&second));
    ev_run(loop, 0);
    CHECK_JOURNAL("second");
    finish(loop);
    CHECK_EQ(open_descriptors(), before);
}

static void destroy(struct ev_loop *same, UNUSED ev_watcher *w, UNUSED int revents) {
    jot_word("destroy");
    ev_loop_destroy(same);
}

TEST(a_callback_of_any_phase_may_destroy_its_loop) {
    DIFFERS("the reference goes on in the freed loop");
    for (int phase = 0; phase < 5; phase++) {
        union ev_any_watcher w;
        ev_timer far;
        ev_idle later;
        loop = new_loop();
        start_timer(loop, &far, "far", 1000., 0.);
        ev_init(&w.w, destroy);
        ev_timer_set(&w.timer, -1., 0.);
        ev_loop_fork(loop);
        if (phase == 0) ev_feed_event(loop, NAMED(&later, "later"), 0), ev_feed_event(loop, &w, 0);
        if (phase == 1) ev_fork_start(loop, &w.fork);
        if (phase == 2) ev_prepare_start(loop, &w.prepare);
        if (phase == 3) ev_timer_start(loop, &w.timer);
        if (phase == 4) ev_cleanup_start(loop, &w.cleanup), ev_loop_destroy(loop);
        else CHECK_EQ(ev_run(loop, 0), 0);
        CHECK_JOURNAL("destroy");
    }
}
