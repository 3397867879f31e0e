// test-backends: epoll
// test-skip: valgrind musl
/*
 * evdns_getaddrinfo against glibc's getaddrinfo, with the same seeded files and servers. Where glibc gives an
 * address, we give the same host's. DNS_WORLDS=N in the environment tries N worlds in each case.
 */
#include "isolation.h"

#include <poll.h>
#include <sys/wait.h>

#define PICK(...) ((const char *[]){__VA_ARGS__})[rng_below(COUNT(((const char *[]){__VA_ARGS__})))]
#define APPEND(text, ...) snprintf(text + strlen(text), sizeof text - strlen(text), __VA_ARGS__)

enum conduct { GOOD, CLOSED, REFUSING, BARE_REFUSAL, FAILING, SILENT, TCP_ONLY };
enum fate { MISSING, EMPTY, IPV4, IPV6, BOTH, ALIAS, LONG, BROKEN, FATES };

static const char *const SERVERS[] = {"127.0.0.1", "127.0.0.2", "::1"};
static const char *const SPELLINGS[][4] = {{"127.0.0.1", "127.1", "0x7f000001", "0.0.0.0"},
                                           {"127.0.0.2", "127.0.2", "2130706434", "::ffff:127.0.0.2"},
                                           {"::1", "0:0:0:0:0:0:0:1", "::0001", "::1%lo"}};
static const char *const NAMES[] = {"db", "WWW", "db.x", "web.x.y", "web.x."};
static enum conduct conducts[COUNT(SERVERS)];
static char resolv_conf[2048], hosts[2048];
static unsigned seed;

/* ---- The servers. An address ends in three bytes that stand for its host. ---- */

static uint32_t hash_of(const unsigned char *name) {
    uint32_t hash = seed * 2654435761u;
    for (; *name; name++)
        hash = (hash ^ (uint32_t)tolower(*name)) * 16777619u, hash ^= hash >> 15;
    return hash;
}

static void answer(struct message *m, enum conduct conduct, bool over_tcp) {
    m->length = 12 + strlen((char *)m->bytes + 12) + 5;
    uint32_t hash = hash_of(m->bytes + 12);
    enum fate fate = hash >> 24 < 96 || strpbrk((char *)m->bytes + 12, "#;") ? MISSING : (hash >> 24) % FATES;
    /* Beside a bad server, whether glibc searches on past a broken name is an accident of which it asked last. */
    if (fate == BROKEN && (conducts[0] | conducts[1] | conducts[2]) != GOOD)
        fate = MISSING;
    unsigned type = get16(m, m->length - 4);
    bool refuses = conduct == REFUSING || conduct == BARE_REFUSAL;
    unsigned code = refuses ? 5 : conduct == FAILING || fate == BROKEN ? 2 : fate == MISSING ? 3 : 0;
    set16(m, 2, RESPONSE | code | (!code && fate == LONG && !over_tcp ? TRUNCATED : 0));
    set16(m, ADDITIONALS, 0);
    if (conduct == BARE_REFUSAL)
        set16(m, 4, 0), m->length = 12;
    if (get16(m, 2) != RESPONSE || fate == EMPTY || fate == (type == EVDNS_TYPE_A ? IPV6 : IPV4))
        return;
    unsigned char address[16] = {0x20, 1, 0xd, 0xb8, [12] = 10};
    memcpy(address + 13, &hash, 3);
    if (fate == ALIAS)
        put_record(m, ANSWERS, ASKED, EVDNS_TYPE_CNAME, 60, BYTES("\4real\0"));
    size_t size = type == EVDNS_TYPE_A ? 4 : 16;
    put_record(m, ANSWERS, fate == ALIAS ? "\4real" : ASKED, type, 60, address + 16 - size, size);
}

/* Returns false at the end of the connection. */
static bool serve_stream(int fd, enum conduct conduct) {
    struct message m, frame = {.length = 0};
    if (recv(fd, m.bytes, 2, MSG_WAITALL) != 2 || recv(fd, m.bytes, get16(&m, 0), MSG_WAITALL) < 17)
        return false;
    answer(&m, conduct, true);
    put16(&frame, (unsigned)m.length);
    put(&frame, m.bytes, m.length);
    return write(fd, frame.bytes, frame.length) > 0;
}

