/* Tokens go round a ring of socket pairs: a hop reads one and writes it to the next pair. Each
 * ring-*.c supplies the loop that waits for them. */
#include "bench.h"

#include <stdbool.h>
#include <sys/socket.h>
#include <unistd.h>

#define RING_USAGE "PAIRS TOKENS HOPS"
enum { RING_TIMEOUT_SECONDS = 30 };

struct link {
    int in, out; /* `out` feeds the next link. */
    uint32_t place;
};

static struct {
    struct link *links;
    long pairs, hops, hops_left;
    int64_t start_cpu;
} ring;

static void ring_open(char **args)
{
    ring.pairs = parse_count(args[0]);
    long tokens = parse_count(args[1]);
    ring.hops = parse_count(args[2]);
    REQUIRE(tokens <= ring.pairs);
    /* A lap comes first, unmeasured: it uses every pair once, and libev registers late. */
    ring.hops_left = ring.hops + ring.pairs;

    ring.links = allocate(ring.pairs, sizeof *ring.links);
    for (long i = 0; i < ring.pairs; i++) {
        int ends[2];
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
        ring.links[i].place = i;
        ring.links[i].out = ends[0];
        ring.links[(i + 1) % ring.pairs].in = ends[1];
    }
    for (long i = 0; i < tokens; i++) {
        const struct link *link = &ring.links[i * ring.pairs / tokens];
        REQUIRE(write(link->out, &link->place, sizeof link->place) == sizeof link->place);
    }
}

/* A token holds the place that sent it. Returns false once the last hop is made. */
static inline bool ring_hop(const struct link *link)
{
    uint32_t sender;
    REQUIRE(read(link->in, &sender, sizeof sender) == sizeof sender);
    REQUIRE(sender + 1 == (link->place ? link->place : ring.pairs));
    REQUIRE(write(link->out, &link->place, sizeof link->place) == sizeof link->place);

    if (--ring.hops_left == ring.hops)
        ring.start_cpu = cpu_ns(0);
    else if (ring.hops_left == 0)
        report("ns", (double)(cpu_ns(0) - ring.start_cpu) / ring.hops);
    return ring.hops_left > 0;
}
