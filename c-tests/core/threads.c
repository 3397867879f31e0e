// test-libs: -levent_core
#include "allocations.h"
#include "core.h"

#include <event2/thread.h>
#include <pthread.h>
#include <semaphore.h>

static pthread_t looper;
static sem_t entered, released;
static int loop_result;

static void start_locked(void) {
    REQUIRE_EQ(evthread_use_pthreads(), 0);
    start();
}

static void await(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0)
        CHECK_EQ(errno, EINTR);
}

static void announce(UNUSED int fd, UNUSED short what, UNUSED void *unused) {
    sem_post(&entered);
}

static void *loop(void *flags) {
    loop_result = event_base_loop(base, (int)(intptr_t)flags);
    return NULL;
}

/* Runs the loop in another thread, and gives it time to fall asleep. */
static void loop_elsewhere(int flags) {
    sem_init(&entered, 0, 0);
    sem_init(&released, 0, 0);
    activated(calling(announce, NULL, -1, 0));
    CHECK_EQ(pthread_create(&looper, NULL, loop, (void *)(intptr_t)flags), 0);
    await(&entered);
    sleep_ms(20);
}

static int join_loop(void) {
    CHECK_EQ(pthread_join(looper, NULL), 0);
    return loop_result;
}

static void stop_loop(void) {
    CHECK_EQ(event_base_loopexit(base, NULL), 0);
    CHECK_EQ(join_loop(), 0);
}

static void wake_in_every_way(void) {
    added(timer("never"), MS(HOUR));
    loop_elsewhere(0);
    activated(calling(announce, NULL, -1, 0));
    await(&entered);
    added(calling(announce, NULL, -1, 0), MS(5));
    await(&entered);
    added(added(calling(announce, NULL, -1, 0), MS(2 * HOUR)), MS(5));
    await(&entered);
    added(calling(announce, NULL, readable_socket(), EV_READ), NULL);
    await(&entered);
    added(calling(announce, NULL, SIGUSR1, EV_SIGNAL), NULL);
    raise(SIGUSR1);
    await(&entered);
    CHECK_EQ(event_base_once(base, -1, EV_TIMEOUT, announce, NULL, NULL), 0);
    await(&entered);
    CHECK_EQ(event_base_loopbreak(base), 0);
    CHECK_EQ(join_loop(), 0);
    CHECK_JOURNAL("");
}

TEST(another_thread_wakes_a_sleeping_loop) {
    start_locked();
    CHECK_EQ(evthread_make_base_notifiable(base), 0);
    CHECK_EQ(evthread_make_base_notifiable(NULL), -1);
    wake_in_every_way();
}

TEST(another_thread_wakes_a_loop_that_has_a_changelist_and_a_precise_timer) {
    evthread_use_pthreads();
    start_with_flags(EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST | EVENT_BASE_FLAG_PRECISE_TIMER);
    wake_in_every_way();
}

TEST(lock_debugging_finds_no_fault_in_ordinary_use) {
    track_allocations();
    evthread_use_pthreads();
    evthread_enable_lock_debugging();
    start();
    wake_in_every_way();
    free_base();
    libevent_global_shutdown();
    CHECK_EQ(live_blocks(), 0);
}

static void *activate_while_cancelled(void *ev) {
    pthread_cancel(pthread_self());
    activated(ev);
    pthread_testcancel();
    return NULL;
}

TEST(a_thread_that_is_being_cancelled_still_wakes_the_loop) {
    DIFFERS("the reference ends the thread with the base locked");
    pthread_t thread;
    void *result;
    start_locked();
    struct event *ev = calling(announce, NULL, -1, 0);
    loop_elsewhere(EVLOOP_NO_EXIT_ON_EMPTY);
    CHECK_EQ(pthread_create(&thread, NULL, activate_while_cancelled, ev), 0);
    CHECK_EQ(pthread_join(thread, &result), 0);
    CHECK(result == PTHREAD_CANCELED);
    await(&entered);
    stop_loop();
}

TEST(deleting_the_last_descriptor_event_ends_a_sleeping_loop) {
    start_locked();
    struct event *ev = added(named("a", quiet_socket(), EV_READ), NULL);
    loop_elsewhere(0);
    event_del(ev);
    CHECK_EQ(join_loop(), 1);
}

