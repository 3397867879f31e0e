// test-backends: epoll
/* resolv.conf, options and the global resolver. Each case has a network with loopback alone. */
#include "isolation.h"

#include <event2/dns_compat.h>
#include <event2/event_compat.h>

static int parse(int flags, const char *text) {
    return evdns_base_resolv_conf_parse(dns, flags, temp_file(text, strlen(text)));
}

static const char *servers(void) {
    static struct result list;
    list.text[0] = 0;
    for (int i = 0; i < evdns_base_count_nameservers(dns); i++) {
        struct sockaddr_storage address;
        char host[64], port[8];
        int size = evdns_base_get_nameserver_addr(dns, i, (struct sockaddr *)&address, sizeof address);
        CHECK_EQ(getnameinfo((struct sockaddr *)&address, (socklen_t)size, host, sizeof host, port, sizeof port,
                             NI_NUMERICHOST | NI_NUMERICSERV), 0);
        append_word(&list, host);
        append_word(&list, port);
    }
    return list.text;
}

/* The names that a lookup tries under the search settings of a file. */
static const char *tried_under(const char *text, const char *name) {
    start(0);
    struct mock *mock = add_mock(give_code);
    mock->code = DNS_ERR_NOTEXIST;
    CHECK_EQ(parse(DNS_OPTION_SEARCH, text), 0);
    resolve(name);
    finish();
    return mock->history;
}

TEST(nameserver_lines_add_servers) {
    isolate();
    start(0);
    CHECK_EQ(parse(DNS_OPTION_NAMESERVERS,
                   "# x\nnameserver\t127.0.0.2 # y\n;nameserver 127.0.0.3\nnameserver bad\n\nnameserver 127.0.0.4:54"), 0);
    CHECK_STR(servers(), "127.0.0.2 53 127.0.0.4 54 ");
    CHECK_CONTAINS(dns_log, "Unable to parse nameserver address bad");
    evdns_base_clear_nameservers_and_suspend(dns);
    CHECK_EQ(parse(DNS_OPTION_NAMESERVERS, "nameserver ::1\nnameserver fe80::1%lo\n"), 0);
    CHECK_STR(servers(), "::1 53 fe80::1%lo 53 ");
    evdns_base_clear_nameservers_and_suspend(dns);
    CHECK_EQ(evdns_base_nameserver_add(dns, inet_addr("127.0.0.5")), 0);
    CHECK_STR(servers(), "127.0.0.5 53 ");
    finish();
}

TEST(without_servers_the_local_one_is_the_default) {
    isolate();
    start(0);
    CHECK_EQ(parse(DNS_OPTION_SEARCH | DNS_OPTION_MISC, "nameserver 127.0.0.2\n"), 0);
    CHECK_EQ(parse(DNS_OPTIONS_ALL | DNS_OPTION_NAMESERVERS_NO_DEFAULT, ""), 0);
    CHECK_EQ(evdns_base_resolv_conf_parse(dns, DNS_OPTIONS_ALL, temp_dir()), 2);
    CHECK_STR(servers(), "");
    CHECK_EQ(parse(DNS_OPTIONS_ALL, ""), 6);
    CHECK_STR(servers(), "127.0.0.1 53 ");
    evdns_base_clear_nameservers_and_suspend(dns);
    CHECK_EQ(evdns_base_resolv_conf_parse(dns, DNS_OPTIONS_ALL, "/nonexistent"), 1);
    CHECK_STR(servers(), "127.0.0.1 53 ");
    DIFFERS("the reference reads nothing from a device");
    CHECK_EQ(evdns_base_resolv_conf_parse(dns, DNS_OPTIONS_ALL, "/dev/zero"), 3);
    finish();
}

TEST(the_last_search_or_domain_line_wins_over_the_host_name) {
    isolate();
    CHECK_STR(tried_under("", "h"), "h.dom.ain h ");
    CHECK_STR(tried_under("search\n", "h"), "h.dom.ain h ");
    CHECK_STR(tried_under("domain a\nsearch b\tc.\n", "h"), "h.b h.c h ");
    CHECK_STR(tried_under("search b c\ndomain a z\n", "h"), "h.a h ");
    CHECK_STR(tried_under("search a\noptions rotate ndots:2\n", "h.x"), "h.x.a h.x ");
}

