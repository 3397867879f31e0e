/* Loads an echo server with connections. "accept" reports its CPU time for each short one; "idle"
 * its memory for each that stays open; "burst" its memory under a backlog, and afterwards.
 * "http" is "accept" for an HTTP server, which closes first. */
#include "client.h"

enum { MESSAGE_SIZE = 64, AT_ONCE = 50, BACKLOG_SIZE = 16 * 1024 * 1024 };

static pid_t server;
static uint16_t port;
static const char *message;

static void open_and_echo(int *fds, long count)
{
    for (long i = 0; i < count; i++) {
        fds[i] = connect_to(port);
        send_all(fds[i], message, MESSAGE_SIZE);
    }
    for (long i = 0; i < count; i++)
        expect_bytes(fds[i], message, MESSAGE_SIZE);
}

static void open_and_get(int *fds, long count)
{
    static const char request[] = HTTP_REQUEST("close");
    for (long i = 0; i < count; i++) {
        fds[i] = connect_to(port);
        send_all(fds[i], request, sizeof request - 1);
    }
    for (long i = 0; i < count; i++) {
        char reply[512];
        ssize_t size = recv(fds[i], reply, sizeof reply, MSG_WAITALL);
        REQUIRE(size > 0 && memmem(reply, size, "\r\n\r\n" HTTP_BODY, sizeof HTTP_BODY + 3));
    }
}

static void (*open_and_use)(int *fds, long count) = open_and_echo;

static int64_t settled_resident_bytes(void)
{
    sleep_us(50 * MS);
    return resident_bytes(server);
}

static void accept_and_close(int *fds, long count)
{
    int64_t start = settled_cpu_ns(server);
    for (long left = count; left > 0; left -= AT_ONCE) {
        long batch = left < AT_ONCE ? left : AT_ONCE;
        open_and_use(fds, batch);
        for (long i = 0; i < batch; i++)
            close(fds[i]);
    }
    report("ns", (double)(settled_cpu_ns(server) - start) / count);
}

static void stay_idle(int *fds, long count)
{
    int64_t before = settled_resident_bytes();
    for (long i = 0; i < count; i++)
        open_and_echo(&fds[i], 1);
    report("bytes_each", (double)(settled_resident_bytes() - before) / count);
}

static void burst(int *fds, long count)
{
    const char *backlog = random_bytes(BACKLOG_SIZE);
    open_and_echo(fds, count);
    int64_t before = settled_resident_bytes();
    for (long i = 0; i < count; i++)
        send_all(fds[i], backlog, BACKLOG_SIZE);
    report("peak_bytes", settled_resident_bytes() - before);
    for (long i = 0; i < count; i++)
        expect_bytes(fds[i], backlog, BACKLOG_SIZE);
    report("kept_bytes", settled_resident_bytes() - before);
}

int main(int argc, char **argv)
{
    begin(PARTNER_CORE, argc, argv, 4, "SERVER_PID PORT accept|http|idle|burst CONNECTIONS");
    server = parse_count(argv[1]);
    port = parse_count(argv[2]);
    long count = parse_count(argv[4]);
    int *fds = allocate(count, sizeof *fds);
    message = random_bytes(MESSAGE_SIZE);

    if (strcmp(argv[3], "http") == 0)
        open_and_use = open_and_get;
    /* What the server sets up for its first connection is not a cost of each. */
    open_and_use(fds, 1);
    close(fds[0]);

    if (strcmp(argv[3], "accept") == 0 || open_and_use == open_and_get) {
        accept_and_close(fds, count);
    } else if (strcmp(argv[3], "idle") == 0) {
        stay_idle(fds, count);
    } else {
        REQUIRE(strcmp(argv[3], "burst") == 0);
        burst(fds, count);
    }
    return 0;
}
