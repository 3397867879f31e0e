/* A write watcher on a descriptor that is being read is tried before it is registered. */
// test-backends: epoll
#include "faults.h"
#include "support.h"

static struct ev_loop *loop;
static ev_io reader, writer;
static int fds[2];

static void set_up(void) {
    loop = new_loop();
    socket_pair(fds);
    watch_fd(loop, &reader, "read", fds[0], EV_READ);
    watch_fd(loop, &writer, "write", fds[0], EV_WRITE);
    ev_io_stop(loop, &writer);
    step(loop);
}

static void fill(int fd) {
    static char block[1 << 16];
    while (write(fd, block, sizeof block) > 0) {
    }
}

static bool wrote_in_one_iteration(int how) {
    journal[0] = 0;
    ev_run(loop, how);
    return strstr(journal, "write");
}

TEST(a_short_lived_write_watcher_changes_no_registration) {
    set_up();
    long before = calls_made("epoll_ctl");
    for (int i = 0; i < 10; i++) {
        ev_io_start(loop, &writer);
        CHECK(wrote_in_one_iteration(EVRUN_ONCE));
        ev_io_stop(loop, &writer);
        CHECK(!wrote_in_one_iteration(EVRUN_NOWAIT));
    }
    CHECK_EQ(calls_made("epoll_ctl") - before, on_eventide() ? 0 : 20);
    finish(loop);
}

TEST(a_write_watcher_that_stays_is_called_in_every_iteration) {
    set_up();
    ev_io_start(loop, &writer);
    for (int i = 0; i < 5; i++)
        CHECK(wrote_in_one_iteration(EVRUN_ONCE));
    fill(fds[0]);
    CHECK(!wrote_in_one_iteration(EVRUN_NOWAIT));
    finish(loop);
}

TEST(a_write_watcher_on_a_full_socket_waits_for_room) {
    static char block[1 << 16];
    set_up();
    fill(fds[0]);
    ev_io_start(loop, &writer);
    CHECK(!wrote_in_one_iteration(EVRUN_NOWAIT));
    while (read(fds[1], block, sizeof block) > 0) {
    }
    CHECK(wrote_in_one_iteration(EVRUN_ONCE));
    finish(loop);
}

TEST(a_write_watcher_works_where_poll_is_refused) {
    set_up();
    fail_calls("poll", EPERM, 1000);
    for (int i = 0; i < 3; i++) {
        ev_io_start(loop, &writer);
        CHECK(wrote_in_one_iteration(EVRUN_ONCE));
        ev_io_stop(loop, &writer);
        step(loop);
    }
    CHECK_LE(calls_made("poll"), 1);
    finish(loop);
}

TEST(a_write_watcher_of_an_embedded_loop_wakes_the_outer_one) {
    ev_embed embed;
    set_up();
    struct ev_loop *outer = new_loop();
    ev_embed_init(&embed, NULL, loop);
    ev_embed_start(outer, &embed);
    ev_io_start(loop, &writer);
    run_until_noted(outer);
    CHECK_CONTAINS(journal, "write");
    ev_embed_stop(outer, &embed);
    finish(outer);
    finish(loop);
}
