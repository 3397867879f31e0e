/* One event's life: setting up, activating, counting, listing, finalizing, and the old API. */
// test-backends: epoll
#include "allocations.h"
#include "core.h"

#include <event2/event_compat.h>

TEST(an_event_reports_what_it_was_given) {
    struct event_base *its_base;
    event_callback_fn callback;
    void *argument;
    int fd;
    short what;
    start();
    struct event *ev = event_new(base, 7, EV_READ | EV_PERSIST, note, &fd);
    event_get_assignment(ev, NULL, NULL, NULL, NULL, NULL);
    event_get_assignment(ev, &its_base, &fd, &what, &callback, &argument);
    CHECK(its_base == base && event_get_base(ev) == base && ev->ev_base == base);
    CHECK(fd == 7 && event_get_fd(ev) == 7 && ev->ev_fd == 7);
    CHECK(what == (EV_READ | EV_PERSIST) && event_get_events(ev) == what && ev->ev_events == what);
    CHECK(callback == note && event_get_callback(ev) == note);
    CHECK(argument == &fd && event_get_callback_arg(ev) == &fd);
    CHECK(ev->ev_evcallback.evcb_cb_union.evcb_callback == note);
    CHECK_EQ(ev->ev_evcallback.evcb_arg, &fd);
    event_free(ev);
}

TEST(zeroed_memory_is_not_an_initialized_event) {
    struct event ev = {0};
    CHECK_EQ(event_initialized(&ev), 0);
    CHECK_EQ(event_pending(&ev, ANY, NULL), 0);
    event_set_log_callback(keep_log);
    CHECK_EQ(event_del(&ev), -1);
    CHECK_EQ(event_add(&ev, NULL), -1);
    start();
    CHECK_EQ(event_initialized(timer("a")), 1);
}

TEST(the_flags_field_follows_the_state) {
    start();
    struct event *ev = named("a", quiet_socket(), EV_READ);
    short *flags = &ev->ev_evcallback.evcb_flags;
    CHECK_EQ(*flags, EVLIST_INIT);
    added(ev, MS(HOUR));
    CHECK_EQ(*flags, EVLIST_INIT | EVLIST_INSERTED | EVLIST_TIMEOUT);
    event_active(ev, EV_WRITE, 0);
    CHECK_EQ(*flags, EVLIST_INIT | EVLIST_INSERTED | EVLIST_TIMEOUT | EVLIST_ACTIVE);
    CHECK_EQ(ev->ev_res, EV_WRITE);
    event_del(ev);
    CHECK_EQ(*flags, EVLIST_INIT);
}

TEST(a_signal_event_cannot_also_watch_a_descriptor) {
    struct event ev;
    event_set_log_callback(keep_log);
    start();
    CHECK_EQ(event_assign(&ev, base, SIGUSR1, EV_SIGNAL | EV_READ, note, NULL), -1);
    CHECK(!event_new(base, SIGUSR1, EV_SIGNAL | EV_CLOSED, note, NULL));
    CHECK_EQ(log_count, 2);
}

TEST(activations_merge_into_one_call) {
    start();
    struct event *ev = timer("a");
    event_active(ev, EV_READ, 3);
    event_active(ev, EV_WRITE, 3);
    CHECK_EQ(event_pending(ev, ANY, NULL), EV_READ | EV_WRITE);
    CHECK_EQ(event_pending(ev, EV_WRITE, NULL), EV_WRITE);
    run_until_empty();
    activated(ev);
    run_until_empty();
    CHECK_JOURNAL("a:RW a:");
}

TEST(deleting_or_freeing_an_active_event_cancels_its_call) {
    start();
    CHECK_EQ(event_del(activated(timer("a"))), 0);
    CHECK_EQ(event_del_block(activated(timer("b"))), 0);
    CHECK_EQ(event_del_noblock(activated(timer("c"))), 0);
    event_free(activated(evtimer_new(base, note, "d")));
    run_until_empty();
    CHECK_JOURNAL("");
}

TEST(activating_by_descriptor_reaches_the_events_that_match) {
    start();
    int fd = quiet_socket();
    added(named("reader", fd, EV_READ | EV_PERSIST), MS(HOUR));
    added(named("other", quiet_socket(), EV_READ), NULL);
    added(named("signal", SIGUSR1, EV_SIGNAL), NULL);
    event_base_active_by_fd(base, fd, EV_WRITE);
    event_base_active_by_fd(base, 5000, EV_READ);
    event_base_active_by_fd(base, -1, EV_READ);
    event_base_active_by_signal(base, SIGUSR2);
    event_base_active_by_signal(base, 5000);
    step();
    CHECK_JOURNAL("");
    event_base_active_by_fd(base, fd, EV_READ | EV_WRITE);
    event_base_active_by_signal(base, SIGUSR1);
    step();
    CHECK_JOURNAL("reader:R signal:S");
    event_base_active_by_fd(base, fd, EV_TIMEOUT);
    step();
    CHECK_JOURNAL("reader:T");
}

