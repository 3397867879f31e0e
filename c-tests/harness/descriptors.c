/* Sockets on loopback, and temporary files. */
#include "report.h"

#include <dirent.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>

void set_nonblocking(int fd) {
    REQUIRE(fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) == 0);
}

void socket_pair(int fds[2]) {
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) == 0);
}

struct sockaddr_in loopback_address(int port) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int local_port(int fd) {
    /* The port has the same place in both families' addresses. */
    struct sockaddr_in6 address;
    socklen_t length = sizeof address;
    REQUIRE(getsockname(fd, (struct sockaddr *)&address, &length) == 0);
    return ntohs(address.sin6_port);
}

static int bound_socket(int type, int *port) {
    struct sockaddr_in address = loopback_address(0);
    int fd = socket(AF_INET, type, 0);
    REQUIRE(bind(fd, (struct sockaddr *)&address, sizeof address) == 0);
    *port = local_port(fd);
    return fd;
}

int udp_bind(int *port) {
    return bound_socket(SOCK_DGRAM, port);
}

int tcp_refusing(int *port) {
    return bound_socket(SOCK_STREAM, port);
}

int tcp_listen(int *port) {
    int fd = bound_socket(SOCK_STREAM, port);
    REQUIRE(listen(fd, SOMAXCONN) == 0);
    return fd;
}

static void send_at_once(int fd) {
    REQUIRE(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
}

int tcp_connect(int port) {
    struct sockaddr_in address = loopback_address(port);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    send_at_once(fd);
    return fd;
}

void tcp_pair(int fds[2]) {
    int port, listener = tcp_listen(&port);
    fds[0] = tcp_connect(port);
    fds[1] = accept(listener, NULL, NULL);
    close(listener);
    send_at_once(fds[1]);
    set_nonblocking(fds[0]);
    set_nonblocking(fds[1]);
}

void close_with_reset(int fd) {
    struct linger none = {.l_onoff = 1, .l_linger = 0};
    REQUIRE(setsockopt(fd, SOL_SOCKET, SO_LINGER, &none, sizeof none) == 0);
    close(fd);
}

static bool ready_within(int fd, short events, int ms) {
    struct pollfd watched = {.fd = fd, .events = events};
    int ready;
    while ((ready = poll(&watched, 1, ms)) < 0 && errno == EINTR) {
    }
    return ready > 0;
}

bool readable_within(int fd, int ms) {
    return ready_within(fd, POLLIN, ms);
}

void write_all(int fd, const void *bytes, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, (const char *)bytes + done, length - done);
        REQUIRE(written >= 0 || errno == EAGAIN || errno == EINTR);
        if (written >= 0)
            done += (size_t)written;
        else
            ready_within(fd, POLLOUT, -1);
    }
}

void write_text(int fd, const char *text) {
    write_all(fd, text, strlen(text));
}

size_t read_all(int fd, void *bytes, size_t length) {
    size_t done = 0;
    while (done < length) {
        ssize_t got = read(fd, (char *)bytes + done, length - done);
        if (got == 0 || (got < 0 && errno == ECONNRESET))
            break;
        REQUIRE(got > 0 || errno == EAGAIN || errno == EINTR);
        if (got > 0)
            done += (size_t)got;
        else
            ready_within(fd, POLLIN, -1);
    }
    return done;
}

bool is_open(int fd) {
    return fcntl(fd, F_GETFD) != -1;
}

int socket_option(int fd, int level, int name) {
    int value;
    socklen_t length = sizeof value;
    REQUIRE(getsockopt(fd, level, name, &value, &length) == 0);
    return value;
}

int open_descriptors(void) {
    /* The listing also holds ".", ".." and its own descriptor. */
    int count = -3;
    DIR *listing = opendir("/proc/self/fd");
    REQUIRE(listing);
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

const char *temp_dir(void) {
    char *path = harness_report->directory;
    if (strstr(path, "XXXXXX"))
        REQUIRE(mkdtemp(path));
    return path;
}

const char *temp_file(const void *bytes, size_t length) {
    static char paths[64][160];
    static unsigned next;
    char *path = paths[next++ % COUNT(paths)];
    snprintf(path, sizeof paths[0], "%s/XXXXXX", temp_dir());
    int fd = mkstemp(path);
    REQUIRE(fd >= 0);
    write_all(fd, bytes, length);
    close(fd);
    return path;
}