TEST(a_file_is_read_as_meant) {
    isolate();
    DIFFERS("the reference resets ndots at a search line, and takes CR and comments for names");
    CHECK_STR(tried_under("options ndots:3\nsearch a\n", "h.x"), "h.x.a h.x ");
    CHECK_STR(tried_under("Search A\r\n\r\nOPTIONS NDots:2\r\n", "h.x"), "h.x.a h.x ");
    CHECK_STR(tried_under("search a # b\n", "h"), "h.a h ");
    CHECK_STR(tried_under("search .\n", "h"), "h ");
    CHECK_STR(tried_under("search a . b\n", "h"), "h.a h h.b ");
}

TEST(values_behind_a_comment_mark_still_count) {
    isolate();
    CHECK_CONTAINS(tried_under("search a # b.c\n", "h"), "h.b.c h ");
    CHECK_STR(tried_under("search a\noptions ndots:1 ; ndots:2\n", "h.x"), "h.x.a h.x ");
}

TEST(the_default_server_will_do_only_if_it_is_there) {
    isolate_with_empty_etc();
    start(0);
    CHECK(!evdns_base_new(base, EVDNS_BASE_INITIALIZE_NAMESERVERS));
    write_file("/etc/resolv.conf", "search a\n");
    CHECK(!evdns_base_new(base, EVDNS_BASE_INITIALIZE_NAMESERVERS));
    DIFFERS("the reference makes no resolver for the default server");
    free_resolver(0);
    socket_at(SOCK_DGRAM, "127.0.0.1", 53);
    CHECK(dns = evdns_base_new(base, EVDNS_BASE_INITIALIZE_NAMESERVERS));
    CHECK_STR(servers(), "127.0.0.1 53 ");
    finish();
}

static char warning[512];

static void keep_warning(int is_warning, const char *text) {
    if (is_warning)
        snprintf(warning, sizeof warning, "%s", text);
}

TEST(a_file_in_utf_16_gets_a_warning_that_says_so) {
    DIFFERS("the reference passes over it in silence");
    isolate();
    start(0);
    evdns_set_log_fn(keep_warning);
    const char *path = temp_file("\xff\xfe:\0:\0001\0 \0h\0", 12);
    evdns_base_load_hosts(dns, path);
    CHECK_CONTAINS(warning, path);
    CHECK_CONTAINS(warning, "UTF-16");
    finish();
}

TEST(options_apply_only_under_their_flag) {
    isolate();
    start(0);
    struct mock *mock = add_mock(give_code);
    mock->code = DNS_ERR_SERVERFAILED;
    CHECK_EQ(parse(DNS_OPTION_NAMESERVERS, "options attempts:1\n"), 0);
    resolve("a");
    CHECK_EQ(mock->queries, 3);
    CHECK_EQ(parse(DNS_OPTION_MISC, "options edns0 attempts:1\n"), 0);
    resolve("a");
    CHECK_EQ(mock->queries, 4);
    finish();
}

TEST(values_of_the_wrong_form_are_refused) {
    static const char *const bad[][2] = {
        {"ndots", "x"},      {"ndots:", "1.5"},         {"attempts", "-1"},  {"max-inflight", "2 "}, {"timeout", "0"},
        {"timeout", "-1"},   {"timeout", "0.0001"},     {"so-rcvbuf", "1k"}, {"bind-to", "3.14"},    {"max-timeouts", "x"},
        {"randomize-case", "no"}, {"initial-probe-timeout", ""}, {"getaddrinfo-allow-skew", "1s"}};
    start(0);
    for (size_t i = 0; i < COUNT(bad); i++)
        CHECK_EQ(evdns_base_set_option(dns, bad[i][0], bad[i][1]), -1);
    option("unknown", "x");
    option("timeout:", "1e1");
    option("max-inflight", "-5");
    add_mock(give_answer);
    CHECK_TEXT(resolve("a.test"), "127.0.0.1 ");
    finish();
}

