/* A program to look into. It obeys the letters that come through the FIFO in its first argument, and prints
 * each when it has. A stall lasts until SIGUSR1. Further arguments name threads to start. */
#include "subject.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Keeps a frame of its own at any level of optimisation. */
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static struct event_base *base;
static volatile sig_atomic_t is_released;
static struct bufferevent *streams[2];
static int interruptions, signals_taken;

static void say(const char *text) { REQUIRE(write(1, text, strlen(text)) > 0); }

static long microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

FRAME static void spin(long duration)
{
    for (long end = microseconds() + duration; microseconds() < end;)
        ;
}

FRAME static void sleep_until_released(void)
{
    /* Stale return addresses must not pass for frames. */
    char unused[512];
    __asm__ volatile("" : : "r"(unused) : "memory");
    while (!is_released)
        nanosleep(&(struct timespec){0, 20000000}, NULL);
}

FRAME static void spin_until_released(void)
{
    while (!is_released)
        ;
}

FRAME static void on_trap(UNUSED int signal) { sleep_until_released(); }

FRAME static void stalling(UNUSED int fd, UNUSED short what, void *letter)
{
    is_released = 0;
    say("stalling\n");
    if ((long)letter == 's')
        sleep_until_released();
    else if ((long)letter == 'c')
        spin_until_released();
    else
        raise(SIGUSR2);
}

FRAME static void brief(UNUSED int fd, UNUSED short what, void *milliseconds) { pause_ms((long)milliseconds); }

FRAME static void computing(UNUSED int fd, UNUSED short what, UNUSED void *arg) { spin(2000); }

FRAME static void napping(UNUSED int fd, UNUSED short what, UNUSED void *arg) { pause_ms(6); }

/* Goes in and out of the two kinds of call that fail with EINTR if their thread is ever stopped. */
FRAME static void fidgeting(UNUSED int fd, UNUSED short what, void *epoll)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGRTMIN);
    spin(300);
    interruptions += epoll_wait((long)epoll, &(struct epoll_event){0}, 1, 1) < 0;
    while (sigtimedwait(&wanted, NULL, &(struct timespec){0, 200000}) > 0)
        signals_taken++;
    interruptions += errno != EAGAIN;
}

static void repeat(struct event_base *own, event_callback_fn callback, long period, long arg)
{
    REQUIRE(event_add(event_new(own, -1, EV_PERSIST, callback, (void *)arg), &(struct timeval){0, period}) == 0);
}

static void soon(event_callback_fn callback, long arg)
{
    REQUIRE(event_base_once(base, -1, EV_TIMEOUT, callback, (void *)arg, NULL) == 0);
}

static void *work(void *name)
{
    struct event_base *own = event_base_new();
    REQUIRE(own && prctl(PR_SET_NAME, name) == 0);
    repeat(own, !strcmp(name, "napper") ? napping : computing, 10000, 0);
    event_base_dispatch(own);
    return NULL;
}

/* One stream that cannot send its 4 MiB, and one whose 8 KiB of input nobody takes. */
static void fill_streams(void)
{
    static char bytes[4 << 20];
    for (int i = 0; i < 2; i++) {
        int ends[2];
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
        REQUIRE((streams[i] = bufferevent_socket_new(base, ends[0], BEV_OPT_CLOSE_ON_FREE)));
        REQUIRE(write(ends[1], bytes, 8192) == 8192);
    }
    REQUIRE(bufferevent_disable(streams[0], EV_WRITE) == 0 && bufferevent_write(streams[0], bytes, sizeof bytes) == 0);
    REQUIRE(bufferevent_enable(streams[1], EV_READ) == 0);
}

#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* Any call that this thread does not need anyway kills the process. */
static void confine(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
#ifdef SYS_epoll_wait
        ALLOW(SYS_epoll_wait),
#endif
        ALLOW(SYS_epoll_pwait), ALLOW(SYS_read), ALLOW(SYS_write), ALLOW(SYS_rt_sigtimedwait), ALLOW(SYS_clock_gettime),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof rules / sizeof *rules, rules}) == 0);
}

static void obey(int fd, UNUSED short what, UNUSED void *arg)
{
    char letter, line[64];
    REQUIRE(read(fd, &letter, 1) == 1);
    switch (letter) {
    case 's': case 'c': case 'h':
        soon(stalling, letter);
        break;
    case 'm':
        for (int i = 0; i < 50; i++)
            soon(brief, 2);
        break;
    case 'b':
        soon(brief, 30);
        break;
    case 'w':
        fill_streams();
        break;
    case 'd':
        REQUIRE(evbuffer_drain(bufferevent_get_input(streams[1]), 8192) == 0);
        break;
    case 'z':
        bufferevent_free(streams[0]);
        break;
    case 'x':
        repeat(base, fidgeting, 1000, epoll_create1(0));
        confine();
        break;
    case 'r':
        snprintf(line, sizeof line, "%d interruptions, %d signals\n", interruptions, signals_taken);
        say(line);
        break;
    case 'f':
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            pause_ms(30000);
            _exit(0);
        }
        break;
    case 'e':
        execlp("sleep", "sleep", "30", NULL);
        break;
    case 'k':
        /* As a daemon does; the numbers then go to a file of its own. */
        for (int other = 50; other < 200; other++)
            dup2(1, other);
        break;
    case 'u':
        REQUIRE(setuid(65534) == 0);
        break;
    case 'q':
        exit(0);
    }
    say((char[]){'[', letter, ']', '\n', 0});
}

static void release(UNUSED int signal) { is_released = 1; }

int main(int argc, char **argv)
{
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &held, NULL);
    signal(SIGUSR1, release);
    signal(SIGUSR2, on_trap);
    REQUIRE(argc > 1 && (base = event_base_new()));
    for (int i = 2; i < argc; i++)
        REQUIRE(pthread_create(&(pthread_t){0}, NULL, work, argv[i]) == 0);
    REQUIRE(event_add(event_new(base, open(argv[1], O_RDWR), EV_READ | EV_PERSIST, obey, NULL), NULL) == 0);
    return event_base_dispatch(base);
}
