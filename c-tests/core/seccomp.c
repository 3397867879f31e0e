/* Once a base exists, the loop makes only calls that a sandbox like tor's lets through. */
// test-backends: epoll
// test-skip: valgrind
#include "core.h"
#include "sandbox.h"

#include <event2/thread.h>

TEST(timers_descriptors_and_signals_work_in_the_sandbox) {
    event_set_log_callback(keep_log);
    evthread_use_pthreads();
    start();
    enter_the_sandbox();
    added(named("input", readable_socket(), EV_READ), NULL);
    run_until_empty();
    added(named("signal", SIGHUP, EV_SIGNAL), NULL);
    kill(getpid(), SIGHUP);
    run_until_empty();
    added(timer("timer"), &(struct timeval){0, 2500});
    run_until_empty();
    CHECK_JOURNAL("input:R signal:S timer:T");
    CHECK_EQ(log_count, 0);
}

TEST(a_stale_registration_that_cannot_be_mended_loses_no_event) {
    event_set_log_callback(keep_log);
    start();
    enter_the_sandbox();
    int fd = readable_socket();
    struct event *ev = added(named("old", fd, EV_READ), NULL);
    CHECK_EQ(dup2(fd, 100), 100);
    close(fd);
    event_del(ev);
    added(timer("timer"), MS(10));
    run_until_empty();
    added(named("input", readable_socket(), EV_READ), NULL);
    run_until_empty();
    CHECK_JOURNAL("timer:T input:R");
    CHECK_LE(log_count, 1);
}
