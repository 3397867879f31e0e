/* Loops on both sides of a fork. */
#include "support.h"

#include <pthread.h>

static struct ev_loop *loop;
static ev_io io;
static ev_signal usr1;
static ev_async async;
static ev_fork forked;
static int fds[2];

static void set_up(struct ev_loop *made) {
    loop = made;
    socket_pair(fds);
    watch_fd(loop, &io, "io", fds[0], EV_READ);
    watch_signal(loop, &usr1, "usr1", SIGUSR1);
    ev_async_start(loop, NAMED(&async, "async"));
    ev_fork_start(loop, NAMED(&forked, "fork"));
    step(loop);
}

static void check_everything_works(void) {
    char byte;
    raise(SIGUSR1);
    run_until_noted(loop);
    CHECK_JOURNAL("usr1");
    ev_async_send(loop, &async);
    run_until_noted(loop);
    CHECK_JOURNAL("async");
    write_text(fds[1], "x");
    run_until_noted(loop);
    CHECK_JOURNAL("io");
    read_all(fds[0], &byte, 1);
}

/* Ends by dropping the descriptor, which would take it from a parent that shared the epoll set. */
static void live_as_child(void) {
    char byte;
    step(loop);
    CHECK_JOURNAL("fork");
    CHECK_EQ(last_revents, EV_FORK);
    check_everything_works();
    ev_io_stop(loop, &io);
    write_text(fds[1], "x");
    step(loop);
    step(loop);
    read_all(fds[0], &byte, 1);
    raise(SIGUSR1);
    finish(loop);
    _exit(0);
}

static void check_parent(pid_t child) {
    check_child(child);
    step(loop);
    CHECK_JOURNAL("");
    check_everything_works();
    finish(loop);
}

TEST(a_child_that_says_so_gets_a_loop_of_its_own) {
    set_up(new_loop());
    pid_t child = fork();
    if (!child) {
        ev_loop_fork(loop);
        live_as_child();
    }
    check_parent(child);
}

TEST(the_fork_check_flag_needs_no_telling_and_survives_the_environment) {
    set_up(ev_loop_new(EVFLAG_FORKCHECK));
    pid_t child = fork();
    if (!child) live_as_child();
    check_parent(child);
}

static pid_t forked_in_callback;

static void fork_here(UNUSED struct ev_loop *same, UNUSED ev_timer *w, UNUSED int revents) {
    forked_in_callback = fork();
    if (forked_in_callback) return;
    LEAKS("the child never returns from the outer ev_run");
    ev_loop_fork(loop);
    live_as_child();
}

TEST(a_child_forked_in_a_callback_can_run_the_loop_again) {
    ev_timer timer;
    set_up(new_loop());
    ev_timer_init(&timer, fork_here, -1., 0.);
    ev_timer_start(loop, &timer);
    step(loop);
    check_parent(forked_in_callback);
}

TEST(a_child_can_destroy_the_default_loop_and_start_afresh) {
    set_up(EV_DEFAULT);
    pid_t child = fork();
    if (!child) {
        ev_signal_stop(loop, &usr1);
        ev_io_stop(loop, &io);
        ev_loop_destroy(loop);
        set_up(EV_DEFAULT);
        check_everything_works();
        finish(loop);
        _exit(0);
    }
    check_parent(child);
}

TEST(a_wake_up_sent_before_the_child_runs_is_kept) {
    set_up(new_loop());
    ev_fork_stop(loop, &forked);
    pid_t child = fork();
    if (!child) {
        ev_async_send(loop, &async);
        ev_loop_fork(loop);
        run_until_noted(loop);
        CHECK_JOURNAL("async");
        finish(loop);
        _exit(0);
    }
    check_parent(child);
}

static void raise_usr1(void) { raise(SIGUSR1); }

static void hear_usr1(void) {
    ev_fork_stop(loop, &forked);
    ev_loop_fork(loop);
    run_until_noted(loop);
    CHECK_JOURNAL("usr1");
    finish(loop);
}

TEST(a_signal_that_reaches_a_child_before_fork_returns_is_heard) {
    CHECK_EQ(pthread_atfork(NULL, NULL, raise_usr1), 0);
    set_up(new_loop());
    CHECK_EQ(run_in_child(hear_usr1), 0);
    step(loop);
    CHECK_JOURNAL("");
    finish(loop);
}

TEST(a_signal_that_waits_at_the_fork_is_heard_on_both_sides) {
    set_up(new_loop());
    raise_usr1();
    CHECK_EQ(run_in_child(hear_usr1), 0);
    hear_usr1();
}

static void take_a_signal_and_leave(void) {
    raise_usr1();
    finish(loop);
}

TEST(a_childs_signal_does_not_wake_the_parent) {
    ev_timer timer;
    set_up(new_loop());
    CHECK_EQ(run_in_child(take_a_signal_and_leave), 0);
    ev_now_update(loop);
    start_timer(loop, &timer, "timer", 0.02, 0.);
    ev_run(loop, EVRUN_ONCE);
    CHECK_JOURNAL("timer");
    finish(loop);
}

static void fork_and_say_so(struct ev_loop *same, ev_prepare *w, UNUSED int revents) {
    ev_prepare_stop(same, w);
    forked_in_callback = fork();
    if (!forked_in_callback) ev_loop_fork(same);
}

TEST(the_fork_check_runs_the_watchers_after_a_fork_in_a_prepare_watcher) {
    ev_prepare prepare;
    set_up(ev_loop_new(EVFLAG_FORKCHECK));
    ev_prepare_init(&prepare, fork_and_say_so);
    ev_prepare_start(loop, &prepare);
    step(loop);
    if (!forked_in_callback) live_as_child();
    check_parent(forked_in_callback);
}