/* Serves from a child until the descriptor that it returns is closed. */
static int start_servers(void) {
    enum { LISTENERS = COUNT(SERVERS), STOP = 2 * LISTENERS, SLOTS = 40 };
    struct pollfd fds[SLOTS];
    enum conduct conduct[SLOTS];
    int stop[2];
    socket_pair(stop);
    for (int i = 0; i < SLOTS; i++) {
        fds[i] = (struct pollfd){.fd = i == STOP ? stop[0] : -1, .events = POLLIN};
        conduct[i] = conducts[i % LISTENERS];
        if (i < LISTENERS && conduct[i] != CLOSED)
            fds[i].fd = socket_at(SOCK_DGRAM, SERVERS[i], 53);
        if (i >= LISTENERS && i < STOP && conduct[i] != CLOSED && conduct[i] != SILENT)
            REQUIRE_EQ(listen(fds[i].fd = socket_at(SOCK_STREAM, SERVERS[i - LISTENERS], 53), 16), 0);
    }
    if (fork() != 0)
        return stop[1];
    close(stop[1]);
    while (poll(fds, SLOTS, -1) > 0 && !fds[STOP].revents)
        for (int i = 0; i < SLOTS; i++) {
            struct message m = {.length = 0};
            struct sockaddr_storage client;
            socklen_t size = sizeof client;
            if (!fds[i].revents)
                continue;
            if (i < LISTENERS) {
                recvfrom(fds[i].fd, m.bytes, 512, 0, (struct sockaddr *)&client, &size);
                answer(&m, conduct[i], false);
                if (conduct[i] < SILENT)
                    sendto(fds[i].fd, m.bytes, m.length, 0, (struct sockaddr *)&client, size);
            } else if (i < STOP) {
                int slot = STOP + 1;
                while (fds[slot].fd >= 0)
                    CHECK_LT(++slot, SLOTS);
                fds[slot].fd = accept(fds[i].fd, NULL, NULL);
                conduct[slot] = conduct[i];
            } else if (!serve_stream(fds[i].fd, conduct[i])) {
                close(fds[i].fd);
                fds[i].fd = -1;
            }
        }
    _exit(0);
}

/* ---- The files ---- */

static const char *gap(void) {
    return PICK(" ", " ", "\t", " \t ");
}

static const char *domain(void) {
    return PICK("a.test", "b.test", "C.Test", "d.test.", "corp", ".");
}

static void add_resolver_line(void) {
    switch (rng_below(6)) {
    case 0: APPEND(resolv_conf, "domain%s%s\n", gap(), domain()); break;
    case 1:
    case 2:
        APPEND(resolv_conf, "search");
        for (unsigned count = 1 + rng_below(7); count > 0; count--)
            APPEND(resolv_conf, "%s%s", gap(), domain());
        APPEND(resolv_conf, "%s\n", PICK("", "", " ", " # e.test", " ;f.test"));
        break;
    case 3:
    case 4:
        APPEND(resolv_conf, "options%s%s%s%s\n", gap(), PICK("ndots:0", "ndots:2", "ndots:5", "ndots:99", "debug"), gap(),
               PICK("rotate", "edns0", "trust-ad", "single-request", "single-request-reopen", "no-tld-query", "no-aaaa",
                    "no-check-names", "no-reload", "inet6", "attempts:1", "attempts:5", "timeout:1", "# ndots:3"));
        break;
    default:
        APPEND(resolv_conf, "%s\n",
               PICK("", "# search z.test", ";nameserver 127.0.0.9", "sortlist 10.0.0.0/255.0.0.0 127.0.0.0", "lookup file",
                    "nameserver", "nameserver nonsense", "search", "options"));
    }
}

static void make_resolv_conf(bool with_silence) {
    bool uses_tcp = with_silence && rng_below(4) == 0;
    unsigned first = rng_below(COUNT(SERVERS)), count = rng_below(COUNT(SERVERS) + 1), good = rng_below(count + !count);
    for (unsigned i = 0; i < count; i++) {
        unsigned server = (first + i) % COUNT(SERVERS);
        conducts[server] = i == good ? (uses_tcp ? TCP_ONLY : GOOD) : rng_below(with_silence ? TCP_ONLY : SILENT);
        if (with_silence && i == (good + 1) % count && i != good)
            conducts[server] = SILENT;
        while (rng_below(2))
            add_resolver_line();
        APPEND(resolv_conf, "nameserver%s%s%s\n", gap(), SPELLINGS[server][rng_below(4)], PICK("", "", " ", " # x"));
    }
    while (rng_below(3))
        add_resolver_line();
    if (count == 0 && rng_below(3) == 0)
        return;
    /* glibc reads the first timeout as 0, and waits a second. */
    APPEND(resolv_conf, "options timeout:0.05 initial-probe-timeout:100%s%s", uses_tcp ? " use-vc" : "", PICK("\n", ""));
    write_file("/etc/resolv.conf", resolv_conf);
}

static void make_hosts(void) {
    for (unsigned lines = rng_below(4); lines > 0; lines--) {
        APPEND(hosts, "%s%s%s%s", PICK("", "", " ", "\n", "# "),
               PICK("192.0.2.1", "192.0.2.2", "2001:db8::3", "2001:DB8:0:0::4", "::1", "::ffff:192.0.2.5", "nonsense"), gap(),
               PICK("db", "DB.x", "db.a.test", "other", "web.x", "web.x."));
        APPEND(hosts, "%s%s\n", gap(), PICK("", "", "www", "alias web.x.y", "# db", "x#www", "\r"));
    }
    if (hosts[0])
        write_file("/etc/hosts", hosts);
}

