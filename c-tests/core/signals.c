/* Signal events, calls from signal handlers, and fork. */
#include "core.h"

#include <pthread.h>

static struct event *watching(const char *name, int signum) {
    return added(named(name, signum, EV_SIGNAL | EV_PERSIST), NULL);
}

TEST(a_signal_reaches_each_of_its_events_from_the_loop) {
    start();
    watching("a", SIGUSR1);
    struct event *b = watching("b", SIGUSR1);
    watching("other", SIGUSR2);
    CHECK_EQ(event_pending(b, ANY, NULL), EV_SIGNAL);
    raise(SIGUSR1);
    CHECK_JOURNAL("");
    run_once();
    CHECK_JOURNAL("b:S a:S");
    event_del(b);
    raise(SIGUSR1);
    run_once();
    CHECK_JOURNAL("a:S");
}

TEST(each_delivery_is_one_call) {
    start();
    watching("a", SIGRTMIN + 1);
    for (int i = 0; i < 3; i++)
        raise(SIGRTMIN + 1);
    run_once();
    CHECK_JOURNAL("a:S a:S a:S");
}

TEST(a_signal_event_can_be_for_one_time_or_time_out) {
    start();
    added(named("once", SIGUSR1, EV_SIGNAL), NULL);
    raise(SIGUSR1);
    run_until_empty();
    added(named("late", SIGUSR2, EV_SIGNAL), MS(10));
    run_until_empty();
    CHECK_JOURNAL("once:S late:T");
}

static void free_self(int fd, short what, UNUSED void *unused) {
    note(fd, what, "freed");
    event_free(event_base_get_running_event(base));
}

static void note_and_break(int fd, short what, void *name) {
    note(fd, what, name);
    event_base_loopbreak(base);
}

TEST(repeated_calls_end_when_the_event_is_freed_or_the_loop_is_broken) {
    start();
    event_active(named("a", SIGUSR1, EV_SIGNAL), EV_SIGNAL, 2);
    event_active(added(evsignal_new(base, SIGUSR1, free_self, NULL), NULL), EV_SIGNAL, 5);
    event_active(calling(note_and_break, "broke", SIGUSR1, EV_SIGNAL), EV_SIGNAL, 5);
    run_until_stopped();
    run_until_empty();
    CHECK_JOURNAL("a:S a:S freed:S broke:S");
}

static void own_handler(UNUSED int signum) {
    jot_word("handler");
}

TEST(the_programs_handler_returns_when_the_last_event_or_its_base_goes) {
    struct sigaction action;
    signal(SIGUSR1, own_handler);
    start();
    struct event *a = watching("a", SIGUSR1), *b = watching("b", SIGUSR1);
    sigaction(SIGUSR1, NULL, &action);
    CHECK(action.sa_handler != own_handler && (action.sa_flags & SA_RESTART));
    event_del(a);
    raise(SIGUSR1);
    CHECK_JOURNAL("");
    event_del(b);
    raise(SIGUSR1);
    watching("c", SIGUSR1);
    free_base();
    raise(SIGUSR1);
    CHECK_JOURNAL("handler handler");
}

TEST(signals_are_not_blocked_and_their_handler_keeps_errno) {
    sigset_t blocked;
    start();
    watching("a", SIGUSR1);
    errno = EDOM;
    raise(SIGUSR1);
    CHECK_EQ(errno, EDOM);
    run_once();
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    CHECK(!sigismember(&blocked, SIGUSR1));
}

TEST(a_signal_that_cannot_be_caught_is_refused) {
    event_set_log_callback(keep_log);
    start();
    CHECK_EQ(event_add(named("a", SIGKILL, EV_SIGNAL), MS(1)), -1);
    CHECK_EQ(event_add(named("a", -1, EV_SIGNAL), NULL), -1);
    CHECK_EQ(event_add(named("a", 0, EV_SIGNAL), NULL), -1);
    CHECK_EQ(event_add(named("a", NSIG, EV_SIGNAL), NULL), -1);
    run_until_empty();
    CHECK_JOURNAL("");
}

TEST(two_bases_each_hear_their_own_signal) {
    DIFFERS("the reference serves only one base");
    start();
    struct event_base *first = base;
    watching("first", SIGUSR1);
    start();
    watching("second", SIGUSR2);
    raise(SIGUSR1);
    raise(SIGUSR2);
    run_once();
    CHECK_EQ(event_base_loop(first, EVLOOP_ONCE), 0);
    event_base_free(first);
    raise(SIGUSR2);
    run_once();
    CHECK_JOURNAL("second:S first:S second:S");
}

TEST(a_signal_that_two_bases_watch_goes_to_the_last_that_added_it_or_ran) {
    start();
    struct event_base *first = base;
    watching("first", SIGUSR1);
    start();
    watching("second", SIGUSR1);
    for (int round = 0; round < 2; round++) {
        raise(SIGUSR1);
        step();
        CHECK_EQ(event_base_loop(first, EVLOOP_ONCE | EVLOOP_NONBLOCK), 0);
    }
    CHECK_JOURNAL("second:S first:S");
    event_base_free(first);
}

TEST(a_signal_outlives_one_of_two_bases_that_watch_it) {
    DIFFERS("the reference serves only one base");
    signal(SIGUSR1, own_handler);
    start();
    struct event_base *first = base;
    watching("first", SIGUSR1);
    start();
    watching("second", SIGUSR1);
    event_base_free(first);
    raise(SIGUSR1);
    run_once();
    free_base();
    raise(SIGUSR1);
    CHECK_JOURNAL("second:S handler");
}

static void flood(UNUSED int fd, UNUSED short what, UNUSED void *unused) {
    for (int i = 0; i < (under_valgrind() ? 2000 : 200000); i++)
        raise(SIGUSR1);
    raise(SIGTERM);
}

