/* Between the wrappers of interpose.c and the plan of faults.c. */
#ifndef HARNESS_INJECTION_H
#define HARNESS_INJECTION_H

enum fault_set { INTR = 1, AGAIN = 2, MFILE = 4, NOMEM = 8, RESET = 16, SHORT = 32 };

/* Counts one call of `name`, which can have these faults. Returns the one that it gets, or 0. */
int fault_for(const char *name, unsigned possible);

#endif
