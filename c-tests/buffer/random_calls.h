/* Seeded random calls on two buffers, each checked against a plain byte vector. */
#ifndef RANDOM_CALLS_H
#define RANDOM_CALLS_H

#include "buffers.h"

enum { MOST_HELD = 40000, MOST_ADDED = 9000 };

struct pair {
    struct evbuffer *buffer;
    size_t length;
    char bytes[4 * MOST_HELD];
};

static struct pair pairs[2];
/* Text over few letters, so that searches and line endings hit. */
static char source[2 * MOST_ADDED];
static int references_added, references_cleaned;
/* Leaves out buffer references, with which the reference's buffers can keep each other alive. */
static bool like_reference;
static void (*release_line)(void *) = free;

static inline void model_insert(struct pair *pair, size_t at, const void *bytes, size_t length) {
    memmove(pair->bytes + at + length, pair->bytes + at, pair->length - at);
    memcpy(pair->bytes + at, bytes, length);
    pair->length += length;
}

static inline void model_drain(struct pair *pair, size_t length) {
    memmove(pair->bytes, pair->bytes + length, pair->length -= length);
}

static inline long model_eol(struct pair *pair, size_t from, int style, size_t *length) {
    const char *bytes = pair->bytes;
    for (size_t at = from; at < pair->length; at++) {
        bool crlf = bytes[at] == '\r' && at + 1 < pair->length && bytes[at + 1] == '\n';
        *length = 0;
        if (style == EVBUFFER_EOL_ANY)
            while (at + *length < pair->length && memchr("\r\n", bytes[at + *length], 2))
                ++*length;
        else if (crlf && (style == EVBUFFER_EOL_CRLF || style == EVBUFFER_EOL_CRLF_STRICT))
            *length = 2;
        else if (style != EVBUFFER_EOL_CRLF_STRICT)
            *length = bytes[at] == (style == EVBUFFER_EOL_NUL ? 0 : '\n');
        if (*length)
            return (long)at;
    }
    *length = 0;
    return -1;
}

static inline size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t random_size(void) {
    static const unsigned bounds[] = {3, 40, 40, 1100, MOST_ADDED};
    return rng_below(bounds[rng_below(COUNT(bounds))]);
}

/* Each of these makes one call, and returns its result. An addition may fail, and then adds nothing. */

static inline long reserve_and_commit(struct pair *pair, const char *bytes, size_t size) {
    struct evbuffer_iovec room[3];
    int count = evbuffer_reserve_space(pair->buffer, (ev_ssize_t)size + 1, room, 1 + (int)rng_below(3));
    size_t wanted = rng_below((unsigned)size + 1), written = 0;
    if (count < 0)
        return -1;
    for (int i = 0; i < count; i++) {
        room[i].iov_len = smaller(room[i].iov_len, wanted - written);
        memcpy(room[i].iov_base, bytes + written, room[i].iov_len);
        written += room[i].iov_len;
    }
    CHECK_EQ(written, wanted);
    CHECK_EQ(evbuffer_commit_space(pair->buffer, room, count), 0);
    model_insert(pair, pair->length, bytes, written);
    return (long)written;
}

static inline long random_addition(struct pair *pair) {
    size_t size = random_size(), at = pair->length;
    char *bytes = source + rng_below(MOST_ADDED);
    struct evbuffer_iovec parts[] = {{bytes, size / 2}, {bytes + size / 2, size - size / 2}};
    long result;
    switch (rng_below(8)) {
    case 0:
        result = evbuffer_prepend(pair->buffer, bytes, size);
        at = 0;
        break;
    case 1:
        result = evbuffer_add_reference(pair->buffer, bytes, ++size, count_cleanup, &references_cleaned);
        references_added += result == 0;
        break;
    case 2:
        size = strnlen(bytes, size);
        result = evbuffer_add_printf(pair->buffer, "%.*s", (int)size, bytes);
        CHECK(result == -1 || result == (long)size);
        break;
    case 3:
        result = (long)evbuffer_add_iovec(pair->buffer, parts, 2);
        CHECK(result == 0 || result == (long)size);
        size = (size_t)result;
        break;
    case 4:
        return reserve_and_commit(pair, bytes, size);
    case 5:
        return evbuffer_expand(pair->buffer, size);
    default:
        result = evbuffer_add(pair->buffer, bytes, size);
    }
    if (result >= 0)
        model_insert(pair, at, bytes, size);
    return result;
}

