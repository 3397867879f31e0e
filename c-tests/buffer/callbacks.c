// Callbacks that hear of changes, at once or from the loop.
#include "buffers.h"
#include "journal.h"

#include <setjmp.h>

static void note(struct evbuffer *buffer UNUSED, const struct evbuffer_cb_info *info, void *name) {
    jot("%s%zu+%zu-%zu ", (char *)name, info->orig_size, info->n_added, info->n_deleted);
}

TEST(callbacks_run_newest_first_and_only_for_a_change) {
    struct evbuffer *buffer = buffer_of("abc");
    CHECK(evbuffer_add_cb(buffer, note, "a"));
    CHECK(evbuffer_add_cb(buffer, note, "b"));
    evbuffer_add(buffer, "de", 2);
    CHECK_JOURNAL("b3+2-0 a3+2-0 ");
    evbuffer_add(buffer, "", 0);
    evbuffer_expand(buffer, 5000);
    evbuffer_pullup(buffer, -1);
    evbuffer_drain(buffer, 0);
    CHECK_JOURNAL("");
    evbuffer_drain(buffer, 99);
    CHECK_JOURNAL("b5+0-5 a5+0-5 ");
    evbuffer_add(buffer, "x", 1);
    journal[0] = 0;
    evbuffer_free(buffer);
    CHECK_JOURNAL("");
}

TEST(a_callback_can_be_disabled_and_removed) {
    struct evbuffer *buffer = evbuffer_new();
    static char name[] = "a";
    struct evbuffer_cb_entry *entry = evbuffer_add_cb(buffer, note, "b");
    evbuffer_add_cb(buffer, note, name);
    CHECK_EQ(evbuffer_cb_clear_flags(buffer, entry, EVBUFFER_CB_ENABLED), 0);
    evbuffer_add(buffer, "x", 1);
    CHECK_EQ(evbuffer_cb_set_flags(buffer, entry, EVBUFFER_CB_ENABLED), 0);
    CHECK_EQ(evbuffer_remove_cb(buffer, note, NULL), -1);
    CHECK_EQ(evbuffer_remove_cb(buffer, note, name), 0);
    evbuffer_add(buffer, "x", 1);
    CHECK_EQ(evbuffer_remove_cb_entry(buffer, entry), 0);
    evbuffer_add(buffer, "x", 1);
    CHECK_JOURNAL("a0+1-0 b1+1-0 ");
    evbuffer_free(buffer);
}

TEST(each_part_of_an_iovec_is_a_change_and_so_are_a_line_and_its_ending) {
    struct evbuffer *buffer = evbuffer_new();
    struct evbuffer_iovec parts[] = {{"ab", 2}, {"c\nd", 3}};
    evbuffer_add_cb(buffer, note, "a");
    evbuffer_add_iovec(buffer, parts, 2);
    free(evbuffer_readline(buffer));
    CHECK_JOURNAL("a0+2-0 a2+3-0 a5+0-3 a2+0-1 ");
    evbuffer_free(buffer);
}

static void note_lengths(struct evbuffer *buffer UNUSED, size_t before, size_t after, void *arg UNUSED) {
    jot("%zu>%zu ", before, after);
}

TEST(the_old_setter_replaces_every_callback) {
    struct evbuffer *buffer = buffer_of("ab");
    evbuffer_add_cb(buffer, note, "a");
    CHECK_EQ(evbuffer_setcb(buffer, note_lengths, NULL), 0);
    evbuffer_add(buffer, "c", 1);
    CHECK_EQ(evbuffer_setcb(buffer, NULL, NULL), 0);
    evbuffer_add(buffer, "d", 1);
    CHECK_JOURNAL("2>3 ");
    evbuffer_free(buffer);
}

static void replace_self(struct evbuffer *buffer, const struct evbuffer_cb_info *info UNUSED, void *arg) {
    CHECK_EQ(evbuffer_remove_cb(buffer, replace_self, arg), 0);
    evbuffer_add_cb(buffer, note, "new");
    evbuffer_drain(buffer, 1);
}

