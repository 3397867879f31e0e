/* Clocks and delays. */
#include "harness.h"

#include <time.h>

static double read_ms(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

double now_ms(void) {
    return read_ms(CLOCK_MONOTONIC);
}

double cpu_ms(void) {
    return read_ms(CLOCK_PROCESS_CPUTIME_ID);
}

void sleep_ms(int ms) {
    struct timespec left = {ms / 1000, ms % 1000 * 1000000L};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

struct timeval millis(long ms) {
    return (struct timeval){ms / 1000, ms % 1000 * 1000};
}

const struct timeval *MS(long ms) {
    static _Thread_local struct timeval ring[16];
    static _Thread_local unsigned next;
    struct timeval *slot = &ring[next++ % COUNT(ring)];
    *slot = millis(ms);
    return slot;
}
