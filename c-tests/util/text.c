/* Formatting, comparing and reading text. */
// test-backends: epoll
#include "harness.h"

#include <event2/util.h>

__attribute__((format(printf, 3, 4))) static int format(char *out, size_t room, const char *text,
                                                        ...) {
    va_list arguments;
    va_start(arguments, text);
    int length = evutil_vsnprintf(out, room, text, arguments);
    va_end(arguments);
    return length;
}

TEST(formatting_cuts_the_text_and_returns_its_whole_length) {
    char out[8];
    CHECK_EQ(evutil_snprintf(out, sizeof out, "%s %.1f", "a", 2.5), 5);
    CHECK_STR(out, "a 2.5");
    CHECK_EQ(format(out, sizeof out, "%ld", 1234567890L), 10);
    CHECK_STR(out, "1234567");
}

TEST(formatting_into_no_room_returns_zero) {
    char out[] = "same";
    CHECK_EQ(evutil_snprintf(out, 0, "text"), 0);
    CHECK_EQ(format(out, 0, "text"), 0);
    CHECK_STR(out, "same");
}

TEST(comparison_folds_ascii_only_and_gives_minus_one_zero_or_one) {
    CHECK_EQ(evutil_ascii_strcasecmp("Content-TYPE", "content-type"), 0);
    CHECK_EQ(evutil_ascii_strcasecmp("a", "Z"), -1);
    CHECK_EQ(evutil_ascii_strcasecmp("ab", "A"), 1);
    CHECK_EQ(evutil_ascii_strcasecmp("_", "A"), -1);
    CHECK_NE(evutil_ascii_strcasecmp("\xc4", "\xe4"), 0);
    CHECK_EQ(evutil_ascii_strcasecmp("\xe4", "a"), (char)0xe4 < 'a' ? -1 : 1);
}

TEST(bounded_comparison_reads_no_further_than_its_bound) {
    char *unterminated = malloc(3);
    memcpy(unterminated, "ABC", 3);
    CHECK_EQ(evutil_ascii_strncasecmp(unterminated, "abcd", 3), 0);
    CHECK_EQ(evutil_ascii_strncasecmp("ab", "abc", SIZE_MAX), -1);
    CHECK_EQ(evutil_ascii_strncasecmp("x", "y", 0), 0);
    free(unterminated);
}

TEST(integers_are_read_as_strtoll_reads_them) {
    char *end;
    CHECK_EQ(evutil_strtoll(" -5000000000 left", &end, 10), -5000000000LL);
    CHECK_STR(end, " left");
    CHECK_EQ(evutil_strtoll("0x10", NULL, 0), 16);
    CHECK_EQ(evutil_strtoll("99999999999999999999", NULL, 10), INT64_MAX);
    CHECK_EQ(errno, ERANGE);
}

TEST(dates_agree_with_strftime) {
    for (int round = 0; round < 500; round++) {
        time_t moment = rng_next() % 253402300800;
        char ours[30], expected[30];
        struct tm fields;
        strftime(expected, sizeof expected, "%a, %d %b %Y %T GMT", gmtime_r(&moment, &fields));
        CHECK_EQ(evutil_date_rfc1123(ours, sizeof ours, &fields), 29);
        CHECK_STR(ours, expected);
    }
}

TEST(no_date_means_now) {
    char out[30];
    struct tm fields = {0};
    time_t before = time(NULL);
    CHECK_EQ(evutil_date_rfc1123(out, sizeof out, NULL), 29);
    CHECK(strptime(out, "%a, %d %b %Y %T GMT", &fields));
    CHECK_GE(timegm(&fields), before);
    CHECK_LE(timegm(&fields), time(NULL) + 1);
}

TEST(a_date_is_cut_to_its_buffer) {
    char out[] = "untouched";
    struct tm fields = {.tm_year = 100, .tm_mday = 2};
    CHECK_EQ(evutil_date_rfc1123(out, 0, &fields), 0);
    CHECK_STR(out, "untouched");
    CHECK_EQ(evutil_date_rfc1123(out, 8, &fields), 29);
    CHECK_STR(out, "Sun, 02");
}

TEST(a_month_or_weekday_out_of_range_shows_as_question_marks) {
    char out[30];
    struct tm fields = {.tm_year = 100, .tm_mday = 2, .tm_mon = 12, .tm_wday = -1};
    DIFFERS("the reference reads outside its tables");
    evutil_date_rfc1123(out, sizeof out, &fields);
    CHECK_STR(out, "???, 02 ??? 2000 00:00:00 GMT");
}

TEST(timeval_macros_carry_and_compare) {
    struct timeval a = {1, 900000}, b = {0, 200000}, c;
    evutil_timeradd(&a, &b, &c);
    CHECK(c.tv_sec == 2 && c.tv_usec == 100000);
    CHECK(evutil_timercmp(&c, &a, >=) && evutil_timercmp(&b, &a, <));
    evutil_timersub(&c, &b, &c);
    CHECK(evutil_timercmp(&c, &a, ==) && evutil_timercmp(&c, &a, <=) && evutil_timerisset(&c));
    evutil_timerclear(&c);
    CHECK(!evutil_timerisset(&c));
}
