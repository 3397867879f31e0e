/* The URI, query and escaping functions on seeded random text. */
// test-backends: epoll
#include "fixture.h"

static const char *random_text(void) {
    static const char *const pieces[] = {
        "http:", "//",  "/",    "/",    "a",     "host.test", ":",     ":80",     ":65535", ":65536", "@", "?",
        "#",     "%41", "%0a",  "%4",   "%00",   "+",         "&",     "=",       "k=v",    " ",      "[", "]",
        "[::1]", "<'>", "\xe9", "~._-", "!$()*", "[v1.a:b]",  "[v.a]", "[1.2.3]", "9",      "\"",     "[::ffff:1.2.3.4]"};
    static char text[256];
    strcpy(text, rng_below(3) ? "" : "http://");
    for (unsigned count = rng_below(6); count; count--)
        strcat(text, pieces[rng_below(COUNT(pieces))]);
    return text;
}

static const struct {
    const char *(*get)(const struct evhttp_uri *);
    int (*set)(struct evhttp_uri *, const char *);
} parts[] = {
    {evhttp_uri_get_scheme, evhttp_uri_set_scheme}, {evhttp_uri_get_userinfo, evhttp_uri_set_userinfo},
    {evhttp_uri_get_host, evhttp_uri_set_host},     {evhttp_uri_get_path, evhttp_uri_set_path},
    {evhttp_uri_get_query, evhttp_uri_set_query},   {evhttp_uri_get_fragment, evhttp_uri_set_fragment},
};

static void print_text(const char *text) { printf(text ? " <%s>" : " -", text); }

static void print_uri(struct evhttp_uri *uri) {
    char joined[2048];
    for (size_t i = 0; i < COUNT(parts); i++)
        print_text(parts[i].get(uri));
    printf(" %d", evhttp_uri_get_port(uri));
    print_text(evhttp_uri_join(uri, joined, sizeof joined));
    print_text(evhttp_uri_join(uri, joined, 12));
}

TEST(parsing_random_uris) {
    for (int i = 0; i < 4000; i++) {
        const char *text = random_text();
        struct evhttp_uri *uri = i % 2 ? evhttp_uri_parse(text) : evhttp_uri_parse_with_flags(text, EVHTTP_URI_NONCONFORMANT);
        print_text(text);
        if (uri) {
            print_uri(uri);
            evhttp_uri_free(uri);
        }
        puts("");
    }
}

TEST(setting_random_parts_of_a_uri) {
    struct evhttp_uri *uri = evhttp_uri_new();
    for (int i = 0; i < 1500; i++) {
        const char *text = rng_below(5) ? random_text() : NULL;
        unsigned part = rng_below(COUNT(parts));
        evhttp_uri_set_flags(uri, rng_below(2));
        print_text(text);
        printf(" %u: %d", part, parts[part].set(uri, text));
        printf(" %d", evhttp_uri_set_port(uri, (int)rng_below(5) - 2));
        print_uri(uri);
        puts("");
    }
    evhttp_uri_free(uri);
}

static void print_and_free(char *text) {
    print_text(text);
    free(text);
}

TEST(percent_coding_random_text) {
    for (int i = 0; i < 1000; i++) {
        const char *text = random_text();
        size_t size;
        print_and_free(evhttp_encode_uri(text));
        print_and_free(evhttp_uriencode(text, rng_below(strlen(text) + 2), i % 2));
        print_and_free(evhttp_decode_uri(text));
        print_and_free(evhttp_htmlescape(text));
        print_and_free(evhttp_uridecode(text, i % 2, &size));
        printf(" %zu\n", size);
    }
}

TEST(parsing_random_queries) {
    for (int i = 0; i < 2000; i++) {
        char text[1024];
        snprintf(text, sizeof text, "%s", i % 4 ? "?k=" : "");
        strcat(text, random_text());
        struct evkeyvalq list;
        struct evkeyval *argument;
        print_text(text);
        printf(" %d", i % 3 ? evhttp_parse_query_str(text, &list) : evhttp_parse_query(text, &list));
        TAILQ_FOREACH(argument, &list, next) {
            print_text(argument->key);
            print_text(argument->value);
        }
        evhttp_clear_headers(&list);
        puts("");
    }
}
