/* Once a base exists, the loop makes only calls that a sandbox like tor's lets through. */
// test-backends: epoll
// test-skip: valgrind
#include "core.h"

#include <event2/thread.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ANSWER(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define REFUSED ANSWER(SECCOMP_RET_ERRNO | EPERM)
#define REFUSE(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), REFUSED
#define REFUSE_WITH(call, index, value)                                            \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4), LOAD(args[index]),            \
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), REFUSED, LOAD(nr)

static void enter_the_sandbox(void) {
    struct sock_filter rules[] = {
        LOAD(nr),
        REFUSE(SYS_epoll_create1),
        REFUSE(SYS_epoll_pwait2),
        REFUSE(SYS_timerfd_create),
        REFUSE(SYS_timerfd_settime),
        REFUSE(SYS_signalfd4),
        REFUSE(SYS_io_uring_setup),
        REFUSE(SYS_readv),
        REFUSE_WITH(SYS_ioctl, 1, FIONREAD),
        REFUSE_WITH(SYS_rt_sigprocmask, 0, SIG_BLOCK),
        ANSWER(SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {COUNT(rules), rules};
    LEAKS("a leak checker cannot work in the sandbox");
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        SKIP("this kernel or emulator has no seccomp filters");
    CHECK(readv(-1, NULL, 0) == -1 && errno == EPERM);
}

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