TEST(socket_options_apply_to_servers_added_later) {
    isolate();
    start(0);
    option("so-rcvbuf", "10240");
    option("so-sndbuf", "20480");
    option("bind-to", "127.0.0.9:4000");
    int fd = dup(0), size;
    close(fd);
    CHECK_EQ(evdns_base_nameserver_ip_add(dns, "192.0.2.1"), 0);
    CHECK_EQ(local_port(fd), 4000);
    getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, &(socklen_t){sizeof size});
    CHECK_EQ(size, 2 * 10240);
    getsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, &(socklen_t){sizeof size});
    CHECK_EQ(size, 2 * 20480);
    CHECK_EQ(evdns_base_nameserver_ip_add(dns, "192.0.2.2"), 2);
    /* A server on loopback is reached without the binding. */
    CHECK_EQ(evdns_base_nameserver_ip_add(dns, "127.0.0.1"), 0);
    finish();
}

TEST(the_old_functions_work_on_the_global_resolver) {
    struct result result = {0};
    isolate();
    evdns_set_log_fn(keep_log);
    base = event_init();
    CHECK(!evdns_get_global_base());
    CHECK_EQ(evdns_nameserver_add(inet_addr("127.0.0.5")), 0);
    CHECK(dns = evdns_get_global_base());
    CHECK_EQ(evdns_count_nameservers(), 1);
    CHECK_EQ(evdns_clear_nameservers_and_suspend(), 0);
    struct mock *mock = unlisted_mock(give_answer);
    char address[32];
    sprintf(address, "127.0.0.1:%d", mock->port);
    CHECK_EQ(evdns_nameserver_ip_add(address), 0);
    CHECK_EQ(evdns_resume(), 0);
    CHECK_EQ(evdns_resolv_conf_parse(DNS_OPTION_SEARCH, temp_file(BYTES("search old\n"))), 0);
    evdns_search_clear();
    evdns_search_add("new");
    evdns_search_ndots_set(2);
    CHECK_EQ(evdns_set_option("max-inflight", "1", 0), 0);
    CHECK_EQ(evdns_resolve_ipv4("a.b", 0, keep_result, &result), 0);
    CHECK_EQ(evdns_resolve_ipv6("c", DNS_QUERY_NO_SEARCH, keep_result, &result), 0);
    CHECK_EQ(evdns_resolve_reverse(&(struct in_addr){0}, 0, keep_result, &result), 0);
    CHECK_EQ(evdns_resolve_reverse_ipv6(&in6addr_loopback, 0, keep_result, &result), 0);
    CHECK_EQ(evdns_resolve_ipv4("", 0, keep_result, &result), -1);
    CHECK(evdns_getaddrinfo(NULL, "d", NULL, NULL, keep_addresses, &result));
    RUN_UNTIL(result.calls == 5);
    CHECK_CONTAINS(mock->history, "a.b.new c 0.0.0.0.in-addr.arpa 1.0.0.0.");
    dns = NULL;
    evdns_shutdown(0);
    CHECK(!evdns_get_global_base());
    CHECK(!evdns_getaddrinfo(NULL, "d", NULL, NULL, keep_addresses, &result));
    CHECK_EQ(result.code, EVUTIL_EAI_FAIL);
    finish();
}

TEST(the_system_files_can_set_a_resolver_up) {
    isolate();
    base = event_init();
    int status = evdns_init();
    CHECK(dns = evdns_get_global_base());
    CHECK_GE(evdns_count_nameservers(), 1);
    CHECK_CONTAINS((struct result[]){addresses_of("localhost", AF_INET, 0)}->text, "127.0.0.1/80");
    evdns_shutdown(0);
    dns = evdns_base_new(base, EVDNS_BASE_INITIALIZE_NAMESERVERS);
    if (status == 0)
        CHECK_GE(evdns_base_count_nameservers(dns), 1);
    finish();
}
