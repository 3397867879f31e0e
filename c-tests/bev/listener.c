/* The connection listener. */
#include "streams.h"

#include <netinet/tcp.h>
#include <sys/resource.h>

static int accepted = -1, warnings;
static struct sockaddr_in caller;

static void jot_accept(struct evconnlistener *listener, int fd, struct sockaddr *address,
                       int length, void *name) {
    (void)listener;
    accepted = fd;
    memcpy(&caller, address, sizeof caller);
    jot("%s:accept(%ld) ", (const char *)name, (long)length);
}

static struct evconnlistener *start(evconnlistener_cb callback, unsigned flags) {
    struct sockaddr_in address = loopback_address(0);
    open_base();
    struct evconnlistener *listener = evconnlistener_new_bind(
        base, callback, "l", flags, -1, (struct sockaddr *)&address, sizeof address);
    REQUIRE(listener != NULL);
    return listener;
}

static void end(struct evconnlistener *listener) {
    evconnlistener_free(listener);
    event_base_free(base);
}

TEST(a_connection_arrives_nonblocking_with_its_address) {
    struct evconnlistener *listener = start(jot_accept, 0);
    int fd = evconnlistener_get_fd(listener), client = dial(fd);
    CHECK(evconnlistener_get_base(listener) == base);
    run_until_called();
    CHECK_JOURNAL("l:accept(16) ");
    CHECK_EQ(caller.sin_port, address_of(client).sin_port);
    CHECK(fcntl(accepted, F_GETFL) & O_NONBLOCK);
    CHECK_EQ(fcntl(accepted, F_GETFD), 0);
    CHECK(socket_option(accepted, SOL_SOCKET, SO_KEEPALIVE) && !socket_option(fd, SOL_SOCKET, SO_REUSEADDR));
    end(listener);
    CHECK(is_open(fd));
}

TEST(flags_reach_the_sockets) {
    struct evconnlistener *listener = start(
        jot_accept, LEV_OPT_LEAVE_SOCKETS_BLOCKING | LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC |
                        LEV_OPT_REUSEABLE | LEV_OPT_REUSEABLE_PORT | LEV_OPT_DEFERRED_ACCEPT);
    int fd = evconnlistener_get_fd(listener);
    CHECK(socket_option(fd, SOL_SOCKET, SO_REUSEADDR) && socket_option(fd, SOL_SOCKET, SO_REUSEPORT));
    CHECK(socket_option(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT));
    write_text(dial(fd), "x");
    run_until_called();
    CHECK(!(fcntl(accepted, F_GETFL) & O_NONBLOCK));
    CHECK(fcntl(fd, F_GETFD) == FD_CLOEXEC && fcntl(accepted, F_GETFD) == FD_CLOEXEC);
    evconnlistener_free(listener);
    CHECK(!is_open(fd));
    event_base_free(base);
}

TEST(a_failed_bind_gives_its_errno_and_leaves_no_socket) {
    struct sockaddr_in taken = address_of(bound_socket()), vacant = loopback_address(0);
    open_base();
    int next = dup(0);
    close(next);
    CHECK(!evconnlistener_new_bind(base, NULL, NULL, 0, -1, (void *)&taken, sizeof taken));
    CHECK_EQ(errno, EADDRINUSE);
    CHECK(!evconnlistener_new_bind(base, NULL, NULL, 0, 0, (void *)&vacant, sizeof vacant));
    CHECK(!evconnlistener_new_bind(base, NULL, NULL, LEV_OPT_BIND_IPV6ONLY, -1, (void *)&vacant,
                                   sizeof vacant));
    CHECK(!is_open(next));
    event_base_free(base);
}

