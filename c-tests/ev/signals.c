/* ev_signal and ev_child. */
#include "support.h"

static void (*handler_of(int number))(int) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    return action.sa_handler;
}

static bool blocked(int number) {
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, number);
}

static void block(int number) {
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, number);
    sigprocmask(SIG_BLOCK, &mask, NULL);
}

TEST(every_watcher_hears_a_burst_once) {
    struct ev_loop *loop = new_loop();
    ev_signal a, b;
    watch_signal(loop, &a, "a", SIGUSR1);
    watch_signal(loop, &b, "b", SIGUSR1);
    for (int i = 0; i < 3; i++) raise(SIGUSR1);
    run_until_noted(loop);
    step(loop);
    CHECK_JOURNAL("a b");
    CHECK_EQ(last_revents, EV_SIGNAL);
    ev_signal_stop(loop, &b);
    raise(SIGUSR1);
    run_until_noted(loop);
    CHECK_JOURNAL("a");
    ev_signal_stop(loop, &a);
    CHECK(handler_of(SIGUSR1) == SIG_DFL);
    CHECK_EQ(ev_run(loop, 0), 0);
    finish(loop);
}

TEST(the_handler_restarts_system_calls_and_keeps_errno) {
    struct ev_loop *loop = new_loop();
    ev_signal w;
    struct sigaction action;
    watch_signal(loop, &w, "w", SIGUSR1);
    sigaction(SIGUSR1, NULL, &action);
    CHECK(action.sa_flags & SA_RESTART);
    errno = EDOM;
    raise(SIGUSR1);
    CHECK_EQ(errno, EDOM);
    finish(loop);
}

TEST(each_loop_hears_its_own_signal) {
    struct ev_loop *one = new_loop(), *two = new_loop();
    ev_signal a, b;
    watch_signal(one, &a, "a", SIGUSR1);
    watch_signal(two, &b, "b", SIGRTMIN + 3);
    raise(SIGUSR1);
    raise(SIGRTMIN + 3);
    run_until_noted(two);
    CHECK_JOURNAL("b");
    run_until_noted(one);
    CHECK_JOURNAL("a");
    ev_signal_stop(one, &a);
    ev_signal_start(two, &a);
    raise(SIGUSR1);
    run_until_noted(two);
    CHECK_JOURNAL("a");
    finish(one);
    finish(two);
}

TEST(two_loops_can_watch_one_signal) {
    DIFFERS("the reference aborts");
    struct ev_loop *one = new_loop(), *two = new_loop();
    ev_signal a, b;
    watch_signal(one, &a, "a", SIGUSR1);
    watch_signal(two, &b, "b", SIGUSR1);
    raise(SIGUSR1);
    step(one);
    step(two);
    CHECK_JOURNAL("a b");
    finish(one);
    finish(two);
}

TEST(a_flood_does_not_crowd_out_another_signal) {
    struct ev_loop *loop = new_loop();
    ev_signal flood, term;
    watch_signal(loop, &flood, "usr1", SIGUSR1);
    watch_signal(loop, &term, "term", SIGTERM);
    for (int i = 0; i < 200000; i++) ev_feed_signal(SIGUSR1);
    raise(SIGTERM);
    run_until_noted(loop);
    CHECK_JOURNAL("usr1 term");
    finish(loop);
}

TEST(fed_signals_act_like_real_ones) {
    struct ev_loop *loop = new_loop(), *other = new_loop();
    ev_signal w;
    watch_signal(loop, &w, "w", SIGUSR1);
    ev_feed_signal(SIGUSR2);
    ev_feed_signal(SIGUSR1);
    CHECK(!ev_is_pending(&w));
    run_until_noted(loop);
    CHECK_JOURNAL("w");
    ev_feed_signal_event(other, SIGUSR1);
    ev_feed_signal_event(loop, 0);
    ev_feed_signal_event(loop, 1000);
    CHECK(!ev_is_pending(&w));
    ev_feed_signal_event(loop, SIGUSR1);
    CHECK(ev_is_pending(&w));
    step(loop);
    CHECK_JOURNAL("w");
    finish(loop);
    finish(other);
}

TEST(a_signal_that_cannot_be_caught_can_be_fed) {
    struct ev_loop *loop = new_loop();
    ev_signal w;
    watch_signal(loop, &w, "w", SIGKILL);
    CHECK(ev_is_active(&w));
    ev_feed_signal(SIGKILL);
    run_until_noted(loop);
    CHECK_JOURNAL("w");
    finish(loop);
}

TEST(a_blocked_signal_is_unblocked_only_under_nosigmask) {
    ev_signal a, b;
    block(SIGUSR1);
    block(SIGUSR2);
    struct ev_loop *plain = new_loop();
    watch_signal(plain, &a, "a", SIGUSR1);
    CHECK(blocked(SIGUSR1));
    finish(plain);
    struct ev_loop *careful = ev_loop_new(EVFLAG_NOSIGMASK | EVFLAG_NOENV);
    watch_signal(careful, &b, "b", SIGUSR2);
    CHECK(!blocked(SIGUSR2));
    finish(careful);
}

