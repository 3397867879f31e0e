/* ev_io. */
#include "support.h"

#include <fcntl.h>
#include <sys/resource.h>

TEST(reports_readiness_for_as_long_as_it_lasts) {
    struct ev_loop *loop = new_loop();
    int fds[2];
    char byte;
    ev_io w;
    socket_pair(fds);
    watch_fd(loop, &w, "r", fds[0], EV_READ);
    CHECK_EQ(w.events, EV_READ);
    step(loop);
    CHECK_JOURNAL("");
    write_text(fds[1], "x");
    step(loop);
    step(loop);
    CHECK_JOURNAL("r r");
    CHECK_EQ(last_revents, EV_READ);
    read_all(fds[0], &byte, 1);
    step(loop);
    CHECK_JOURNAL("");
    finish(loop);
}

TEST(watchers_of_one_descriptor_each_get_their_own_events) {
    struct ev_loop *loop = new_loop();
    int fds[2];
    ev_io r, w, both, none;
    socket_pair(fds);
    watch_fd(loop, &r, "r", fds[0], EV_READ);
    watch_fd(loop, &w, "w", fds[0], EV_WRITE);
    watch_fd(loop, &none, "none", fds[0], 0);
    watch_fd(loop, &both, "both", fds[0], EV_READ | EV_WRITE);
    step(loop);
    CHECK_JOURNAL("w both");
    CHECK_EQ(last_revents, EV_WRITE);
    write_text(fds[1], "x");
    ev_io_stop(loop, &w);
    step(loop);
    CHECK_JOURNAL("r both");
    CHECK_EQ(last_revents, EV_READ | EV_WRITE);
    finish(loop);
}

TEST(descriptors_ready_together_run_from_the_last) {
    struct ev_loop *loop = new_loop();
    static const char *names[] = {"0", "1", "2"};
    int fds[3][2];
    ev_io w[3];
    for (int i = 0; i < 3; i++) {
        readable_pair(fds[i]);
        watch_fd(loop, &w[i], names[i], fds[i][0], EV_READ);
    }
    step(loop);
    CHECK_JOURNAL(on_backend("select") ? "0 1 2" : "2 1 0");
    finish(loop);
}

TEST(a_hang_up_wakes_readers_and_writers) {
    struct ev_loop *loop = new_loop();
    int fds[2], more[2];
    ev_io r, w;
    CHECK_EQ(pipe(fds), 0);
    CHECK_EQ(pipe2(more, O_NONBLOCK), 0);
    while (write(more[1], journal, 1024) > 0) continue;
    watch_fd(loop, &r, "r", fds[0], EV_READ);
    watch_fd(loop, &w, "w", more[1], EV_WRITE);
    close(fds[1]);
    step(loop);
    CHECK_JOURNAL("r");
    CHECK_EQ(last_revents, EV_READ);
    ev_io_stop(loop, &r);
    close(more[0]);
    step(loop);
    CHECK_JOURNAL("w");
    CHECK_EQ(last_revents, EV_WRITE);
    finish(loop);
}

static void check_sleeps(struct ev_loop *loop) {
    ev_timer timer;
    unsigned before = ev_iteration(loop);
    ev_now_update(loop);
    start_timer(loop, &timer, "timer", 0.03, 0.);
    run_until_noted(loop);
    CHECK_JOURNAL("timer");
    CHECK_LT(ev_iteration(loop) - before, 10);
}

TEST(a_regular_file_is_always_ready) {
    struct ev_loop *loop = new_loop();
    ev_io w;
    watch_fd(loop, &w, "file", open(temp_file("", 0), O_RDWR), EV_READ | EV_WRITE);
    ev_run(loop, EVRUN_ONCE);
    ev_run(loop, EVRUN_ONCE);
    CHECK_JOURNAL("file file");
    CHECK_EQ(last_revents, EV_READ | EV_WRITE);
    ev_io_stop(loop, &w);
    check_sleeps(loop);
    finish(loop);
}

TEST(the_number_of_a_file_can_become_a_quiet_socket) {
    struct ev_loop *loop = new_loop();
    int fds[2], fd = open(temp_file("", 0), O_RDONLY);
    ev_io w;
    socket_pair(fds);
    watch_fd(loop, &w, "file", fd, EV_READ);
    step(loop);
    CHECK_JOURNAL("file");
    ev_io_stop(loop, &w);
    dup2(fds[0], fd);
    watch_fd(loop, &w, "socket", fd, EV_READ);
    check_sleeps(loop);
    finish(loop);
}

TEST(a_stopped_watcher_of_a_ready_descriptor_lets_the_loop_sleep) {
    struct ev_loop *loop = new_loop();
    int fds[2];
    ev_io w;
    readable_pair(fds);
    watch_fd(loop, &w, "w", fds[0], EV_READ | EV_WRITE);
    step(loop);
    CHECK_JOURNAL("w");
    ev_io_stop(loop, &w);
    check_sleeps(loop);
    ev_io_modify(&w, EV_WRITE);
    ev_io_start(loop, &w);
    step(loop);
    CHECK_JOURNAL("w");
    CHECK_EQ(last_revents, EV_WRITE);
    finish(loop);
}