TEST(a_flood_of_one_signal_does_not_crowd_out_another) {
    DIFFERS("the reference's pipe fills up");
    int calls = 0;
    start();
    added(calling(count_calls, &calls, SIGUSR1, EV_SIGNAL | EV_PERSIST), NULL);
    added(calling(break_loop, NULL, SIGTERM, EV_SIGNAL), NULL);
    activated(calling(flood, NULL, -1, 0));
    run_until_stopped();
    step();
    CHECK_GE(calls, 2000);
}

static void break_from_handler(UNUSED int signum) {
    event_base_loopbreak(base);
}

static void exit_from_handler(UNUSED int signum) {
    event_base_loopexit(base, NULL);
}

static void arm_alarm(UNUSED int fd, UNUSED short what, UNUSED void *unused) {
    /* It repeats, in case the first one comes before the loop sleeps. */
    struct itimerval every = {millis(100), millis(100)};
    setitimer(ITIMER_REAL, &every, NULL);
}

static void stop_from(void (*handler)(int)) {
    signal(SIGALRM, handler);
    start();
    added(timer("never"), MS(HOUR));
    activated(calling(arm_alarm, NULL, -1, 0));
    run_until_stopped();
    signal(SIGALRM, SIG_IGN);
}

TEST(a_signal_handler_can_break_a_sleeping_loop) {
    stop_from(break_from_handler);
    CHECK(event_base_got_break(base));
}

TEST(a_signal_handler_can_make_a_sleeping_loop_exit) {
    stop_from(exit_from_handler);
    CHECK(event_base_got_exit(base));
}

static int fds[2];
static struct event *reader, *signalled;

static void start_a_parent(int flags) {
    start_with_flags(flags);
    socket_pair(fds);
    reader = added(named("reader", fds[0], EV_READ), NULL);
    signalled = watching("signal", SIGUSR1);
    step();
}

static void check_both_work(void) {
    char byte;
    step();
    CHECK_JOURNAL("");
    write_text(fds[1], "x");
    run_once();
    CHECK_EQ(read(fds[0], &byte, 1), 1);
    raise(SIGUSR1);
    run_once();
    CHECK_JOURNAL("reader:R signal:S");
}

static void use_the_inherited_base(void) {
    int descriptors = open_descriptors();
    CHECK_EQ(event_reinit(base), 0);
    CHECK_EQ(open_descriptors(), descriptors);
    check_both_work();
    added(timer("timer"), MS(1));
    run_once();
    CHECK_JOURNAL("timer:T");
    raise(SIGUSR1);
    free_base();
}

TEST(after_reinit_child_and_parent_each_have_the_events) {
    static const int flags[] = {0, EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST,
                                EVENT_BASE_FLAG_PRECISE_TIMER};
    for (size_t i = 0; i < COUNT(flags); i++) {
        start_a_parent(flags[i]);
        CHECK_EQ(run_in_child(use_the_inherited_base), 0);
        check_both_work();
        free_base();
    }
}

static void delete_the_signal_and_then_reinit(void) {
    event_del(signalled);
    CHECK_EQ(event_reinit(base), 0);
    event_del(reader);
    run_until_empty();
    free_base();
}

TEST(a_child_may_delete_signal_events_before_reinit) {
    start_a_parent(0);
    CHECK_EQ(run_in_child(delete_the_signal_and_then_reinit), 0);
    check_both_work();
}

static void use_a_new_base(void) {
    start();
    watching("child", SIGUSR1);
    raise(SIGUSR1);
    run_once();
    CHECK_JOURNAL("child:S");
}

TEST(a_child_may_ignore_the_inherited_base_and_make_its_own) {
    event_set_log_callback(keep_log);
    start_a_parent(0);
    CHECK_EQ(run_in_child(use_a_new_base), 0);
    check_both_work();
}

static void hear_nothing(void) {
    CHECK_EQ(event_reinit(base), 0);
    step();
    CHECK_JOURNAL("");
}

TEST(a_signal_that_the_parent_has_yet_to_hear_is_not_the_childs) {
    start_a_parent(0);
    raise(SIGUSR1);
    CHECK_EQ(run_in_child(hear_nothing), 0);
    run_once();
    CHECK_JOURNAL("signal:S");
}

static void raise_at_once(void) {
    raise(SIGUSR1);
}

static void hear_it_once(void) {
    CHECK_EQ(event_reinit(base), 0);
    step();
    CHECK_JOURNAL("signal:S");
}

TEST(a_signal_that_reaches_a_child_before_fork_returns_is_the_childs) {
    CHECK_EQ(pthread_atfork(NULL, NULL, raise_at_once), 0);
    start_a_parent(0);
    DIFFERS("the reference hands it to the parent");
    CHECK_EQ(run_in_child(hear_it_once), 0);
    step();
    CHECK_JOURNAL("");
}

static pid_t child;

static void fork_here(UNUSED int fd, UNUSED short what, UNUSED void *unused) {
    child = fork();
    if (child == 0)
        CHECK_EQ(event_reinit(base), 0);
}

TEST(a_child_forked_in_a_callback_goes_on_with_the_loop) {
    start();
    activated(calling(fork_here, NULL, -1, 0));
    activated(timer("next"));
    added(named("writer", quiet_socket(), EV_WRITE), NULL);
    added(timer("timer"), MS(20));
    run_until_empty();
    CHECK_JOURNAL("next: writer:W timer:T");
    if (child == 0)
        exit(0);
    check_child(child);
}

TEST(reinit_without_a_fork_changes_nothing) {
    start_a_parent(0);
    CHECK_EQ(event_reinit(base), 0);
    check_both_work();
}
