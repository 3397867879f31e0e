/* What a running case tells the process that watches it, through shared memory. */
#ifndef HARNESS_REPORT_H
#define HARNESS_REPORT_H

#include "harness.h"

struct report {
    double deadline_ms;
    bool watched;
    bool checked;
    bool failed;
    /* Empty until the case ends by returning, by SKIP or by DIFFERS. */
    char verdict[8];
    char reason[256];
    /* Which run of a sweep is under way. */
    char context[128];
    char directory[128];
};

extern struct report *harness_report;
/* The file in which the cases stand. */
extern const char *harness_test_file;

/* How many times slower than usual this run is expected to be. */
int harness_slowdown(void);

#endif
