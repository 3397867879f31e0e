/* Seccomp filters, which take system calls away for the rest of a case. */
#ifndef HARNESS_SANDBOX_H
#define HARNESS_SANDBOX_H

#include "harness.h"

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

static inline void install_filter(struct sock_filter *rules, size_t count) {
    struct sock_fprog program = {(unsigned short)count, rules};
    LEAKS("a leak checker cannot work behind a filter");
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        SKIP("this kernel or emulator has no seccomp filters");
}

/* The call fails as on a kernel that lacks it. */
static inline void take_away(unsigned call) {
    struct sock_filter rules[] = {LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                                  ANSWER(SECCOMP_RET_ERRNO | ENOSYS), ANSWER(SECCOMP_RET_ALLOW)};
    install_filter(rules, COUNT(rules));
}

/* Refuses what tor's filter does, of the calls that an event library might make. */
static inline void enter_the_sandbox(void) {
    struct sock_filter rules[] = {
        LOAD(nr),
        REFUSE(SYS_epoll_create1),
        REFUSE(__NR_epoll_pwait2),
        REFUSE(SYS_timerfd_create),
        REFUSE(SYS_timerfd_settime),
        REFUSE(SYS_signalfd4),
        REFUSE(__NR_io_uring_setup),
        REFUSE(SYS_readv),
        REFUSE(SYS_recvmmsg),
        REFUSE(SYS_sendmmsg),
        REFUSE_WITH(SYS_ioctl, 1, FIONREAD),
        REFUSE_WITH(SYS_rt_sigprocmask, 0, SIG_BLOCK),
        ANSWER(SECCOMP_RET_ALLOW),
    };
    install_filter(rules, COUNT(rules));
    CHECK(readv(-1, NULL, 0) == -1 && errno == EPERM);
}

#endif
