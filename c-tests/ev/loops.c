/* Making and destroying loops, and the calls that need none. */
// test-backends: epoll
#include "support.h"

#include <math.h>
#include <time.h>

TEST(reports_version_4_33) {
    CHECK_EQ(ev_version_major(), 4);
    CHECK_EQ(ev_version_minor(), 33);
    CHECK_EQ(EV_VERSION_MAJOR * 100 + EV_VERSION_MINOR, 433);
}

TEST(reports_only_the_backends_that_exist) {
    unsigned three = EVBACKEND_EPOLL | EVBACKEND_POLL | EVBACKEND_SELECT;
    CHECK_EQ(ev_recommended_backends(), three);
    CHECK_EQ(ev_embeddable_backends() & three, EVBACKEND_EPOLL);
    DIFFERS("the reference also has io_uring");
    CHECK_EQ(ev_supported_backends(), three);
    CHECK_EQ(ev_embeddable_backends(), EVBACKEND_EPOLL);
}

static unsigned backend_for(unsigned flags) {
    struct ev_loop *loop = ev_loop_new(flags);
    if (!loop) return 0;
    unsigned backend = ev_backend(loop);
    finish(loop);
    return backend;
}

TEST(takes_the_best_of_the_backends_asked_for) {
    unsetenv("LIBEV_FLAGS");
    CHECK_EQ(backend_for(EVFLAG_AUTO), EVBACKEND_EPOLL);
    CHECK_EQ(backend_for(EVFLAG_FORKCHECK), EVBACKEND_EPOLL);
    CHECK_EQ(backend_for(EVBACKEND_SELECT), EVBACKEND_SELECT);
    CHECK_EQ(backend_for(EVBACKEND_SELECT | EVBACKEND_POLL), EVBACKEND_POLL);
    CHECK_EQ(backend_for(EVBACKEND_KQUEUE | EVBACKEND_SELECT), EVBACKEND_SELECT);
    CHECK_EQ(backend_for(EVBACKEND_KQUEUE), 0);
}

TEST(the_environment_replaces_the_flags_unless_refused) {
    setenv("LIBEV_FLAGS", "2", 1);
    CHECK_EQ(backend_for(EVBACKEND_EPOLL), EVBACKEND_POLL);
    CHECK_EQ(backend_for(EVFLAG_NOENV), EVBACKEND_EPOLL);
    setenv("LIBEV_FLAGS", " 1 ", 1);
    CHECK_EQ(backend_for(0), EVBACKEND_SELECT);
    setenv("LIBEV_FLAGS", "poll", 1);
    CHECK_EQ(backend_for(EVBACKEND_SELECT), EVBACKEND_EPOLL);
    setenv("LIBEV_FLAGS", "8", 1);
    CHECK(!ev_default_loop(0));
    CHECK(!EV_DEFAULT_UC);
}

/* The executable holds its own copy of ev_default_loop_ptr, which the library must write. */
TEST(the_program_sees_the_default_loop_pointer) {
    CHECK(!EV_DEFAULT_UC);
    struct ev_loop *loop = ev_default_loop(0), *other = new_loop();
    CHECK(loop);
    CHECK_EQ(EV_DEFAULT_UC, loop);
    CHECK_EQ(ev_default_loop(EVBACKEND_KQUEUE), loop);
    CHECK(ev_is_default_loop(loop));
    CHECK(!ev_is_default_loop(other));
    finish(other);
    CHECK_EQ(EV_DEFAULT_UC, loop);
    finish(loop);
    CHECK(!EV_DEFAULT_UC);
    ev_loop_destroy(EV_DEFAULT_UC);
}

TEST(destroying_closes_every_descriptor_and_leaves_watchers_as_they_are) {
    int before = open_descriptors();
    struct ev_loop *loop = new_loop();
    ev_async async;
    ev_periodic periodic;
    ev_stat file;
    ev_timer timer;
    ev_async_start(loop, NAMED(&async, "async"));
    ev_periodic_init(&periodic, NULL, 0., 3600., 0);
    ev_periodic_start(loop, &periodic);
    ev_stat_init(&file, NULL, temp_dir(), 0.);
    ev_stat_start(loop, &file);
    start_timer(loop, &timer, "timer", 100., 0.);
    step(loop);
    finish(loop);
    CHECK_EQ(open_descriptors(), before);
    CHECK(ev_is_active(&timer));
}

TEST(cleanup_watchers_run_at_destruction_and_hold_no_reference) {
    struct ev_loop *loop = new_loop();
    ev_cleanup a, b, stopped;
    ev_cleanup_start(loop, NAMED(&a, "a"));
    ev_cleanup_start(loop, NAMED(&b, "b"));
    ev_cleanup_start(loop, NAMED(&stopped, "stopped"));
    ev_cleanup_stop(loop, &stopped);
    CHECK_EQ(ev_run(loop, 0), 0);
    CHECK_JOURNAL("");
    finish(loop);
    CHECK_JOURNAL("b a");
    CHECK_EQ(last_revents, EV_CLEANUP);
}

TEST(keeps_user_data) {
    struct ev_loop *loop = new_loop();
    CHECK(!ev_userdata(loop));
    ev_set_userdata(loop, journal);
    CHECK_EQ(ev_userdata(loop), journal);
    finish(loop);
}

TEST(loop_time_stands_until_it_is_updated) {
    struct ev_loop *loop = new_loop();
    double then = ev_now(loop), started = now_ms();
    CHECK(fabs(ev_time() - (double)time(NULL)) < 5);
    ev_sleep(-1.);
    ev_sleep(0.02);
    CHECK(now_ms() - started >= 20);
    CHECK(ev_now(loop) == then);
    ev_now_update(loop);
    CHECK(ev_now(loop) >= then + 0.015);
    finish(loop);
}

TEST(asking_for_io_uring_alone_gives_a_loop) {
    struct ev_loop *loop = ev_loop_new(EVBACKEND_IOURING | EVFLAG_NOENV);
    if (!loop && !on_eventide()) SKIP("this kernel has no io_uring");
    CHECK(loop);
    finish(loop);
}
