/* Random addresses are shown, damaged and read back alike on both libraries. */
// test-backends: epoll
#include "harness.h"

#include <event2/util.h>

static void read_back(const char *text) {
    unsigned char address[sizeof(struct sockaddr_in6)];
    int length = sizeof address;
    printf("%s:", text);
    if (evutil_parse_sockaddr_port(text, (struct sockaddr *)address, &length) == 0)
        for (int i = 0; i < length; i++)
            printf("%02x", address[i]);
    putchar('\n');
}

TEST(random_addresses) {
    for (int round = 0; round < 3000; round++) {
        uint16_t groups[8];
        char host[INET6_ADDRSTRLEN], text[80];
        int family = rng_below(4) ? AF_INET6 : AF_INET;
        for (size_t i = 0; i < COUNT(groups); i++)
            groups[i] = rng_below(3) ? 0 : rng_below(3) ? (uint16_t)rng_next() : 0xffff;
        CHECK(evutil_inet_ntop(family, groups, host, sizeof host));
        read_back(host);
        snprintf(text, sizeof text, family == AF_INET ? "%s:%u" : "[%s]:%u", host, rng_below(70000));
        read_back(text);
        size_t at = rng_below(strlen(text));
        text[at] = "0af:.[]9"[rng_below(8)];
        /* A stray last colon is a deliberate difference. */
        if (!strstr(text, ":]") && text[strlen(text) - 1] != ':')
            read_back(text);
    }
}
