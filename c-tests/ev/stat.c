/* ev_stat, with inotify and by polling. */
// test-backends: epoll
#include "support.h"

#include <fcntl.h>

static struct ev_loop *loop;

static char *path_of(const char *name) {
    static char paths[8][256];
    static unsigned next;
    char *path = paths[next++ % COUNT(paths)];
    snprintf(path, sizeof paths[0], "%s/%s", temp_dir(), name);
    return path;
}

static void append(const char *path) {
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    write_text(fd, "x");
    close(fd);
}

static void watch(ev_stat *w, const char *name, const char *path, double interval) {
    if (!loop) loop = ev_loop_new(EVFLAG_NOENV);
    (void)NAMED(w, name);
    ev_stat_set(w, path, interval);
    ev_stat_start(loop, w);
}

static void expect(const char *names) {
    run_until_noted(loop);
    CHECK_JOURNAL(names);
    CHECK_EQ(last_revents, EV_STAT);
}

static void follow_a_file(double interval) {
    ev_stat w;
    const char *path = path_of("file");
    watch(&w, "w", path, interval);
    CHECK_EQ(w.attr.st_nlink, 0);
    append(path);
    expect("w");
    CHECK_EQ(w.prev.st_nlink, 0);
    CHECK_EQ(w.attr.st_size, 1);
    append(path);
    expect("w");
    CHECK_EQ(w.prev.st_size, 1);
    CHECK_EQ(w.attr.st_size, 2);
    chmod(path, 0400);
    expect("w");
    CHECK_EQ(w.attr.st_mode & 0777, 0400);
    unlink(path);
    expect("w");
    CHECK_EQ(w.attr.st_nlink, 0);
    ev_stat_stop(loop, &w);
    CHECK_EQ(ev_run(loop, 0), 0);
    finish(loop);
}

TEST(inotify_follows_a_file_through_its_life) { follow_a_file(1000.); }

TEST(polling_follows_a_file_through_its_life) {
    loop = ev_loop_new(EVFLAG_NOINOTIFY | EVFLAG_NOENV);
    follow_a_file(0.01);
}

TEST(follows_the_name_when_a_new_file_replaces_the_old) {
    ev_stat w;
    const char *path = path_of("file"), *fresh = path_of("fresh");
    append(path);
    watch(&w, "w", path, 1000.);
    append(fresh);
    rename(fresh, path);
    expect("w");
    CHECK_NE(w.attr.st_ino, w.prev.st_ino);
    append(path);
    expect("w");
    CHECK_EQ(w.attr.st_size, 2);
    finish(loop);
}

TEST(waits_for_a_file_whose_directory_is_missing) {
    ev_stat w;
    watch(&w, "w", path_of("a/file"), 0.2);
    mkdir(path_of("a"), 0700);
    step(loop);
    CHECK_JOURNAL("");
    append(w.path);
    expect("w");
    finish(loop);
}

TEST(stopping_one_watcher_of_a_file_leaves_the_other) {
    DIFFERS("the reference removes the inotify watch that they share");
    ev_stat a, b;
    const char *path = path_of("file");
    append(path);
    watch(&a, "a", path, 1000.);
    watch(&b, "b", path, 1000.);
    ev_stat_stop(loop, &a);
    step(loop);
    append(path);
    expect("b");
    finish(loop);
}

TEST(a_change_that_the_program_has_read_itself_is_not_reported) {
    ev_stat w;
    const char *path = path_of("file");
    append(path);
    watch(&w, "w", path, 1000.);
    append(path);
    ev_stat_stat(loop, &w);
    CHECK_EQ(w.attr.st_size, 2);
    step(loop);
    step(loop);
    CHECK_JOURNAL("");
    finish(loop);
}

TEST(a_link_is_watched_and_not_its_target) {
    ev_stat w;
    CHECK_EQ(symlink("nowhere", path_of("link")), 0);
    watch(&w, "w", path_of("link"), 0.);
    CHECK(S_ISLNK(w.attr.st_mode));
    ev_unref(loop);
    CHECK_EQ(ev_run(loop, 0), 0);
    finish(loop);
}

TEST(goes_on_in_a_forked_child) {
    ev_stat w;
    const char *path = path_of("file");
    append(path);
    watch(&w, "w", path, 1000.);
    step(loop);
    pid_t child = fork();
    if (!child) {
        ev_loop_fork(loop);
        step(loop);
        append(path);
        expect("w");
        finish(loop);
        _exit(0);
    }
    check_child(child);
    expect("w");
    finish(loop);
}
