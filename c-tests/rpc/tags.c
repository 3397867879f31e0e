/* Tagged fields on an evbuffer. */
// test-backends: epoll
#include "allocations.h"

#include <event2/buffer.h>
#include <event2/tag.h>
#include <event2/tag_compat.h>

#define CHECK_TAKEN(buffer, bytes)                                       \
    do {                                                                 \
        CHECK_EQ(evbuffer_get_length(buffer), sizeof bytes - 1);         \
        CHECK_MEM(evbuffer_pullup(buffer, -1), bytes, sizeof bytes - 1); \
        evbuffer_drain(buffer, SIZE_MAX);                                \
    } while (0)

TEST(the_wire_format_is_fixed) {
    struct evbuffer *buffer = evbuffer_new();
    struct timeval time = {0x123, 5};
    evtag_init();
    encode_int(buffer, 0);
    encode_int(buffer, 0x1234);
    CHECK_TAKEN(buffer, "\x00\x34\x32\x10");
    encode_int64(buffer, 0x123456789abcdef0);
    CHECK_TAKEN(buffer, "\xf0\xfe\xdc\xba\x98\x76\x54\x32\x10");
    evtag_marshal_int(buffer, 300, 0x123);
    CHECK_TAKEN(buffer, "\xac\x02\x02\x23\x21");
    evtag_marshal_string(buffer, UINT32_MAX, "z");
    CHECK_TAKEN(buffer, "\xff\xff\xff\xff\x0f\x01z");
    evtag_marshal_timeval(buffer, 1, &time);
    CHECK_TAKEN(buffer, "\x01\x03\x23\x21\x05");
    evtag_marshal(buffer, 2, NULL, 0);
    CHECK_TAKEN(buffer, "\x02\x00");
    evbuffer_free(buffer);
}

TEST(a_length_allocates_no_more_than_has_arrived) {
    char *text = NULL;
    track_allocations();
    struct evbuffer *buffer = evbuffer_new();
    evbuffer_add(buffer, "\x01\x7f\xff\xff\xff\x30short", 11);
    long before = allocation_count();
    CHECK_EQ(evtag_unmarshal_string(buffer, 1, &text), -1);
    CHECK(!text && allocation_count() == before);
    evbuffer_free(buffer);
}

TEST(a_tag_may_run_past_the_end_of_an_extent) {
    uint32_t tag;
    char *first = memcpy(malloc(2), "\xff\xff", 2);
    struct evbuffer *buffer = evbuffer_new();
    evbuffer_add_reference(buffer, first, 2, NULL, NULL);
    CHECK_EQ(evtag_peek(buffer, &tag), -1);
    evbuffer_add_reference(buffer, "\xff\xff\x0f", 3, NULL, NULL);
    CHECK_EQ(evtag_peek(buffer, &tag), 5);
    CHECK_EQ(tag, UINT32_MAX);
    evbuffer_drain(buffer, 5);
    evbuffer_add_reference(buffer, "\x80\x80\x80\x80\x80", 5, NULL, NULL);
    evbuffer_add_reference(buffer, "\x80\x01", 2, NULL, NULL);
    if (on_eventide()) /* The reference reads past the extent. */
        CHECK_EQ(evtag_peek(buffer, &tag), -1);
    evbuffer_free(buffer);
    free(first);
}

TEST(a_payload_longer_than_an_int_can_count_is_refused) {
    static char block[1 << 22];
    char *text = NULL;
    uint32_t tag;
    DIFFERS("the reference takes the length for a negative number");
    struct evbuffer *buffer = evbuffer_new(), *payload = evbuffer_new();
    for (int i = 0; i < 513; i++)
        evbuffer_add_reference(buffer, block, sizeof block, NULL, NULL);
    for (int way = 0; way < 4; way++) {
        evbuffer_prepend(buffer, "\x01\x70\x00\x00\x00\x80", 6);
        CHECK_EQ(way == 0   ? evtag_unmarshal_header(buffer, &tag)
                 : way == 1 ? evtag_unmarshal(buffer, &tag, payload)
                 : way == 2 ? evtag_unmarshal_string(buffer, 1, &text)
                            : evtag_consume(buffer),
                 -1);
    }
    evbuffer_free(buffer);
    evbuffer_free(payload);
}