TEST(a_sleeping_loop_outlasts_its_only_timer_being_deleted_and_added_again) {
    start_locked();
    struct event *ev = added(timer("a"), MS(HOUR));
    loop_elsewhere(0);
    sleep_ms(30);
    event_del(ev);
    sleep_ms(30);
    added(ev, MS(1));
    CHECK_EQ(join_loop(), 1);
    CHECK_JOURNAL("a:T");
}

static int slow_calls;

static void take_a_while(UNUSED int fd, UNUSED short what, UNUSED void *unused) {
    sem_post(&entered);
    sleep_ms(30);
    slow_calls++;
}

TEST(deleting_or_freeing_waits_for_the_running_callback) {
    start_locked();
    loop_elsewhere(EVLOOP_NO_EXIT_ON_EMPTY);
    struct event *ev = activated(evtimer_new(base, take_a_while, NULL));
    await(&entered);
    CHECK_EQ(event_del(ev), 0);
    CHECK_EQ(slow_calls, 1);
    activated(ev);
    await(&entered);
    event_free(ev);
    CHECK_EQ(slow_calls, 2);
    ev = activated(calling(take_a_while, NULL, -1, EV_FINALIZE));
    await(&entered);
    CHECK_EQ(event_del_block(ev), 0);
    CHECK_EQ(slow_calls, 3);
    stop_loop();
}

static void wait_for_release(UNUSED int fd, UNUSED short what, UNUSED void *unused) {
    sem_post(&entered);
    await(&released);
    jot_word("returned");
}

static void finalized(UNUSED struct event *ev, UNUSED void *unused) {
    jot_word("finalized");
    sem_post(&entered);
}

TEST(the_calls_that_promise_not_to_wait_do_not) {
    start_locked();
    loop_elsewhere(EVLOOP_NO_EXIT_ON_EMPTY);
    struct event *ev = activated(calling(wait_for_release, NULL, -1, 0));
    await(&entered);
    CHECK_EQ(event_del_noblock(ev), 0);
    CHECK_EQ(event_del(added(timer("other"), MS(HOUR))), 0);
    sem_post(&released);
    ev = activated(event_new(base, -1, EV_FINALIZE, wait_for_release, NULL));
    await(&entered);
    CHECK_EQ(event_del(ev), 0);
    CHECK_EQ(event_free_finalize(0, ev, finalized), 0);
    sem_post(&released);
    await(&entered);
    stop_loop();
    CHECK_JOURNAL("returned returned finalized");
}

enum { WORKERS = 4, ROUNDS = 300 };
static int finalizers;

static void count_finalizer(UNUSED struct event *ev, void *calls) {
    free(calls);
    finalizers++;
}

static void *churn(void *seed) {
    unsigned state = (unsigned)(uintptr_t)seed;
    int fds[2];
    socket_pair(fds);
    for (int round = 0; round < ROUNDS; round++) {
        int *calls = calloc(1, sizeof *calls);
        short what = rand_r(&state) % 2 ? EV_WRITE : EV_READ | EV_PERSIST;
        struct event *ev = event_new(base, fds[0], what, count_calls, calls);
        for (int i = 0; i < 4; i++)
            switch (rand_r(&state) % 5) {
            case 0: CHECK_EQ(event_add(ev, MS(rand_r(&state) % 2)), 0); break;
            case 1: CHECK_EQ(event_del(ev), 0); break;
            case 2: event_active(ev, EV_READ, 0); break;
            case 3: event_pending(ev, ANY, &(struct timeval){0}); break;
            default: sched_yield();
            }
        if (round % 2) {
            CHECK_EQ(event_free_finalize(0, ev, count_finalizer), 0);
        } else {
            event_free(ev);
            free(calls);
        }
    }
    return NULL;
}

TEST(threads_add_delete_activate_finalize_and_free_against_a_running_loop) {
    pthread_t workers[WORKERS];
    start_locked();
    loop_elsewhere(EVLOOP_NO_EXIT_ON_EMPTY);
    for (uintptr_t i = 0; i < WORKERS; i++)
        CHECK_EQ(pthread_create(&workers[i], NULL, churn, (void *)i), 0);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    stop_loop();
    CHECK_EQ(finalizers, WORKERS * ROUNDS / 2);
    run_until_empty();
}