TEST(adding_an_active_persistent_event_watches_its_descriptor) {
    start();
    struct event *ev = added(activated(named("a", quiet_socket(), EV_READ | EV_PERSIST)), NULL);
    step();
    CHECK_JOURNAL("a:");
    CHECK_EQ(event_pending(ev, EV_READ, NULL), on_eventide() ? EV_READ : 0);
}

TEST(a_new_timeout_for_an_event_that_timed_out_watches_its_descriptor_too) {
    start();
    struct event *ev = named("a", quiet_socket(), EV_READ);
    event_active(ev, EV_TIMEOUT, 1);
    added(ev, MS(HOUR));
    step();
    CHECK_JOURNAL("");
    CHECK_EQ(event_pending(ev, ANY, NULL), on_eventide() ? EV_READ | EV_TIMEOUT : EV_TIMEOUT);
}

static int counted(unsigned kinds) {
    return event_base_get_num_events(base, kinds);
}

TEST(each_list_that_holds_an_event_counts_as_one_added) {
    start();
    CHECK_EQ(counted(~0u), 0);
    struct event *ev = added(named("a", quiet_socket(), EV_READ), MS(HOUR));
    CHECK_EQ(counted(EVENT_BASE_COUNT_ADDED), 2);
    activated(ev);
    CHECK_EQ(counted(EVENT_BASE_COUNT_ADDED), 3);
    CHECK_EQ(counted(EVENT_BASE_COUNT_ACTIVE), 1);
    CHECK_EQ(counted(EVENT_BASE_COUNT_VIRTUAL), 0);
    CHECK_EQ(counted(EVENT_BASE_COUNT_ACTIVE | EVENT_BASE_COUNT_ADDED), 4);
    event_del(ev);
    CHECK_EQ(counted(~0u), 0);
    CHECK_EQ(event_base_get_max_events(base, EVENT_BASE_COUNT_ADDED, 1), 3);
    CHECK_EQ(event_base_get_max_events(base, EVENT_BASE_COUNT_ADDED, 0), 0);
    CHECK_EQ(event_base_get_max_events(base, EVENT_BASE_COUNT_ACTIVE, 0), 1);
}

static int list_ours(const struct event_base *of, const struct event *ev, void *verdict) {
    CHECK_EQ(of, base);
    if (event_get_callback(ev) != note)
        return 0;
    jot_word(event_get_callback_arg(ev));
    return *(int *)verdict;
}

static void add_one_of_each(int fd) {
    activated(timer("active"));
    added(timer("timer"), MS(HOUR));
    added(named("signal", SIGUSR1, EV_SIGNAL | EV_PERSIST), NULL);
    event_active(added(named("all", fd, EV_READ), MS(HOUR)), EV_READ, 0);
    timer("idle");
}

TEST(foreach_visits_each_pending_or_active_event_once) {
    start();
    add_one_of_each(quiet_socket());
    CHECK_EQ(event_base_foreach_event(base, list_ours, &(int){0}), 0);
    CHECK_JOURNAL("all signal timer active");
    CHECK_EQ(event_base_foreach_event(base, list_ours, &(int){7}), 7);
    CHECK_JOURNAL("all");
    CHECK_EQ(event_base_foreach_event(base, NULL, NULL), -1);
    CHECK_EQ(event_base_foreach_event(NULL, list_ours, NULL), -1);
}

TEST(the_dump_lists_added_and_active_events) {
    char *text;
    size_t length;
    start();
    CHECK_EQ(dup2(quiet_socket(), 77), 77);
    add_one_of_each(77);
    FILE *file = open_memstream(&text, &length);
    event_base_dump_events(base, file);
    fclose(file);
    CHECK_CONTAINS(text, "Inserted events:\n");
    CHECK_CONTAINS(text, " [fd  77] Read Timeout=");
    CHECK_CONTAINS(text, " [sig 10] Signal Persist\n");
    CHECK_CONTAINS(strstr(text, "Active events:\n"), " [fd  77, priority=0] Read active\n");
    free(text);
}

static void finalized(struct event *ev, void *name) {
    CHECK_EQ(event_get_callback_arg(ev), name);
    jot_word("finalized");
    jot_word(name);
}

TEST(a_finalizer_replaces_any_further_callback) {
    start();
    struct event *ev = activated(added(named("a", readable_socket(), EV_READ), MS(0)));
    CHECK_EQ(event_finalize(0, ev, finalized), 0);
    CHECK_JOURNAL("");
    CHECK_EQ(event_add(ev, MS(0)), -1);
    event_active(ev, EV_READ, 0);
    CHECK_EQ(event_del(ev), 0);
    run_until_empty();
    CHECK_JOURNAL("finalized a");
}

