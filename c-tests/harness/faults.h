/*
 * Counts and fails the system calls that libraries make; the test's own calls pass untouched.
 * Including this header links interpose.c, which lists the calls and the faults that each can have.
 */
#ifndef HARNESS_FAULTS_H
#define HARNESS_FAULTS_H

#include "allocations.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Stands where an errno would: the call moves only about half of its bytes. */
enum { SHORT_COUNT = -1 };

/*
 * Runs `scenario` once with no fault, and then with each of its calls meeting each fault that the
 * call can have: EINTR, EAGAIN, EMFILE, ENOMEM, ECONNRESET (the connection really is reset) or a
 * short count. Runs are made and checked as by `sweep_allocations`; one that hangs or spins fails.
 * By default each kind of call meets each fault once and the rest are sampled.
 */
void sweep_system_calls(void (*scenario)(void));

/* The fault that was injected so far in this run, or 0. */
int injected_fault(void);
/* True if that is none, EINTR, EAGAIN or a short count, which must change no outcome. */
bool fault_is_harmless(void);

/* Makes the next `count` calls whose name starts with `name` fail with `fault`. */
void fail_calls(const char *name, int fault, long count);
/* Calls so far whose name starts with `name`; "" counts all. */
long calls_made(const char *name);

/* Has epoll report by descriptor, and not in an order that depends on when each was registered. */
extern bool sorts_epoll_reports;

#ifdef __cplusplus
}
#endif

#endif
