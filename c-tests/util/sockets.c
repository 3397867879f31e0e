/* Socket flags and options. */
// test-backends: epoll
#include "harness.h"

#include <event2/event.h>
#include <event2/util.h>
#include <fcntl.h>
#include <netinet/tcp.h>

static char logged[200];

static void keep_message(int severity UNUSED, const char *message) {
    snprintf(logged, sizeof logged, "%s", message);
}

TEST(a_pair_is_connected_blocking_and_inherited) {
    int fds[2];
    char byte;
    CHECK_EQ(evutil_socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    CHECK_EQ(fcntl(fds[0], F_GETFL) & O_NONBLOCK, 0);
    CHECK_EQ(fcntl(fds[0], F_GETFD), 0);
    write_text(fds[0], "x");
    CHECK_EQ(EVUTIL_CLOSESOCKET(fds[0]), 0);
    CHECK_EQ(read(fds[1], &byte, 1), 1);
    CHECK_EQ(read(fds[1], &byte, 1), 0);
    CHECK_EQ(evutil_closesocket(fds[1]), 0);
    CHECK_EQ(evutil_closesocket(fds[1]), -1);
    CHECK_EQ(EVUTIL_SOCKET_ERROR(), EBADF);
    CHECK_EQ(evutil_socketpair(AF_INET, SOCK_STREAM, 0, fds), -1);
    CHECK_EQ(errno, EOPNOTSUPP);
}

TEST(setting_a_flag_keeps_the_others) {
    int fd = open("/dev/null", O_WRONLY | O_APPEND);
    for (int again = 0; again < 2; again++) {
        CHECK_EQ(evutil_make_socket_nonblocking(fd), 0);
        CHECK_EQ(evutil_make_socket_closeonexec(fd), 0);
        CHECK_EQ(fcntl(fd, F_GETFL) & (O_NONBLOCK | O_APPEND), O_NONBLOCK | O_APPEND);
        CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
    }
    close(fd);
}

TEST(listener_options_reach_the_kernel) {
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_EQ(evutil_make_listen_socket_reuseable(fd), 0);
    CHECK_EQ(socket_option(fd, SOL_SOCKET, SO_REUSEADDR), 1);
    CHECK_EQ(socket_option(fd, SOL_SOCKET, SO_REUSEPORT), 0);
    CHECK_EQ(evutil_make_listen_socket_reuseable_port(fd), 0);
    CHECK_EQ(socket_option(fd, SOL_SOCKET, SO_REUSEPORT), 1);
    CHECK_EQ(evutil_make_tcp_listen_socket_deferred(fd), 0);
    CHECK_EQ(socket_option(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT), 1);
    CHECK_EQ(evutil_make_listen_socket_ipv6only(fd), -1);
    close(fd);
}

TEST(a_listener_can_be_limited_to_ipv6) {
    int fd = socket(AF_INET6, SOCK_STREAM, 0);
    if (fd < 0)
        SKIP("this kernel has no IPv6");
    CHECK_EQ(evutil_make_listen_socket_ipv6only(fd), 0);
    CHECK_EQ(socket_option(fd, IPPROTO_IPV6, IPV6_V6ONLY), 1);
    close(fd);
}

TEST(a_bad_descriptor_fails_and_flag_calls_warn) {
    event_set_log_callback(keep_message);
    CHECK_EQ(evutil_make_listen_socket_reuseable(-1), -1);
    CHECK_EQ(errno, EBADF);
    CHECK_STR(logged, "");
    CHECK_EQ(evutil_make_socket_nonblocking(-1), -1);
    CHECK_CONTAINS(logged, "Bad file descriptor");
    logged[0] = 0;
    CHECK_EQ(evutil_make_socket_closeonexec(-1), -1);
    CHECK_CONTAINS(logged, "Bad file descriptor");
}
