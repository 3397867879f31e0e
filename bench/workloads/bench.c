#include "bench.h"

#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_LIFE_SECONDS = 120 };

/* Read once, because a new thread inherits the single core of a pinned one. */
static cpu_set_t allowed_cores;

void fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not true: %s (errno: %s)\n", file, line, condition, strerror(errno));
    exit(1);
}

void pin_thread(enum core core)
{
    int chosen = -1;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed_cores) && (chosen < 0 || core == MEASURED_CORE))
            chosen = cpu;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(chosen, &only);
    REQUIRE(sched_setaffinity(0, sizeof only, &only) == 0);
}

void begin(enum core core, int argc, char **argv, int wanted, const char *usage)
{
    if (argc != wanted + 1) {
        fprintf(stderr, "usage: %s %s\n", argv[0], usage);
        exit(2);
    }
    REQUIRE(sched_getaffinity(0, sizeof allowed_cores, &allowed_cores) == 0);
    pin_thread(core);
    alarm(LONGEST_LIFE_SECONDS);
    signal(SIGPIPE, SIG_IGN);
    setvbuf(stdout, NULL, _IOLBF, 0);

    struct rlimit files;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = files.rlim_max;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0);
}

void check_library(const char *symbol)
{
    Dl_info provider, marker;
    REQUIRE(dladdr(dlsym(RTLD_DEFAULT, symbol), &provider));
    int is_eventide = dladdr(dlsym(RTLD_DEFAULT, "eventide_version"), &marker) &&
                      marker.dli_fbase == provider.dli_fbase;
    const char *found = is_eventide ? "eventide" : "reference";
    const char *expected = getenv("BENCH_EXPECT");
    if (expected && strcmp(expected, found) != 0) {
        fprintf(stderr, "expected %s, but %s is %s\n", expected, provider.dli_fname, found);
        exit(1);
    }
    printf("library %s %s\n", found, provider.dli_fname);
}

long parse_count(const char *text)
{
    char *end;
    long count = strtol(text, &end, 10);
    REQUIRE(*end == '\0' && count > 0 && count <= INT32_MAX);
    return count;
}

void *allocate(size_t count, size_t size)
{
    void *block = calloc(count, size);
    REQUIRE(block);
    return block;
}

void sleep_us(int64_t delay)
{
    struct timespec span = {delay / SECONDS, delay % SECONDS * 1000};
    REQUIRE(nanosleep(&span, NULL) == 0);
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    REQUIRE(clock_gettime(clock, &now) == 0);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int64_t wall_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t cpu_ns(pid_t pid)
{
    clockid_t clock;
    REQUIRE(clock_getcpuclockid(pid, &clock) == 0);
    return read_clock(clock);
}

/* smaps_rollup walks the page tables; the counters behind statm are approximate. Anonymous pages
 * alone, so that code paged in on first use does not count. */
int64_t resident_bytes(pid_t pid)
{
    char path[64], line[256];
    snprintf(path, sizeof path, "/proc/%d/smaps_rollup", pid ? pid : getpid());
    FILE *file = fopen(path, "r");
    REQUIRE(file);
    long kib = -1;
    while (kib < 0 && fgets(line, sizeof line, file))
        sscanf(line, "Anonymous: %ld kB", &kib);
    fclose(file);
    REQUIRE(kib >= 0);
    return (int64_t)kib * 1024;
}

static int compare_samples(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

int64_t percentile(int64_t *samples, size_t count, unsigned percent)
{
    qsort(samples, count, sizeof *samples, compare_samples);
    return samples[(count * percent + 99) / 100 - 1];
}

void report(const char *name, double value)
{
    printf("%s %.9g\n", name, value);
}
