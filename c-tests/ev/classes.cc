// The classes of ev++.h.
// test-backends: epoll
#include "journal.h"

#include <ev++.h>
#include <sys/wait.h>
#include <type_traits>

template <class W> static void say(W &w, int) { jot_word(static_cast<const char *>(w.data)); }

template <class W> static void name(W &w, const char *text) { w.template set<say<W>>(const_cast<char *>(text)); }

static void run_until_noted(ev::loop_ref loop) {
    while (!journal[0]) loop.run(ev::ONCE);
}

template <class W, class C> static constexpr bool wraps() {
    return std::is_base_of<ev::base<C, W>, W>::value && std::is_convertible<W *, C *>::value &&
           sizeof(W) == sizeof(C) + alignof(C) && !std::is_copy_constructible<W>::value &&
           !std::is_copy_assignable<W>::value && std::is_nothrow_default_constructible<W>::value;
}

TEST(each_class_is_its_c_struct_and_a_loop) {
    CHECK((wraps<ev::io, ev_io>() && wraps<ev::timer, ev_timer>() && wraps<ev::periodic, ev_periodic>()));
    CHECK((wraps<ev::sig, ev_signal>() && wraps<ev::child, ev_child>() && wraps<ev::stat, ev_stat>()));
    CHECK((wraps<ev::idle, ev_idle>() && wraps<ev::prepare, ev_prepare>() && wraps<ev::check, ev_check>()));
    CHECK((wraps<ev::embed, ev_embed>() && wraps<ev::fork, ev_fork>() && wraps<ev::async, ev_async>()));
}

static void same(const char *what, int ours, int theirs) {
    if (ours != theirs) FAIL("ev::%s is %d", what, ours);
}

TEST(constants_and_free_functions_match_the_c_ones) {
#define SAME(short_name, c_name) same(#short_name, (int)ev::short_name, (int)c_name)
#define EVENT(name) SAME(name, EV_##name)
    EVENT(UNDEF), EVENT(NONE), EVENT(READ), EVENT(WRITE), EVENT(TIMEOUT), EVENT(TIMER), EVENT(PERIODIC);
    EVENT(SIGNAL), EVENT(CHILD), EVENT(STAT), EVENT(IDLE), EVENT(CHECK), EVENT(PREPARE), EVENT(FORK);
    EVENT(ASYNC), EVENT(EMBED), EVENT(ERROR);
    SAME(AUTO, EVFLAG_AUTO), SAME(NOENV, EVFLAG_NOENV), SAME(FORKCHECK, EVFLAG_FORKCHECK);
    SAME(SELECT, EVBACKEND_SELECT), SAME(POLL, EVBACKEND_POLL), SAME(EPOLL, EVBACKEND_EPOLL);
    SAME(KQUEUE, EVBACKEND_KQUEUE), SAME(DEVPOLL, EVBACKEND_DEVPOLL), SAME(PORT, EVBACKEND_PORT);
    SAME(NONBLOCK, EVRUN_NOWAIT), SAME(NOWAIT, EVRUN_NOWAIT), SAME(ONESHOT, EVRUN_ONCE), SAME(ONCE, EVRUN_ONCE);
    SAME(ONE, EVBREAK_ONE), SAME(ALL, EVBREAK_ALL);
    SAME(version_major(), 4), SAME(version_minor(), 33), SAME(supported_backends(), ev_supported_backends());
    SAME(recommended_backends(), ev_recommended_backends()), SAME(embeddable_backends(), ev_embeddable_backends());
    ev::tstamp before = ev_time();
    ev::delay(0.002);
    CHECK(ev_time() - before > 0.001);
}

static int allocations;

static void *count_allocation(void *block, long size) noexcept {
    allocations += size > 0;
    return size ? realloc(block, (size_t)size) : (free(block), nullptr);
}

