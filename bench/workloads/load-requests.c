/* Keeps one request in flight on each connection, checks every reply, and reports the server's
 * CPU time for each request and for each KiB of requests. */
#include "client.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/ssl.h>
#include <stdbool.h>
#include <sys/epoll.h>

enum { BATCH = 256, SMALL = 64, BULK = 256 * 1024, PIPELINED = 16, LONGEST_HTTP_REPLY = 256 * PIPELINED };

#define FOUR_TIMES(text) text text text text
#define CACHED_VALUE "0123456789abcdef0123456789abcdef\r\n"

struct bytes {
    const char *start;
    size_t size;
};
#define LITERAL(text) ((struct bytes){text, sizeof(text) - 1})

struct connection {
    int fd;
    SSL *tls;
    size_t sent, received;
    bool awaits_room;
    char http_reply[LONGEST_HTTP_REPLY];
};

static struct bytes request, reply;
static bool is_http, is_websocket;
/* The requests in one write. */
static int depth = 1;
static SSL_CTX *tls_context;
static int poller;

static void store_cached_value(uint16_t port)
{
    struct bytes command = LITERAL("set key 0 0 32\r\n" CACHED_VALUE);
    int fd = connect_to(port);
    send_all(fd, command.start, command.size);
    expect_bytes(fd, "STORED\r\n", 8);
    close(fd);
}

/* A binary message as a client sends it, and as a server does. */
static void make_frames(void)
{
    char *masked = random_bytes(6 + SMALL), *plain = allocate(2 + SMALL, 1);
    masked[0] = plain[0] = (char)0x82;
    masked[1] = (char)(0x80 | (plain[1] = SMALL));
    for (int i = 0; i < SMALL; i++)
        plain[2 + i] = masked[6 + i] ^ masked[2 + i % 4];
    request = (struct bytes){masked, 6 + SMALL};
    reply = (struct bytes){plain, 2 + SMALL};
}

static void open_websocket(int fd)
{
    struct bytes head = LITERAL("GET /echo HTTP/1.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                                "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
                                "Sec-WebSocket-Version: 13\r\n\r\n");
    char answer[512] = "";
    send_all(fd, head.start, head.size);
    REQUIRE(read(fd, answer, sizeof answer - 1) > 0 && strstr(answer, " 101 ") && strstr(answer, "\r\n\r\n"));
}

static void choose_protocol(const char *name, uint16_t port)
{
    if (strcmp(name, "http") == 0) {
        request = LITERAL(HTTP_REQUEST("keep-alive"));
        is_http = true;
    } else if (strcmp(name, "pipelined") == 0) {
        request = LITERAL(FOUR_TIMES(FOUR_TIMES(HTTP_REQUEST("keep-alive"))));
        is_http = true;
        depth = PIPELINED;
    } else if (strcmp(name, "upload") == 0) {
        request.size = sizeof UPLOAD_HEAD - 1 + UPLOAD_SIZE;
        request.start = memcpy(random_bytes(request.size), UPLOAD_HEAD, sizeof UPLOAD_HEAD - 1);
        is_http = true;
    } else if (strcmp(name, "websocket") == 0) {
        make_frames();
        is_websocket = true;
    } else if (strcmp(name, "memcached") == 0) {
        request = LITERAL("get key\r\n");
        reply = LITERAL("VALUE key 0 32\r\n" CACHED_VALUE "END\r\n");
        store_cached_value(port);
    } else if (strcmp(name, "bulk") == 0) {
        request = reply = (struct bytes){random_bytes(BULK), BULK};
    } else {
        request = reply = (struct bytes){random_bytes(SMALL), SMALL};
        if (strcmp(name, "tls") == 0)
            REQUIRE(tls_context = SSL_CTX_new(TLS_client_method()));
        else
            REQUIRE(strcmp(name, "echo") == 0);
    }
}

static void watch(struct connection *c, int operation)
{
    struct epoll_event interest = {EPOLLIN | (c->awaits_room ? EPOLLOUT : 0), {.ptr = c}};
    REQUIRE(epoll_ctl(poller, operation, c->fd, &interest) == 0);
}

