/* Checks, and the ways in which a case ends. */
#include "report.h"

#include <stdarg.h>

/* Serves programs that bring their own main. */
static struct report unwatched;
struct report *harness_report = &unwatched;
const char *harness_test_file = "";

void count_as_a_check(void) {
    __atomic_store_n(&harness_report->checked, true, __ATOMIC_RELAXED);
}

void harness_passed(const char *file) {
    if (!__atomic_load_n(&harness_report->checked, __ATOMIC_RELAXED) && strcmp(file, harness_test_file) == 0)
        count_as_a_check();
}

void time_limit(int seconds) {
    harness_report->deadline_ms = now_ms() + seconds * 1000.0 * harness_slowdown();
}

void harness_end(const char *verdict, const char *reason) {
    snprintf(harness_report->verdict, sizeof harness_report->verdict, "%s", verdict);
    snprintf(harness_report->reason, sizeof harness_report->reason, "%s", reason);
    harness_allow_leaks();
    fflush(NULL);
    _exit(0);
}

void harness_fail(const char *file, int line, const char *format, ...) {
    va_list arguments;
    harness_report->failed = true;
    fflush(stdout);
    fprintf(stderr, "%s:%d: ", file, line);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    harness_allow_leaks();
    _exit(1);
}

static const char *shown(const char *text) {
    return text ? text : "(null)";
}

void harness_check_str(const char *file, int line, const char *what, const char *a, const char *b) {
    if (a && b ? strcmp(a, b) != 0 : a != b)
        harness_fail(file, line, "%s is \"%s\", not \"%s\"", what, shown(a), shown(b));
    harness_passed(file);
}

void harness_check_contains(const char *file, int line, const char *what, const char *text,
                            const char *part) {
    if (!text || !strstr(text, part))
        harness_fail(file, line, "%s is \"%s\", which lacks \"%s\"", what, shown(text), part);
    harness_passed(file);
}

void harness_check_mem(const char *file, int line, const char *what, const void *a, const void *b,
                       size_t length) {
    const unsigned char *got = a, *wanted = b;
    if (length && !got)
        harness_fail(file, line, "%s is null", what);
    for (size_t at = 0; at < length; at++)
        if (got[at] != wanted[at])
            harness_fail(file, line, "byte %zu of %s is 0x%02x, not 0x%02x", at, what, got[at],
                         wanted[at]);
    harness_passed(file);
}