TEST(no_wake_up_is_lost) {
    start_locked();
    loop_elsewhere(EVLOOP_NO_EXIT_ON_EMPTY);
    struct event *ev = calling(announce, NULL, -1, 0);
    for (int i = 0; i < 500; i++) {
        i % 2 ? activated(ev) : added(ev, MS(0));
        await(&entered);
    }
    stop_loop();
}

static void *use_own_base(void *calls) {
    for (int i = 0; i < 20; i++) {
        struct event_base *own = event_base_new();
        CHECK_EQ(event_base_once(own, -1, EV_TIMEOUT, count_calls, calls, NULL), 0);
        CHECK_EQ(event_base_dispatch(own), 1);
        event_base_free(own);
    }
    return NULL;
}

TEST(threads_with_a_base_each_need_no_locks) {
    pthread_t workers[WORKERS];
    int calls[WORKERS] = {0};
    for (int i = 0; i < WORKERS; i++)
        CHECK_EQ(pthread_create(&workers[i], NULL, use_own_base, &calls[i]), 0);
    for (int i = 0; i < WORKERS; i++) {
        pthread_join(workers[i], NULL);
        CHECK_EQ(calls[i], 20);
    }
}

TEST(locks_can_be_turned_on_after_a_base_exists) {
    start();
    struct event_base *early = base;
    struct event *ev = added(timer("early"), MS(1));
    start_locked();
    CHECK_EQ(evthread_use_pthreads(), 0);
    added(ev, MS(1));
    CHECK_EQ(event_base_dispatch(early), 1);
    event_base_free(early);
    CHECK_JOURNAL("early:T");
    wake_in_every_way();
}

TEST(an_exit_from_another_thread_with_no_locks_is_seen_after_the_next_poll) {
    if (under_tool("tsan"))
        SKIP("this is a race that programs rely on");
    int fds[2];
    socket_pair(fds);
    start();
    added(calling(count_calls, &slow_calls, fds[0], EV_READ | EV_PERSIST), NULL);
    loop_elsewhere(0);
    sleep_ms(200);
    CHECK_EQ(event_base_loopexit(base, NULL), 0);
    write_text(fds[1], "x");
    CHECK_EQ(join_loop(), 0);
}

static void reinit_and_wake(void) {
    CHECK_EQ(event_reinit(base), 0);
    wake_in_every_way();
}

TEST(a_forked_child_has_its_own_way_to_wake) {
    start_locked();
    CHECK_EQ(run_in_child(reinit_and_wake), 0);
    wake_in_every_way();
}

TEST(deleting_an_event_whose_number_the_base_took_in_reinit_leaves_it_wakeable) {
    int lowest = dup(1), fd = quiet_socket();
    start_locked();
    struct event *reader = added(named("reader", fd, EV_READ), NULL);
    struct event *writer = added(named("writer", fd, EV_WRITE), NULL);
    /* The epoll set takes the lowest free number, and the means of waking takes the next. */
    if (on_backend("epoll"))
        close(lowest);
    close(fd);
    CHECK_EQ(event_reinit(base), 0);
    CHECK_EQ(event_del(reader), 0);
    CHECK_EQ(event_del(writer), 0);
    wake_in_every_way();
}

/* The program's own locks: plain mutexes that count their use. */
static int locks_alive, times_locked;
static _Thread_local int depth;

static void *make_lock(unsigned type) {
    pthread_mutex_t *mutex = malloc(sizeof *mutex);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type & EVTHREAD_LOCKTYPE_RECURSIVE
                                               ? PTHREAD_MUTEX_RECURSIVE
                                               : PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(mutex, &attributes);
    locks_alive++;
    return mutex;
}

static void free_lock(void *mutex, UNUSED unsigned type) {
    CHECK_EQ(pthread_mutex_destroy(mutex), 0);
    free(mutex);
    locks_alive--;
}

static int take_lock(unsigned mode, void *mutex) {
    int error = mode & EVTHREAD_TRY ? pthread_mutex_trylock(mutex) : pthread_mutex_lock(mutex);
    __atomic_add_fetch(&times_locked, 1, __ATOMIC_RELAXED);
    depth += !error;
    return error;
}

static int release_lock(UNUSED unsigned mode, void *mutex) {
    CHECK_EQ(pthread_mutex_unlock(mutex), 0);
    depth--;
    return 0;
}

