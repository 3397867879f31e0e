/* ev_async_send and ev_feed_signal from threads and handlers, and a loop shared under a mutex. */
#include "support.h"

#include <pthread.h>
#include <semaphore.h>

static struct ev_loop *loop;
static ev_async async;

static pthread_t spawn(void *(*body)(void *), void *argument) {
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, body, argument), 0);
    return thread;
}

TEST(sends_are_merged_and_visible_until_the_loop_notes_them) {
    ev_async quiet;
    loop = new_loop();
    memset(&async, 0xff, sizeof async);
    ev_async_start(loop, NAMED(&async, "async"));
    ev_async_start(loop, NAMED(&quiet, "quiet"));
    CHECK(!ev_async_pending(&async));
    ev_async_send(loop, &async);
    ev_async_send(loop, &async);
    CHECK(ev_async_pending(&async));
    CHECK(!ev_is_pending(&async));
    ev_run(loop, EVRUN_ONCE);
    step(loop);
    CHECK_JOURNAL("async");
    CHECK_EQ(last_revents, EV_ASYNC);
    CHECK(!ev_async_pending(&async));
    finish(loop);
}

enum { SENDERS = 3, ROUNDS = 300 };

struct sender {
    union ev_any_watcher watcher;
    sem_t answered;
    int signal;
};

static int answers;

static void answer(UNUSED struct ev_loop *same, ev_watcher *w, UNUSED int revents) {
    sem_post(&((struct sender *)w)->answered);
    if (++answers == SENDERS * ROUNDS) ev_break(loop, EVBREAK_ALL);
}

/* Each send waits for its answer, so one lost wake-up stops the case. */
static void *send_and_wait(void *argument) {
    struct sender *sender = argument;
    for (int i = 0; i < ROUNDS; i++) {
        if (sender->signal) ev_feed_signal(sender->signal);
        else ev_async_send(loop, &sender->watcher.async);
        while (sem_wait(&sender->answered)) continue;
    }
    return NULL;
}

TEST(no_wake_up_from_a_thread_is_lost) {
    static struct sender senders[SENDERS];
    pthread_t threads[SENDERS];
    loop = new_loop();
    for (int i = 0; i < SENDERS; i++) {
        sem_init(&senders[i].answered, 0, 0);
        ev_init(&senders[i].watcher.w, answer);
        if (i) ev_async_start(loop, &senders[i].watcher.async);
    }
    ev_signal_set(&senders[0].watcher.signal, senders[0].signal = SIGUSR1);
    ev_signal_start(loop, &senders[0].watcher.signal);
    for (int i = 0; i < SENDERS; i++) threads[i] = spawn(send_and_wait, &senders[i]);
    ev_run(loop, 0);
    for (int i = 0; i < SENDERS; i++) pthread_join(threads[i], NULL);
    CHECK_EQ(answers, SENDERS * ROUNDS);
    finish(loop);
}

static void send_from_handler(UNUSED int number) {
    ev_async_send(loop, &async);
    ev_feed_signal(SIGUSR1);
}

static int heard[2];

static void count(UNUSED struct ev_loop *same, UNUSED ev_watcher *w, int revents) {
    heard[revents == EV_ASYNC]++;
}

TEST(a_handler_may_send_whatever_the_loop_is_doing) {
    ev_signal fed;
    ev_timer busy;
    loop = new_loop();
    ev_init((ev_watcher *)&async, count);
    ev_async_start(loop, &async);
    ev_init((ev_watcher *)&fed, count);
    ev_signal_set(&fed, SIGUSR1);
    ev_signal_start(loop, &fed);
    signal(SIGALRM, send_from_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){millis(1), millis(1)}, NULL);
    while (heard[0] < 30 || heard[1] < 30) {
        start_timer(loop, &busy, "busy", 100., 0.);
        ev_run(loop, heard[0] % 2 ? EVRUN_NOWAIT : EVRUN_ONCE);
        ev_timer_stop(loop, &busy);
    }
    signal(SIGALRM, SIG_IGN);
    CHECK_JOURNAL("");
    finish(loop);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool ended;

static void lock(UNUSED struct ev_loop *same) { pthread_mutex_lock(&mutex); }
static void unlock(UNUSED struct ev_loop *same) { pthread_mutex_unlock(&mutex); }

static void hand_over(UNUSED struct ev_loop *same) {
    while (ev_pending_count(loop)) {
        pthread_cond_broadcast(&changed);
        pthread_cond_wait(&changed, &mutex);
    }
}

static void *run_locked(UNUSED void *unused) {
    lock(loop);
    ev_run(loop, 0);
    ended = true;
    pthread_cond_broadcast(&changed);
    unlock(loop);
    return NULL;
}

static void invoke_here(void) {
    while (!ev_pending_count(loop) && !ended) pthread_cond_wait(&changed, &mutex);
    ev_invoke_pending(loop);
    pthread_cond_broadcast(&changed);
}

