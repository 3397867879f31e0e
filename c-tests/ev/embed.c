/* ev_embed. */
#include "support.h"

static struct ev_loop *outer, *inner;
static ev_embed embed;
static ev_io io;
static int fds[2];

static void set_up(bool with_callback) {
    outer = new_loop();
    inner = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV);
    socket_pair(fds);
    (void)NAMED(&embed, "embed");
    if (!with_callback) ev_set_cb(&embed, NULL);
    ev_embed_set(&embed, inner);
    ev_embed_start(outer, &embed);
    watch_fd(inner, &io, "io", fds[0], EV_READ);
}

static void tear_down(void) {
    ev_embed_stop(outer, &embed);
    REQUIRE_EQ(ev_run(outer, 0), 0);
    finish(inner);
    finish(outer);
}

TEST(without_a_callback_the_inner_loop_is_swept) {
    set_up(false);
    step(outer);
    CHECK_JOURNAL("");
    write_text(fds[1], "x");
    ev_run(outer, EVRUN_ONCE);
    CHECK_JOURNAL("io");
    tear_down();
}

TEST(a_callback_is_told_until_it_sweeps) {
    char byte;
    set_up(true);
    step(outer);
    write_text(fds[1], "x");
    ev_run(outer, EVRUN_ONCE);
    ev_run(outer, EVRUN_ONCE);
    CHECK_JOURNAL("embed embed");
    CHECK_EQ(last_revents, EV_EMBED);
    ev_embed_sweep(outer, &embed);
    CHECK_JOURNAL("io");
    read_all(fds[0], &byte, 1);
    step(outer);
    CHECK_JOURNAL("");
    tear_down();
}

TEST(a_fork_of_the_outer_loop_reaches_the_inner_one) {
    ev_fork forked;
    set_up(false);
    ev_fork_start(inner, NAMED(&forked, "fork"));
    step(outer);
    pid_t child = fork();
    if (!child) {
        ev_loop_fork(outer);
        step(outer);
        CHECK_JOURNAL("fork");
        write_text(fds[1], "x");
        run_until_noted(outer);
        CHECK_JOURNAL("io");
        ev_io_stop(inner, &io);
        step(inner);
        step(inner);
        tear_down();
        _exit(0);
    }
    check_child(child);
    run_until_noted(outer);
    CHECK_JOURNAL("io");
    tear_down();
}

TEST(the_outer_loop_follows_an_inner_one_that_renews_its_kernel_state) {
    DIFFERS("the reference keeps watching the old epoll set");
    set_up(false);
    step(outer);
    ev_loop_fork(inner);
    step(inner);
    write_text(fds[1], "x");
    run_until_noted(outer);
    CHECK_JOURNAL("io");
    tear_down();
}

/* A descriptor that was closed while a duplicate lives can only be dropped with the whole set. */
TEST(the_outer_loop_follows_an_inner_one_that_rebuilds_its_epoll_set) {
    DIFFERS("the reference keeps watching the old epoll set");
    int stale[2];
    ev_io gone;
    ev_timer limit;
    set_up(false);
    socket_pair(stale);
    watch_fd(inner, &gone, "gone", stale[0], EV_READ);
    step(outer);
    CHECK(dup(stale[0]) >= 0);
    close(stale[0]);
    ev_io_stop(inner, &gone);
    write_text(stale[1], "x");
    for (int i = 0; i < 5; i++) step(outer);
    CHECK_JOURNAL("");
    write_text(fds[1], "x");
    start_timer(outer, &limit, "limit", 5., 0.);
    run_until_noted(outer);
    CHECK_JOURNAL("io");
    ev_timer_stop(outer, &limit);
    tear_down();
}
