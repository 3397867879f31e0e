/* Loopback sockets for the servers and their load. A server prints its port, and serves until it
 * is stopped. */
#ifndef NET_H
#define NET_H

#include "bench.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#define HTTP_BODY "Hello, world!"
#define UPLOAD_HEAD "PUT / HTTP/1.1\r\nHost: bench.test\r\nContent-Length: 16777216\r\n\r\n"
enum { IDLE_TIMEOUT_SECONDS = 60, UPLOAD_SIZE = 16777216 };

static inline struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static inline int bind_loopback(int type, struct sockaddr_in *address)
{
    socklen_t size = sizeof *address;
    *address = loopback(0);
    int fd = socket(AF_INET, type, 0);
    REQUIRE(fd >= 0 && bind(fd, (struct sockaddr *)address, size) == 0);
    REQUIRE(getsockname(fd, (struct sockaddr *)address, &size) == 0);
    return fd;
}

static inline void send_at_once(int fd)
{
    REQUIRE(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
}

/* Accepted sockets inherit TCP_NODELAY. */
static inline int listen_and_report(void)
{
    struct sockaddr_in address;
    int fd = bind_loopback(SOCK_STREAM | SOCK_NONBLOCK, &address);
    send_at_once(fd);
    REQUIRE(listen(fd, SOMAXCONN) == 0);
    report("port", ntohs(address.sin_port));
    return fd;
}

#endif
