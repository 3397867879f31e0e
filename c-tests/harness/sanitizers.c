/* The functions through which a sanitizer's runtime takes its settings and tells of a finding. */
#include "report.h"

/* Tests ask for more memory than there is. */
#define SHARED_OPTIONS "allocator_may_return_null=1:"

__attribute__((no_sanitize("address", "thread"))) const char *__asan_default_options(void) {
    return SHARED_OPTIONS "detect_stack_use_after_return=1";
}

__attribute__((no_sanitize("address", "thread"))) const char *__tsan_default_options(void) {
    return SHARED_OPTIONS "halt_on_error=1:die_after_fork=0:atexit_sleep_ms=0";
}

/* A report fails the case even if it comes from a child whose status nobody checks. */
__attribute__((no_sanitize("address", "thread"))) void
__sanitizer_report_error_summary(UNUSED const char *summary) {
    harness_report->failed = true;
}
