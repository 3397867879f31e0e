/* Connecting a socket bufferevent, by address and by name. */
#include "streams.h"

#include <sys/un.h>

static struct bufferevent *start(void) {
    open_base();
    return journalled(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE), "a");
}

static int listening_socket(void) {
    int server = bound_socket();
    CHECK_EQ(listen(server, 8), 0);
    return server;
}

/* A Unix socket that the kernel has given an abstract name. */
static int named_socket(struct sockaddr_un *address, socklen_t *length) {
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    CHECK_EQ(bind(fd, (struct sockaddr *)address, sizeof(sa_family_t)), 0);
    *length = sizeof *address;
    CHECK_EQ(getsockname(fd, (struct sockaddr *)address, length), 0);
    return fd;
}

TEST(connecting_is_reported_without_a_write_callback) {
    struct bufferevent *bev = start();
    CHECK_EQ(connect_to(bev, listening_socket()), 0);
    CHECK(fcntl(bufferevent_getfd(bev), F_GETFL) & O_NONBLOCK);
    CHECK_JOURNAL("");
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_JOURNAL("a:event(80) ");
    finish(bev);
}

TEST(output_written_before_connecting_follows_the_event) {
    struct bufferevent *bev = start();
    int server = listening_socket();
    queue_text(bev, "early");
    connect_to(bev, server);
    event_base_dispatch(base);
    CHECK_JOURNAL("a:event(80) a:write(0) ");
    char text[6] = "";
    CHECK_EQ(read(accept(server, NULL, NULL), text, 5), 5);
    CHECK_STR(text, "early");
    finish(bev);
}

TEST(connecting_is_reported_while_writing_is_disabled) {
    struct bufferevent *bev = start();
    queue_text(bev, "held");
    connect_to(bev, listening_socket());
    bufferevent_disable(bev, EV_WRITE);
    event_base_dispatch(base);
    CHECK_JOURNAL("a:event(80) ");
    CHECK_EQ(output_length(bev), 4);
    finish(bev);
}

TEST(a_refusal_is_one_error_with_its_errno) {
    struct bufferevent *bev = start();
    bufferevent_enable(bev, EV_READ);
    CHECK_EQ(connect_to(bev, bound_socket()), 0);
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_JOURNAL("a:event(20) ");
    CHECK_EQ(event_errno, ECONNREFUSED);
    CHECK_EQ(bev->enabled, EV_READ | EV_WRITE);
    finish(bev);
}

TEST(an_attempt_ends_when_its_socket_is_taken_away) {
    DIFFERS("the reference reports the next descriptor as connected");
    int ends[2], port, listening = tcp_listen(&port);
    open_base();
    struct bufferevent *bev = journalled(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE), "a");
    CHECK_EQ(connect_to(bev, listening), 0);
    int first = bufferevent_getfd(bev);
    CHECK_EQ(bufferevent_setfd(bev, -1), 0);
    close(first);
    socket_pair(ends);
    CHECK_EQ(bufferevent_setfd(bev, ends[0]), 0);
    settle();
    CHECK_JOURNAL("a:write(0) ");
    finish(bev);
}

TEST(a_socket_that_is_already_connecting_needs_no_address) {
    struct bufferevent *bev = start();
    CHECK_EQ(bufferevent_socket_connect(bev, NULL, 0), -1);
    bufferevent_setfd(bev, dial(listening_socket()));
    CHECK_EQ(bufferevent_socket_connect(bev, NULL, 0), 0);
    event_base_dispatch(base);
    CHECK_JOURNAL("a:event(80) ");
    finish(bev);
}

TEST(an_immediate_refusal_still_comes_from_the_loop) {
    struct sockaddr_un address;
    socklen_t length;
    struct bufferevent *bev = start();
    named_socket(&address, &length);
    CHECK_EQ(bufferevent_socket_connect(bev, (struct sockaddr *)&address, (int)length), 0);
    CHECK_JOURNAL("");
    settle();
    CHECK_JOURNAL("a:event(20) ");
    CHECK_EQ(event_errno, ECONNREFUSED);
    CHECK_EQ(bev->enabled, 0);
    finish(bev);
}

TEST(any_other_immediate_failure_fails_the_call) {
    struct sockaddr_un address = {AF_UNIX, "/dev/null/socket"};
    struct bufferevent *bev = start();
    CHECK_EQ(bufferevent_socket_connect(bev, (struct sockaddr *)&address, sizeof address), -1);
    CHECK_EQ(errno, ENOTDIR);
    CHECK_EQ(bufferevent_getfd(bev), -1);
    settle();
    CHECK_JOURNAL("");
    finish(bev);
}

TEST(an_immediate_success_is_reported_from_the_loop) {
    for (int writing = 1; writing >= 0; writing--) {
        struct sockaddr_un address;
        socklen_t length;
        struct bufferevent *bev = start();
        listen(named_socket(&address, &length), 1);
        if (!writing)
            bufferevent_disable(bev, EV_WRITE);
        CHECK_EQ(bufferevent_socket_connect(bev, (struct sockaddr *)&address, (int)length), 0);
        CHECK_JOURNAL("");
        settle();
        if (!writing)
            DIFFERS("an immediate connection is reported even while writing is disabled");
        CHECK_JOURNAL("a:write(0) a:event(80) ");
        finish(bev);
    }
}

TEST(a_host_name_is_resolved_and_its_failure_kept) {
    struct bufferevent *bev = start();
    int port = ntohs(address_of(listening_socket()).sin_port);
    CHECK_EQ(bufferevent_socket_connect_hostname(bev, NULL, AF_INET, "127.0.0.1", 0), -1);
    CHECK_EQ(bufferevent_socket_connect_hostname(bev, NULL, AF_INET, "127.0.0.1", 65536), -1);
    CHECK_EQ(bufferevent_socket_connect_hostname(bev, NULL, AF_UNIX, "127.0.0.1", port), -1);
    CHECK_EQ(bufferevent_socket_connect_hostname(bev, NULL, AF_INET, "::1", port), 0);
    CHECK_JOURNAL("a:event(20) ");
    CHECK(bufferevent_socket_get_dns_error(bev) != 0);
    CHECK_EQ(bufferevent_socket_connect_hostname(bev, NULL, AF_UNSPEC, "127.0.0.1", port), 0);
    CHECK_EQ(bufferevent_socket_get_dns_error(bev), 0);
    event_base_dispatch(base);
    CHECK_JOURNAL("a:event(80) ");
    finish(bev);
}
