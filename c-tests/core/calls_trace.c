/*
 * Seeded random calls, from outside the loop and from its callbacks.
 *
 * No result depends on time or on a backend's order: delays are an hour or due at once, at most one
 * timer is due in an iteration, and at most one descriptor is ready unless the backend is epoll.
 */
#include "core.h"
#include "faults.h"

enum { EVENTS = 12, SOCKETS = 3, PRIORITIES = 3, STEPS = 1500 };

static struct slot {
    struct event *ev;
    bool finalizing;
} slots[EVENTS];
static int sockets[SOCKETS][2], budget;

static void act(void);

static int socket_index(int fd) {
    for (int i = 0; i < SOCKETS; i++)
        if (sockets[i][0] == fd)
            return i;
    return fd;
}

static void drain(int fd) {
    char bytes[256];
    while (read(fd, bytes, sizeof bytes) > 0) {
    }
}

static void called(int fd, short what, void *slot) {
    int index = slot ? (int)((struct slot *)slot - slots) : -1;
    printf("  called %d on %d for %#x\n", index, socket_index(fd), what);
    if (fd >= 0)
        drain(fd);
    while (budget > 0 && rng_below(2)) {
        budget--;
        act();
    }
}

static void finalized(UNUSED struct event *ev, void *argument) {
    struct slot *slot = argument;
    printf("  finalized %d\n", (int)(slot - slots));
    *slot = (struct slot){0};
}

static void create(struct slot *slot) {
    static const short kinds[] = {0, EV_PERSIST, EV_READ, EV_READ | EV_PERSIST, EV_WRITE};
    short what = kinds[rng_below(COUNT(kinds))];
    int which = on_backend("epoll") ? (int)rng_below(SOCKETS) : 0;
    slot->ev = event_new(base, what & ~EV_PERSIST ? sockets[which][0] : -1, what, called, slot);
    printf("new %#x on %d\n", what, which);
}

static void act_on(struct slot *slot) {
    static const short reasons[] = {0, EV_READ, EV_WRITE, EV_TIMEOUT};
    struct event *ev = slot->ev;
    unsigned choice = rng_below(12);
    /* The reference ignores the descriptor of an active event that is added; events.c has the difference. */
    if (choice < 4 && event_get_fd(ev) >= 0 && ev->ev_evcallback.evcb_flags & EVLIST_ACTIVE &&
        (event_get_events(ev) & EV_PERSIST || (choice >= 2 && ev->ev_res & EV_TIMEOUT)))
        choice += 8;
    switch (choice) {
    case 0:
    case 1: printf("add: %d\n", event_add(ev, NULL)); break;
    case 2:
    case 3: printf("add for an hour: %d\n", event_add(ev, MS(HOUR + rng_below(HOUR)))); break;
    case 4: printf("del: %d\n", event_del(ev)); break;
    case 5: printf("remove timer: %d\n", event_remove_timer(ev)); break;
    case 6: printf("priority: %d\n", event_priority_set(ev, (int)rng_below(PRIORITIES + 1))); break;
    case 7:
        puts("free");
        event_free(ev);
        slot->ev = NULL;
        return;
    case 8:
        printf("finalize: %d\n", event_free_finalize(0, ev, finalized));
        slot->finalizing = true;
        break;
    default: {
        short reason = reasons[rng_below(COUNT(reasons))];
        printf("active %#x\n", reason);
        event_active(ev, reason, 1);
    }
    }
    printf("  pending %#x, flags %#x, priority %d\n", event_pending(ev, ANY, NULL),
           ev->ev_evcallback.evcb_flags, event_get_priority(ev));
}

static bool exit_is_queued;

static void act_on_the_base(void) {
    int which = on_backend("epoll") ? (int)rng_below(SOCKETS) : 0;
    switch (rng_below(8)) {
    case 0: printf("break: %d\n", event_base_loopbreak(base)); break;
    case 1:
        /* The reference queues a callback for each request; eventide keeps one. */
        if (!exit_is_queued)
            printf("exit: %d\n", event_base_loopexit(base, NULL));
        exit_is_queued = true;
        break;
    case 2: printf("continue: %d\n", event_base_loopcontinue(base)); break;
    case 3: printf("once: %d\n", event_base_once(base, -1, EV_TIMEOUT, called, NULL, NULL)); break;
    case 4:
        printf("active by fd %d\n", which);
        event_base_active_by_fd(base, sockets[which][0], EV_READ | EV_WRITE);
        break;
    default:
        printf("send to %d\n", which);
        write_text(sockets[which][1], "x");
    }
}

static void act(void) {
    /* The extra slots stand for the base. */
    unsigned index = rng_below(EVENTS + 3);
    printf("%u ", index);
    if (index >= EVENTS)
        act_on_the_base();
    else if (!slots[index].ev)
        create(&slots[index]);
    else if (slots[index].finalizing)
        printf("add while finalizing: %d\n", event_add(slots[index].ev, NULL));
    else
        act_on(&slots[index]);
    printf("  %d added, %d active\n", event_base_get_num_events(base, EVENT_BASE_COUNT_ADDED),
           event_base_get_num_events(base, EVENT_BASE_COUNT_ACTIVE));
}

static void run_loop(void) {
    static struct event due;
    int flags = EVLOOP_NONBLOCK | (rng_below(2) ? EVLOOP_ONCE : 0) |
                (rng_below(4) ? 0 : EVLOOP_NO_EXIT_ON_EMPTY);
    if (rng_below(3) == 0) {
        evtimer_assign(&due, base, called, NULL);
        added(at_priority((int)rng_below(PRIORITIES), &due), MS(0));
    }
    budget = 20;
    int result = event_base_loop(base, flags);
    printf("loop %#x: %d, break %d, exit %d\n", flags, result, event_base_got_break(base),
           event_base_got_exit(base));
    exit_is_queued &= !event_base_got_exit(base);
    if (event_initialized(&due))
        event_del(&due);
    memset(&due, 0, sizeof due);
}

static void trace(uint64_t seed, int max_callbacks) {
    sorts_epoll_reports = true;
    struct event_config *config = event_config_new();
    event_config_set_max_dispatch_interval(config, NULL, max_callbacks, 1);
    start_with(config);
    event_base_priority_init(base, PRIORITIES);
    rng_seed(seed);
    exit_is_queued = false;
    for (int i = 0; i < SOCKETS; i++)
        socket_pair(sockets[i]);
    for (int i = 0; i < STEPS; i++)
        rng_below(6) ? act() : run_loop();
    printf("at most %d added, %d active\n", event_base_get_max_events(base, EVENT_BASE_COUNT_ADDED, 0),
           event_base_get_max_events(base, EVENT_BASE_COUNT_ACTIVE, 0));
    for (int i = 0; i < EVENTS; i++)
        if (slots[i].ev && !slots[i].finalizing) {
            event_free(slots[i].ev);
            slots[i].ev = NULL;
        }
    free_base();
}

TEST(random_calls_give_the_same_results) {
    for (uint64_t seed = 1; seed <= 4; seed++)
        trace(seed, -1);
}

TEST(random_calls_give_the_same_results_under_a_limit_on_callbacks) {
    trace(5, 1);
    trace(6, 3);
}