TEST(setting_a_watcher_again_follows_the_number_to_a_new_file) {
    for (int pause = 0; pause < 2; pause++) {
        struct ev_loop *loop = new_loop();
        int old[2], fresh[2];
        ev_io w;
        socket_pair(old);
        readable_pair(fresh);
        watch_fd(loop, &w, "old", old[0], EV_READ);
        step(loop);
        ev_io_stop(loop, &w);
        if (pause) step(loop);
        dup2(fresh[0], old[0]);
        watch_fd(loop, &w, "fresh", old[0], EV_READ);
        step(loop);
        CHECK_JOURNAL("fresh");
        finish(loop);
    }
}

TEST(a_watcher_from_another_loop_works_on_a_number_that_this_one_has_used) {
    struct ev_loop *first = new_loop(), *second = new_loop();
    int old[2], fresh[2];
    ev_io before, moved;
    socket_pair(old);
    readable_pair(fresh);
    watch_fd(second, &before, "before", old[0], EV_READ);
    step(second);
    ev_io_stop(second, &before);
    dup2(fresh[0], old[0]);
    step(second);
    watch_fd(first, &moved, "moved", old[0], EV_READ);
    ev_io_stop(first, &moved);
    ev_io_start(second, &moved);
    step(second);
    CHECK_JOURNAL("moved");
    finish(first);
    finish(second);
}

TEST(a_closed_descriptor_whose_duplicate_lives_does_not_wake_the_next_owner) {
    struct ev_loop *loop = new_loop();
    int old[2], fresh[2];
    ev_io w;
    socket_pair(old);
    socket_pair(fresh);
    watch_fd(loop, &w, "old", old[0], EV_READ);
    step(loop);
    CHECK(dup(old[0]) >= 0);
    dup2(fresh[0], old[0]);
    ev_io_stop(loop, &w);
    watch_fd(loop, &w, "fresh", old[0], EV_READ);
    write_text(old[1], "x");
    check_sleeps(loop);
    write_text(fresh[1], "x");
    run_until_noted(loop);
    CHECK_JOURNAL("fresh");
    finish(loop);
}

TEST(a_closed_descriptor_whose_duplicate_lives_lets_the_loop_sleep) {
    struct ev_loop *loop = new_loop();
    int fds[2];
    ev_io w;
    socket_pair(fds);
    watch_fd(loop, &w, "w", fds[0], EV_READ);
    step(loop);
    CHECK(dup(fds[0]) >= 0);
    close(fds[0]);
    ev_io_stop(loop, &w);
    write_text(fds[1], "x");
    check_sleeps(loop);
    finish(loop);
}

TEST(a_descriptor_that_is_not_open_stops_its_watcher_with_an_error) {
    if (!on_backend("select")) DIFFERS("the reference aborts, against its manual");
    struct ev_loop *loop = new_loop();
    int fds[2], closed;
    ev_io bad, good;
    readable_pair(fds);
    close(closed = dup(fds[0]));
    watch_fd(loop, &bad, "bad", closed, EV_READ);
    ev_run(loop, 0);
    CHECK_JOURNAL("bad");
    CHECK_EQ(last_revents, EV_ERROR | EV_READ | EV_WRITE);
    CHECK(!ev_is_active(&bad));
    watch_fd(loop, &good, "good", fds[0], EV_READ);
    step(loop);
    CHECK_JOURNAL("good");
    finish(loop);
}

TEST(a_number_far_past_any_descriptor_is_an_error) {
    DIFFERS("the reference grows its table to that number");
    struct ev_loop *loop = new_loop();
    ev_io bad;
    watch_fd(loop, &bad, "bad", 2000000000, EV_READ);
    ev_run(loop, 0);
    CHECK_JOURNAL("bad");
    CHECK_EQ(last_revents, EV_ERROR | EV_READ | EV_WRITE);
    finish(loop);
}

TEST(a_fed_descriptor_event_reaches_the_watchers_that_want_it) {
    struct ev_loop *loop = new_loop();
    int fds[2];
    ev_io r, w;
    socket_pair(fds);
    watch_fd(loop, &r, "r", fds[0], EV_READ);
    watch_fd(loop, &w, "w", fds[0], EV_WRITE);
    ev_feed_fd_event(loop, fds[0], EV_READ);
    ev_feed_fd_event(loop, -1, EV_READ);
    ev_feed_fd_event(loop, 100000, EV_READ);
    ev_invoke_pending(loop);
    CHECK_JOURNAL("r");
    finish(loop);
}

TEST(watches_a_descriptor_past_1024) {
    if (on_backend("select") && under_tool("qemu")) SKIP("qemu-user aborts on such a set");
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    struct ev_loop *loop = new_loop();
    int fds[2];
    ev_io w;
    readable_pair(fds);
    if (dup2(fds[0], 1500) < 0) {
        finish(loop);
        SKIP("the descriptor limit is too low");
    }
    watch_fd(loop, &w, "w", 1500, EV_READ);
    step(loop);
    CHECK_JOURNAL("w");
    finish(loop);
}
