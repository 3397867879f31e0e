/* What every C test includes: cases, checks, and helpers. c-tests/README.md shows their use. */
#ifndef HARNESS_H
#define HARNESS_H

#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/types.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#elif __SIZEOF_POINTER__ == 4
/* The checks widen pointers to compare them. */
#pragma GCC diagnostic ignored "-Wpointer-to-int-cast"
#endif

#define UNUSED __attribute__((unused))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* ---- Cases ---- */

/* Defines a case. It runs in a process of its own, and passes by returning. */
#define TEST(name)                                                    \
    static void case_##name(void);                                    \
    __attribute__((constructor)) static void register_##name(void) { \
        harness_register(#name, case_##name, __FILE__);               \
    }                                                                 \
    static void case_##name(void)

/*
 * Defines work that runs once under valgrind, before the cases fork. They inherit its translation of that code,
 * which would otherwise be most of what each costs. It must leave everything as it found it.
 */
#define WARM_UP(name)                                                 \
    static void warm_up_##name(void);                                 \
    __attribute__((constructor)) static void register_##name(void) { \
        harness_register_warm_up(warm_up_##name);                     \
    }                                                                 \
    static void warm_up_##name(void)

/* What follows is a deliberate difference: on the reference, the case ends here. */
#define DIFFERS(reason) (on_eventide() ? (void)0 : harness_end("differs", reason))

/* Ends a case that does not apply to this backend or machine. */
#define SKIP(reason) harness_end("skip", reason)

/* Skips the case where it has no network of its own: it uses a fixed port, or could call out. */
#define NEEDS_OWN_NETWORK() (has_own_network() ? (void)0 : SKIP("namespaces are refused"))

/* The case cannot free all it allocated, so valgrind's leak check is off for it. */
#define LEAKS(reason) harness_allow_leaks()

/* Gives the case `seconds` from now, in place of the default of 30. */
void time_limit(int seconds);

bool on_eventide(void);
bool under_valgrind(void);
bool has_own_network(void);
/* Whether this run is under `name`: "asan", "tsan", "qemu", "i686", "musl" or "old-glibc". */
bool under_tool(const char *name);
/* Whether this run's default backend is `name`: "epoll", "poll" or "select". */
bool on_backend(const char *name);

/*
 * ---- Checks. A failed one ends the case, from any thread or forked child. ----
 *
 * A case fails unless it passes a check that stands in its own file. Those in a header do not count.
 */

#define FAIL(...) harness_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(x) ((x) ? harness_passed(__FILE__) : FAIL("%s is false (errno %d)", #x, errno))
#define CHECK_EQ(a, b) HARNESS_COMPARE(a, ==, b)
#define CHECK_NE(a, b) HARNESS_COMPARE(a, !=, b)
#define CHECK_LT(a, b) HARNESS_COMPARE(a, <, b)
#define CHECK_LE(a, b) HARNESS_COMPARE(a, <=, b)
#define CHECK_GT(a, b) HARNESS_COMPARE(a, >, b)
#define CHECK_GE(a, b) HARNESS_COMPARE(a, >=, b)
/* Equal strings; null equals only null. */
#define CHECK_STR(a, b) harness_check_str(__FILE__, __LINE__, #a, a, b)
#define CHECK_CONTAINS(text, part) harness_check_contains(__FILE__, __LINE__, #text, text, part)
#define CHECK_MEM(a, b, length) harness_check_mem(__FILE__, __LINE__, #a, a, b, length)

/* For setting up and clearing away: these fail as checks do, and never count as one. */
#define REQUIRE(x) ((x) ? (void)0 : FAIL("%s is false (errno %d)", #x, errno))
#define REQUIRE_EQ(a, b) HARNESS_COMPARE_THEN(a, ==, b, #a, #b, (void)0)

/* Called by a shared helper whose whole job is to check what the test passed it, as `expect_text` does. */
void count_as_a_check(void);

/* ---- Seeded random numbers. Each case starts from seed 1. ---- */

void rng_seed(uint64_t seed);
uint64_t rng_next(void);
/* A number in 0..bound-1. */
unsigned rng_below(unsigned bound);
void rng_fill(void *bytes, size_t length);

/* ---- Time, on the monotonic clock ---- */

double now_ms(void);
/* CPU time that this process has used: how a test tells a sleeping loop from a spinning one. */
double cpu_ms(void);
void sleep_ms(int ms);
struct timeval millis(long ms);
/* A pointer to a delay, valid until 16 more are made in this thread: event_add(ev, MS(10)). */
const struct timeval *MS(long ms);

/* ---- Descriptors. Each helper fails the case if it cannot do its job. ---- */

/* A connected, non-blocking pair of Unix stream sockets. */
void socket_pair(int fds[2]);
/* The same over loopback TCP, with Nagle's delay off. */
void tcp_pair(int fds[2]);
/* Blocking sockets on 127.0.0.1. The kernel picks the port. */
int tcp_listen(int *port);
int udp_bind(int *port);
int tcp_connect(int port);
/* A bound socket that does not listen: connections to its port are refused while it is open. */
int tcp_refusing(int *port);
struct sockaddr_in loopback_address(int port);
int local_port(int fd);
void set_nonblocking(int fd);
/* Closes a TCP socket so that its peer sees a reset. */
void close_with_reset(int fd);
/* These wait for the descriptor, blocking or not. `read_all` stops early at the end of input. */
void write_all(int fd, const void *bytes, size_t length);
void write_text(int fd, const char *text);
size_t read_all(int fd, void *bytes, size_t length);
bool readable_within(int fd, int ms);
bool is_open(int fd);
int socket_option(int fd, int level, int name);
int open_descriptors(void);
/* The path of a new file with these contents, removed when the case ends. */
const char *temp_file(const void *bytes, size_t length);
/* A directory of this case's own, removed when it ends. */
const char *temp_dir(void);

/* ---- Processes ---- */

/* Runs `body` in a forked child that exits with 0 if it returns. Gives the wait status. */
int run_in_child(void (*body)(void));
/* Waits for a child, and fails the case unless it exited with 0. */
void check_child(pid_t child);

/* ---- For the macros above ---- */

#define HARNESS_COMPARE(a, op, b) HARNESS_COMPARE_THEN(a, op, b, #a, #b, harness_passed(__FILE__))
#define HARNESS_COMPARE_THEN(a, op, b, a_text, b_text, passed)                            \
    do {                                                                                  \
        long long left_ = (long long)(a), right_ = (long long)(b);                        \
        if (!(left_ op right_))                                                           \
            FAIL("%s %s %s is false: %lld against %lld", a_text, #op, b_text, left_, right_); \
        passed;                                                                           \
    } while (0)

void harness_register(const char *name, void (*body)(void), const char *file);
void harness_register_warm_up(void (*body)(void));
void harness_passed(const char *file);
void harness_allow_leaks(void);
__attribute__((noreturn)) void harness_end(const char *verdict, const char *reason);
__attribute__((noreturn, format(printf, 3, 4))) void harness_fail(const char *file, int line,
                                                                  const char *format, ...);
void harness_check_str(const char *file, int line, const char *what, const char *a, const char *b);
void harness_check_contains(const char *file, int line, const char *what, const char *text,
                            const char *part);
void harness_check_mem(const char *file, int line, const char *what, const void *a, const void *b,
                       size_t length);

#ifdef __cplusplus
}
#endif

#endif
