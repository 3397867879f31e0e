/* The least a server can do: bare epoll, one read and one write for each small request. "echo"
 * writes what it read; "http" writes a fixed reply as long as evhttp's, and parses nothing. */
#include "net.h"

#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { BATCH = 256 };

static const char http_reply[] = "HTTP/1.1 200 OK\r\n"
                                 "Content-Type: text/plain\r\n"
                                 "Date: Thu, 01 Jan 1970 00:00:00 GMT\r\n"
                                 "Content-Length: 13\r\n"
                                 "\r\n" HTTP_BODY;

static void watch(int poller, int fd)
{
    struct epoll_event interest = {EPOLLIN, {.fd = fd}};
    REQUIRE(fd >= 0 && epoll_ctl(poller, EPOLL_CTL_ADD, fd, &interest) == 0);
}

static void answer(int fd, bool http)
{
    char request[4096];
    ssize_t size = read(fd, request, sizeof request);
    if (size <= 0)
        close(fd);
    else if (http)
        REQUIRE(write(fd, http_reply, sizeof http_reply - 1) == sizeof http_reply - 1);
    else
        REQUIRE(write(fd, request, size) == size);
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 1, "echo|http");
    bool http = strcmp(argv[1], "http") == 0;
    REQUIRE(http || strcmp(argv[1], "echo") == 0);
    int poller = epoll_create1(0), listener = listen_and_report();
    watch(poller, listener);
    for (;;) {
        struct epoll_event ready[BATCH];
        int count = epoll_wait(poller, ready, BATCH, -1);
        REQUIRE(count > 0);
        for (int i = 0; i < count; i++) {
            if (ready[i].data.fd == listener)
                watch(poller, accept4(listener, NULL, NULL, SOCK_NONBLOCK));
            else
                answer(ready[i].data.fd, http);
        }
    }
}
