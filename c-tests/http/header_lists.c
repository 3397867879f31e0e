/* Lists of keys and values that the program owns. */
// test-backends: epoll
#include "fixture.h"

TEST(keys_are_found_and_removed_first_to_last_ignoring_case) {
    struct evkeyvalq list;
    TAILQ_INIT(&list);
    CHECK_EQ(evhttp_add_header(&list, "Key", "1"), 0);
    CHECK_EQ(evhttp_add_header(&list, "KEY", "2"), 0);
    CHECK_STR(evhttp_find_header(&list, "key"), "1");
    CHECK_STR(evhttp_find_header(&list, "ke"), NULL);
    CHECK_STR(evhttp_find_header(&list, "keys"), NULL);
    CHECK_EQ(evhttp_remove_header(&list, "key"), 0);
    CHECK_STR(evhttp_find_header(&list, "key"), "2");
    CHECK_EQ(evhttp_remove_header(&list, "key"), 0);
    CHECK_EQ(evhttp_remove_header(&list, "key"), -1);
    CHECK_EQ(evhttp_add_header(&list, "Last", ""), 0);
    CHECK_STR(TAILQ_LAST(&list, evkeyvalq)->key, "Last");
    evhttp_clear_headers(&list);
    CHECK(TAILQ_EMPTY(&list));
    CHECK_EQ(list.tqh_last, &list.tqh_first);
}

TEST(line_breaks_are_refused) {
    struct evkeyvalq list;
    TAILQ_INIT(&list);
    static const char *const texts[] = {"a\r", "a\n", "a\r\n b", "\nb"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        CHECK_EQ(evhttp_add_header(&list, texts[i], "value"), -1);
        CHECK_EQ(evhttp_add_header(&list, "Key", texts[i]), -1);
    }
    CHECK(TAILQ_EMPTY(&list));
}

TEST(a_zeroed_list_can_be_searched_and_cleared) {
    struct evkeyvalq list = {0};
    CHECK_STR(evhttp_find_header(&list, "key"), NULL);
    CHECK_EQ(evhttp_remove_header(&list, "key"), -1);
    evhttp_clear_headers(&list);
}

TEST(a_query_fills_a_list_that_need_not_be_set_up) {
    struct evkeyvalq list;
    memset(&list, 0xAA, sizeof list);
    CHECK_EQ(evhttp_parse_query("http://example.test/?a%20=1+2%0A&b=&#c=3", &list), 0);
    CHECK_STR(evhttp_find_header(&list, "a%20"), "1 2\n");
    CHECK_STR(TAILQ_LAST(&list, evkeyvalq)->key, "b");
    evhttp_clear_headers(&list);
    CHECK_EQ(evhttp_parse_query_str("a=1&b", &list), -1);
    CHECK(TAILQ_EMPTY(&list));
}
