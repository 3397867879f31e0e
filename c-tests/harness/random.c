/* SplitMix64: the same numbers on every machine and under both libraries. */
#include "harness.h"

static uint64_t state = 1;

void rng_seed(uint64_t seed) {
    state = seed;
}

uint64_t rng_next(void) {
    uint64_t mixed = state += 0x9e3779b97f4a7c15u;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9u;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebu;
    return mixed ^ (mixed >> 31);
}

unsigned rng_below(unsigned bound) {
    return (unsigned)(rng_next() % bound);
}

void rng_fill(void *bytes, size_t length) {
    for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
        uint64_t word = rng_next();
        memcpy((char *)bytes + at, &word, length - at < sizeof word ? length - at : sizeof word);
    }
}
