/*
 * Looks up several names at once, and prints their addresses as they arrive.
 *
 *     cc dns-lookup.c -o dns-lookup $(pkg-config --cflags --libs libevent)
 *     ./dns-lookup [-s SERVER[:PORT]] [-o OPTION[:VALUE]]... NAME...
 */
#include <event2/dns.h>
#include <event2/event.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int status;

static void found(int error, struct evutil_addrinfo *list, void *name) {
    if (error) {
        fprintf(stderr, "%s: %s\n", (char *)name, evutil_gai_strerror(error));
        status = 1;
        return;
    }
    for (struct evutil_addrinfo *entry = list; entry; entry = entry->ai_next) {
        char text[NI_MAXHOST];
        if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text, sizeof text, NULL, 0, NI_NUMERICHOST) == 0)
            printf("%s %s\n", (char *)name, text);
    }
    evutil_freeaddrinfo(list);
}

/* Takes the command line's servers and options, or else the system's. Returns 0 or -1. */
static int configure(struct evdns_base *dns, int argc, char **argv) {
    for (int letter; (letter = getopt(argc, argv, "s:o:")) != -1;) {
        if (letter == '?')
            return -1;
        char *colon = strchr(optarg, ':');
        if (letter == 's' ? evdns_base_nameserver_ip_add(dns, optarg)
                          : evdns_base_set_option(dns, optarg, colon ? colon + 1 : "")) {
            fprintf(stderr, "cannot use %s\n", optarg);
            return -1;
        }
    }
    if (evdns_base_count_nameservers(dns) == 0)
        evdns_base_resolv_conf_parse(dns, DNS_OPTIONS_ALL, "/etc/resolv.conf");
    return optind < argc && evdns_base_count_nameservers(dns) > 0 ? 0 : -1;
}

int main(int argc, char **argv) {
    struct event_base *base = event_base_new();
    /* With this flag the loop ends when the last lookup has. */
    struct evdns_base *dns = base ? evdns_base_new(base, EVDNS_BASE_DISABLE_WHEN_INACTIVE) : NULL;
    if (!dns) {
        perror("cannot make a resolver");
        return 1;
    }
    if (configure(dns, argc, argv) == 0) {
        struct evutil_addrinfo hints = {.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
        for (int i = optind; i < argc; i++)
            evdns_getaddrinfo(dns, argv[i], NULL, &hints, found, argv[i]);
        event_base_dispatch(base);
    } else {
        fprintf(stderr, "usage: %s [-s SERVER[:PORT]] [-o OPTION[:VALUE]]... NAME...\n", argv[0]);
        status = 2;
    }
    evdns_base_free(dns, 0);
    event_base_free(base);
    return status;
}
