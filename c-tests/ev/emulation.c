/* libev's imitation of libevent. */
// test-backends: epoll
#include "support.h"

/* Debian ships this header in a package that conflicts with libevent's, so every mode uses ours. */
#include "../../include/libev/event.h"

static int last_fd;

static void on_event(int fd, short events, void *name) {
    last_fd = fd;
    last_revents = events;
    jot_word(name);
}

static struct timeval *after(long ms) { return (struct timeval *)MS(ms); }

enum { ALL = EV_READ | EV_WRITE | EV_SIGNAL | EV_TIMEOUT };

TEST(names_itself_libev) {
    CHECK_STR(event_get_version(), "4.33");
    CHECK_STR(event_get_method(), "libev");
    CHECK_STR(event_base_get_method(NULL), "libev");
    CHECK_EQ(sizeof(struct event), sizeof(long) == 8 ? 144 : _Alignof(ev_timer) == 8 ? 104 : 100);
}

TEST(the_first_base_is_the_default_loop_and_is_never_freed) {
    struct event_base *first = event_init(), *second = event_init();
    struct event ev;
    CHECK_EQ(first, EV_DEFAULT_UC);
    CHECK_NE(second, first);
    event_set(&ev, -1, 0, on_event, "ev");
    CHECK_EQ(ev.ev_base, second);
    CHECK_EQ(event_base_set(first, &ev), 0);
    CHECK_EQ(ev.ev_base, first);
    CHECK(event_get_callback(&ev) == on_event);
    CHECK_EQ(event_priority_init(3) | event_base_priority_init(first, 3) | event_priority_set(&ev, 2), 0);
    CHECK_EQ(ev.ev_pri, 2);
    event_base_free(second);
    event_base_free(first);
    CHECK_EQ(first, EV_DEFAULT_UC);
    finish(EV_DEFAULT_UC);
}

TEST(an_event_fires_once_and_takes_its_timeout_along) {
    int fds[2];
    struct event ev;
    event_init();
    readable_pair(fds);
    event_set(&ev, fds[0], EV_READ, on_event, "ev");
    CHECK_EQ(ev.ev_flags, EVLIST_INIT);
    CHECK_EQ(event_add(&ev, after(100000)), 0);
    CHECK_EQ(ev.ev_flags, EVLIST_INIT | EVLIST_ACTIVE | EVLIST_INSERTED | EVLIST_TIMEOUT);
    CHECK_EQ(event_pending(&ev, ALL, NULL), EV_READ | EV_TIMEOUT);
    CHECK_EQ(event_pending(&ev, EV_WRITE, NULL), 0);
    CHECK_EQ(event_dispatch(), 1);
    CHECK_JOURNAL("ev");
    CHECK_EQ(last_fd, fds[0]);
    CHECK_EQ(ev.ev_res, EV_READ);
    CHECK_EQ(ev.ev_flags, EVLIST_INIT);
    finish(EV_DEFAULT_UC);
}

TEST(a_persistent_event_stays_until_it_times_out) {
    int fds[2];
    char byte;
    struct event ev;
    event_init();
    readable_pair(fds);
    event_set(&ev, fds[0], EV_READ | EV_PERSIST, on_event, "ev");
    event_add(&ev, after(100000));
    CHECK_EQ(event_loop(EVLOOP_ONCE), 0);
    event_add(&ev, NULL);
    CHECK_EQ(event_pending(&ev, ALL, NULL), EV_READ);
    CHECK_EQ(event_loop(EVLOOP_NONBLOCK), 0);
    read_all(fds[0], &byte, 1);
    event_add(&ev, after(2));
    CHECK_EQ(event_dispatch(), 1);
    CHECK_JOURNAL("ev ev ev");
    CHECK_EQ(last_revents, EV_TIMEOUT);
    finish(EV_DEFAULT_UC);
}

TEST(a_signal_event_stays_even_without_persist) {
    struct event ev;
    event_init();
    event_set(&ev, SIGUSR1, EV_SIGNAL, on_event, "ev");
    signal_add(&ev, NULL);
    CHECK_EQ(ev.ev_flags, EVLIST_INIT | EVLIST_ACTIVE | EVLIST_SIGNAL);
    raise(SIGUSR1);
    event_loop(EVLOOP_ONCE);
    CHECK_JOURNAL("ev");
    CHECK_EQ(last_fd, SIGUSR1);
    CHECK_EQ(signal_pending(&ev, NULL), EV_SIGNAL);
    signal_del(&ev);
    CHECK_EQ(event_dispatch(), 1);
    finish(EV_DEFAULT_UC);
}

TEST(activating_calls_back_unless_the_event_is_deleted) {
    struct event ev;
    event_init();
    event_set(&ev, 0, EV_READ, on_event, "ev");
    event_active(&ev, EV_READ, 1);
    CHECK_EQ(event_pending(&ev, ALL, NULL), EV_READ);
    event_dispatch();
    event_active(&ev, EV_TIMEOUT, 1);
    event_dispatch();
    CHECK_JOURNAL("ev ev");
    CHECK_EQ(last_revents, EV_TIMEOUT);
    event_active(&ev, EV_READ, 1);
    event_del(&ev);
    event_dispatch();
    CHECK_JOURNAL("");
    evtimer_set(&ev, on_event, "timer");
    event_active(&ev, EV_READ, 1);
    event_del(&ev);
    event_dispatch();
    finish(EV_DEFAULT_UC);
    DIFFERS("the reference calls a deleted timer that was activated for reading");
    CHECK_JOURNAL("");
}

TEST(once_and_loopexit_work_on_any_base) {
    int fds[2];
    struct event far;
    struct event_base *base = event_base_new();
    readable_pair(fds);
    CHECK_EQ(event_base_once(base, fds[0], EV_READ, on_event, "read", NULL), 0);
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_EQ(last_fd, fds[0]);
    evtimer_set(&far, on_event, "far");
    event_base_set(base, &far);
    evtimer_add(&far, after(100000));
    CHECK_EQ(event_base_loopexit(base, NULL), 0);
    CHECK_EQ(event_base_loop(base, 0), 0);
    event_base_free(base);
    event_init();
    CHECK_EQ(event_once(-1, EV_TIMEOUT, on_event, "timeout", after(1)), 0);
    CHECK_EQ(event_loopexit(after(5)), 0);
    CHECK_EQ(event_dispatch(), 1);
    CHECK_JOURNAL("read timeout");
    finish(EV_DEFAULT_UC);
}

TEST(a_pending_timeout_is_given_as_the_present) {
    struct event ev;
    struct timeval expiry;
    event_init();
    evtimer_set(&ev, on_event, "ev");
    evtimer_add(&ev, after(100000));
    CHECK(evtimer_pending(&ev, &expiry));
    CHECK(near((double)expiry.tv_sec + (double)expiry.tv_usec * 1e-6, ev_now(EV_DEFAULT)));
    evtimer_del(&ev);
    finish(EV_DEFAULT_UC);
}

TEST(follows_libevent_where_the_reference_is_wrong) {
    DIFFERS("the reference drops the once, and crashes");
    struct event ev;
    evtimer_set(&ev, on_event, "ev");
    CHECK_EQ(evtimer_add(&ev, after(1)), -1);
    event_init();
    event_once(-1, EV_TIMEOUT, on_event, "once", NULL);
    event_dispatch();
    CHECK_JOURNAL("once");
    event_set(&ev, -1, EV_READ, on_event, "ev");
    CHECK_EQ(event_add(&ev, after(1)), -1);
    CHECK_EQ(event_pending(&ev, ALL, NULL), 0);
    finish(EV_DEFAULT_UC);
}
