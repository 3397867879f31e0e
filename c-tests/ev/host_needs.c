// test-skip: valgrind
/* A loop on a host that lacks the newer system calls. */
#include "sandbox.h"
#include "support.h"

TEST(signals_asyncs_and_files_need_no_newer_system_calls) {
    const unsigned calls[] = {SYS_eventfd2, SYS_timerfd_create, SYS_dup3, SYS_signalfd4, SYS_inotify_init1,
#ifdef SYS_epoll_create
                              SYS_epoll_create1
#endif
    };
    for (size_t i = 0; i < COUNT(calls); i++)
        take_away(calls[i]);
    struct ev_loop *loop = new_loop();
    ev_signal caught;
    ev_async woken;
    ev_stat file;
    const char *path = temp_file("", 0);
    ev_signal_set(NAMED(&caught, "signal"), SIGUSR1);
    ev_stat_set(NAMED(&file, "file"), path, 0.1);
    ev_signal_start(loop, &caught);
    ev_async_start(loop, NAMED(&woken, "async"));
    ev_stat_start(loop, &file);
    ev_loop_fork(loop);
    ev_run(loop, EVRUN_NOWAIT);
    raise(SIGUSR1);
    while (!journal[0])
        ev_run(loop, EVRUN_ONCE);
    CHECK_JOURNAL("signal");
    ev_async_send(loop, &woken);
    while (!journal[0])
        ev_run(loop, EVRUN_ONCE);
    CHECK_JOURNAL("async");
    CHECK_EQ(truncate(path, 5), 0);
    while (!journal[0])
        ev_run(loop, EVRUN_ONCE);
    CHECK_JOURNAL("file");
    ev_signal_stop(loop, &caught);
    ev_stat_stop(loop, &file);
    ev_loop_destroy(loop);
}
