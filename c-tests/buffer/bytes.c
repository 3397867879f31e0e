// Adding, removing, moving and reserving bytes.
// test-backends: epoll
#include "buffers.h"

TEST(bytes_come_out_in_order_across_extents) {
    struct evbuffer *buffer = buffer_of("one |two |three");
    char text[32] = "";
    CHECK_EQ(evbuffer_prepend(buffer, "zero ", 5), 0);
    CHECK_EQ(evbuffer_copyout(buffer, text, 7), 7);
    CHECK_STR(text, "zero on");
    struct evbuffer_ptr from = position_in(buffer, 7);
    CHECK_EQ(evbuffer_copyout_from(buffer, &from, text, sizeof text), 11);
    CHECK_STR(text, "e two three");
    CHECK_EQ(evbuffer_drain(buffer, 1), 0);
    CHECK_EQ(evbuffer_remove(buffer, text, sizeof text), 17);
    CHECK_STR(text, "ero one two three");
    CHECK_EQ(evbuffer_remove(buffer, text, sizeof text), 0);
    evbuffer_free(buffer);
}

TEST(moving_between_buffers_leaves_the_bytes_where_they_are) {
    struct evbuffer *source = buffer_of("first|second"), *target = buffer_of("head ");
    struct evbuffer_iovec before[2], after[3];
    CHECK_EQ(evbuffer_peek(source, -1, NULL, before, 2), 2);
    CHECK_EQ(evbuffer_remove_buffer(source, target, 5), 5);
    CHECK_EQ(evbuffer_prepend_buffer(target, source), 0);
    CHECK_EQ(evbuffer_add_buffer(source, target), 0);
    CHECK_EQ(evbuffer_peek(source, -1, NULL, after, 3), 3);
    CHECK_EQ(after[0].iov_base, before[1].iov_base);
    CHECK_EQ(after[2].iov_base, before[0].iov_base);
    CHECK_STR(contents(source), "secondhead first");
    CHECK_EQ(evbuffer_get_length(target), 0);
    evbuffer_free(source);
    evbuffer_free(target);
}

TEST(moving_a_buffer_into_itself_does_nothing) {
    struct evbuffer *buffer = buffer_of("a|b");
    CHECK_EQ(evbuffer_add_buffer(buffer, buffer), 0);
    CHECK_EQ(evbuffer_prepend_buffer(buffer, buffer), 0);
    CHECK_EQ(evbuffer_remove_buffer(buffer, buffer, 1), 0);
    CHECK_EQ(evbuffer_add_buffer_reference(buffer, buffer), -1);
    CHECK_STR(contents(buffer), "ab");
    evbuffer_free(buffer);
}

TEST(pullup_joins_only_what_was_asked_for) {
    struct evbuffer *buffer = buffer_of("ab|cd|ef|gh");
    CHECK_EQ(evbuffer_get_contiguous_space(buffer), 2);
    CHECK_EQ(evbuffer_pullup(buffer, 0), NULL);
    CHECK_EQ(evbuffer_pullup(buffer, 9), NULL);
    CHECK_MEM(evbuffer_pullup(buffer, 5), "abcde", 5);
    CHECK_EQ(evbuffer_get_contiguous_space(buffer), 5);
    CHECK_MEM(EVBUFFER_DATA(buffer), "abcdefgh", EVBUFFER_LENGTH(buffer));
    evbuffer_drain(buffer, 8);
    CHECK_EQ(evbuffer_pullup(buffer, -1), NULL);
    evbuffer_free(buffer);
}

TEST(a_buffer_can_be_given_its_own_bytes) {
    struct evbuffer *buffer = buffer_of("0123456789");
    for (size_t length = 10; length < 10000; length *= 2)
        CHECK_EQ(evbuffer_add(buffer, evbuffer_pullup(buffer, -1), length), 0);
    const char *text = contents(buffer);
    for (int i = 0; i < 10240; i++)
        CHECK_EQ(text[i], '0' + i % 10);
    evbuffer_free(buffer);
}

