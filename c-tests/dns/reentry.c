/* Callbacks that call back in, or free what they run under. */
#include "allocations.h"
#include "responder.h"

#include <event2/listener.h>

static struct slot {
    struct evdns_request *request;
    struct evdns_getaddrinfo_request *list;
    bool pending;
} slots[24];

static struct evdns_server_port *responder;
static int port, budget, resolvers_freed;
static bool moving, over_tcp;

static void act(void);

static void slot_done(struct slot *slot) {
    CHECK(slot->pending);
    /* Its own handle is still good, and cancelling it does nothing. */
    if (slot->request && rng_below(4) == 0)
        evdns_cancel_request(NULL, slot->request);
    *slot = (struct slot){0};
    act();
    act();
}

static void on_result(UNUSED int code, UNUSED char type, UNUSED int count, UNUSED int ttl, UNUSED void *addresses,
                      void *arg) {
    slot_done(arg);
}

static void on_list(UNUSED int code, struct evutil_addrinfo *list, void *arg) {
    if (list)
        evutil_freeaddrinfo(list);
    slot_done(arg);
}

static void on_query(struct evdns_server_request *request, void *arg) {
    act();
    if (rng_below(4) == 0)
        evdns_server_request_respond(request, (int)rng_below(6));
    else
        respond_to_query(request, arg);
}

static void on_log(UNUSED int is_warning, UNUSED const char *text) {
    act();
}

static void new_resolver(void) {
    REQUIRE(dns = evdns_base_new(base, rng_below(2) ? EVDNS_BASE_DISABLE_WHEN_INACTIVE : 0));
    option("max-inflight", rng_below(2) ? "4" : "40");
    option("timeout", "0.005");
    option("initial-probe-timeout", "0.001");
    if (over_tcp) {
        option("use-vc", "");
        option("tcp-idle-timeout", "0.001");
        option("cache-size", rng_below(2) ? "2" : "0");
    }
    evdns_base_search_add(dns, "test");
    add_server(port);
    evdns_base_resume(dns);
}

static void new_responder(void) {
#ifdef EVENTIDE_VERSION
    if (over_tcp) {
        int listening = tcp_listen(&port);
        set_nonblocking(listening);
        struct evconnlistener *listener = evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE, 0, listening);
        REQUIRE(responder = evdns_add_server_port_with_listener(base, listener, 0, on_query, NULL));
        return;
    }
#endif
    int fd = udp_bind(&port);
    set_nonblocking(fd);
    REQUIRE(responder = evdns_add_server_port_with_base(base, fd, 0, on_query, NULL));
}

static void act(void) {
    if (budget <= 0 || !dns)
        return;
    budget--;
    struct slot *slot = &slots[rng_below(COUNT(slots))];
    const char *name = rng_below(3) ? "a" : "missing";
    unsigned choice = rng_below(40);
    if (choice < 30 && !slot->pending) {
        struct slot started = {.pending = true};
        *slot = started;
        int freed_before = resolvers_freed;
        if (choice % 2)
            started.request = evdns_base_resolve_ipv4(dns, name, 0, on_result, slot);
        else
            started.list = evdns_getaddrinfo(dns, name, "80", NULL, on_list, slot);
        CHECK(started.request || started.list || resolvers_freed > freed_before || (over_tcp && choice % 2 == 0));
        if (started.request || started.list)
            *slot = started;
        else if (choice % 2)
            slot->pending = false;
    } else if (choice < 36) {
        if (slot->request)
            evdns_cancel_request(dns, slot->request);
        if (slot->list)
            evdns_getaddrinfo_cancel(slot->list);
    } else if (choice == 36) {
        event_base_loopbreak(base);
    } else if (choice == 37) {
        resolvers_freed++;
        free_resolver(1);
        new_resolver();
    } else if (!moving) {
        /* The new server takes a new port before the old one gives its up. */
        struct evdns_server_port *old = responder;
        moving = true;
        new_responder();
        moving = false;
        evdns_close_server_port(old);
        evdns_base_clear_nameservers_and_suspend(dns);
        add_server(port);
        evdns_base_resume(dns);
    }
}

static void play(void) {
    evdns_set_log_fn(on_log);
    for (int seed = 1; seed <= (under_valgrind() ? 2 : 12); seed++) {
        rng_seed((uint64_t)seed);
        CHECK(base = event_base_new());
        new_responder();
        new_resolver();
        for (budget = 600; budget > 0; act())
            CHECK_GE(event_base_loop(base, EVLOOP_NONBLOCK), 0);
        for (size_t i = 0; i < COUNT(slots); i++)
            RUN_UNTIL(!slots[i].pending);
        evdns_close_server_port(responder);
        finish();
    }
    libevent_global_shutdown();
    CHECK_EQ(live_blocks(), 0);
}

TEST(every_lookup_calls_back_once_whatever_the_callbacks_do) {
    DIFFERS("the reference touches a resolver or a port that a callback freed");
    track_allocations();
    play();
}

TEST(every_lookup_calls_back_once_whatever_the_allocation_hooks_do) {
    DIFFERS("the reference does not promise this");
    meddle_in_allocations(act, 4);
    play();
}

#ifdef EVENTIDE_VERSION
TEST(over_tcp_and_with_a_cache_every_lookup_calls_back_once_whatever_callbacks_and_hooks_do) {
    over_tcp = true;
    meddle_in_allocations(act, 8);
    play();
}
#endif
