/* Clocks that move only when the test moves them. These definitions take the place of libc's in
 * the library too. A loop on them must not sleep: run it with EVRUN_NOWAIT. */
#ifndef EV_STILL_CLOCK_H
#define EV_STILL_CLOCK_H

#include "harness.h"

#include <sys/syscall.h>
#include <time.h>

/* A multiple of an hour. */
#define EPOCH 1800000000.

static bool clocks_stopped;
static int64_t monotonic_us = 1000 * 1000000LL, wall_us = (int64_t)EPOCH * 1000000;

static inline void stop_clocks(void) { clocks_stopped = true; }
static inline void set_wall_clock_by(double seconds) { wall_us += (int64_t)(seconds * 1e6); }

static inline void pass(double seconds) {
    monotonic_us += (int64_t)(seconds * 1e6);
    set_wall_clock_by(seconds);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (!clocks_stopped || (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC))
        return (int)syscall(SYS_clock_gettime, clock, time);
    int64_t us = clock == CLOCK_REALTIME ? wall_us : monotonic_us;
    time->tv_sec = us / 1000000;
    time->tv_nsec = us % 1000000 * 1000;
    return 0;
}

#if __GLIBC__ == 2 && __GLIBC_MINOR__ < 31
typedef struct timezone time_zone;
#else
typedef void time_zone;
#endif

int gettimeofday(struct timeval *restrict time, UNUSED time_zone *restrict zone) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    time->tv_sec = now.tv_sec;
    time->tv_usec = now.tv_nsec / 1000;
    return 0;
}

#endif
