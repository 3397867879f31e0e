/* What every workload shares: checks, clocks, random numbers and its report.
 *
 * A workload prints lines of "name value", and exits with 1 if a check fails. */
#ifndef BENCH_H
#define BENCH_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define MS INT64_C(1000) /* Delays are in microseconds. */
#define SECONDS (1000 * MS)

#define UNUSED __attribute__((unused))

#define REQUIRE(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
_Noreturn void fail(const char *file, int line, const char *condition);

/* The measured side keeps the last core that the process may use, its partner the first. */
enum core { MEASURED_CORE, PARTNER_CORE };
void pin_thread(enum core core);

/* Pins the process, bounds its life and lifts its descriptor limit. Prints `usage` and exits
 * unless there are exactly `wanted` arguments. */
void begin(enum core core, int argc, char **argv, int wanted, const char *usage);

/* Reports the file that provides `symbol`. BENCH_EXPECT, if set to "eventide" or "reference",
 * says whose it has to be. */
void check_library(const char *symbol);

long parse_count(const char *text);
void *allocate(size_t count, size_t size);
void sleep_us(int64_t delay);

int64_t wall_ns(void);
/* For both of these, pid 0 is this process. */
int64_t cpu_ns(pid_t pid);
int64_t resident_bytes(pid_t pid);

/* Sorts `samples`. */
int64_t percentile(int64_t *samples, size_t count, unsigned percent);

void report(const char *name, double value);

/* Xorshift, scaled by a multiplication: a division would cost as much as the cheapest
 * operation measured. */
#define RANDOM_SEED UINT64_C(0x9e3779b97f4a7c15)
static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return (uint32_t)(((*state >> 32) * limit) >> 32);
}

static inline int64_t random_delay(uint64_t *state, int64_t low, int64_t high)
{
    return low + random_below(state, (uint32_t)(high - low));
}

#endif
