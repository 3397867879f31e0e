/* What the subjects share. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define UNUSED __attribute__((unused))
#define REQUIRE(holds) ((holds) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #holds), exit(99)))

static inline void pause_ms(long milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0)
        ;
}

/* Prints "eventide" or "other", and then the files that are mapped. */
static inline void say_which_library(void)
{
    extern const char *eventide_version(void) __attribute__((weak));
    const char *(*volatile ours)(void) = eventide_version;
    puts(ours || dlsym(RTLD_DEFAULT, "eventide_version") ? "eventide" : "other");
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps);
    for (int byte; (byte = getc(maps)) != EOF;)
        putchar(byte);
}