TEST(a_callback_can_remove_itself_add_another_and_change_the_buffer) {
    struct evbuffer *buffer = evbuffer_new();
    evbuffer_add_cb(buffer, note, "old");
    evbuffer_add_cb(buffer, replace_self, NULL);
    evbuffer_add(buffer, "abc", 3);
    CHECK_JOURNAL("new3+0-1 old3+0-1 old0+3-0 ");
    evbuffer_free(buffer);
}

TEST(a_null_callback_removes_them_all) {
    DIFFERS("as the header says; the reference would call the null pointer");
    struct evbuffer *buffer = evbuffer_new();
    evbuffer_add_cb(buffer, note, "a");
    evbuffer_add_cb(buffer, NULL, NULL);
    evbuffer_add(buffer, "abc", 3);
    CHECK_JOURNAL("");
    evbuffer_free(buffer);
}

TEST(deferred_callbacks_hear_the_sum_from_the_loop) {
    struct event_base *base = event_base_new();
    struct evbuffer *buffer = buffer_of("ab");
    CHECK_EQ(evbuffer_defer_callbacks(buffer, base), 0);
    evbuffer_add(buffer, "c", 1);
    evbuffer_add_cb(buffer, note, "a");
    evbuffer_add(buffer, "defg", 4);
    evbuffer_drain(buffer, 5);
    evbuffer_add(buffer, "h", 1);
    CHECK_JOURNAL("");
    event_base_dispatch(base);
    CHECK_JOURNAL("a3+5-5 ");
    evbuffer_drain(buffer, 1);
    event_base_dispatch(base);
    CHECK_JOURNAL("a3+0-1 ");
    evbuffer_free(buffer);
    event_base_free(base);
}

TEST(a_buffer_freed_with_a_callback_due_lives_until_it_has_run) {
    struct event_base *base = event_base_new();
    struct evbuffer *buffer = evbuffer_new();
    int cleanups = 0;
    evbuffer_defer_callbacks(buffer, base);
    evbuffer_add_cb(buffer, note, "a");
    evbuffer_add_reference(buffer, "abc", 3, count_cleanup, &cleanups);
    evbuffer_free(buffer);
    CHECK_EQ(cleanups, 0);
    event_base_dispatch(base);
    CHECK_JOURNAL("a0+3-0 ");
    CHECK_EQ(cleanups, 1);
    event_base_free(base);
}

TEST(freeing_the_base_drops_a_callback_that_is_due) {
    DIFFERS("the reference never frees such a buffer");
    struct event_base *base = event_base_new();
    struct evbuffer *buffer = evbuffer_new();
    int cleanups = 0;
    evbuffer_defer_callbacks(buffer, base);
    evbuffer_add_cb(buffer, note, "a");
    evbuffer_add_reference(buffer, "abc", 3, count_cleanup, &cleanups);
    event_base_free(base);
    CHECK_EQ(evbuffer_add(buffer, "d", 1), 0);
    evbuffer_free(buffer);
    CHECK_JOURNAL("");
    CHECK_EQ(cleanups, 1);
}

static jmp_buf escape;

static void jump_out(struct evbuffer *buffer UNUSED, const struct evbuffer_cb_info *info UNUSED,
                     void *arg UNUSED) {
    longjmp(escape, 1);
}

TEST(a_buffer_still_works_after_a_callback_leaves_by_longjmp) {
    LEAKS("the abandoned call still holds the buffer");
    static struct evbuffer *buffer;
    buffer = evbuffer_new();
    evbuffer_add_cb(buffer, jump_out, NULL);
    if (!setjmp(escape)) {
        evbuffer_add(buffer, "ab", 2);
        FAIL("the callback returned");
    }
    CHECK_EQ(evbuffer_remove_cb(buffer, jump_out, NULL), 0);
    evbuffer_add_cb(buffer, note, "a");
    CHECK_EQ(evbuffer_add(buffer, "c", 1), 0);
    CHECK_JOURNAL("a2+1-0 ");
    CHECK_STR(contents(buffer), "abc");
    evbuffer_free(buffer);
}