/* ---- The comparison ---- */

static uint32_t host_of(const struct addrinfo *entry) {
    if (entry->ai_family == AF_INET)
        return ntohl(((struct sockaddr_in *)entry->ai_addr)->sin_addr.s_addr) & 0xffffff;
    return ntohl(((struct sockaddr_in6 *)entry->ai_addr)->sin6_addr.s6_addr32[3]) & 0xffffff;
}

static bool has_host(const struct addrinfo *list, uint32_t host) {
    return list && (host_of(list) == host || has_host(list->ai_next, host));
}

static struct addrinfo *ours;
static int our_code;

static void keep_list(int code, struct addrinfo *list, void *done) {
    our_code = code;
    ours = list;
    *(bool *)done = true;
}

/* Returns whether glibc found the name. */
static bool compare(const char *name) {
    static const int families[] = {AF_UNSPEC, AF_UNSPEC, AF_UNSPEC, AF_INET, AF_INET6, AF_INET6};
    unsigned choice = rng_below(COUNT(families));
    struct addrinfo *theirs, hints = {.ai_family = families[choice], .ai_socktype = SOCK_STREAM};
    /* Like libevent, we keep some IPv6 addresses that glibc passes over when it maps. */
    bool keeps_more = getenv("LOCALDOMAIN") || strstr(resolv_conf, "no-tld-query") || strstr(hosts, "::ffff:");
    hints.ai_flags = choice == 5 && !keeps_more ? AI_V4MAPPED : 0;
    if (getaddrinfo(name, "80", &hints, &theirs) != 0)
        return false;
    bool done = false;
    CHECK(dns = evdns_base_new(base, EVDNS_BASE_INITIALIZE_NAMESERVERS));
    evdns_getaddrinfo(dns, name, "80", &hints, keep_list, &done);
    RUN_UNTIL(done);
    bool is_same = ours != NULL;
    for (struct addrinfo *entry = ours; entry; entry = entry->ai_next)
        is_same &= has_host(theirs, host_of(entry));
    if (!is_same)
        FAIL("seed %u, %s, family %d, flags %d: glibc has host %06x; we have %06x, code %d\nservers %d %d %d\n%s\n%s", seed,
             name, hints.ai_family, hints.ai_flags, host_of(theirs), ours ? host_of(ours) : 0, our_code, conducts[0],
             conducts[1], conducts[2], resolv_conf, hosts);
    evutil_freeaddrinfo(ours);
    freeaddrinfo(theirs);
    free_resolver(0);
    return true;
}

/* Runs in a process of its own, since glibc keeps what it has read. Returns how many names glibc found. */
static int try_world(bool with_silence) {
    rng_seed(seed);
    isolate_with_empty_etc();
    const char *host_name = PICK("me", "me.a.test");
    CHECK_EQ(sethostname(host_name, strlen(host_name)), 0);
    if (rng_below(8) == 0)
        setenv("LOCALDOMAIN", "e.test b.test", 1);
    if (rng_below(8) == 0)
        setenv("RES_OPTIONS", "ndots:2 attempts:1", 1);
    make_resolv_conf(with_silence);
    make_hosts();
    int stop = start_servers(), found = 0;
    evdns_set_log_fn(keep_log);
    CHECK(base = event_base_new());
    /* Each query to a silent server costs glibc a second. */
    for (size_t i = 0; i < (with_silence ? 1 : COUNT(NAMES)); i++)
        found += compare(NAMES[(seed + i) % COUNT(NAMES)]);
    close(stop);
    wait(NULL);
    return found;
}

static void try_worlds(unsigned count, bool with_silence) {
    enum { AT_ONCE = 12, PASSED = 100 };
    DIFFERS("the reference mixes hosts, and fails beside a bad server");
    NEEDS_OWN_NETWORK();
    const char *asked = getenv("DNS_WORLDS");
    count = asked ? (unsigned)atoi(asked) : count;
    time_limit(120 + (int)count);
    unsigned found = 0;
    for (unsigned started = 0, ended = 0; ended < count; ended++) {
        for (; started < count && started - ended < AT_ONCE; started++) {
            seed = 2 * started + with_silence + 1;
            if (fork() == 0)
                _exit(PASSED + try_world(with_silence));
        }
        int status;
        CHECK(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) >= PASSED);
        found += (unsigned)WEXITSTATUS(status) - PASSED;
    }
    printf("%u names compared in %u worlds\n", found, count);
    CHECK_GE(found, count / 4);
}

TEST(the_host_is_glibcs_beside_refusing_and_failing_servers) {
    try_worlds(60, false);
}

TEST(the_host_is_glibcs_beside_silent_servers) {
    try_worlds(8, true);
}