static void finalize_self(UNUSED int fd, UNUSED short what, UNUSED void *name) {
    CHECK_EQ(event_free_finalize(0, event_base_get_running_event(base), finalized), 0);
    jot_word("returning");
}

TEST(a_finalizer_waits_for_the_running_callback_and_then_the_event_is_freed) {
    track_allocations();
    start();
    added(event_new(base, -1, EV_PERSIST | EV_FINALIZE, finalize_self, "a"), MS(1));
    run_until_empty();
    CHECK_JOURNAL("returning finalized a");
    free_base();
    CHECK_EQ(live_blocks(), 0);
}

static void free_event(struct event *ev, UNUSED void *unused) {
    free(ev);
    jot_word("freed");
}

TEST(a_finalizer_may_free_the_memory_of_its_event) {
    start();
    struct event *ev = malloc(sizeof *ev);
    evtimer_assign(ev, base, note, "a");
    event_finalize(0, ev, free_event);
    run_until_empty();
    CHECK_JOURNAL("freed");
}

TEST(freeing_a_base_runs_waiting_finalizers_unless_told_not_to) {
    start();
    event_free_finalize(0, evtimer_new(base, note, "a"), finalized);
    free_base();
    CHECK_JOURNAL("finalized a");
    start();
    event_finalize(0, timer("b"), finalized);
    event_base_free_nofinalize(base);
    base = NULL;
    CHECK_JOURNAL("");
}

TEST(a_base_can_be_freed_with_events_of_every_kind_still_added) {
    track_allocations();
    int fd = quiet_socket(), descriptors = open_descriptors();
    start();
    add_one_of_each(fd);
    struct event *ev = added(timer("common"), event_base_init_common_timeout(base, MS(HOUR)));
    event_base_once(base, fd, EV_READ, note, "once", MS(HOUR));
    event_base_once(base, -1, EV_TIMEOUT, note, "now", NULL);
    event_base_loopexit(base, MS(HOUR));
    free_base();
    CHECK_JOURNAL("");
    CHECK_EQ(ev->ev_evcallback.evcb_flags, EVLIST_INIT);
    libevent_global_shutdown();
    CHECK_EQ(live_blocks(), 0);
    CHECK_EQ(open_descriptors(), descriptors);
}

TEST(the_old_calls_use_the_base_made_last_by_event_init) {
    struct event ev;
    base = event_init();
    CHECK_STR(event_get_method(), event_base_get_method(base));
    CHECK_EQ(event_priority_init(3), 0);
    CHECK_EQ(event_base_get_npriorities(NULL), 3);
    evtimer_set(&ev, note, "set");
    CHECK_EQ(event_get_base(&ev), base);
    CHECK_EQ(event_get_priority(&ev), 1);
    CHECK_EQ(event_once(-1, EV_TIMEOUT, note, "once", NULL), 0);
    CHECK_EQ(timeout_add(&ev, MS(1)), 0);
    CHECK_EQ(event_dispatch(), 1);
    CHECK_JOURNAL("once:T set:T");
    CHECK_EQ(event_loopexit(NULL), 0);
    CHECK_EQ(event_loop(0), 0);
    CHECK_EQ(event_loopbreak(), 0);
    CHECK(event_base_got_exit(base) && event_base_got_break(base));
    event_base_free(NULL);
    evtimer_set(&ev, note, "set");
    CHECK(!event_get_base(&ev));
}

TEST(an_event_set_with_no_base_gets_one_later) {
    struct event ev;
    event_set(&ev, readable_socket(), EV_READ | EV_TIMEOUT, note, "a");
    CHECK(event_initialized(&ev));
    start();
    event_base_priority_init(base, 4);
    CHECK_EQ(event_base_set(base, &ev), 0);
    CHECK_EQ(event_get_priority(&ev), 2);
    added(&ev, MS(HOUR));
    CHECK_EQ(event_base_set(base, &ev), -1);
    run_until_empty();
    CHECK_JOURNAL("a:R");
}

TEST(fields_written_before_adding_are_obeyed) {
    start();
    struct event *ev = named("a", -1, 0);
    ev->ev_fd = readable_socket();
    ev->ev_events = EV_READ;
    added(ev, NULL);
    run_until_empty();
    ev->ev_fd = quiet_socket();
    ev->ev_events = EV_WRITE;
    added(ev, NULL);
    run_until_empty();
    CHECK_JOURNAL("a:R a:W");
}

TEST(an_event_that_is_not_pending_can_be_moved) {
    start();
    struct event *ev = added(timer("a"), MS(1)), moved;
    event_del(added(ev, MS(5)));
    moved = *ev;
    memset(ev, 0xff, sizeof *ev);
    added(&moved, MS(10));
    run_until_empty();
    CHECK_JOURNAL("a:T");
}