TEST(one_thread_polls_while_another_starts_watchers_and_runs_the_callbacks) {
    static ev_io ios[40];
    loop = new_loop();
    ev_init((ev_watcher *)&async, count);
    ev_async_start(loop, &async);
    ev_set_loop_release_cb(loop, unlock, lock);
    ev_set_invoke_pending_cb(loop, hand_over);
    pthread_t thread = spawn(run_locked, NULL);
    for (size_t i = 0; i < COUNT(ios); i++) {
        int fds[2];
        ev_timer timer;
        readable_pair(fds);
        lock(loop);
        if (i % 2) watch_fd(loop, &ios[i], "w", fds[0], EV_READ);
        else start_timer(loop, &timer, "w", 0., 0.);
        ev_async_send(loop, &async);
        while (!journal[0]) invoke_here();
        CHECK_JOURNAL("w");
        ev_io_stop(loop, &ios[i]);
        unlock(loop);
    }
    lock(loop);
    ev_async_send(loop, &async);
    invoke_here();
    ev_break(loop, EVBREAK_ALL);
    while (!ended) invoke_here();
    unlock(loop);
    pthread_join(thread, NULL);
    finish(loop);
}

static void nothing(UNUSED struct ev_loop *same) {}
static void ask_to_end(struct ev_loop *same) { ev_break(same, EVBREAK_ALL); }

TEST(a_break_while_the_loop_is_released_ends_it) {
    ev_timer tick;
    DIFFERS("the reference forgets it");
    loop = new_loop();
    start_timer(loop, &tick, "tick", -1., 100.);
    ev_set_loop_release_cb(loop, ask_to_end, nothing);
    ev_run(loop, 0);
    CHECK_EQ(ev_iteration(loop), 1);
    ev_timer_stop(loop, &tick);
    finish(loop);
}

static sem_t polling;

static void announce(UNUSED struct ev_loop *same) { sem_post(&polling); }

static void *run_forever(UNUSED void *unused) {
    ev_run(loop, 0);
    return NULL;
}

TEST(a_loop_whose_thread_was_cancelled_in_the_poll_can_run_again) {
    void *result;
    DIFFERS("the reference takes the next ev_run for one made during the poll, and aborts");
    LEAKS("the cancelled ev_run never lets go of the loop");
    loop = new_loop();
    sem_init(&polling, 0, 0);
    ev_async_start(loop, NAMED(&async, "async"));
    ev_set_loop_release_cb(loop, announce, nothing);
    pthread_t thread = spawn(run_forever, NULL);
    sem_wait(&polling);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    CHECK(result == PTHREAD_CANCELED);
    ev_async_send(loop, &async);
    run_until_noted(loop);
    CHECK_JOURNAL("async");
    finish(loop);
}

static ev_io victim;
static int spare[2];

/* These two do what another thread may do while the loop has let go of its lock. */
static void stop_and_close(UNUSED struct ev_loop *same) {
    ev_io_stop(loop, &victim);
    close(victim.fd);
}

static void reuse_the_number(UNUSED struct ev_loop *same) {
    watch_fd(loop, &victim, "next", dup2(spare[0], victim.fd), EV_READ);
}

TEST(a_descriptor_may_be_closed_and_its_number_reused_during_the_poll) {
    int fds[2];
    if (on_backend("poll")) DIFFERS("the reference aborts");
    loop = new_loop();
    socket_pair(fds);
    socket_pair(spare);
    watch_fd(loop, &victim, "closed", fds[0], EV_READ);
    ev_set_loop_release_cb(loop, stop_and_close, reuse_the_number);
    step(loop);
    ev_set_loop_release_cb(loop, NULL, NULL);
    CHECK_JOURNAL("");
    write_text(spare[1], "x");
    step(loop);
    CHECK_JOURNAL("next");
    CHECK_EQ(last_revents, EV_READ);
    finish(loop);
}

static void *send_while_cancelled(void *feeds) {
    pthread_cancel(pthread_self());
    if (feeds) ev_feed_signal(SIGUSR1);
    else ev_async_send(loop, &async);
    pthread_testcancel();
    return NULL;
}

static void stop_running(UNUSED struct ev_loop *same, UNUSED ev_watcher *w, UNUSED int revents) {
    ev_break(loop, EVBREAK_ALL);
}

TEST(a_thread_that_is_being_cancelled_still_wakes_the_loop) {
    DIFFERS("the reference ends the thread halfway, and no later send wakes the loop");
    static ev_signal usr1;
    loop = new_loop();
    sem_init(&polling, 0, 0);
    ev_init((ev_watcher *)&async, stop_running);
    ev_async_start(loop, &async);
    ev_init((ev_watcher *)&usr1, stop_running);
    ev_signal_set(&usr1, SIGUSR1);
    ev_signal_start(loop, &usr1);
    ev_set_loop_release_cb(loop, announce, nothing);
    for (int feeds = 0; feeds < 2; feeds++) {
        void *result;
        while (sem_trywait(&polling) == 0) continue;
        pthread_t thread = spawn(run_forever, NULL);
        sem_wait(&polling);
        pthread_join(spawn(send_while_cancelled, feeds ? &usr1 : NULL), &result);
        CHECK(result == PTHREAD_CANCELED);
        pthread_join(thread, NULL);
    }
    finish(loop);
}
