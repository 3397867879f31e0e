/* Prepare and check watchers. */
// test-only: eventide
#include "faults.h"
#include "journal.h"
#include "loop.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/watch.h>

typedef const struct evwatch_prepare_cb_info *prepare_info;
typedef const struct evwatch_check_cb_info *check_info;

static void before(struct evwatch *watcher, UNUSED prepare_info info, void *word) {
    CHECK_EQ(evwatch_base(watcher), base);
    jot_word(word);
}

static void after(UNUSED struct evwatch *watcher, UNUSED check_info info, void *word) { jot_word(word); }

static void fire(UNUSED evutil_socket_t fd, UNUSED short what, UNUSED void *unused) { jot_word("event"); }

static void fire_soon(void) { REQUIRE(event_base_once(base, -1, EV_TIMEOUT, fire, NULL, NULL) == 0); }

TEST(watchers_surround_the_poll_in_the_order_they_were_made) {
    open_base();
    evwatch_check_new(base, after, "c1");
    struct evwatch *first = evwatch_prepare_new(base, before, "p1");
    evwatch_prepare_new(base, before, "p2");
    evwatch_check_new(base, after, "c2");
    CHECK_EQ(event_base_dispatch(base), 1);
    CHECK_JOURNAL("");
    fire_soon();
    run_until_empty();
    CHECK_JOURNAL("p1 p2 c1 c2 event");
    evwatch_free(first);
    fire_soon();
    run_until_empty();
    CHECK_JOURNAL("p2 c1 c2 event");
    free_base();
}

static long told_ms;

static void note_timeout(UNUSED struct evwatch *watcher, prepare_info info, UNUSED void *unused) {
    struct timeval wait;
    told_ms = evwatch_prepare_get_timeout(info, &wait) ? wait.tv_sec * 1000 + wait.tv_usec / 1000 : -1;
    event_base_loopbreak(base);
}

TEST(a_prepare_watcher_is_told_how_long_the_poll_may_wait_and_can_prevent_it) {
    open_base();
    evwatch_prepare_new(base, note_timeout, NULL);
    event_base_loop(base, EVLOOP_NO_EXIT_ON_EMPTY);
    CHECK_EQ(told_ms, -1);
    event_base_once(base, -1, EV_TIMEOUT, fire, NULL, &(struct timeval){100, 0});
    event_base_dispatch(base);
    CHECK(told_ms > 50000 && told_ms <= 100000);
    event_base_loop(base, EVLOOP_NONBLOCK);
    CHECK_EQ(told_ms, 0);
    free_base();
}

static void add_timer(struct evwatch *watcher, UNUSED prepare_info info, UNUSED void *unused) {
    event_base_loopexit(base, &(struct timeval){0, 1000});
    evwatch_free(watcher);
}

TEST(a_timer_that_a_prepare_watcher_adds_limits_that_poll) {
    open_base();
    evwatch_prepare_new(base, add_timer, NULL);
    CHECK_EQ(event_base_loop(base, EVLOOP_NO_EXIT_ON_EMPTY), 0);
    free_base();
}

static struct evwatch *victim;

static void rearrange(struct evwatch *watcher, UNUSED check_info info, UNUSED void *unused) {
    jot_word("rearrange");
    evwatch_free(watcher);
    evwatch_free(victim);
    evwatch_check_new(base, after, "new");
}

TEST(a_watcher_may_free_itself_and_the_next_and_make_another) {
    open_base();
    evwatch_check_new(base, rearrange, NULL);
    victim = evwatch_check_new(base, after, "victim");
    evwatch_check_new(base, after, "last");
    for (int i = 0; i < 2; i++) {
        fire_soon();
        run_until_empty();
    }
    CHECK_JOURNAL("rearrange last event last new event");
    free_base();
}

static void on_read(struct bufferevent *bev, UNUSED void *unused) {
    jot_word("read");
    evbuffer_drain(bufferevent_get_input(bev), 4096);
}

static void write_once(struct evwatch *watcher, UNUSED prepare_info info, void *bev) {
    bufferevent_write(bev, "x", 1);
    evwatch_free(watcher);
}

TEST(each_read_of_a_stream_has_its_own_poll_and_what_a_prepare_watcher_writes_leaves) {
    static char bytes[3 * 4096];
    int ends[2];
    open_base();
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    struct bufferevent *bev = bufferevent_socket_new(base, ends[0], BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(bev, on_read, NULL, NULL, NULL);
    bufferevent_enable(bev, EV_READ);
    evwatch_prepare_new(base, before, "p");
    evwatch_check_new(base, after, "c");
    REQUIRE(write(ends[1], bytes, sizeof bytes) == sizeof bytes);
    event_base_loop(base, EVLOOP_NONBLOCK);
    CHECK_JOURNAL("p c read p c read p c read p c");
    evwatch_prepare_new(base, write_once, bev);
    run_once();
    CHECK_JOURNAL("p c");
    CHECK_EQ(read(ends[1], bytes, 2), 1);
    bufferevent_free(bev);
    close(ends[1]);
    free_base();
}

static void watch_one_poll(void) {
    if (!(base = event_base_new()))
        return;
    if (evwatch_prepare_new(base, before, "p") && evwatch_check_new(base, after, "c")) {
        event_base_loop(base, EVLOOP_NONBLOCK | EVLOOP_NO_EXIT_ON_EMPTY);
        CHECK(!strcmp(journal, "p c") || !fault_is_harmless());
    } else {
        CHECK(allocation_failed());
    }
    journal[0] = '\0';
    event_base_free(base);
}

TEST(watchers_survive_any_failed_allocation) { sweep_allocations(watch_one_poll); }
TEST(watchers_survive_any_failed_system_call) { sweep_system_calls(watch_one_poll); }
