/* Which handler gets a request, and the sockets that a server listens on. */
// test-backends: epoll
#include "fixture.h"

#include <event2/event_compat.h>
#include <event2/http_compat.h>
#include <event2/listener.h>
#include <fcntl.h>

static const char *served(const char *host, const char *target) {
    char request[256];
    snprintf(request, sizeof request, GET("%s") "Host: %s\r\n" CLOSE "\r\n", target, host);
    return body_of(exchange(request));
}

TEST(a_path_is_matched_whole_and_decoded) {
    server_start(serve_text);
    CHECK_EQ(evhttp_set_cb(http, "/a b", serve_text, "route"), 0);
    CHECK_EQ(evhttp_set_cb(http, "/a b", serve_text, "again"), -1);
    CHECK_STR(served("h", "/a%20b?query#fragment"), "route");
    CHECK_STR(served("h", "/a b"), "route");
    CHECK_STR(served("h", "/a+b"), "hello");
    CHECK_STR(served("h", "/a%20b/"), "hello");
    CHECK_STR(served("h", "/A%20b"), "hello");
    CHECK_STR(served("h", "/a%20b%00.txt"), on_eventide() ? "hello" : "route");
    CHECK_EQ(evhttp_del_cb(http, "/a b"), 0);
    CHECK_EQ(evhttp_del_cb(http, "/a b"), -1);
    CHECK_STR(served("h", "/a%20b"), "hello");
    server_stop();
}

static struct evhttp *add_host(struct evhttp *parent, const char *pattern, char *answer) {
    struct evhttp *host = evhttp_new(NULL);
    evhttp_set_gencb(host, serve_text, answer);
    CHECK_EQ(evhttp_add_virtual_host(parent, pattern, host), 0);
    return host;
}

TEST(virtual_hosts_match_by_alias_and_then_by_pattern) {
    server_start(serve_text);
    struct evhttp *outer = add_host(http, "*.example.test", "outer");
    struct evhttp *inner = add_host(outer, "a*z.example.test", "inner");
    CHECK_EQ(evhttp_add_server_alias(inner, "alias.test"), 0);
    CHECK_EQ(evhttp_add_server_alias(http, "main.example.test"), 0);
    CHECK_STR(served("WWW.Example.test:8080", "/"), "outer");
    CHECK_STR(served("abzcz.example.test", "/"), "inner");
    CHECK_STR(served("ALIAS.test", "/"), "inner");
    CHECK_STR(served("main.example.test", "/"), "hello");
    CHECK_STR(served("example.test", "/"), "hello");
    CHECK_STR(served("other.test", "http://alias.test/"), "inner");

    CHECK_EQ(evhttp_remove_server_alias(inner, "Alias.test"), 0);
    CHECK_EQ(evhttp_remove_server_alias(inner, "alias.test"), -1);
    CHECK_STR(served("alias.test", "/"), "hello");
    CHECK_EQ(evhttp_add_virtual_host(http, "twice.test", inner), -1);
    CHECK_EQ(evhttp_remove_virtual_host(outer, inner), 0);
    CHECK_EQ(evhttp_remove_virtual_host(outer, inner), -1);
    CHECK_STR(served("az.example.test", "/"), "outer");
    CHECK_EQ(evhttp_add_virtual_host(inner, "listens.test", http), -1);
    evhttp_free(inner);
    server_stop();
}

TEST(a_final_star_matches_nothing_and_a_question_mark_only_itself) {
    server_start(serve_text);
    add_host(http, "www?.test", "matched");
    add_host(http, "www1.*", "matched");
    CHECK_STR(served("www1.test", "/"), "hello");
    server_stop();
}

TEST(a_host_cannot_be_put_under_itself) {
    DIFFERS("the reference makes a cycle");
    struct evhttp *top = evhttp_new(NULL), *below = add_host(top, "*", "below");
    CHECK_EQ(evhttp_add_virtual_host(top, "*", top), -1);
    CHECK_EQ(evhttp_add_virtual_host(below, "*", top), -1);
    evhttp_free(below);
    evhttp_free(top);
}

static void count_socket(struct evhttp_bound_socket *bound, void *count) {
    CHECK_EQ(evconnlistener_get_fd(evhttp_bound_socket_get_listener(bound)), evhttp_bound_socket_get_fd(bound));
    ++*(int *)count;
}

TEST(a_server_takes_sockets_and_listeners_and_closes_them) {
    server_start(serve_text);
    CHECK_EQ(evhttp_bind_socket(http, "127.0.0.1", port), -1);

    int fd = tcp_listen(&port);
    set_nonblocking(fd);
    struct evhttp_bound_socket *bound = evhttp_accept_socket_with_handle(http, fd);
    CHECK_STR(served("h", "/"), "hello");

    struct sockaddr_in any = loopback_address(0);
    struct evconnlistener *listener =
        evconnlistener_new_bind(base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE, -1, (struct sockaddr *)&any, sizeof any);
    CHECK_EQ(evhttp_bound_socket_get_listener(evhttp_bind_listener(http, listener)), listener);
    int last = evconnlistener_get_fd(listener);
    port = local_port(last);
    CHECK_STR(served("h", "/"), "hello");

    int count = 0;
    evhttp_foreach_bound_socket(http, count_socket, &count);
    CHECK_EQ(count, 3);
    evhttp_del_accept_socket(http, bound);
    CHECK_EQ(fcntl(fd, F_GETFD), -1);
    server_stop();
    CHECK_EQ(fcntl(last, F_GETFD), -1);
}

static void take_port(struct evhttp_bound_socket *bound, void *arg UNUSED) {
    port = local_port(evhttp_bound_socket_get_fd(bound));
}

TEST(the_old_calls_use_the_current_base) {
    base = event_init();
    CHECK(http = evhttp_start("127.0.0.1", 0));
    evhttp_set_gencb(http, serve_text, NULL);
    evhttp_foreach_bound_socket(http, take_port, NULL);
    CHECK_CONTAINS(exchange(GET("/") CLOSE "\r\n"), "Content-Type: text/html; charset=ISO-8859-1\r\n");
    for (int i = 0; i < 2; i++) {
        client = evhttp_connection_new("127.0.0.1", port);
        if (i)
            evhttp_connection_set_base(client, base);
        get(client, "/");
        POLL_UNTIL(finished > i);
        evhttp_connection_free(client);
    }
    CHECK_STR(journal, "200 hello;200 hello;");
    server_stop();
}