static void *make_condition(UNUSED unsigned type) {
    pthread_cond_t *condition = malloc(sizeof *condition);
    pthread_cond_init(condition, NULL);
    return condition;
}

static int signal_condition(void *condition, int all) {
    return all ? pthread_cond_broadcast(condition) : pthread_cond_signal(condition);
}

static int wait_condition(void *condition, void *mutex, const struct timeval *limit) {
    CHECK(!limit);
    return pthread_cond_wait(condition, mutex);
}

static const struct evthread_lock_callbacks OWN_LOCKS = {
    EVTHREAD_LOCK_API_VERSION, EVTHREAD_LOCKTYPE_RECURSIVE, make_lock, free_lock, take_lock,
    release_lock};
static const struct evthread_condition_callbacks OWN_CONDITIONS = {
    EVTHREAD_CONDITION_API_VERSION, make_condition, free, signal_condition, wait_condition};

static void use_own_locks(void) {
    CHECK_EQ(evthread_set_lock_callbacks(&OWN_LOCKS), 0);
    CHECK_EQ(evthread_set_condition_callbacks(&OWN_CONDITIONS), 0);
    evthread_set_id_callback((unsigned long (*)(void))(void (*)(void))pthread_self);
}

static void check_unlocked(int fd, short what, void *unused) {
    CHECK_EQ(depth, 0);
    take_a_while(fd, what, unused);
}

TEST(the_programs_own_locks_are_used_and_released_around_callbacks) {
    use_own_locks();
    start();
    wake_in_every_way();
    loop_elsewhere(0);
    struct event *ev = activated(calling(check_unlocked, NULL, -1, 0));
    await(&entered);
    event_del(ev);
    CHECK_EQ(slow_calls, 1);
    stop_loop();
    CHECK(times_locked > 10 && locks_alive > 0 && depth == 0);
    free_base();
    libevent_global_shutdown();
    CHECK_EQ(locks_alive, 0);
}

static struct event *doomed;

static void *delete_and_close(UNUSED void *unused) {
    CHECK_EQ(event_del(doomed), 0);
    CHECK_EQ(close(event_get_fd(doomed)), 0);
    return NULL;
}

static int release_and_let_another_in(unsigned mode, void *lock) {
    static bool done;
    pthread_t thread;
    int result = release_lock(mode, lock);
    if (doomed && !done) {
        done = true;
        CHECK_EQ(pthread_create(&thread, NULL, delete_and_close, NULL), 0);
        CHECK_EQ(pthread_join(thread, NULL), 0);
    }
    return result;
}

TEST(a_descriptor_may_be_deleted_and_closed_as_the_loop_goes_to_sleep) {
    if (on_backend("select"))
        DIFFERS("the reference's loop fails");
    struct evthread_lock_callbacks locks = OWN_LOCKS;
    locks.unlock = release_and_let_another_in;
    CHECK_EQ(evthread_set_lock_callbacks(&locks), 0);
    CHECK_EQ(evthread_set_condition_callbacks(&OWN_CONDITIONS), 0);
    evthread_set_id_callback((unsigned long (*)(void))(void (*)(void))pthread_self);
    start();
    added(timer("timer"), MS(5));
    doomed = added(named("closed", quiet_socket(), EV_READ), NULL);
    run_until_empty();
    CHECK_JOURNAL("timer:T");
}

TEST(the_no_lock_flag_spares_a_base_its_lock) {
    use_own_locks();
    start_with_flags(EVENT_BASE_FLAG_NOLOCK);
    int before = times_locked;
    event_del(activated(added(timer("a"), MS(1))));
    CHECK_EQ(times_locked, before);
}

TEST(lock_callbacks_can_be_set_again_but_not_changed) {
    event_set_log_callback(keep_log);
    CHECK_EQ(evthread_set_lock_callbacks(&(struct evthread_lock_callbacks){0}), -1);
    use_own_locks();
    use_own_locks();
    struct evthread_lock_callbacks locks = OWN_LOCKS;
    struct evthread_condition_callbacks conditions = OWN_CONDITIONS;
    locks.unlock = take_lock;
    conditions.free_condition = tracked_free;
    CHECK_EQ(evthread_set_lock_callbacks(&locks), -1);
    CHECK_EQ(evthread_set_condition_callbacks(&conditions), -1);
}
