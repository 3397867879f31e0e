/* Addresses as text, and their order. */
// test-backends: epoll
#include "harness.h"

#include <arpa/inet.h>
#include <event2/util.h>
#include <net/if.h>

/* The address as the C library shows it, or NULL if the library refuses the text. */
static const char *parsed(int family, const char *text) {
    static char shown[INET6_ADDRSTRLEN];
    struct in6_addr address;
    int result = evutil_inet_pton(family, text, &address);
    CHECK(result == 0 || result == 1);
    return result ? inet_ntop(family, &address, shown, sizeof shown) : NULL;
}

static const char *shown(const char *text) {
    static char out[INET6_ADDRSTRLEN];
    struct in6_addr address;
    CHECK_EQ(inet_pton(AF_INET6, text, &address), 1);
    return evutil_inet_ntop(AF_INET6, &address, out, sizeof out);
}

/* "ADDRESS PORT", or NULL. */
static const char *endpoint(const char *text) {
    static char out[100];
    char host[80], port[8];
    struct sockaddr_storage address;
    int length = sizeof address;
    if (evutil_parse_sockaddr_port(text, (struct sockaddr *)&address, &length) != 0)
        return NULL;
    CHECK_EQ(length, address.ss_family == AF_INET ? sizeof(struct sockaddr_in)
                                                  : sizeof(struct sockaddr_in6));
    CHECK_EQ(getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                         NI_NUMERICHOST | NI_NUMERICSERV),
             0);
    snprintf(out, sizeof out, "%s %s", host, port);
    return out;
}

static int order(const char *a, const char *b, int with_port) {
    struct sockaddr_storage left, right;
    int left_length = sizeof left, right_length = sizeof right;
    CHECK_EQ(evutil_parse_sockaddr_port(a, (struct sockaddr *)&left, &left_length), 0);
    CHECK_EQ(evutil_parse_sockaddr_port(b, (struct sockaddr *)&right, &right_length), 0);
    return evutil_sockaddr_cmp((struct sockaddr *)&left, (struct sockaddr *)&right, with_port);
}

TEST(dotted_quads_are_decimal_even_with_leading_zeros) {
    CHECK_STR(parsed(AF_INET, "255.0.2.1"), "255.0.2.1");
    CHECK_STR(parsed(AF_INET, "192.168.001.010"), "192.168.1.10");
    CHECK_STR(parsed(AF_INET, " +1. 2.3.4"), "1.2.3.4");
}

TEST(malformed_addresses_are_refused) {
    const char *v4[] = {"", "1.2.3", "1.2.3.4.5", "1.2.3.256", "1.2.3.4 ", "0x1.2.3.4", "1..2.3"};
    const char *v6[] = {"", ":", ":::", "1::2::3", "12345::", "1:2:3:4::5:6:7:8", "1:2:3:4:5:6:7",
                        "::1%1", " ::1", "::1.2.3.4:5", "1.2.3.4::", "1.2.3.4", "g::"};
    struct in6_addr address;
    for (size_t i = 0; i < COUNT(v4); i++)
        CHECK_STR(parsed(AF_INET, v4[i]), NULL);
    for (size_t i = 0; i < COUNT(v6); i++)
        CHECK_STR(parsed(AF_INET6, v6[i]), NULL);
    CHECK_EQ(evutil_inet_pton(AF_UNIX, "1.2.3.4", &address), -1);
}

TEST(numbers_do_not_wrap) {
    struct in6_addr address;
    unsigned scope;
    DIFFERS("the reference reads numbers modulo 2^32");
    CHECK_STR(parsed(AF_INET, "4294967297.2.3.4"), NULL);
    CHECK_STR(parsed(AF_INET, "-4294967295.2.3.4"), NULL);
    CHECK_STR(endpoint("1.2.3.4:4294967376"), NULL);
    CHECK_EQ(evutil_inet_pton_scope(AF_INET6, "::1%99999999999", &address, &scope), 0);
}

TEST(a_last_colon_and_0x_are_passed_over) {
    CHECK_STR(parsed(AF_INET6, "1::2:"), "1::2");
    CHECK_STR(parsed(AF_INET6, "0x1f::"), "1f::");
    CHECK_STR(parsed(AF_INET6, "0x123::"), NULL);
    CHECK_STR(parsed(AF_INET6, "::1.2.3.4:"), NULL);
}