TEST(a_dynamic_loop_is_made_by_the_allocator_or_throws) {
    ev::set_allocator(count_allocation);
    ev::set_syserr_cb(nullptr);
    unsetenv("LIBEV_FLAGS");
    CHECK_EQ(ev::dynamic_loop(ev::POLL).backend(), EVBACKEND_POLL);
    CHECK_GT(allocations, 0);
    try {
        ev::dynamic_loop none(ev::DEVPOLL);
        FAIL("nothing was thrown");
    } catch (const std::exception &error) {
        CHECK(dynamic_cast<const ev::bad_loop *>(&error) && strstr(error.what(), "LIBEV_FLAGS"));
    }
}

TEST(loops_compare_and_convert_as_their_pointers) {
    ev::default_loop first;
    ev::dynamic_loop second;
    struct ev_loop *raw = second;
    CHECK(first.is_default() && !second.is_default() && first == ev::get_default_loop() && first != second);
    const struct ev_loop *constant = second;
    CHECK(second == constant && first != constant && second.raw_loop == raw);
    CHECK(second.now() == ev_now(raw) && ev::now(second) == ev_now(raw));
    {
        ev::idle idle;
        CHECK(idle.loop == first);
        idle.set(raw);
        CHECK(idle.loop == second);
    }
    ev_loop_destroy(first);
}

struct listener {
    void with_arguments(ev::idle &w, int revents) { jot("method:%x ", revents), w.loop.break_loop(ev::ALL); }
    void plain() { jot("plain "); }
    void with_events(int revents) { jot("events:%x ", revents); }
    static void function(int revents) { jot("function:%x ", revents); }
    static void bare() { jot("bare "); }
};

struct functor {
    void operator()(ev::idle &w, int) { jot("functor:%u ", w.loop.depth()), w.loop.unloop(); }
    void operator()(int) { jot("functor "); }
};

TEST(a_callback_is_a_method_a_functor_or_a_function) {
    ev::dynamic_loop loop;
    ev::idle idle(loop);
    listener object;
    functor callable;
    idle.set();
    idle.start();
    idle.set<listener, &listener::with_arguments>(&object);
    loop.run();
    idle.set<listener, &listener::plain>(&object);
    loop.run(ev::NOWAIT);
    idle.set(&callable);
    loop.loop();
    CHECK(idle.data == &callable);
    name(idle, "function");
    loop.run(ev::ONCE);
    CHECK_JOURNAL("method:2000 plain functor:1  function");
    CHECK_EQ(loop.iteration(), 4);
}

TEST(once_takes_each_kind_of_callback) {
    ev::dynamic_loop loop;
    listener object;
    functor callable;
    loop.once<listener, &listener::with_events>(-1, 0, 0.001, &object);
    loop.once<listener, &listener::plain>(-1, 0, 0.002, &object);
    loop.once(-1, 0, 0.003, &callable);
    loop.once<listener::function>(-1, 0, 0.004);
    loop.once<listener::bare>(-1, 0, 0.005);
    loop.once(-1, 0, 0.006, [](int, void *arg) { jot("%s", static_cast<char *>(arg)); }, const_cast<char *>("c"));
    loop.run();
    CHECK_JOURNAL("events:100 plain functor function:100 bare c");
}

TEST(set_restarts_an_active_watcher_and_destruction_stops_it) {
    ev::dynamic_loop loop;
    int fds[2];
    socket_pair(fds);
    {
        ev::io io(loop);
        name(io, "io");
        io.set(fds[0], ev::READ);
        CHECK(!io.is_active());
        io.start(fds[1], ev::READ);
        loop.run(ev::NOWAIT);
        CHECK_JOURNAL("");
        io.set(ev::WRITE);
        CHECK(io.is_active() && io.fd == fds[1]);
        loop.run(ev::NOWAIT);
        CHECK_JOURNAL("io");
        loop.feed_fd_event(fds[1], ev::WRITE);
        CHECK(io.is_pending());
    }
    CHECK_EQ(ev_run(loop, EVRUN_NOWAIT), 0);
    CHECK_JOURNAL("");
}

