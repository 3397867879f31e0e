/* Stands in front of libc's system calls, and says which faults the manual of each allows. */
#undef _FORTIFY_SOURCE
#include "faults.h"
#include "injection.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>

/* The headers of glibc 2.17 lack the first, and give the second another type. */
ssize_t getrandom(void *bytes, size_t length, unsigned flags);
int eventfd(unsigned count, int flags);

#ifdef __GLIBC__
typedef unsigned long ioctl_request;
#else
typedef int ioctl_request;
#define __SOCKADDR_ARG struct sockaddr *restrict
#define __CONST_SOCKADDR_ARG const struct sockaddr *
#endif

extern const char __executable_start[], etext[];

static bool is_library_code(const char *address) {
    return address < __executable_start || address >= etext;
}

/* What a read or a write on `fd` can meet. */
static unsigned transfer_faults(int fd, size_t length) {
    int saved = errno, type = 0;
    struct stat status;
    unsigned faults = 0, partial = length > 1 ? SHORT : 0;
    if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0)
        faults = INTR | (fcntl(fd, F_GETFL) & O_NONBLOCK ? AGAIN : 0) | NOMEM |
                 (type == SOCK_STREAM ? RESET | partial : 0);
    else if (fd > STDERR_FILENO && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        faults = INTR | partial;
    /* A wake-up pipe or eventfd says EAGAIN only when that is true, so it is left alone. */
    errno = saved;
    return faults;
}

static void reset_connection(int fd) {
    struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    if (connect(fd, &nowhere, sizeof nowhere) != 0)
        shutdown(fd, SHUT_RDWR);
}

/* A sanitizer's wrapper, which checks the call's buffers, lies in this same program. */
static void *next_in_line(const char *name, const char *sanitizers_name) {
    void *checked = dlsym(RTLD_DEFAULT, sanitizers_name);
    return checked ? checked : dlsym(RTLD_NEXT, name);
}

