/* A scripted name server on loopback that writes its own bytes, and a record of lookup results. */
#ifndef DNS_MOCK_H
#define DNS_MOCK_H

#include "loop.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <event2/dns.h>
#include <event2/dns_struct.h>
#include <event2/event.h>

/* A string literal as two arguments: its bytes and their count. */
#define BYTES(literal) literal, sizeof(literal) - 1
/* A pointer to the name of the first question. */
#define ASKED "\xc0\x0c"

enum { ANSWERS = 6, AUTHORITIES = 8, ADDITIONALS = 10 };
enum { RESPONSE = 0x8180, TRUNCATED = 0x0200 };

static struct evdns_base *dns;

/* ---- Messages ---- */

struct message {
    unsigned char bytes[4096];
    size_t length;
};

static inline unsigned get16(const struct message *m, size_t at) {
    return (unsigned)m->bytes[at] << 8 | m->bytes[at + 1];
}

static inline void set16(struct message *m, size_t at, unsigned value) {
    m->bytes[at] = (unsigned char)(value >> 8);
    m->bytes[at + 1] = (unsigned char)value;
}

static inline void put(struct message *m, const void *bytes, size_t length) {
    CHECK_LE(m->length + length, sizeof m->bytes);
    memcpy(m->bytes + m->length, bytes, length);
    m->length += length;
}

static inline void put16(struct message *m, unsigned value) {
    uint16_t wire = htons((uint16_t)value);
    put(m, &wire, 2);
}

/* `owner` is in wire form, and ends with its NUL or with a pointer. */
static inline void put_record(struct message *m, int section, const char *owner, unsigned type, uint32_t ttl,
                              const void *data, size_t length) {
    put(m, owner, strlen(owner) + !strchr(owner, '\xc0'));
    put16(m, type);
    put16(m, EVDNS_CLASS_INET);
    put16(m, ttl >> 16);
    put16(m, ttl);
    put16(m, (unsigned)length);
    put(m, data, length);
    set16(m, (size_t)section, get16(m, (size_t)section) + 1);
}

/* ---- The server ---- */

struct mock {
    int fd, port;
    struct event *event;
    /* Gets each query, already marked as a response, to complete. Returns whether to send it. */
    bool (*script)(struct mock *, struct message *);
    int code;
    int queries;
    /* Of the last query. */
    unsigned type;
    char name[256];
    struct sockaddr_in client;
    /* The first names asked for, in lower case, each followed by a space. */
    char history[1024];
};

static inline void send_from(int fd, const struct mock *mock, const struct message *m) {
    CHECK_EQ(sendto(fd, m->bytes, m->length, 0, (const struct sockaddr *)&mock->client, sizeof mock->client),
             m->length);
}

static inline void mock_read(evutil_socket_t fd, UNUSED short what, void *arg) {
    struct mock *mock = arg;
    struct message m;
    socklen_t size = sizeof mock->client;
    ssize_t length = recvfrom(fd, m.bytes, 512, MSG_DONTWAIT, (struct sockaddr *)&mock->client, &size);
    if (length < 0)
        return;
    m.length = (size_t)length;
    CHECK_MEM(m.bytes + 2, "\1\0\0\1\0\0\0\0\0\0", 10);
    char *end = mock->name;
    *end = 0;
    for (const unsigned char *label = m.bytes + 12; *label; label += *label + 1)
        end += sprintf(end, "%s%.*s", end == mock->name ? "" : ".", *label, label + 1);
    size_t used = strlen(mock->history);
    if (used + strlen(mock->name) + 2 <= sizeof mock->history) {
        for (const char *c = mock->name; *c; c++)
            mock->history[used++] = (char)tolower((unsigned char)*c);
        strcpy(mock->history + used, " ");
    }
    mock->type = get16(&m, m.length - 4);
    mock->queries++;
    set16(&m, 2, RESPONSE);
    if (mock->script(mock, &m))
        send_from(fd, mock, &m);
}

static inline bool stay_silent(UNUSED struct mock *mock, UNUSED struct message *m) {
    return false;
}

static inline bool give_code(struct mock *mock, struct message *m) {
    set16(m, 2, RESPONSE | (unsigned)mock->code);
    return true;
}

/* Every name is 127.0.0.1 and 2001:db8::1, and every address is host.test. */
static inline bool give_answer(struct mock *mock, struct message *m) {
    if (mock->type == EVDNS_TYPE_A)
        put_record(m, ANSWERS, ASKED, mock->type, 60, BYTES("\177\0\0\1"));
    else if (mock->type == EVDNS_TYPE_AAAA)
        put_record(m, ANSWERS, ASKED, mock->type, 60, BYTES("\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\1"));
    else
        put_record(m, ANSWERS, ASKED, mock->type, 60, BYTES("\4host\4test\0"));
    return true;
}

static inline int add_server(int port) {
    char address[32];
    snprintf(address, sizeof address, "127.0.0.1:%d", port);
    return evdns_base_nameserver_ip_add(dns, address);
}

static struct mock mocks[4];
static size_t mock_count;

