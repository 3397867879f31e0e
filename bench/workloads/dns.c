/* evdns lookups of A records, against a bare responder in a child process on loopback. */
#include "net.h"

#include <event2/dns.h>
#include <event2/event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { IN_FLIGHT = 32, HEADER_SIZE = 12, LARGEST_QUERY = 512 };

static struct event_base *base;
static struct evdns_base *resolver;
static long count, asked, answered;

/* The name is "<number>.bench.test", and its address is that number. */
static _Noreturn void respond(int fd)
{
    /* The question's name, type A, class IN, 60 s to live, 4 bytes. */
    static const unsigned char record[] = {0xc0, HEADER_SIZE, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4};
    REQUIRE(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
    pin_thread(PARTNER_CORE);
    for (;;) {
        char packet[LARGEST_QUERY + sizeof record + 4];
        struct sockaddr_in peer;
        socklen_t peer_size = sizeof peer;
        ssize_t size = recvfrom(fd, packet, LARGEST_QUERY, 0, (struct sockaddr *)&peer, &peer_size);
        REQUIRE(size > HEADER_SIZE);
        packet[size] = '\0';
        size_t end = HEADER_SIZE + strlen(packet + HEADER_SIZE) + 5;
        REQUIRE(end <= (size_t)size);

        uint32_t address = htonl(atol(packet + HEADER_SIZE + 1));
        /* A reply without error, of one question and one answer. */
        memcpy(packet + 2, "\x81\x80\0\1\0\1\0\0\0\0", 10);
        memcpy(packet + end, record, sizeof record);
        memcpy(packet + end + sizeof record, &address, sizeof address);
        end += sizeof record + sizeof address;
        REQUIRE(sendto(fd, packet, end, 0, (struct sockaddr *)&peer, peer_size) > 0);
    }
}

static void ask(void);

static void on_answer(int result, char type, int found, UNUSED int ttl, void *addresses, void *arg)
{
    REQUIRE(result == DNS_ERR_NONE && type == DNS_IPv4_A && found == 1);
    REQUIRE(ntohl(*(uint32_t *)addresses) == (uintptr_t)arg);
    if (++answered == count)
        event_base_loopbreak(base);
    else if (asked < count)
        ask();
}

static void ask(void)
{
    char name[48];
    snprintf(name, sizeof name, "%ld.bench.test", ++asked);
    REQUIRE(evdns_base_resolve_ipv4(resolver, name, DNS_QUERY_NO_SEARCH, on_answer, (void *)asked));
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 1, "LOOKUPS");
    check_library("evdns_base_new");
    count = parse_count(argv[1]);

    struct sockaddr_in server;
    int fd = bind_loopback(SOCK_DGRAM, &server);
    pid_t responder = fork();
    REQUIRE(responder >= 0);
    if (responder == 0)
        respond(fd);
    close(fd);

    REQUIRE(base = event_base_new());
    REQUIRE(resolver = evdns_base_new(base, 0));
    REQUIRE(evdns_base_nameserver_sockaddr_add(resolver, (struct sockaddr *)&server, sizeof server,
                                               0) == 0);
    int64_t start = cpu_ns(0);
    while (asked < IN_FLIGHT && asked < count)
        ask();
    REQUIRE(event_base_dispatch(base) == 0 && answered == count);
    report("ns", (double)(cpu_ns(0) - start) / count);
    return 0;
}
