/* What the load generators share. They use no event library, and measure the server from outside
 * by its process id. */
#include "net.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HTTP_REQUEST(connection)             \
    "GET /index.html HTTP/1.1\r\n"           \
    "Host: bench.test\r\n"                   \
    "User-Agent: eventide-bench/1.0\r\n"     \
    "Accept: text/html,*/*;q=0.8\r\n"        \
    "Accept-Language: en-US,en;q=0.5\r\n"    \
    "Accept-Encoding: gzip, deflate\r\n"     \
    "Connection: " connection "\r\n\r\n"

/* Closing resets the connection, so that thousands of runs leave no port in TIME_WAIT. */
static inline int connect_to(uint16_t port)
{
    struct sockaddr_in address = loopback(port);
    struct linger reset = {1, 0};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    REQUIRE(setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset) == 0);
    send_at_once(fd);
    return fd;
}

/* Another process's CPU clock is exact only while that process sleeps. */
static inline int64_t settled_cpu_ns(pid_t server)
{
    sleep_us(5 * MS);
    return cpu_ns(server);
}

static inline char *random_bytes(size_t size)
{
    uint64_t random = RANDOM_SEED;
    char *bytes = allocate(size, 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)random_below(&random, 256);
    return bytes;
}

/* These two are for blocking sockets. */
static inline void send_all(int fd, const char *bytes, size_t size)
{
    REQUIRE(write(fd, bytes, size) == (ssize_t)size);
}

static inline void expect_bytes(int fd, const char *bytes, size_t size)
{
    char *received = allocate(size, 1);
    REQUIRE(recv(fd, received, size, MSG_WAITALL) == (ssize_t)size);
    REQUIRE(memcmp(received, bytes, size) == 0);
    free(received);
}