static void open_connection(struct connection *c, uint16_t port)
{
    c->fd = connect_to(port);
    if (is_websocket)
        open_websocket(c->fd);
    if (tls_context) {
        REQUIRE((c->tls = SSL_new(tls_context)) && SSL_set_fd(c->tls, c->fd));
        SSL_set_read_ahead(c->tls, 1);
        REQUIRE(SSL_connect(c->tls) == 1);
    }
    REQUIRE(fcntl(c->fd, F_SETFL, O_NONBLOCK) == 0);
    watch(c, EPOLL_CTL_ADD);
}

/* The bytes that a read or write moved, or 0 if it would block. */
static size_t moved(const struct connection *c, ssize_t result)
{
    if (result > 0)
        return result;
    REQUIRE(c->tls ? SSL_get_error(c->tls, result) == SSL_ERROR_WANT_READ
                   : result < 0 && errno == EAGAIN);
    return 0;
}

static void send_more(struct connection *c)
{
    const char *rest = request.start + c->sent;
    size_t size = request.size - c->sent;
    c->sent += moved(c, c->tls ? SSL_write(c->tls, rest, size) : write(c->fd, rest, size));
    if (c->awaits_room != (c->sent < request.size)) {
        c->awaits_room = !c->awaits_room;
        watch(c, EPOLL_CTL_MOD);
    }
}

static void send_request(struct connection *c)
{
    c->sent = c->received = 0;
    send_more(c);
}

static size_t receive(struct connection *c, char *into, size_t room)
{
    return moved(c, c->tls ? SSL_read(c->tls, into, room) : read(c->fd, into, room));
}

/* These two return whether the reply is complete. */
static bool receive_http_reply(struct connection *c)
{
    struct bytes status = LITERAL("HTTP/1.1 200 OK\r\n"), ending = LITERAL("\r\n\r\n" HTTP_BODY);
    c->received += receive(c, c->http_reply + c->received, LONGEST_HTTP_REPLY - c->received);
    if (c->received < status.size + ending.size)
        return false;
    REQUIRE(memcmp(c->http_reply, status.start, status.size) == 0);
    if (memcmp(c->http_reply + c->received - ending.size, ending.start, ending.size) != 0)
        return false;
    /* All replies are as long as the first. */
    const char *first_end = memmem(c->http_reply, c->received, ending.start, ending.size);
    return c->received == depth * (first_end - c->http_reply + ending.size);
}

static bool receive_exact_reply(struct connection *c)
{
    static char input[BULK];
    size_t size = receive(c, input, sizeof input);
    REQUIRE(c->received + size <= reply.size);
    REQUIRE(memcmp(input, reply.start + c->received, size) == 0);
    c->received += size;
    return size > 0 && c->received == reply.size;
}

static void exchange(struct connection *connections, long count, long requests)
{
    long unsent = requests, unanswered = requests;
    for (long i = 0; i < count && unsent > 0; i++, unsent--)
        send_request(&connections[i]);
    while (unanswered > 0) {
        struct epoll_event ready[BATCH];
        int ready_count = epoll_wait(poller, ready, BATCH, -1);
        REQUIRE(ready_count > 0);
        for (int i = 0; i < ready_count; i++) {
            struct connection *c = ready[i].data.ptr;
            if (ready[i].events & EPOLLOUT)
                send_more(c);
            if (ready[i].events == EPOLLOUT)
                continue;
            if (is_http ? receive_http_reply(c) : receive_exact_reply(c)) {
                unanswered--;
                if (unsent-- > 0)
                    send_request(c);
            }
        }
    }
}

int main(int argc, char **argv)
{
    begin(PARTNER_CORE, argc, argv, 5,
          "SERVER_PID PORT echo|bulk|tls|http|pipelined|upload|websocket|memcached CONNECTIONS REQUESTS");
    pid_t server = parse_count(argv[1]);
    uint16_t port = parse_count(argv[2]);
    choose_protocol(argv[3], port);
    long count = parse_count(argv[4]), requests = parse_count(argv[5]);

    REQUIRE((poller = epoll_create1(0)) >= 0);
    struct connection *connections = allocate(count, sizeof *connections);
    for (long i = 0; i < count; i++)
        open_connection(&connections[i], port);
    exchange(connections, count, count + requests / 20);

    int64_t start = settled_cpu_ns(server);
    exchange(connections, count, requests);
    double each = (double)(settled_cpu_ns(server) - start) / requests;
    report("ns", each / depth);
    report("kib_ns", each * 1024 / request.size);
    return 0;
}
