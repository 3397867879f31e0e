/* What the allocation sweep and the system-call sweep share. */
#ifndef HARNESS_SWEEP_H
#define HARNESS_SWEEP_H

#include "harness.h"

/* Zeroed memory that the runs of a sweep share with the case. */
void *sweep_shared(size_t size);

/*
 * Forks a child that calls `arm` and `scenario` and then checks for leaks. A failure is reported
 * with the formatted text. `met` tells, once the child has ended, whether it met its fault.
 */
__attribute__((format(printf, 4, 5))) void sweep_run(void (*arm)(void), void (*scenario)(void),
                                                     const bool *met, const char *format, ...);

/* The step that takes at most `quick` of `total` runs: fewer under valgrind, all if exhaustive. */
long sweep_step(long total, long quick);

#endif