TEST(timers_and_periodics_start_again) {
    ev::dynamic_loop loop;
    ev::timer timer(loop);
    ev::periodic periodic(loop);
    name(timer, "timer"), name(periodic, "periodic");
    timer.start(100.);
    CHECK(timer.remaining() > 99. && timer.repeat == 0.);
    timer.set(50., 0.001);
    CHECK(timer.is_active() && timer.remaining() > 49. && timer.remaining() < 51.);
    timer.again();
    loop.set_io_collect_interval(0.), loop.set_timeout_collect_interval(0.);
    run_until_noted(loop);
    CHECK_JOURNAL("timer");
    timer.stop();
    periodic.start(loop.now() + 100.);
    periodic.offset = 0., periodic.interval = 0.001;
    periodic.again();
    run_until_noted(loop);
    CHECK_JOURNAL("periodic");
    loop.unref();
    CHECK_EQ(ev_run(loop, EVRUN_NOWAIT), 0);
    loop.ref();
}

TEST(signals_and_children_are_heard) {
    ev::default_loop loop;
    {
        ev::sig sig;
        ev::child child;
        name(sig, "signal"), name(child, "child");
        sig.start(SIGUSR1);
        sig.set(SIGUSR2);
        raise(SIGUSR2);
        run_until_noted(loop);
        loop.feed_signal_event(SIGUSR2);
        loop.run(ev::NOWAIT);
        CHECK_JOURNAL("signal signal");
        pid_t pid = fork();
        if (!pid) execlp("false", "false", nullptr);
        child.start(pid);
        run_until_noted(loop);
        CHECK_JOURNAL("child");
        CHECK(child.rpid == pid && WEXITSTATUS(child.rstatus) == 1);
    }
    ev_loop_destroy(loop);
}

TEST(a_stat_watcher_reads_its_file) {
    ev::dynamic_loop loop;
    ev::stat file(loop);
    const char *path = temp_file("abc", 3);
    name(file, "stat");
    file.start(path, 10.);
    CHECK_EQ(file.attr.st_size, 3);
    CHECK_EQ(truncate(path, 1), 0);
    file.update();
    CHECK_EQ(file.attr.st_size, 1);
}

TEST(the_watchers_without_arguments_run_in_the_order_of_an_iteration) {
    ev::dynamic_loop loop;
    ev::fork forked(loop);
    ev::prepare prepare(loop);
    ev::check check(loop);
    ev::async async(loop);
    name(forked, "fork"), name(prepare, "prepare"), name(check, "check"), name(async, "async");
    forked.set(), prepare.set(), check.set();
    forked.start(), prepare.start(), check.start(), async.start();
    async.send();
    CHECK(async.async_pending());
    loop.post_fork();
    loop.run(ev::ONCE);
    CHECK_JOURNAL("fork prepare async check");
    CHECK(!async.async_pending());
}

TEST(a_stopped_watcher_can_be_fed) {
    ev::dynamic_loop loop;
    ev::check check(loop);
    name(check, "fed");
    check.feed_event(EV_CUSTOM);
    CHECK(check.is_pending() && !check.is_active());
    loop.run(ev::NOWAIT);
    CHECK_JOURNAL("fed");
#ifdef EVENTIDE_VERSION
    // In libev's header, this operator does not compile.
    check();
    CHECK_JOURNAL("fed");
#endif
}

static void sweep(ev::embed &w, int) { w.sweep(); }

TEST(a_loop_is_embedded) {
    ev::dynamic_loop outer, inner(ev::EPOLL);
    int fds[2];
    socket_pair(fds);
    ev::io io(inner);
    name(io, "inner");
    io.start(fds[0], ev::WRITE);
    {
        ev::embed embed(inner);
        embed.set<sweep>();
        embed.set_embed(inner);
        embed.start(outer);
        run_until_noted(outer);
        CHECK(embed.loop == outer && strncmp(journal, "inner", 5) == 0);
    }
#ifdef EVENTIDE_VERSION
    // libev's header takes the argument for the outer loop here too, and crashes for lack of an inner one.
    ev::embed embed(outer);
    embed.set<sweep>();
    embed.start(inner);
    CHECK(embed.is_active() && embed.loop == outer && embed.other == inner);
#endif
}
