/* A text in which callbacks write down what they were told, in order. */
#ifndef HARNESS_JOURNAL_H
#define HARNESS_JOURNAL_H

#include "harness.h"

#include <stdarg.h>

static char journal[4096] UNUSED;

/* Appends as much as there is room for. */
__attribute__((format(printf, 1, 2))) static inline void jot(const char *format, ...) {
    size_t used = strlen(journal);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(journal + used, sizeof journal - used, format, arguments);
    va_end(arguments);
}

/* Appends a word, with a space before all but the first. */
static inline void jot_word(const char *word) {
    size_t used = strlen(journal);
    snprintf(journal + used, sizeof journal - used, "%s%s", used ? " " : "", word);
}

/* Checks what was written since the last check. */
#define CHECK_JOURNAL(wanted) (CHECK_STR(journal, wanted), (void)(journal[0] = '\0'))

#endif
