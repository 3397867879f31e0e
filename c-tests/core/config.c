/* Choosing a backend; the log, fatal and memory hooks; debug mode. */
// test-backends: epoll
#include "allocations.h"
#include "core.h"

#include <fcntl.h>
#include <sys/wait.h>

/* The method that a base gets, or null if none fits. */
static const char *method_for(const char *avoided, int features, int flags) {
    struct event_config *config = event_config_new();
    if (avoided)
        CHECK_EQ(event_config_avoid_method(config, avoided), 0);
    CHECK_EQ(event_config_require_features(config, features), 0);
    CHECK_EQ(event_config_set_flag(config, flags), 0);
    CHECK_EQ(event_config_set_num_cpus_hint(config, 4), 0);
    struct event_base *made = event_base_new_with_config(config);
    const char *method = made ? event_base_get_method(made) : NULL;
    event_config_free(config);
    if (made)
        event_base_free(made);
    return method;
}

TEST(the_methods_are_epoll_poll_and_select) {
    const char **methods = event_get_supported_methods();
    CHECK_STR(methods[0], "epoll");
    CHECK_STR(methods[1], "poll");
    CHECK_STR(methods[2], "select");
    CHECK_STR(methods[3], NULL);
}

TEST(the_config_chooses_the_method) {
    event_set_log_callback(keep_log);
    CHECK_STR(method_for(NULL, 0, 0), "epoll");
    CHECK_STR(method_for("kqueue", EV_FEATURE_O1 | EV_FEATURE_ET, EVENT_BASE_FLAG_NOLOCK), "epoll");
    CHECK_STR(method_for("epoll", 0, 0), "poll");
    CHECK_STR(method_for(NULL, EV_FEATURE_FDS, 0), "poll");
    CHECK_STR(method_for("poll", EV_FEATURE_FDS, 0), "select");
    CHECK_STR(method_for(NULL, 0, EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST), "epoll (with changelist)");
    CHECK_EQ(log_count, 0);
    CHECK_STR(method_for("epoll", EV_FEATURE_ET, 0), NULL);
    CHECK_EQ(log_count, 1);
}

TEST(the_environment_chooses_the_method_unless_it_is_ignored) {
    event_set_log_callback(keep_log);
    setenv("EVENT_EPOLL_USE_CHANGELIST", "1", 1);
    CHECK_STR(method_for(NULL, 0, 0), "epoll (with changelist)");
    setenv("EVENT_NOEPOLL", "", 1);
    CHECK_STR(method_for(NULL, 0, 0), "poll");
    setenv("EVENT_NOPOLL", "0", 1);
    CHECK_STR(method_for(NULL, 0, 0), "select");
    setenv("EVENT_NOSELECT", "1", 1);
    CHECK_STR(method_for(NULL, 0, 0), NULL);
    CHECK_STR(method_for(NULL, 0, EVENT_BASE_FLAG_IGNORE_ENV), "epoll");
}

TEST(the_environment_can_ask_for_the_method_to_be_logged) {
    event_set_log_callback(keep_log);
    setenv("EVENT_SHOW_METHOD", "1", 1);
    start();
    CHECK_STR(last_log, "libevent using: epoll");
    CHECK_EQ(last_severity, EVENT_LOG_MSG);
}

TEST(three_backends_with_their_own_features_serve_one_process) {
    static const int features[] = {EV_FEATURE_ET | EV_FEATURE_O1 | EV_FEATURE_EARLY_CLOSE,
                                   EV_FEATURE_FDS | EV_FEATURE_EARLY_CLOSE, EV_FEATURE_FDS};
    struct event_base *bases[3];
    struct event_config *config = event_config_new();
    int fd = readable_socket();
    for (int i = 0; i < 3; i++) {
        bases[i] = event_base_new_with_config(config);
        const char *method = event_base_get_method(bases[i]);
        CHECK_EQ(event_base_get_features(bases[i]), features[i]);
        CHECK_EQ(event_base_once(bases[i], fd, EV_READ, note, (void *)method, NULL), 0);
        event_config_avoid_method(config, method);
    }
    event_config_free(config);
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(event_base_dispatch(bases[i]), 1);
        event_base_free(bases[i]);
    }
    CHECK_JOURNAL("epoll:R poll:R select:R");
}

TEST(a_null_config_is_the_default_and_cannot_be_changed) {
    base = event_base_new_with_config(NULL);
    CHECK_STR(event_base_get_method(base), "epoll");
    free_base();
    CHECK_EQ(event_config_set_flag(NULL, 0), -1);
    CHECK_EQ(event_config_require_features(NULL, 0), -1);
    CHECK_EQ(event_config_set_num_cpus_hint(NULL, 1), -1);
}