TEST(peek_counts_the_extents_that_a_length_needs) {
    struct evbuffer *buffer = buffer_of("abc|def|ghi");
    struct evbuffer_iovec extents[3];
    struct evbuffer_ptr from = position_in(buffer, 4), end = position_in(buffer, 9);
    CHECK_EQ(evbuffer_peek(buffer, -1, NULL, NULL, 0), 3);
    CHECK_EQ(evbuffer_peek(buffer, -1, NULL, extents, 2), 2);
    CHECK_EQ(evbuffer_peek(buffer, 7, NULL, extents, 1), 3);
    CHECK_EQ(evbuffer_peek(buffer, 0, NULL, extents, 3), 0);
    CHECK_EQ(evbuffer_peek(buffer, 1, &end, extents, 3), 0);
    CHECK_EQ(evbuffer_peek(buffer, 0, &from, extents, 3), 1);
    CHECK_EQ(evbuffer_peek(buffer, 3, &from, extents, 3), 2);
    CHECK_EQ(extents[0].iov_len, 2);
    CHECK_MEM(extents[0].iov_base, "ef", 2);
    CHECK_EQ(extents[1].iov_len, 3);
    evbuffer_free(buffer);
}

TEST(reserved_room_counts_only_once_committed) {
    struct evbuffer *buffer = buffer_of("a");
    struct evbuffer_iovec room[2], again[2];
    CHECK_EQ(evbuffer_reserve_space(buffer, 5000, room, 2), 2);
    CHECK_GE(room[0].iov_len + room[1].iov_len, 5000);
    CHECK_EQ(evbuffer_reserve_space(buffer, 5000, again, 2), 2);
    CHECK_MEM(again, room, sizeof room);
    CHECK_EQ(evbuffer_get_length(buffer), 1);
    memcpy(room[0].iov_base, "bc", room[0].iov_len = 2);
    memcpy(room[1].iov_base, "def", room[1].iov_len = 3);
    CHECK_EQ(evbuffer_commit_space(buffer, room, 2), 0);
    CHECK_STR(contents(buffer), "abcdef");
    CHECK_EQ(evbuffer_reserve_space(buffer, 100000, room, 1), 1);
    CHECK_GE(room[0].iov_len, 100000);
    memcpy(room[0].iov_base, "g", room[0].iov_len = 1);
    CHECK_EQ(evbuffer_commit_space(buffer, room, 1), 0);
    CHECK_STR(contents(buffer), "abcdefg");
    evbuffer_free(buffer);
}

TEST(commit_refuses_room_that_is_not_the_reserved_one) {
    struct evbuffer *buffer = buffer_of("a");
    struct evbuffer_iovec room;
    CHECK_EQ(evbuffer_reserve_space(buffer, 10, &room, 0), -1);
    CHECK_EQ(evbuffer_reserve_space(buffer, -1, &room, 1), -1);
    CHECK_EQ(evbuffer_reserve_space(buffer, 10, &room, 1), 1);
    room.iov_len++;
    CHECK_EQ(evbuffer_commit_space(buffer, &room, 1), -1);
    room.iov_len = 1;
    evbuffer_add(buffer, "b", 1);
    CHECK_EQ(evbuffer_commit_space(buffer, &room, 1), -1);
    CHECK_EQ(evbuffer_commit_space(buffer, &room, 0), 0);
    CHECK_STR(contents(buffer), "ab");
    evbuffer_free(buffer);
}

TEST(printf_appends_text_of_any_length_and_leaves_a_nul_behind_it) {
    struct evbuffer *buffer = evbuffer_new();
    CHECK_EQ(evbuffer_add_printf(buffer, "%s", ""), 0);
    CHECK_EQ(evbuffer_add_printf(buffer, "%s=%d %.1f", "key", -3, 0.5), 10);
    CHECK_STR((char *)evbuffer_pullup(buffer, -1), "key=-3 0.5");
    for (int width = 900; width < 70000; width = width * 3 / 2) {
        evbuffer_drain(buffer, evbuffer_get_length(buffer) - 1);
        CHECK_EQ(evbuffer_add_printf(buffer, "%*d%s", width, 7, "end"), width + 3);
        CHECK_STR(contents(buffer) + width - 1, " 7end");
    }
    evbuffer_free(buffer);
}

TEST(add_iovec_appends_every_part) {
    struct evbuffer *buffer = evbuffer_new();
    struct evbuffer_iovec parts[] = {{"ab", 2}, {NULL, 0}, {"cde", 3}};
    CHECK_EQ(evbuffer_add_iovec(buffer, parts, 3), 5);
    CHECK_EQ(evbuffer_add_iovec(buffer, parts, 0), 0);
    CHECK_STR(contents(buffer), "abcde");
    evbuffer_free(buffer);
}