static inline long random_removal(struct pair *pair) {
    static char taken[MOST_ADDED];
    size_t size = random_size(), expected = smaller(size, pair->length), ending, length;
    switch (rng_below(3)) {
    case 0:
        CHECK_EQ(evbuffer_drain(pair->buffer, size), 0);
        break;
    case 1:
        CHECK_EQ(evbuffer_remove(pair->buffer, taken, size), expected);
        CHECK_MEM(taken, pair->bytes, expected);
        break;
    default:;
        int style = (int)rng_below(5);
        long end = model_eol(pair, 0, style, &ending);
        char *line = evbuffer_readln(pair->buffer, &length, style);
        if (!line)
            return end < 0 ? 0 : -1;
        CHECK_EQ(length, end);
        CHECK_MEM(line, pair->bytes, length);
        CHECK_EQ(line[length], 0);
        release_line(line);
        expected = length + ending;
    }
    model_drain(pair, expected);
    return (long)expected;
}

static inline long random_move(struct pair *from, struct pair *to) {
    size_t size = from->length, at = to->length;
    long result;
    switch (rng_below(like_reference ? 4 : 5)) {
    case 0:
        CHECK_EQ(result = evbuffer_add_buffer(to->buffer, from->buffer), 0);
        break;
    case 1:
        CHECK_EQ(result = evbuffer_prepend_buffer(to->buffer, from->buffer), 0);
        at = 0;
        break;
    case 4:
        if (evbuffer_add_buffer_reference(to->buffer, from->buffer) == 0)
            model_insert(to, at, from->bytes, size);
        return 0;
    default:
        size = random_size();
        if ((result = evbuffer_remove_buffer(from->buffer, to->buffer, size)) < 0)
            return result;
        CHECK_EQ(result, size = smaller(size, from->length));
    }
    model_insert(to, at, from->bytes, size);
    model_drain(from, size);
    return result;
}

static inline long random_look(struct pair *pair) {
    static char copied[MOST_ADDED];
    size_t from = rng_below((unsigned)pair->length + 1), size = random_size(), ending, expected_ending;
    size_t to = from + rng_below((unsigned)(pair->length - from) + 1);
    struct evbuffer_ptr start = position_in(pair->buffer, from), end = position_in(pair->buffer, to);
    long result;
    switch (rng_below(4)) {
    case 0:
        size = smaller(size, pair->length - from);
        CHECK_EQ(result = evbuffer_copyout_from(pair->buffer, &start, copied, size), size);
        CHECK_MEM(copied, pair->bytes + from, size);
        return result;
    case 1:;
        const unsigned char *joined = evbuffer_pullup(pair->buffer, (ev_ssize_t)size);
        if (!joined)
            return size && size <= pair->length ? -1 : 0;
        CHECK_MEM(joined, pair->bytes, size);
        return (long)size;
    case 2:;
        const char *needle = source + rng_below(MOST_ADDED);
        size = 1 + rng_below(6);
        const char *match = memmem(pair->bytes + from, to - from, needle, size);
        result = evbuffer_search_range(pair->buffer, needle, size, &start, &end).pos;
        CHECK_EQ(result, match ? match - pair->bytes : -1);
        return result + 1;
    default:;
        int style = (int)rng_below(5);
        result = evbuffer_search_eol(pair->buffer, &start, &ending, style).pos;
        CHECK_EQ(result, model_eol(pair, from, style, &expected_ending));
        CHECK_EQ(ending, expected_ending);
        return result + 1;
    }
}

static inline void start_random_calls(uint64_t seed) {
    rng_seed(seed);
    for (size_t i = 0; i < sizeof source; i++)
        source[i] = rng_below(500) ? "aaaabbbbcccc\r\r\n\n"[rng_below(16)] : 0;
    references_added = references_cleaned = 0;
    for (int i = 0; i < 2; i++) {
        pairs[i].length = 0;
        while (!(pairs[i].buffer = evbuffer_new())) {}
    }
}

/* Makes one call, and returns its result, which is -1 only for lack of memory. */
static inline long random_call(void) {
    unsigned which = rng_below(2), kind = rng_below(10);
    struct pair *pair = &pairs[which];
    long result;
    if (pairs[0].length + pairs[1].length > MOST_HELD || kind < 3)
        result = random_removal(pair);
    else if (kind < 7)
        result = random_addition(pair);
    else if (kind < 8)
        result = random_move(pair, &pairs[!which]);
    else
        result = random_look(pair);
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(evbuffer_get_length(pairs[i].buffer), pairs[i].length);
        if (result < 0 || !rng_below(16))
            CHECK_MEM(contents(pairs[i].buffer), pairs[i].bytes, pairs[i].length);
    }
    return result;
}

static inline void end_random_calls(void) {
    for (int i = 0; i < 2; i++) {
        CHECK_MEM(contents(pairs[i].buffer), pairs[i].bytes, pairs[i].length);
        evbuffer_free(pairs[i].buffer);
    }
    CHECK_EQ(references_cleaned, references_added);
}

#endif