TEST(a_total_length_does_not_wrap) {
    uint32_t length;
    DIFFERS("the reference reports a field of 4 GiB as 5 bytes long");
    struct evbuffer *buffer = evbuffer_new();
    evbuffer_add(buffer, "\x01\x7f\xff\xff\xff\xf0", 6);
    CHECK_EQ(evtag_payload_length(buffer, &length), 0);
    CHECK_EQ(length, UINT32_MAX);
    CHECK_EQ(evtag_peek_length(buffer, &length), -1);
    evbuffer_free(buffer);
}

TEST(a_frozen_buffer_gets_no_part_of_a_field) {
    DIFFERS("the reference writes the header of a field whose payload it cannot move");
    struct evbuffer *out = evbuffer_new(), *payload = evbuffer_new();
    evbuffer_add(payload, "abc", 3);
    evbuffer_freeze(payload, 1);
    evtag_marshal_buffer(out, 1, payload);
    CHECK_EQ(evbuffer_get_length(out), 0);
    evbuffer_free(out);
    evbuffer_free(payload);
}

/* A field is written whole or not at all, and a read that lacks memory can be repeated. */
static void write_and_read(void) {
    static char large[9000];
    char *text;
    uint32_t tag;
    struct evbuffer *wire = evbuffer_new(), *payload = evbuffer_new();
    memset(large, 'a', sizeof large - 1);
    if (wire && payload) {
        evtag_marshal_string(wire, 1, large);
        evtag_marshal_string(wire, 2, large);
        CHECK_EQ(evbuffer_get_length(wire) % (sizeof large + 3), 0);
        evtag_marshal_int(wire, 3, 0);
        if (!allocation_failed()) {
            if (evtag_unmarshal_string(wire, 1, &text) < 0)
                CHECK_EQ(evtag_unmarshal_string(wire, 1, &text), 0);
            CHECK_STR(text, large);
            tracked_free(text);
            if (evtag_unmarshal(wire, &tag, payload) < 0)
                CHECK_EQ(evtag_unmarshal(wire, &tag, payload), sizeof large - 1);
            CHECK(tag == 2 && evbuffer_get_length(payload) == sizeof large - 1);
            CHECK_TAKEN(wire, "\x03\x01\x00");
        }
    }
    if (wire)
        evbuffer_free(wire);
    if (payload)
        evbuffer_free(payload);
}

TEST(a_failed_allocation_tears_no_field) {
    sweep_allocations(write_and_read);
}

TEST(a_tag_may_run_past_an_extent) {
    DIFFERS("the reference can read past the extent");
    static const char bytes[] = "\x81\x82\x83\x84\x85\x86";
    struct evbuffer *buffer = evbuffer_new();
    ev_uint32_t tag;
    for (int i = 0; i < 6; i++) {
        evbuffer_add_reference(buffer, bytes + i, 1, NULL, NULL);
        CHECK_EQ(evtag_peek(buffer, &tag), -1);
    }
    evbuffer_free(buffer);
}

TEST(a_payload_longer_than_an_int_is_refused) {
    DIFFERS("the reference returns a negative length");
    static const char block[1 << 20];
    struct evbuffer *buffer = evbuffer_new();
    ev_uint32_t tag;
    evbuffer_add(buffer, "\x01", 1);
    evtag_encode_int(buffer, 1u << 31);
    for (int i = 0; i < 2048; i++)
        evbuffer_add_reference(buffer, block, sizeof block, NULL, NULL);
    CHECK_EQ(evtag_unmarshal_header(buffer, &tag), -1);
    evbuffer_free(buffer);
}
