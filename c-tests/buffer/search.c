// Positions, searching and lines.
// test-backends: epoll
#include "buffers.h"

static void check_line(const char *input, enum evbuffer_eol_style style, const char *expected,
                       const char *rest) {
    struct evbuffer *buffer = buffer_of(input);
    size_t length = 99;
    char *line = evbuffer_readln(buffer, &length, style);
    CHECK_STR(line, expected);
    CHECK_EQ(length, expected ? strlen(expected) : 0);
    CHECK_STR(contents(buffer), rest);
    free(line);
    evbuffer_free(buffer);
}

TEST(each_style_ends_a_line_where_it_should) {
    check_line("a\r|\n\r|\nb", EVBUFFER_EOL_ANY, "a", "b");
    check_line("a|\rb\n", EVBUFFER_EOL_ANY, "a", "b\n");
    check_line("a\rb\r|\n\n", EVBUFFER_EOL_CRLF, "a\rb", "\n");
    check_line("a\r\r\n", EVBUFFER_EOL_CRLF, "a\r", "");
    check_line("\nb", EVBUFFER_EOL_CRLF, "", "b");
    check_line("a\n|\nb\r|\nc", EVBUFFER_EOL_CRLF_STRICT, "a\n\nb", "c");
    check_line("a\n\r", EVBUFFER_EOL_CRLF_STRICT, NULL, "a\n\r");
    check_line("a\r\nb", EVBUFFER_EOL_LF, "a\r", "b");
    check_line("a\r\n", EVBUFFER_EOL_NUL, NULL, "a\r\n");
    check_line("", EVBUFFER_EOL_ANY, NULL, "");
    check_line("a\n", (enum evbuffer_eol_style)9, NULL, "a\n");
}

TEST(a_line_may_hold_or_end_in_nul) {
    struct evbuffer *buffer = evbuffer_new();
    size_t length;
    evbuffer_add(buffer, "a\0b\nc\0d\r\n", 9);
    char *lines[] = {evbuffer_readln(buffer, &length, EVBUFFER_EOL_LF), NULL, NULL};
    lines[1] = evbuffer_readln(buffer, NULL, EVBUFFER_EOL_NUL);
    lines[2] = evbuffer_readline(buffer);
    CHECK_EQ(length, 3);
    CHECK_MEM(lines[0], "a\0b", 4);
    CHECK_STR(lines[1], "c");
    CHECK_STR(lines[2], "d");
    for (int i = 0; i < 3; i++)
        free(lines[i]);
    evbuffer_free(buffer);
}

TEST(search_eol_does_not_look_before_its_start) {
    struct evbuffer *buffer = buffer_of("a\r|\nb\r\n");
    struct evbuffer_ptr from = position_in(buffer, 2);
    size_t length;
    CHECK_EQ(evbuffer_search_eol(buffer, &from, &length, EVBUFFER_EOL_CRLF).pos, 2);
    CHECK_EQ(length, 1);
    CHECK_EQ(evbuffer_search_eol(buffer, &from, &length, EVBUFFER_EOL_CRLF_STRICT).pos, 4);
    CHECK_EQ(length, 2);
    CHECK_EQ(evbuffer_search_eol(buffer, &from, &length, EVBUFFER_EOL_NUL).pos, -1);
    CHECK_EQ(length, 0);
    evbuffer_free(buffer);
}

TEST(search_finds_matches_that_span_extents) {
    struct evbuffer *buffer = buffer_of("aab|a|a|c aac");
    struct evbuffer_ptr found = evbuffer_search(buffer, "aac", 3, NULL);
    CHECK_EQ(found.pos, 3);
    CHECK_EQ(evbuffer_ptr_set(buffer, &found, 1, EVBUFFER_PTR_ADD), 0);
    CHECK_EQ(evbuffer_search(buffer, "aac", 3, &found).pos, 7);
    CHECK_EQ(evbuffer_search(buffer, "", 0, &found).pos, 4);
    CHECK_EQ(evbuffer_search(buffer, "aacx", 4, NULL).pos, -1);
    struct evbuffer_ptr short_end = position_in(buffer, 5), end = position_in(buffer, 6);
    CHECK_EQ(evbuffer_search_range(buffer, "aac", 3, NULL, &short_end).pos, -1);
    CHECK_EQ(evbuffer_search_range(buffer, "aac", 3, NULL, &end).pos, 3);
    CHECK_MEM(evbuffer_find(buffer, (const unsigned char *)"ac ", 3), "ac ", 3);
    CHECK_EQ(evbuffer_find(buffer, (const unsigned char *)"z", 1), NULL);
    evbuffer_free(buffer);
}

TEST(a_position_past_the_end_is_not_found_and_stays_so) {
    struct evbuffer *buffer = buffer_of("ab|c\n");
    struct evbuffer_ptr position = position_in(buffer, 4);
    CHECK_EQ(evbuffer_ptr_set(buffer, &position, 1, EVBUFFER_PTR_ADD), -1);
    CHECK_EQ(position.pos, -1);
    CHECK_EQ(evbuffer_ptr_set(buffer, &position, 1, EVBUFFER_PTR_ADD), -1);
    CHECK_EQ(evbuffer_search(buffer, "a", 1, &position).pos, -1);
    CHECK_EQ(evbuffer_search_range(buffer, "a", 1, NULL, &position).pos, -1);
    CHECK_EQ(evbuffer_search_eol(buffer, &position, NULL, EVBUFFER_EOL_LF).pos, -1);
    CHECK_EQ(evbuffer_peek(buffer, -1, &position, NULL, 0), 0);
    position = position_in(buffer, 1);
    CHECK_EQ(evbuffer_ptr_set(buffer, &position, SIZE_MAX, EVBUFFER_PTR_ADD), -1);
    evbuffer_free(buffer);
}

TEST(a_position_that_outlives_its_bytes_is_harmless) {
    DIFFERS("a position is only an offset");
    struct evbuffer *buffer = buffer_of("abc|def");
    struct evbuffer_ptr stale = position_in(buffer, 4);
    char byte;
    evbuffer_drain(buffer, 6);
    CHECK_EQ(evbuffer_copyout_from(buffer, &stale, &byte, 1), 0);
    CHECK_EQ(evbuffer_search(buffer, "e", 1, &stale).pos, -1);
    evbuffer_free(buffer);
}

/* Starting each step from the front would take minutes, far past the time limit. */
TEST(walking_many_extents_by_position_takes_linear_time) {
    const int extents = under_valgrind() ? 2000 : 200000;
    struct evbuffer *buffer = evbuffer_new();
    int lines = 0;
    for (int i = 0; i < extents; i++)
        evbuffer_add_reference(buffer, "x\n", 2, NULL, NULL);
    struct evbuffer_ptr position = position_in(buffer, 0);
    while ((position = evbuffer_search(buffer, "\n", 1, &position)).pos >= 0) {
        evbuffer_ptr_set(buffer, &position, 1, EVBUFFER_PTR_ADD);
        lines++;
    }
    CHECK_EQ(lines, extents);
    evbuffer_free(buffer);
}
