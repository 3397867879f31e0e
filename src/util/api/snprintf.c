/* The printf functions of event2/util.h. Stable Rust cannot define variadic functions. */
#include <stdarg.h>
#include <stdio.h>

int evutil_vsnprintf(char *buf, size_t buflen, const char *format, va_list ap) {
    if (buflen == 0)
        return 0;
    int length = vsnprintf(buf, buflen, format, ap);
    /* After an encoding error vsnprintf promises no terminator. */
    buf[buflen - 1] = '\0';
    return length;
}

int evutil_snprintf(char *buf, size_t buflen, const char *format, ...) {
    va_list ap;
    va_start(ap, format);
    int length = evutil_vsnprintf(buf, buflen, format, ap);
    va_end(ap);
    return length;
}
