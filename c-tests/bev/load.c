/* An echo server under load gives every byte back. */
// test-backends: epoll
// test-skip: valgrind
#include "streams.h"

#include <sys/resource.h>

enum { CONNECTIONS = 9000, ORDINARY = 3000, HEAVY = 400000 };

static struct client {
    int fd;
    size_t total, sent, returned;
} clients[CONNECTIONS];

static unsigned char pattern[HEAVY + CONNECTIONS];
static int open_connections;

static void echo(struct bufferevent *bev, void *arg UNUSED) {
    CHECK_EQ(bufferevent_write_buffer(bev, bev->input), 0);
    if (output_length(bev) > 8192)
        bufferevent_disable(bev, EV_READ);
}

static void read_again(struct bufferevent *bev, void *arg UNUSED) {
    bufferevent_enable(bev, EV_READ);
}

static void hang_up(struct bufferevent *bev, short what, void *arg UNUSED) {
    CHECK_EQ(what, BEV_EVENT_EOF | BEV_EVENT_READING);
    bufferevent_free(bev);
    open_connections--;
}

static void serve(struct evconnlistener *listener UNUSED, int fd, struct sockaddr *address UNUSED,
                  int length UNUSED, void *arg UNUSED) {
    int small = 8192;
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &small, sizeof small);
    struct bufferevent *bev = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE);
    CHECK(bev);
    bufferevent_setcb(bev, echo, read_again, hang_up, NULL);
    bufferevent_enable(bev, EV_READ);
    open_connections++;
}

/* Sends as fast as it can, and reads a part of what waits. Returns whether it is done. */
static bool take_turn(struct client *client, const unsigned char *bytes) {
    unsigned char got[HEAVY / 20];
    if (client->sent < client->total) {
        ssize_t count = write(client->fd, bytes + client->sent, client->total - client->sent);
        CHECK(count > 0 || errno == EAGAIN);
        client->sent += count > 0 ? (size_t)count : 0;
    }
    if (client->returned < client->total) {
        ssize_t count = read(client->fd, got, client->total == HEAVY ? sizeof got : ORDINARY / 3);
        CHECK(count > 0 || (count < 0 && errno == EAGAIN));
        if (count > 0) {
            CHECK_MEM(got, bytes + client->returned, (size_t)count);
            client->returned += (size_t)count;
        }
    }
    return client->returned == client->total;
}

TEST(nine_thousand_slow_readers_get_every_byte_back) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = 2 * CONNECTIONS + 100;
    if (setrlimit(RLIMIT_NOFILE, &files) != 0)
        SKIP("the hard limit on open files is under 18,100");
    time_limit(120);
    rng_fill(pattern, sizeof pattern);
    open_base();
    int port, server = tcp_listen(&port);
    set_nonblocking(server);
    struct evconnlistener *listener =
        evconnlistener_new(base, serve, NULL, LEV_OPT_CLOSE_ON_FREE, -1, server);
    for (int i = 0; i < CONNECTIONS; i++) {
        clients[i] = (struct client){tcp_connect(port), i % 500 ? ORDINARY : HEAVY, 0, 0};
        set_nonblocking(clients[i].fd);
        event_base_loop(base, EVLOOP_NONBLOCK);
    }
    for (int done = 0; done < CONNECTIONS;) {
        done = 0;
        for (int i = 0; i < CONNECTIONS; i++)
            done += take_turn(&clients[i], pattern + i);
        event_base_loop(base, EVLOOP_NONBLOCK);
    }
    CHECK_EQ(open_connections, CONNECTIONS);
    evconnlistener_free(listener);
    for (int i = 0; i < CONNECTIONS; i++)
        close(clients[i].fd);
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_EQ(open_connections, 0);
    event_base_free(base);
}
