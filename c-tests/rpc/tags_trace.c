/* Random fields, some damaged, are written and read alike on both libraries, down to what is left over. */
// test-backends: epoll
#include "harness.h"

#include <event2/buffer.h>
#include <event2/tag.h>

static void print_bytes(const void *bytes, size_t length) {
    for (size_t i = 0; i < length; i++)
        printf("%02x", ((const unsigned char *)bytes)[i]);
    putchar(' ');
}

static uint64_t any_width(void) {
    uint64_t bits = rng_next();
    return bits >> rng_below(64);
}

static void write_field(struct evbuffer *wire, struct evbuffer *payload, uint32_t tag) {
    const char *text = "some text to take the end of" + rng_below(29);
    uint64_t number = any_width();
    struct timeval time = {(time_t)number, rng_below(1000000)};
    switch (rng_below(5)) {
    case 0: evtag_marshal_int(wire, tag, (uint32_t)number); break;
    case 1: evtag_marshal_int64(wire, tag, number); break;
    case 2: evtag_marshal_timeval(wire, tag, &time); break;
    case 3: evtag_marshal_string(wire, tag, text); break;
    default:
        evtag_encode_int64(payload, number);
        evtag_marshal_buffer(wire, tag, payload);
        CHECK_EQ(evbuffer_get_length(payload), 0);
    }
}

static void read_field(int how, struct evbuffer *wire, struct evbuffer *payload, uint32_t tag) {
    uint32_t small = 0;
    uint64_t large = 0;
    struct timeval time = {0};
    char fixed[4] = "", *text = NULL;
    int result;
    switch (how) {
    case 0: result = evtag_peek(wire, &small); break;
    case 1: result = evtag_peek_length(wire, &small); break;
    case 2: result = evtag_payload_length(wire, &small); break;
    case 3: result = evtag_unmarshal_header(wire, &small); break;
    case 4: result = evtag_consume(wire); break;
    case 5: result = evtag_unmarshal(wire, &small, payload); break;
    case 6: result = evtag_unmarshal_int(wire, tag, &small); break;
    case 7: result = evtag_unmarshal_int64(wire, tag, &large); break;
    case 8: result = evtag_unmarshal_fixed(wire, tag, fixed, sizeof fixed); break;
    case 9: result = evtag_unmarshal_string(wire, tag, &text); break;
    default: result = evtag_unmarshal_timeval(wire, tag, &time);
    }
    printf("%d/%zu ", result, evbuffer_get_length(wire));
    if (result >= 0) {
        printf("%llx ", small + large + time.tv_sec * 1000000ULL + time.tv_usec);
        print_bytes(text ? text : fixed, text ? strlen(text) : how == 8 ? sizeof fixed : 0);
        print_bytes(evbuffer_pullup(payload, -1), evbuffer_get_length(payload));
    }
    free(text);
    evbuffer_drain(payload, SIZE_MAX);
    evbuffer_drain(wire, SIZE_MAX);
}

TEST(random_fields) {
    struct evbuffer *wire = evbuffer_new(), *payload = evbuffer_new();
    for (int round = 0; round < 400; round++) {
        unsigned char bytes[100];
        uint32_t tag = rng_below(2) ? rng_below(3) : (uint32_t)any_width();
        write_field(wire, payload, tag);
        write_field(wire, payload, 1);
        size_t length = evbuffer_remove(wire, bytes, sizeof bytes);
        print_bytes(bytes, length);
        size_t at = rng_below(length < 8 ? length : 8);
        if (round % 3 == 1)
            bytes[at] = (unsigned char)rng_next();
        else if (round % 6 == 2)
            length = rng_below(length);
        for (int how = 0; how < 11; how++) {
            /* Two extents, split anywhere. */
            size_t split = rng_below(length + 1);
            if (split > 0)
                evbuffer_add_reference(wire, bytes, split, NULL, NULL);
            evbuffer_add(wire, bytes + split, length - split);
            read_field(how, wire, payload, tag);
        }
        putchar('\n');
    }
    evbuffer_free(wire);
    evbuffer_free(payload);
}
