/* Fetches an http:// URL, and writes the body to standard output as it arrives.
 *
 *     cc http-client.c $(pkg-config --cflags --libs libevent) -o http-client
 *     ./http-client http://localhost:8080/count
 *
 * It exits with 1 unless a whole response came, with a status below 300.
 */
#include <stdio.h>
#include <strings.h>

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>

static int exit_status = 1;

/* The buffer is emptied after each call. */
static void on_piece(struct evhttp_request *request, void *base) {
    struct evbuffer *piece = evhttp_request_get_input_buffer(request);
    size_t size = evbuffer_get_length(piece);
    unsigned char *bytes = evbuffer_pullup(piece, -1);
    if (!bytes || fwrite(bytes, 1, size, stdout) != size) {
        perror("http-client: cannot write");
        evhttp_cancel_request(request);
        event_base_loopbreak(base);
    }
}

static void on_response(struct evhttp_request *request, void *base) {
    int status = request ? evhttp_request_get_response_code(request) : 0;
    if (status == 0)
        fputs("http-client: no whole response\n", stderr);
    else if (status >= 300)
        fprintf(stderr, "http-client: status %d\n", status);
    else
        exit_status = fflush(stdout) != 0;
    event_base_loopbreak(base);
}

int main(int argc, char **argv) {
    struct evhttp_uri *url = argc == 2 ? evhttp_uri_parse(argv[1]) : NULL;
    const char *scheme = url ? evhttp_uri_get_scheme(url) : NULL, *host = url ? evhttp_uri_get_host(url) : NULL;
    if (!scheme || !host || strcasecmp(scheme, "http") != 0) {
        fputs("usage: http-client http://HOST[:PORT][/PATH]\n", stderr);
        return 2;
    }
    const char *path = evhttp_uri_get_path(url), *query = evhttp_uri_get_query(url);
    int port = evhttp_uri_get_port(url) < 0 ? 80 : evhttp_uri_get_port(url);
    char authority[300], target[8192];
    if (snprintf(authority, sizeof authority, port == 80 ? "%s" : "%s:%d", host, port) >= (int)sizeof authority ||
        snprintf(target, sizeof target, query ? "%s?%s" : "%s", *path ? path : "/", query) >= (int)sizeof target) {
        fputs("http-client: the URL is too long\n", stderr);
        return 2;
    }

    /* With an evdns_base in place of the null, looking up the name would not block. */
    struct event_base *base = event_base_new();
    struct evhttp_connection *connection = base ? evhttp_connection_base_new(base, NULL, host, port) : NULL;
    struct evhttp_request *request = connection ? evhttp_request_new(on_response, base) : NULL;
    if (!request || evhttp_add_header(evhttp_request_get_output_headers(request), "Host", authority) != 0) {
        perror("http-client: cannot start");
        return 1;
    }
    evhttp_request_set_chunked_cb(request, on_piece);
    if (evhttp_make_request(connection, request, EVHTTP_REQ_GET, target) == 0)
        event_base_dispatch(base);

    evhttp_connection_free(connection);
    event_base_free(base);
    evhttp_uri_free(url);
    return exit_status;
}
