/* The echo server in libuv's cheapest form: one shared read buffer, uv_try_write, and a copy only
 * of what the socket does not take. Each read restarts the connection's timeout. */
#include "net.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

struct connection {
    uv_tcp_t tcp;
    uv_timer_t timeout;
    int open_handles;
};

struct backlog {
    uv_write_t request;
    char bytes[];
};

static void on_closed(uv_handle_t *handle)
{
    struct connection *connection = handle->data;
    if (--connection->open_handles == 0)
        free(connection);
}

static void on_timeout(UNUSED uv_timer_t *timer)
{
    fail(__FILE__, __LINE__, "no connection times out");
}

static void lend_buffer(UNUSED uv_handle_t *handle, UNUSED size_t suggested, uv_buf_t *buffer)
{
    static char bytes[64 * 1024];
    *buffer = uv_buf_init(bytes, sizeof bytes);
}

static void on_written(uv_write_t *request, UNUSED int status)
{
    free(request);
}

static void write_later(uv_stream_t *stream, const char *bytes, size_t size)
{
    struct backlog *backlog = malloc(sizeof *backlog + size);
    REQUIRE(backlog);
    uv_buf_t copy = uv_buf_init(memcpy(backlog->bytes, bytes, size), size);
    REQUIRE(uv_write(&backlog->request, stream, &copy, 1, on_written) == 0);
}

static void on_input(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
    struct connection *connection = stream->data;
    if (size < 0) {
        uv_close((uv_handle_t *)&connection->tcp, on_closed);
        uv_close((uv_handle_t *)&connection->timeout, on_closed);
    } else if (size > 0) {
        REQUIRE(uv_timer_again(&connection->timeout) == 0);
        uv_buf_t input = uv_buf_init(buffer->base, size);
        int written = uv_try_write(stream, &input, 1);
        if (written < 0)
            written = 0;
        if (written < size)
            write_later(stream, input.base + written, size - written);
    }
}

static void on_accept(uv_stream_t *listener, int status)
{
    const uint64_t timeout_ms = IDLE_TIMEOUT_SECONDS * 1000;
    struct connection *connection = allocate(1, sizeof *connection);
    uv_stream_t *stream = (uv_stream_t *)&connection->tcp;
    REQUIRE(status == 0 && uv_tcp_init(listener->loop, &connection->tcp) == 0);
    REQUIRE(uv_timer_init(listener->loop, &connection->timeout) == 0);
    connection->tcp.data = connection->timeout.data = connection;
    connection->open_handles = 2;
    REQUIRE(uv_accept(listener, stream) == 0 && uv_read_start(stream, lend_buffer, on_input) == 0);
    REQUIRE(uv_timer_start(&connection->timeout, on_timeout, timeout_ms, timeout_ms) == 0);
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 0, "");
    check_library("uv_run");
    uv_tcp_t listener;
    REQUIRE(uv_tcp_init(uv_default_loop(), &listener) == 0);
    REQUIRE(uv_tcp_open(&listener, listen_and_report()) == 0);
    REQUIRE(uv_listen((uv_stream_t *)&listener, SOMAXCONN, on_accept) == 0);
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