TEST(the_descriptors_of_a_base_close_on_exec) {
    int first = dup(0), seen = 0;
    close(first);
    start_with_flags(EVENT_BASE_FLAG_PRECISE_TIMER);
    added(named("a", SIGUSR1, EV_SIGNAL), NULL);
    for (int fd = first, flags; (flags = fcntl(fd, F_GETFD)) >= 0; fd++, seen++)
        CHECK(flags & FD_CLOEXEC);
    CHECK_GE(seen, 2);
}

static void provoke_a_warning(void) {
    struct event ev = {0};
    CHECK_EQ(event_add(&ev, NULL), -1);
}

TEST(warnings_go_to_the_hook_or_else_to_standard_error) {
    char text[256] = "";
    int fds[2], saved = dup(STDERR_FILENO);
    socket_pair(fds);
    dup2(fds[0], STDERR_FILENO);
    event_set_log_callback(keep_log);
    provoke_a_warning();
    event_set_log_callback(NULL);
    provoke_a_warning();
    dup2(saved, STDERR_FILENO);
    CHECK_GT(read(fds[1], text, sizeof text - 1), 0);
    CHECK_EQ(log_count, 1);
    CHECK_EQ(last_severity, EVENT_LOG_WARN);
    CHECK_MEM(text, "[warn] ", 7);
    CHECK_CONTAINS(text, last_log);
    CHECK_STR(strchr(text, '\n'), "\n");
}

TEST(all_memory_comes_from_the_hooks_and_goes_back) {
    track_allocations();
    event_enable_debug_mode();
    CHECK(event_get_supported_methods());
    start();
    long before = live_blocks();
    struct event *ev = added(evtimer_new(base, note, "a"), MS(1));
    CHECK_GT(live_blocks(), before);
    run_until_empty();
    event_free(ev);
    free_base();
    libevent_global_shutdown();
    /* The reference keeps its list of methods. */
    CHECK_EQ(live_blocks(), on_eventide() ? 0 : 1);
}

static void *first_blocks[64];
static size_t block_count;

static void *remembering_malloc(size_t size) {
    CHECK_LT(block_count, COUNT(first_blocks));
    return first_blocks[block_count++] = malloc(size);
}

TEST(a_base_is_the_very_block_that_the_allocator_returned) {
    event_set_mem_functions(remembering_malloc, realloc, free);
    start();
    bool found = false;
    for (size_t i = 0; i < block_count; i++)
        found |= first_blocks[i] == base;
    CHECK(found);
}

enum { FATAL = 42 };

static void exit_as_fatal(UNUSED int code) {
    CHECK_EQ(last_severity, EVENT_LOG_ERR);
    _exit(FATAL);
}

static void check_fatal(void (*misuse)(void)) {
    event_set_log_callback(keep_log);
    event_set_fatal_callback(exit_as_fatal);
    int status = run_in_child(misuse);
    CHECK(WIFEXITED(status));
    CHECK_EQ(WEXITSTATUS(status), FATAL);
}

static void start_debugging(void) {
    event_enable_debug_mode();
    start();
}

static void assign_a_pending_event(void) {
    start_debugging();
    evtimer_assign(added(timer("a"), MS(HOUR)), base, note, "a");
}

static void add_a_copy(void) {
    start_debugging();
    struct event copy = *timer("a");
    event_add(&copy, MS(1));
}

static void add_an_unassigned_event(void) {
    start_debugging();
    struct event *ev = timer("a");
    event_debug_unassign(ev);
    event_add(ev, MS(1));
}

static void debug_too_late(void) {
    start();
    event_enable_debug_mode();
}

static void debug_twice(void) {
    event_enable_debug_mode();
    event_enable_debug_mode();
}

TEST(debug_mode_makes_misuse_fatal) {
    check_fatal(assign_a_pending_event);
    check_fatal(add_a_copy);
    check_fatal(add_an_unassigned_event);
    check_fatal(debug_too_late);
    check_fatal(debug_twice);
}

TEST(a_fatal_misuse_with_no_hook_aborts) {
    event_set_log_callback(keep_log);
    int status = run_in_child(assign_a_pending_event);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

TEST(debug_mode_accepts_reuse_of_an_event_that_has_fired_or_was_deleted) {
    start_debugging();
    struct event *ev = added(timer("a"), MS(1));
    run_until_empty();
    evtimer_assign(ev, base, note, "b");
    event_del(added(ev, MS(1)));
    evtimer_assign(ev, base, note, "c");
    event_base_once(base, -1, EV_TIMEOUT, note, "once", NULL);
    activated(ev);
    run_until_empty();
    event_debug_unassign(ev);
    CHECK(!event_initialized(&(struct event){0}));
    CHECK_JOURNAL("a:T once:T c:");
}

TEST(debug_mode_refuses_edge_and_level_events_on_one_descriptor) {
    event_set_log_callback(keep_log);
    start_debugging();
    int fd = quiet_socket();
    added(named("level", fd, EV_READ), NULL);
    CHECK_EQ(event_add(named("edge", fd, EV_READ | EV_ET), NULL), -1);
    CHECK_EQ(log_count, 1);
}