TEST(ipv6_is_shown_in_its_short_form) {
    CHECK_STR(shown("1:0:0:2:0:0:3:4"), "1::2:0:0:3:4");
    CHECK_STR(shown("1:0:2:3:4:5:6:7"), "1:0:2:3:4:5:6:7");
    CHECK_STR(shown("::ffff:102:304"), "::ffff:1.2.3.4");
    CHECK_STR(shown("::102:304"), "::1.2.3.4");
    CHECK_STR(shown("::1:0"), "::1:0");
}

TEST(text_that_does_not_fit_is_an_error) {
    char out[16];
    struct in6_addr address = IN6ADDR_LOOPBACK_INIT;
    CHECK_STR(evutil_inet_ntop(AF_INET, "\1\2\3\4", out, 8), "1.2.3.4");
    CHECK_STR(evutil_inet_ntop(AF_INET, "\1\2\3\4", out, 7), NULL);
    CHECK_STR(evutil_inet_ntop(AF_UNIX, &address, out, sizeof out), NULL);
    CHECK_STR(evutil_inet_ntop(AF_INET6, &address, out, 4), "::1");
    DIFFERS("with one byte too few the reference returns another address");
    CHECK_STR(evutil_inet_ntop(AF_INET6, &address, out, 3), NULL);
}

TEST(a_zone_is_an_interface_name_or_a_number) {
    struct in6_addr address;
    unsigned scope = 99;
    CHECK_EQ(evutil_inet_pton_scope(AF_INET6, "fe80::1%lo", &address, &scope), 1);
    CHECK_EQ(scope, if_nametoindex("lo"));
    CHECK_EQ(evutil_inet_pton_scope(AF_INET6, "fe80::1%77", &address, &scope), 1);
    CHECK_EQ(scope, 77);
    CHECK_EQ(evutil_inet_pton_scope(AF_INET, "1.2.3.4", &address, &scope), 1);
    CHECK_EQ(scope, 0);
    CHECK_EQ(evutil_inet_pton_scope(AF_INET6, "fe80::1%no-such-interface", &address, &scope), 0);
}

TEST(socket_addresses_come_in_five_forms) {
    CHECK_STR(endpoint("1.2.3.4"), "1.2.3.4 0");
    CHECK_STR(endpoint("1.2.3.4:65535"), "1.2.3.4 65535");
    CHECK_STR(endpoint("1::2:80"), "1::2:80 0");
    CHECK_STR(endpoint("[1::2]"), "1::2 0");
    CHECK_STR(endpoint("[fe80::2%lo]:80"), "fe80::2%lo 80");
    CHECK_STR(endpoint("1.2.3.4:53\r\n"), "1.2.3.4 53");
}

TEST(bad_socket_addresses_are_refused) {
    const char *bad[] = {"", "1.2.3.4:", "1.2.3.4:0", "1.2.3.4:65536", "1.2.3.4:-1", "[::1", "[::1]:",
                         "[1.2.3.4]:80", "localhost:80", "[]"};
    struct sockaddr_in small;
    int length = sizeof small;
    for (size_t i = 0; i < COUNT(bad); i++)
        CHECK_STR(endpoint(bad[i]), NULL);
    CHECK_EQ(evutil_parse_sockaddr_port("::1", (struct sockaddr *)&small, &length), -1);
    CHECK_EQ(length, sizeof small);
}

TEST(addresses_compare_by_family_then_address_then_port) {
    CHECK_EQ(order("1.2.3.4:1", "1.2.3.4:2", 0), 0);
    CHECK_LT(order("1.2.3.4:1", "1.2.3.4:2", 1), 0);
    CHECK_GT(order("1.2.3.5:1", "1.2.3.4:2", 1), 0);
    CHECK_LT(order("9.9.9.9", "::1", 0), 0);
    CHECK_EQ(order("[::1]:5", "[::1]:5", 1), 0);
    CHECK_GT(order("[::1]:6", "[::1]:5", 1), 0);
    CHECK_LT(order("1::9", "2::1", 0), 0);
}

TEST(other_families_never_compare_equal) {
    struct sockaddr local = {.sa_family = AF_UNIX};
    CHECK_NE(evutil_sockaddr_cmp(&local, &local, 0), 0);
}
