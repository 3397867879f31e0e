/* Runs one loop for a long time, and requires that what the process holds stays flat. */
#ifndef HARNESS_SOAK_H
#define HARNESS_SOAK_H

#include "harness.h"

/*
 * Calls `round` for TEST_SOAK_SECONDS, or a few times if that is not set. Each round must end with
 * as much open as the one before. Allocations must be tracked from before the library's first.
 */
void soak(void (*round)(void));

#endif
