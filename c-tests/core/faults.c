/* The core under failed allocations and failed system calls. */
#include "faults.h"
#include "core.h"

#include <event2/thread.h>

static int flags;
static bool with_locks, with_debugging;

/* Checks a call that may fail only once a fault was injected. */
#define TRIED(worked) ((worked) ? true : (CHECK(allocation_failed() || !fault_is_harmless()), false))

static bool make_base(void) {
    event_set_log_callback(keep_log);
    if (with_debugging)
        event_enable_debug_mode();
    if (with_locks && !TRIED(evthread_use_pthreads() == 0))
        return false;
    struct event_config *config = event_config_new();
    if (!TRIED(config))
        return false;
    TRIED(event_config_avoid_method(config, "kqueue") == 0);
    event_config_set_flag(config, flags);
    base = event_base_new_with_config(config);
    event_config_free(config);
    return TRIED(base);
}

static int expected, calls;

/* Adds `ev`, and checks that a failure changes nothing. */
static bool try_to_add(struct event *ev, const struct timeval *delay) {
    int pending = event_pending(ev, ANY, NULL);
    int count = event_base_get_num_events(base, EVENT_BASE_COUNT_ADDED);
    if (TRIED(event_add(ev, delay) == 0))
        return true;
    CHECK_EQ(event_pending(ev, ANY, NULL), pending);
    CHECK_EQ(event_base_get_num_events(base, EVENT_BASE_COUNT_ADDED), count);
    return false;
}

static void count_finalizer(UNUSED struct event *ev, UNUSED void *unused) {
    calls++;
}

static void add_timers(void) {
    static struct event timers[70];
    int priorities = TRIED(event_base_priority_init(base, 3) == 0) ? 3 : 1;
    CHECK_EQ(event_base_get_npriorities(base), priorities);
    const struct timeval *common = event_base_init_common_timeout(base, MS(1));
    for (size_t i = 0; i < COUNT(timers); i++) {
        if (!TRIED(evtimer_assign(&timers[i], base, count_calls, &calls) == 0))
            continue;
        bool far = try_to_add(&timers[i], MS(1 << i % 24));
        if (try_to_add(&timers[i], i % 2 && TRIED(common) ? common : MS(0)))
            expected++;
        else if (far)
            event_del(&timers[i]);
    }
    expected += TRIED(event_base_once(base, -1, EV_TIMEOUT, count_calls, &calls, MS(1)) == 0);
    struct event *ev = evtimer_new(base, count_calls, &calls);
    if (TRIED(ev))
        expected += event_free_finalize(0, ev, count_finalizer) == 0;
}

static void add_input(int fd) {
    static struct event events[3];
    static const short kinds[] = {EV_READ, EV_WRITE, EV_SIGNAL};
    for (size_t i = 0; i < COUNT(events); i++) {
        int subject = kinds[i] == EV_SIGNAL ? SIGUSR1 : fd;
        /* Under the changelist the kernel's refusal comes late, and only the timeout is left. */
        if (TRIED(event_assign(&events[i], base, subject, kinds[i], count_calls, &calls) == 0))
            expected += try_to_add(&events[i], kinds[i] == EV_SIGNAL ? NULL : MS(50));
    }
    expected += TRIED(event_base_once(base, fd, EV_READ, count_calls, &calls, MS(50)) == 0);
    raise(SIGUSR1);
}

static void use_everything(void) {
    int fds[2];
    signal(SIGUSR1, SIG_IGN);
    if (!make_base())
        return;
    socket_pair(fds);
    write_text(fds[1], "x");
    CHECK_EQ(dup2(fds[0], 200), 200);
    add_timers();
    add_input(200);
    /* A loop that could not poll has lost nothing, and can be run again. */
    if (!TRIED(event_base_dispatch(base) == 1))
        run_until_empty();
    CHECK_EQ(calls, expected);
    free_base();
    close(200);
    close(fds[0]);
    close(fds[1]);
}

static void reinit(void) {
    int fds[2];
    signal(SIGUSR1, SIG_IGN);
    if (!make_base())
        return;
    socket_pair(fds);
    write_text(fds[1], "x");
    add_input(fds[0]);
    if (TRIED(event_reinit(base) == 0) || event_reinit(base) == 0) {
        raise(SIGUSR1);
        if (!TRIED(event_base_dispatch(base) == 1))
            run_until_empty();
        CHECK_GE(calls, expected);
    }
    free_base();
    close(fds[0]);
    close(fds[1]);
}

static void use_every_option(void) {
    flags = EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST | EVENT_BASE_FLAG_PRECISE_TIMER;
    with_locks = true;
}

TEST(a_failed_allocation_fails_one_call_and_loses_nothing) {
    sweep_allocations(use_everything);
    sweep_allocations(reinit);
    use_every_option();
    sweep_allocations(use_everything);
}

TEST(what_was_added_fires_even_when_memory_has_run_out) {
    sweep_exhaustion(use_everything);
    use_every_option();
    sweep_exhaustion(use_everything);
}

TEST(debug_mode_survives_failed_allocations) {
    with_debugging = true;
    sweep_allocations(use_everything);
}

TEST(a_failed_system_call_fails_one_call_and_loses_nothing) {
    sweep_system_calls(use_everything);
    use_every_option();
    sweep_system_calls(use_everything);
}

TEST(reinit_can_be_tried_again_after_a_failed_system_call) {
    sweep_system_calls(reinit);
    use_every_option();
    sweep_system_calls(reinit);
}