/* Starts a server that the resolver has not been told of. */
static inline struct mock *unlisted_mock(bool (*script)(struct mock *, struct message *)) {
    struct mock *mock = &mocks[mock_count++];
    memset(mock, 0, sizeof *mock);
    mock->script = script;
    mock->fd = udp_bind(&mock->port);
    mock->event = event_new(base, mock->fd, EV_READ | EV_PERSIST, mock_read, mock);
    CHECK_EQ(event_add(mock->event, NULL), 0);
    return mock;
}

static inline struct mock *add_mock(bool (*script)(struct mock *, struct message *)) {
    struct mock *mock = unlisted_mock(script);
    CHECK_EQ(add_server(mock->port), 0);
    return mock;
}

/* ---- The resolver ---- */

static char dns_log[4096];

/* Keeps the warnings, and the notices about servers that tor looks for. */
static inline void keep_log(int is_warning, const char *text) {
    size_t used = strlen(dns_log);
    if (is_warning || strstr(text, "failed") || strstr(text, "back up"))
        snprintf(dns_log + used, sizeof dns_log - used, "%s\n", text);
}

static inline void start(int flags) {
    evdns_set_log_fn(keep_log);
    open_base();
    CHECK(dns = evdns_base_new(base, flags));
}

static inline void option(const char *name, const char *value) {
    CHECK_EQ(evdns_base_set_option(dns, name, value), 0);
}

static inline void free_resolver(int fail_requests) {
    struct evdns_base *old = dns;
    dns = NULL;
    if (old)
        evdns_base_free(old, fail_requests);
}

static inline void finish(void) {
    free_resolver(0);
    while (mock_count > 0) {
        event_free(mocks[--mock_count].event);
        close(mocks[mock_count].fd);
    }
    event_base_free(base);
}

struct result {
    int calls, code, type, count, ttl;
    /* The addresses or names, each followed by a space. */
    char text[256];
};

static inline void append_word(struct result *result, const char *word) {
    size_t used = strlen(result->text);
    if (used + strlen(word) + 2 <= sizeof result->text)
        strcat(strcat(result->text, word), " ");
}

static inline void keep_result(int code, char type, int count, int ttl, void *addresses, void *arg) {
    struct result *result = arg;
    *result = (struct result){result->calls + 1, code, type, count, ttl, ""};
    CHECK_EQ(addresses != NULL, code == DNS_ERR_NONE);
    for (int i = 0; i < count; i++) {
        char text[INET6_ADDRSTRLEN];
        if (type == DNS_PTR)
            append_word(result, ((char **)addresses)[i]);
        else if (type == DNS_IPv4_A)
            append_word(result, inet_ntop(AF_INET, (struct in_addr *)addresses + i, text, sizeof text));
        else
            append_word(result, inet_ntop(AF_INET6, (struct in6_addr *)addresses + i, text, sizeof text));
    }
}

/* The callback of evdns_getaddrinfo. An entry reads ADDRESS/PORT, with =NAME if it has a canonical name. */
static inline void keep_addresses(int code, struct evutil_addrinfo *list, void *arg) {
    struct result *result = arg;
    *result = (struct result){.calls = result->calls + 1, .code = code};
    for (struct evutil_addrinfo *entry = list; entry; entry = entry->ai_next, result->count++) {
        char host[64], port[8], word[256];
        CHECK_EQ(getnameinfo(entry->ai_addr, entry->ai_addrlen, host, sizeof host, port, sizeof port,
                             NI_NUMERICHOST | NI_NUMERICSERV), 0);
        snprintf(word, sizeof word, "%s/%s%s%s", host, port, entry->ai_canonname ? "=" : "",
                 entry->ai_canonname ? entry->ai_canonname : "");
        append_word(result, word);
    }
    if (list)
        evutil_freeaddrinfo(list);
}

static inline struct evdns_request *ask(const char *name, struct result *result) {
    struct evdns_request *request = evdns_base_resolve_ipv4(dns, name, 0, keep_result, result);
    CHECK(request);
    return request;
}

static inline struct result resolve(const char *name) {
    struct result result = {0};
    ask(name, &result);
    RUN_UNTIL(result.calls);
    return result;
}

/* Looks up the stream addresses of `name`, for port 80. */
static inline struct result addresses_of(const char *name, int family, int flags) {
    struct evutil_addrinfo hints = {.ai_family = family, .ai_socktype = SOCK_STREAM, .ai_flags = flags};
    struct result result = {0};
    bool pending = evdns_getaddrinfo(dns, name, "80", &hints, keep_addresses, &result) != NULL;
    CHECK_EQ(result.calls, !pending);
    RUN_UNTIL(result.calls);
    return result;
}

/* Checks the text of a result that a call returns. */
#define CHECK_TEXT(call, expected)       \
    do {                                 \
        struct result got_ = call;       \
        CHECK_EQ(got_.code, 0);          \
        CHECK_STR(got_.text, expected);  \
    } while (0)

WARM_UP(dns) {
    start(0);
    add_mock(give_answer);
    resolve("warm.test");
    addresses_of("warm.test", AF_UNSPEC, 0);
    finish();
    evdns_set_log_fn(NULL);
    base = NULL;
    dns_log[0] = 0;
}

#endif