TEST(a_size_that_overflows_fails_and_changes_nothing) {
    struct evbuffer *buffer = buffer_of("kept");
    struct evbuffer_iovec room[2], parts[] = {{"a", 1}, {"b", SIZE_MAX}};
    const size_t sizes[] = {SIZE_MAX, SIZE_MAX - 3, SIZE_MAX / 2 + 1, SIZE_MAX / 2};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        CHECK_EQ(evbuffer_add(buffer, "x", sizes[i]), -1);
        CHECK_EQ(evbuffer_prepend(buffer, "x", sizes[i]), -1);
        CHECK_EQ(evbuffer_expand(buffer, sizes[i]), -1);
        CHECK_EQ(evbuffer_reserve_space(buffer, (ev_ssize_t)sizes[i], room, 1), -1);
    }
    CHECK_STR(contents(buffer), "kept");
    DIFFERS("a length that wraps is refused whole");
    CHECK_EQ(evbuffer_add_iovec(buffer, parts, 2), 0);
    CHECK_EQ(evbuffer_add_reference(buffer, "x", SIZE_MAX - 1, NULL, NULL), -1);
    CHECK_EQ(evbuffer_reserve_space(buffer, -1, room, 2), -1);
    CHECK_STR(contents(buffer), "kept");
    evbuffer_free(buffer);
}

TEST(a_frozen_front_refuses_taking_and_prepending) {
    struct evbuffer *buffer = buffer_of("line\n"), *other = buffer_of("x");
    char byte;
    CHECK_EQ(evbuffer_freeze(buffer, 1), 0);
    CHECK_EQ(evbuffer_drain(buffer, 0), -1);
    CHECK_EQ(evbuffer_remove(buffer, &byte, 1), -1);
    CHECK_EQ(evbuffer_copyout(buffer, &byte, 1), -1);
    CHECK_EQ(evbuffer_readln(buffer, NULL, EVBUFFER_EOL_LF), NULL);
    CHECK_EQ(evbuffer_prepend(buffer, "x", 1), -1);
    CHECK_EQ(evbuffer_prepend_buffer(buffer, other), -1);
    CHECK_EQ(evbuffer_add_buffer(other, buffer), -1);
    CHECK_EQ(evbuffer_remove_buffer(buffer, other, 1), -1);
    CHECK_EQ(evbuffer_write(buffer, STDOUT_FILENO), -1);
    CHECK_EQ(evbuffer_add_buffer(buffer, other), 0);
    CHECK_MEM(evbuffer_pullup(buffer, -1), "line\nx", 6);
    CHECK_EQ(evbuffer_unfreeze(buffer, 1), 0);
    CHECK_EQ(evbuffer_drain(buffer, 1), 0);
    evbuffer_free(buffer);
    evbuffer_free(other);
}

TEST(a_frozen_back_refuses_appending) {
    struct evbuffer *buffer = buffer_of("kept"), *other = buffer_of("x");
    struct evbuffer_iovec room;
    int cleanups = 0;
    CHECK_EQ(evbuffer_freeze(buffer, 0), 0);
    CHECK_EQ(evbuffer_add(buffer, "x", 0), -1);
    CHECK_EQ(evbuffer_add_printf(buffer, "x"), -1);
    CHECK_EQ(evbuffer_add_reference(buffer, "x", 1, count_cleanup, &cleanups), -1);
    CHECK_EQ(evbuffer_add_buffer(buffer, other), -1);
    CHECK_EQ(evbuffer_add_buffer_reference(buffer, other), -1);
    CHECK_EQ(evbuffer_remove_buffer(other, buffer, 1), -1);
    CHECK_EQ(evbuffer_reserve_space(buffer, 1, &room, 1), -1);
    CHECK_EQ(evbuffer_read(buffer, STDIN_FILENO, 1), -1);
    CHECK_EQ(evbuffer_prepend_buffer(buffer, other), 0);
    CHECK_EQ(evbuffer_unfreeze(buffer, 0), 0);
    CHECK_EQ(evbuffer_add(buffer, "!", 1), 0);
    CHECK_STR(contents(buffer), "xkept!");
    evbuffer_free(buffer);
    evbuffer_free(other);
    CHECK_EQ(cleanups, 0);
}
