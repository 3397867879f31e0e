/* A running loop whose wall clock libfaketime sets forward and back. */
// test-backends: epoll
// test-skip: valgrind
#include "support.h"

#include <glob.h>

/* Starts this program again for the one case, with libfaketime loaded. */
static bool restarted_under_faketime(const char *name) {
    if (getenv("FAKETIME")) return false;
    if (under_tool("qemu")) SKIP("an emulated program cannot start itself again");
    if (under_tool("i686") || under_tool("musl") || under_tool("old-glibc"))
        SKIP("this machine's libfaketime is for another C library");
    if (under_tool("asan")) SKIP("libfaketime and the sanitizer crash while setting each other up");
    glob_t found;
    CHECK_EQ(glob("/usr/lib/*/faketime/libfaketime.so.1", 0, NULL, &found), 0);
    pid_t child = fork();
    if (!child) {
        char preload[1024];
        const char *before = getenv("LD_PRELOAD");
        snprintf(preload, sizeof preload, "%s %s", before ? before : "", found.gl_pathv[0]);
        setenv("LD_PRELOAD", preload, 1);
        setenv("FAKETIME", "+0", 1);
        setenv("FAKETIME_NO_CACHE", "1", 1);
        setenv("FAKETIME_DONT_FAKE_MONOTONIC", "1", 1);
        execl("/proc/self/exe", "clock_jumps", "--no-fork", name, (char *)NULL);
        FAIL("exec failed");
    }
    globfree(&found);
    check_child(child);
    return true;
}

static void jump(UNUSED struct ev_loop *loop, ev_timer *w, UNUSED int revents) {
    setenv("FAKETIME", w->data, 1);
}

/* Runs a loop through the jump, until `periodic` has fired. Gives how far the loop's time moved. */
static double run_through(const char *by, double offset_from_now, double interval) {
    struct ev_loop *loop = new_loop();
    ev_timer jumper, far, heartbeat;
    ev_periodic periodic;
    double started = ev_now(loop);
    ev_timer_init(&jumper, jump, 0., 0.);
    jumper.data = (void *)by;
    ev_timer_start(loop, &jumper);
    start_timer(loop, &far, "far", 600., 0.);
    ev_timer_init(&heartbeat, jump, 0.05, 0.05);
    heartbeat.data = (void *)by;
    ev_timer_start(loop, &heartbeat);
    (void)NAMED(&periodic, "periodic");
    ev_periodic_set(&periodic, started + offset_from_now, interval, 0);
    ev_periodic_start(loop, &periodic);
    do {
        journal[0] = 0;
        run_until_noted(loop);
        CHECK_STR(journal, "periodic");
    } while (interval && ev_now(loop) - started > -1000 && ev_now(loop) - started < 1000);
    double moved = ev_now(loop) - started;
    if (interval) CHECK(ev_periodic_at(&periodic) - ev_now(loop) <= interval + 1e-3);
    finish(loop);
    return moved;
}

TEST(an_absolute_time_comes_with_the_jump) {
    if (restarted_under_faketime("an_absolute_time_comes_with_the_jump")) return;
    CHECK(run_through("+2h", 3600., 0.) >= 7200.);
}

TEST(an_interval_goes_on_after_a_jump_back) {
    if (restarted_under_faketime("an_interval_goes_on_after_a_jump_back")) return;
    CHECK(run_through("-2h", 0., 0.1) < -7000.);
}

TEST(an_interval_goes_on_after_a_jump_forward) {
    if (restarted_under_faketime("an_interval_goes_on_after_a_jump_forward")) return;
    CHECK(run_through("+2h", 0., 0.1) >= 7200.);
}