/* Declares `real` and `fault` in a wrapper. */
#define ENTER(name, possible)                                                          \
    static __typeof__(name) *found;                                                    \
    __typeof__(name) *real = __atomic_load_n(&found, __ATOMIC_RELAXED);                \
    if (!real) {                                                                       \
        real = next_in_line(#name, "__interceptor_" #name);                            \
        __atomic_store_n(&found, real, __ATOMIC_RELAXED);                              \
    }                                                                                  \
    int fault = is_library_code(__builtin_return_address(0)) ? fault_for(#name, possible) : 0

#define FAIL_IF_FAULT(value) \
    if (fault > 0)           \
    return errno = fault, value

#define PLAIN(type, name, possible, parameters, arguments) \
    type name parameters {                                 \
        ENTER(name, possible);                             \
        FAIL_IF_FAULT((type)-1);                           \
        return real arguments;                             \
    }

/* A call that moves `length` bytes through `fd`. */
#define TRANSFER(name, parameters, arguments)     \
    ssize_t name parameters {                     \
        ENTER(name, transfer_faults(fd, length)); \
        if (fault == ECONNRESET)                  \
            reset_connection(fd);                 \
        FAIL_IF_FAULT(-1);                        \
        if (fault == SHORT_COUNT)                 \
            length = (length + 1) / 2;            \
        return real arguments;                    \
    }

/* The same through `parts`, of which a short count keeps half of the first. */
#define VECTORED(name, parameters, parts, count, whole, partial)                   \
    ssize_t name parameters {                                                      \
        ENTER(name, transfer_faults(fd, count > 0 ? parts[0].iov_len : 0));        \
        if (fault == ECONNRESET)                                                   \
            reset_connection(fd);                                                  \
        FAIL_IF_FAULT(-1);                                                         \
        if (fault != SHORT_COUNT)                                                  \
            return real whole;                                                     \
        struct iovec half = {parts[0].iov_base, (parts[0].iov_len + 1) / 2};       \
        return real partial;                                                       \
    }

#define ONLY(half) (&(struct msghdr){.msg_iov = &half, .msg_iovlen = 1})

TRANSFER(read, (int fd, void *bytes, size_t length), (fd, bytes, length))
TRANSFER(write, (int fd, const void *bytes, size_t length), (fd, bytes, length))
TRANSFER(pread, (int fd, void *bytes, size_t length, off_t at), (fd, bytes, length, at))
TRANSFER(recv, (int fd, void *bytes, size_t length, int flags), (fd, bytes, length, flags))
TRANSFER(send, (int fd, const void *bytes, size_t length, int flags), (fd, bytes, length, flags))
TRANSFER(recvfrom,
         (int fd, void *bytes, size_t length, int flags, __SOCKADDR_ARG from, socklen_t *size),
         (fd, bytes, length, flags, from, size))
TRANSFER(sendto,
         (int fd, const void *bytes, size_t length, int flags, __CONST_SOCKADDR_ARG to,
          socklen_t size),
         (fd, bytes, length, flags, to, size))
TRANSFER(sendfile, (int fd, int file, off_t *at, size_t length), (fd, file, at, length))
#ifdef __GLIBC__
TRANSFER(pread64, (int fd, void *bytes, size_t length, off64_t at), (fd, bytes, length, at))
TRANSFER(sendfile64, (int fd, int file, off64_t *at, size_t length), (fd, file, at, length))
#endif

VECTORED(readv, (int fd, const struct iovec *parts, int count), parts, count, (fd, parts, count),
         (fd, &half, 1))
VECTORED(writev, (int fd, const struct iovec *parts, int count), parts, count, (fd, parts, count),
         (fd, &half, 1))
VECTORED(recvmsg, (int fd, struct msghdr *message, int flags), message->msg_iov,
         message->msg_iovlen, (fd, message, flags), (fd, ONLY(half), flags))
VECTORED(sendmsg, (int fd, const struct msghdr *message, int flags), message->msg_iov,
         message->msg_iovlen, (fd, message, flags), (fd, ONLY(half), flags))

PLAIN(int, accept, INTR | AGAIN | MFILE | NOMEM, (int fd, __SOCKADDR_ARG peer, socklen_t *size),
      (fd, peer, size))
PLAIN(int, accept4, INTR | AGAIN | MFILE | NOMEM,
      (int fd, __SOCKADDR_ARG peer, socklen_t *size, int flags), (fd, peer, size, flags))
PLAIN(int, socket, MFILE | NOMEM, (int family, int type, int protocol), (family, type, protocol))
PLAIN(int, socketpair, MFILE, (int family, int type, int protocol, int fds[2]),
      (family, type, protocol, fds))
PLAIN(int, pipe, MFILE, (int fds[2]), (fds))
PLAIN(int, pipe2, MFILE, (int fds[2], int flags), (fds, flags))
PLAIN(int, eventfd, MFILE | NOMEM, (unsigned count, int flags), (count, flags))
PLAIN(int, timerfd_create, MFILE | NOMEM, (clockid_t clock, int flags), (clock, flags))
PLAIN(int, signalfd, fd < 0 ? MFILE | NOMEM : 0, (int fd, const sigset_t *mask, int flags),
      (fd, mask, flags))
PLAIN(int, inotify_init1, MFILE | NOMEM, (int flags), (flags))
PLAIN(int, inotify_add_watch, NOMEM, (int fd, const char *path, uint32_t mask), (fd, path, mask))
PLAIN(int, epoll_create1, MFILE | NOMEM, (int flags), (flags))
PLAIN(int, epoll_ctl, operation == EPOLL_CTL_ADD ? NOMEM : 0,
      (int set, int operation, int fd, struct epoll_event *event), (set, operation, fd, event))
PLAIN(int, poll, INTR | NOMEM, (struct pollfd * fds, nfds_t count, int ms), (fds, count, ms))
PLAIN(int, ppoll, INTR | NOMEM,
      (struct pollfd * fds, nfds_t count, const struct timespec *delay, const sigset_t *mask),
      (fds, count, delay, mask))
PLAIN(int, select, INTR | NOMEM,
      (int count, fd_set *in, fd_set *out, fd_set *odd, struct timeval *delay),
      (count, in, out, odd, delay))

ssize_t getrandom(void *bytes, size_t length, unsigned flags) {
    ENTER(getrandom, INTR);
    FAIL_IF_FAULT(-1);
    return real ? real(bytes, length, flags) : syscall(__NR_getrandom, bytes, length, flags);
}

bool sorts_epoll_reports;

/* Both libraries keep the descriptor in the low half of a report's data. */
static int by_descriptor(const void *a, const void *b) {
    return ((const struct epoll_event *)a)->data.fd - ((const struct epoll_event *)b)->data.fd;
}

int epoll_wait(int set, struct epoll_event *events, int room, int ms) {
    ENTER(epoll_wait, INTR);
    FAIL_IF_FAULT(-1);
    int count = real(set, events, room, ms);
    if (sorts_epoll_reports && count > 1)
        qsort(events, count, sizeof *events, by_descriptor);
    return count;
}

/* ThreadSanitizer maps memory through libc before a wrapper could run. */
#ifndef __SANITIZE_THREAD__
PLAIN(void *, mmap, fd >= 0 ? NOMEM : 0,
      (void *at, size_t length, int access, int flags, int fd, off_t offset),
      (at, length, access, flags, fd, offset))
#endif

/* An interrupted connect goes on in the background. */
int connect(int fd, __CONST_SOCKADDR_ARG to, socklen_t size) {
    ENTER(connect, INTR);
    if (fault == EINTR)
        return real(fd, to, size) == 0 ? 0 : (errno = errno == EINPROGRESS ? EINTR : errno, -1);
    FAIL_IF_FAULT(-1);
    return real(fd, to, size);
}

#define OPEN(name)                                                     \
    int name(const char *path, int flags, ...) {                       \
        va_list rest;                                                  \
        va_start(rest, flags);                                         \
        mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;      \
        va_end(rest);                                                  \
        ENTER(name, MFILE | NOMEM);                                    \
        FAIL_IF_FAULT(-1);                                             \
        return real(path, flags, mode);                                \
    }

OPEN(open)
#ifdef __GLIBC__
OPEN(open64)
#endif

/* Has none of our faults, but is counted. */
int ioctl(int fd, ioctl_request request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    ENTER(ioctl, 0);
    FAIL_IF_FAULT(-1);
    return real(fd, request, argument);
}
