// test-backends: epoll
// test-skip: valgrind
/* How many system calls a lookup makes, and which. */
#include "faults.h"
#include "stream_mock.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

TEST(a_lookup_is_one_send_and_one_receive) {
    enum { LOOKUPS = 200 };
    DIFFERS("the reference reads until the socket is empty");
    start(0);
    add_mock(give_answer);
    long others = calls_made("") - calls_made("epoll_wait");
    for (int i = 0; i < LOOKUPS; i++)
        CHECK_TEXT(resolve("www.example.test"), "127.0.0.1 ");
    CHECK_EQ(calls_made("sendto"), LOOKUPS);
    CHECK_EQ(calls_made("recvfrom"), LOOKUPS);
    CHECK_GT(calls_made("getrandom"), 0);
    CHECK_LE(calls_made("") - calls_made("epoll_wait") - others, 2 * LOOKUPS + LOOKUPS / 20);
    finish();
}

#define REFUSE(call)                                     \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)

/* Refuses calls that tor's sandbox refuses. */
static void enter_sandbox(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        REFUSE(epoll_create1), REFUSE(epoll_pwait2), REFUSE(timerfd_create), REFUSE(signalfd4),
        REFUSE(io_uring_setup), REFUSE(readv), REFUSE(ioctl), REFUSE(recvmmsg), REFUSE(sendmmsg),
        REFUSE(rt_sigprocmask), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    CHECK_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(rules), rules}), 0);
}

TEST(a_resolver_works_in_a_sandbox_entered_after_the_base_was_made) {
    int listener;
    struct result result = {0};
    struct message reply;
    CHECK(base = event_base_new());
    enter_sandbox();
    CHECK(dns = evdns_base_new(base, 0));
    struct mock *mock = truncating_mock(&listener);
    CHECK_EQ(add_server(mock->port), 0);
    CHECK_EQ(evdns_base_load_hosts(dns, temp_file(BYTES("1.1.1.1 one\n"))), 0);
    mock->script = give_answer;
    CHECK_TEXT(addresses_of("a.test", AF_UNSPEC, 0), "127.0.0.1/80 2001:db8::1/80 ");
    DIFFERS("the reference has no TCP");
    mock->script = give_truncated;
    CHECK_EQ(listen(listener, 1), 0);
    ask("a.test", &result);
    int fd = accept_query(listener);
    prepare_stream_reply(fd, &reply, 1);
    reply = framed(&reply);
    write_all(fd, reply.bytes, reply.length);
    RUN_UNTIL(result.calls);
    CHECK_STR(result.text, "10.0.0.0 ");
    finish();
}