TEST(accepting_needs_both_a_callback_and_to_be_enabled) {
    struct evconnlistener *listener = start(NULL, LEV_OPT_DISABLED | LEV_OPT_CLOSE_ON_FREE);
    dial(evconnlistener_get_fd(listener));
    CHECK_EQ(evconnlistener_enable(listener), 0);
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_EQ(evconnlistener_disable(listener), 0);
    evconnlistener_set_cb(listener, jot_accept, "m");
    CHECK_EQ(event_base_dispatch(base), 1);
    evconnlistener_enable(listener);
    run_until_called();
    CHECK_JOURNAL("m:accept(16) ");
    end(listener);
}

static void accept_and_free(struct evconnlistener *listener, int fd, struct sockaddr *address,
                            int length, void *name) {
    evconnlistener_free(listener);
    jot_accept(listener, fd, address, length, name);
}

TEST(freeing_in_the_callback_stops_accepting) {
    int fd = evconnlistener_get_fd(start(accept_and_free, LEV_OPT_CLOSE_ON_FREE));
    dial(fd);
    dial(fd);
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_JOURNAL("l:accept(16) ");
    CHECK(!is_open(fd) && is_open(accepted));
    event_base_free(base);
}

static void jot_error(struct evconnlistener *listener, void *name) {
    jot("%s:error(%ld) ", (const char *)name, (long)errno);
    evconnlistener_disable(listener);
}

TEST(a_failed_accept_goes_to_the_error_callback) {
    int ends[2];
    open_base();
    socket_pair(ends);
    struct evconnlistener *listener = evconnlistener_new(base, jot_accept, "l", 0, 0, ends[0]);
    evconnlistener_set_error_cb(listener, jot_error);
    write_text(ends[1], "x");
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_JOURNAL("l:error(22) ");
    end(listener);
}

static void count_warning(int severity, const char *message) {
    (void)severity;
    (void)message;
    warnings++;
}

TEST(running_out_of_descriptors_backs_off_and_recovers) {
    struct evconnlistener *listener = start(jot_accept, LEV_OPT_CLOSE_ON_FREE);
    struct rlimit plenty, none;
    int last = dial(evconnlistener_get_fd(listener));
    event_set_log_callback(count_warning);
    getrlimit(RLIMIT_NOFILE, &plenty);
    none = plenty;
    none.rlim_cur = (rlim_t)last + 1;
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
    run_for(50);
    CHECK_JOURNAL("");
    DIFFERS("the listener waits, and warns once");
    CHECK_EQ(warnings, 1);
    setrlimit(RLIMIT_NOFILE, &plenty);
    /* valgrind imitates the limit by closing what accept returned. */
    dial(evconnlistener_get_fd(listener));
    run_until_called();
    end(listener);
}

static int arrivals_left, accepts, accepts_before_timer = -1;

static void count_accept(struct evconnlistener *listener, int fd, UNUSED struct sockaddr *address,
                         UNUSED int length, UNUSED void *unused) {
    close(fd);
    accepts++;
    if (arrivals_left-- > 0)
        close(dial(evconnlistener_get_fd(listener)));
}

static void note_accepts(UNUSED int fd, UNUSED short what, UNUSED void *unused) {
    accepts_before_timer = accepts;
}

TEST(one_loop_call_accepts_the_whole_backlog) {
    struct evconnlistener *listener = start(count_accept, 0);
    for (int i = 0; i < 100; i++)
        close(dial(evconnlistener_get_fd(listener)));
    CHECK_EQ(event_base_loop(base, EVLOOP_ONCE), 0);
    CHECK_EQ(accepts, 100);
    end(listener);
}

TEST(a_busy_listener_lets_other_events_have_a_turn) {
    DIFFERS("the reference accepts for as long as connections come");
    struct evconnlistener *listener = start(count_accept, 0);
    arrivals_left = 150;
    close(dial(evconnlistener_get_fd(listener)));
    event_base_once(base, -1, EV_TIMEOUT, note_accepts, NULL, &(struct timeval){0, 1});
    sleep_ms(2);
    while (accepts < 151)
        CHECK_EQ(event_base_loop(base, EVLOOP_ONCE), 0);
    CHECK(accepts_before_timer >= 0 && accepts_before_timer <= 32);
    end(listener);
}
