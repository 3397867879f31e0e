/* The blocking lookup. Every host here is a literal, so no name server is asked. */
// test-backends: epoll
#include "harness.h"

#include <event2/event.h>
#include <event2/util.h>

static void check_same_list(const struct addrinfo *ours, const struct addrinfo *libc) {
    for (; ours && libc; ours = ours->ai_next, libc = libc->ai_next) {
        CHECK_EQ(ours->ai_flags, libc->ai_flags);
        CHECK_EQ(ours->ai_family, libc->ai_family);
        CHECK_EQ(ours->ai_socktype, libc->ai_socktype);
        CHECK_EQ(ours->ai_protocol, libc->ai_protocol);
        CHECK_EQ(ours->ai_addrlen, libc->ai_addrlen);
        CHECK_MEM(ours->ai_addr, libc->ai_addr, libc->ai_addrlen);
        CHECK_STR(ours->ai_canonname, libc->ai_canonname);
    }
    CHECK(!ours && !libc);
}

TEST(results_and_errors_are_the_c_librarys) {
    const char *hosts[] = {NULL, "127.0.0.1", "127.1", "::1", "fe80::1%lo", "not a number"};
    const char *services[] = {NULL, "80", "", "domain", "no-such-service"};
    const int families[] = {AF_UNSPEC, AF_INET, AF_INET6, AF_UNIX};
    const int flags[] = {0, EVUTIL_AI_PASSIVE, EVUTIL_AI_CANONNAME, EVUTIL_AI_V4MAPPED,
                         EVUTIL_AI_NUMERICSERV};
    for (int round = 0; round < 300; round++) {
        const char *host = hosts[rng_below(COUNT(hosts))];
        const char *service = services[rng_below(COUNT(services))];
        struct addrinfo *ours = NULL, *libc = NULL, hints = {0};
        hints.ai_flags = flags[rng_below(COUNT(flags))] | EVUTIL_AI_NUMERICHOST;
        hints.ai_family = families[rng_below(COUNT(families))];
        hints.ai_socktype = rng_below(3);
        CHECK_EQ(evutil_getaddrinfo(host, service, &hints, &ours),
                 getaddrinfo(host, service, &hints, &libc));
        check_same_list(ours, libc);
        if (ours) {
            evutil_freeaddrinfo(ours);
            freeaddrinfo(libc);
        }
    }
}

TEST(no_hints_mean_no_flags_and_any_family) {
    struct addrinfo *ours, *libc, hints = {0};
    CHECK_EQ(evutil_getaddrinfo("127.0.0.1", "80", NULL, &ours), 0);
    CHECK_EQ(getaddrinfo("127.0.0.1", "80", &hints, &libc), 0);
    check_same_list(ours, libc);
    evutil_freeaddrinfo(ours);
    freeaddrinfo(libc);
}

TEST(the_c_library_can_free_a_list) {
    struct addrinfo *list, hints = {.ai_flags = EVUTIL_AI_CANONNAME};
    CHECK_EQ(evutil_getaddrinfo("127.0.0.1", "80", &hints, &list), 0);
    freeaddrinfo(list);
}

static void never_free(void *block UNUSED) {
    FAIL("the hook got a block that it did not give out");
}

TEST(a_list_from_the_c_library_is_freed_past_the_hooks) {
    struct addrinfo *list, hints = {.ai_flags = AI_CANONNAME};
    event_set_mem_functions(malloc, realloc, never_free);
    CHECK_EQ(getaddrinfo("127.0.0.1", "80", &hints, &list), 0);
    evutil_freeaddrinfo(list);
}

TEST(every_error_has_its_own_text) {
    for (int code = EVUTIL_EAI_SYSTEM; code < 0; code++)
        for (int other = code + 1; other <= 1; other++)
            CHECK_NE(strcmp(evutil_gai_strerror(code), evutil_gai_strerror(other)), 0);
    CHECK_STR(evutil_gai_strerror(0), "No error");
    CHECK_STR(evutil_gai_strerror(EVUTIL_EAI_CANCEL), "Request canceled");
    CHECK_STR(evutil_gai_strerror(EVUTIL_EAI_NONAME), "nodename nor servname provided, or not known");
    CHECK_STR(evutil_gai_strerror(12345), gai_strerror(12345));
}
