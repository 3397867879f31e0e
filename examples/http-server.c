/* An HTTP server on 127.0.0.1.
 *
 *     cc http-server.c $(pkg-config --cflags --libs libevent) -o http-server
 *     ./http-server 8080
 *     curl localhost:8080/?name=you; curl -d text localhost:8080/echo; curl localhost:8080/count
 *
 * With no port it takes a free one. Ctrl-C stops it.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>

static void greet(struct evhttp_request *request, void *arg) {
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    struct evkeyvalq arguments;
    (void)arg;
    if (evhttp_parse_query_str(query, &arguments) != 0) {
        evhttp_send_error(request, HTTP_BADREQUEST, NULL);
        return;
    }
    const char *name = evhttp_find_header(&arguments, "name");
    if (evbuffer_add_printf(evhttp_request_get_output_buffer(request), "Hello, %s\n", name ? name : "world") < 0)
        evhttp_send_error(request, HTTP_INTERNAL, NULL);
    else
        evhttp_send_reply(request, HTTP_OK, NULL, NULL);
    evhttp_clear_headers(&arguments);
}

static void echo(struct evhttp_request *request, void *arg) {
    (void)arg;
    evhttp_send_reply(request, HTTP_OK, NULL, evhttp_request_get_input_buffer(request));
}

/* A body whose length is not known in advance goes out in chunks. */
static void count(struct evhttp_request *request, void *arg) {
    struct evbuffer *chunk = evhttp_request_get_output_buffer(request);
    (void)arg;
    evhttp_send_reply_start(request, HTTP_OK, NULL);
    for (int number = 1; number <= 3; number++) {
        evbuffer_add_printf(chunk, "%d\n", number);
        evhttp_send_reply_chunk(request, chunk);
    }
    evhttp_send_reply_end(request);
}

static void stop(evutil_socket_t signum, short what, void *base) {
    (void)signum;
    (void)what;
    event_base_loopbreak(base);
}

int main(int argc, char **argv) {
    char *end = "";
    long port = argc > 1 ? strtol(argv[1], &end, 10) : 0;
    if (argc > 2 || *end || port < 0 || port > 65535) {
        fprintf(stderr, "usage: %s [PORT]\n", argv[0]);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);

    struct event_base *base = event_base_new();
    struct evhttp *http = base ? evhttp_new(base) : NULL;
    struct event *interrupt = base ? evsignal_new(base, SIGINT, stop, base) : NULL;
    if (!http || !interrupt || evsignal_add(interrupt, NULL) || evhttp_set_cb(http, "/", greet, NULL) ||
        evhttp_set_cb(http, "/echo", echo, NULL) || evhttp_set_cb(http, "/count", count, NULL)) {
        fprintf(stderr, "cannot set up the server\n");
        return 1;
    }
    evhttp_set_default_content_type(http, "text/plain");
    /* A server that strangers can reach needs both: neither has a default. */
    evhttp_set_max_body_size(http, 16 << 20);
    evhttp_set_timeout(http, 60);

    struct evhttp_bound_socket *bound = evhttp_bind_socket_with_handle(http, "127.0.0.1", (ev_uint16_t)port);
    struct sockaddr_in address;
    socklen_t size = sizeof address;
    if (!bound || getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&address, &size)) {
        fprintf(stderr, "cannot listen on port %ld: %s\n", port, strerror(errno));
        return 1;
    }
    printf("listening on http://127.0.0.1:%d/\n", ntohs(address.sin_port));
    fflush(stdout);

    int failed = event_base_dispatch(base) < 0;
    event_free(interrupt);
    evhttp_free(http);
    event_base_free(base);
    return failed;
}