TEST(signalfd_blocks_a_signal_while_it_is_watched) {
    struct ev_loop *loop = ev_loop_new(EVFLAG_SIGNALFD | EVFLAG_NOENV);
    ev_signal a, b;
    watch_signal(loop, &a, "a", SIGUSR1);
    watch_signal(loop, &b, "b", SIGUSR2);
    CHECK(blocked(SIGUSR1));
    raise(SIGUSR1);
    run_until_noted(loop);
    CHECK_JOURNAL("a");
    ev_signal_stop(loop, &a);
    CHECK(!blocked(SIGUSR1));
    raise(SIGUSR2);
    run_until_noted(loop);
    CHECK_JOURNAL("b");
    DIFFERS("the reference cannot be fed a signal under signalfd");
    ev_feed_signal(SIGUSR2);
    run_until_noted(loop);
    CHECK_JOURNAL("b");
    finish(loop);
}

TEST(a_signal_after_its_loop_is_gone_is_harmless) {
    DIFFERS("the reference's handler writes to the freed loop");
    struct ev_loop *loop = new_loop();
    ev_signal w;
    watch_signal(loop, &w, "w", SIGUSR1);
    finish(loop);
    raise(SIGUSR1);
    loop = new_loop();
    watch_signal(loop, &w, "again", SIGUSR1);
    step(loop);
    CHECK_JOURNAL("");
    raise(SIGUSR1);
    run_until_noted(loop);
    CHECK_JOURNAL("again");
    finish(loop);
}

static pid_t child_exiting_with(int code) {
    pid_t pid = fork();
    if (!pid) {
        /* A program that ends at once, so that a leak checker has nothing to say of this copy. */
        char command[16];
        snprintf(command, sizeof command, "exit %d", code);
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(127);
    }
    return pid;
}

static void await_zombie(pid_t pid) {
    siginfo_t info;
    while (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT) < 0) CHECK_EQ(errno, EINTR);
}

static void watch_child(ev_child *w, const char *name, pid_t pid, int trace) {
    (void)NAMED(w, name);
    ev_child_set(w, pid, trace);
    ev_child_start(EV_DEFAULT, w);
}

TEST(a_child_that_ended_before_its_watcher_started_is_reported) {
    struct ev_loop *loop = EV_DEFAULT;
    ev_child w, stranger;
    pid_t pid = child_exiting_with(7);
    await_zombie(pid);
    watch_child(&w, "w", pid, 0);
    watch_child(&stranger, "stranger", 1, 0);
    run_until_noted(loop);
    CHECK_JOURNAL("w");
    CHECK_EQ(last_revents, EV_CHILD);
    CHECK_EQ(w.rpid, pid);
    CHECK_EQ(WEXITSTATUS(w.rstatus), 7);
    CHECK_EQ(ev_priority(&w), EV_MAXPRI);
    CHECK(ev_is_active(&w));
    finish(loop);
}

static int codes;

static void add_code(UNUSED struct ev_loop *loop, ev_child *w, UNUSED int revents) {
    codes += WEXITSTATUS(w->rstatus);
}

TEST(a_watcher_of_any_child_hears_of_each) {
    struct ev_loop *loop = EV_DEFAULT;
    ev_child any;
    ev_child_init(&any, add_code, 0, 0);
    ev_child_start(loop, &any);
    for (int code = 1; code <= 8; code *= 2) await_zombie(child_exiting_with(code));
    while (!codes) ev_run(loop, EVRUN_ONCE);
    CHECK_EQ(codes, 15);
    finish(loop);
}

TEST(the_default_loop_reaps_children_that_nobody_watches) {
    struct ev_loop *loop = EV_DEFAULT;
    ev_signal w;
    watch_signal(loop, &w, "chld", SIGCHLD);
    pid_t pid = child_exiting_with(0);
    run_until_noted(loop);
    CHECK_EQ(waitpid(pid, NULL, WNOHANG), -1);
    ev_signal_stop(loop, &w);
    CHECK(handler_of(SIGCHLD) != SIG_DFL);
    finish(loop);
    CHECK(handler_of(SIGCHLD) == SIG_DFL);
}

TEST(only_a_tracing_watcher_hears_of_stops) {
    struct ev_loop *loop = EV_DEFAULT;
    ev_child plain, tracing;
    pid_t pid = fork();
    if (!pid) {
        sleep(30);
        _exit(0);
    }
    watch_child(&plain, "plain", pid, 0);
    watch_child(&tracing, "tracing", pid, 1);
    kill(pid, SIGSTOP);
    run_until_noted(loop);
    CHECK_JOURNAL("tracing");
    CHECK(WIFSTOPPED(tracing.rstatus));
    kill(pid, SIGCONT);
    run_until_noted(loop);
    CHECK_JOURNAL("tracing");
    CHECK(WIFCONTINUED(tracing.rstatus));
    kill(pid, SIGKILL);
    run_until_noted(loop);
    CHECK_JOURNAL("plain tracing");
    finish(loop);
}

TEST(the_program_can_take_the_child_handler_away_and_put_it_back) {
    struct ev_loop *loop = EV_DEFAULT;
    struct sigaction ours, plain = {.sa_handler = SIG_DFL};
    ev_child w;
    sigaction(SIGCHLD, &plain, &ours);
    pid_t pid = child_exiting_with(0);
    await_zombie(pid);
    step(loop);
    check_child(pid);
    sigaction(SIGCHLD, &ours, NULL);
    watch_child(&w, "w", child_exiting_with(0), 0);
    run_until_noted(loop);
    CHECK_JOURNAL("w");
    finish(loop);
}
