#include "soak.h"

#include "allocations.h"

enum { QUARTERS = 4, QUICK_ROUNDS = 8, GRACE_S = 60 };

struct holdings {
    long blocks, bytes, resident_kib;
};

static long resident_kib(void) {
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*d %ld", &pages) == 1);
    fclose(file);
    return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

static void keep_larger(long *peak, long now) {
    *peak = now > *peak ? now : *peak;
}

/* Timers fall into other buckets from round to round, so the peaks differ a little. */
static void check_flat(long earlier, long later) {
    CHECK_LE(later, earlier + earlier / 10);
}

void soak(void (*round)(void)) {
    const char *asked = getenv("TEST_SOAK_SECONDS");
    int seconds = asked ? atoi(asked) : 0;
    struct holdings peaks[QUARTERS] = {{0}};
    time_limit(seconds + GRACE_S);
    round();

    int descriptors = open_descriptors();
    double started = now_ms();
    for (int rounds = 0;; rounds++) {
        double done = seconds ? (now_ms() - started) / 1e3 / seconds : (double)rounds / QUICK_ROUNDS;
        if (done >= 1) break;
        round();
        CHECK_EQ(open_descriptors(), descriptors);
        struct holdings *peak = &peaks[(int)(done * QUARTERS)];
        keep_larger(&peak->blocks, live_blocks());
        keep_larger(&peak->bytes, live_bytes());
        keep_larger(&peak->resident_kib, resident_kib());
    }
    if (!seconds) return;

    for (int i = 0; i < QUARTERS; i++)
        printf("quarter %d: at most %ld blocks, %ld bytes, %ld KiB resident; %d descriptors\n", i + 1,
               peaks[i].blocks, peaks[i].bytes, peaks[i].resident_kib, descriptors);
    /* In the first quarter the tables and the allocator grow to their working size. */
    check_flat(peaks[1].blocks, peaks[3].blocks);
    check_flat(peaks[1].bytes, peaks[3].bytes);
    check_flat(peaks[1].resident_kib, peaks[3].resident_kib);
}
