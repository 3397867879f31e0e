// Leaving a stream's callback by longjmp, an exception, pthread_exit or cancellation.
// test-backends: epoll
#include "leaving.h"
#include "streams.h"

static struct bufferevent *subject;
static struct evconnlistener *listener;
static int peer;

static void leaving_data(struct bufferevent *, void *) { leave(); }
static void leaving_event(struct bufferevent *, short, void *) { leave(); }

static void open_subject(int options) {
    subject = stream_to(&peer, options);
    bufferevent_setcb(subject, leaving_data, leaving_data, leaving_event, nullptr);
    bufferevent_enable(subject, EV_READ);
}

static enum bufferevent_filter_result leaving_filter(struct evbuffer *, struct evbuffer *, ev_ssize_t,
                                                     enum bufferevent_flush_mode, void *) {
    leave();
    return BEV_ERROR;
}

// Each makes a callback of one kind due.
static void (*const KINDS[])() = {
    [] { write_text(peer, "x"); },
    [] { queue_text(subject, "x"); },
    [] { close(peer); },
    [] {
        evbuffer_add_cb(subject->input, [](evbuffer *, const evbuffer_cb_info *, void *) { leave(); }, nullptr);
        write_text(peer, "x");
    },
    [] { evbuffer_add_reference(subject->output, "x", 1, [](const void *, size_t, void *) { leave(); }, nullptr); },
    [] {
        subject = bufferevent_filter_new(subject, leaving_filter, nullptr, BEV_OPT_CLOSE_ON_FREE, nullptr, nullptr);
        bufferevent_enable(subject, EV_READ);
        write_text(peer, "x");
    },
    [] {
        int server = bound_socket();
        auto leaving = [](evconnlistener *, int, sockaddr *, int, void *) { leave(); };
        listener = evconnlistener_new(base, leaving, nullptr, LEV_OPT_CLOSE_ON_FREE, -1, server);
        dial(server);
    },
};

static void from_each_kind(const Way &way) {
    LEAKS("the frames that were left held memory");
    for (int options : {0, (int)BEV_OPT_DEFER_CALLBACKS}) {
        for (auto make_due : KINDS) {
            open_base();
            open_subject(options);
            listener = nullptr;
            make_due();
            loop_and_leave(base, way);
            bufferevent_setcb(subject, nullptr, nullptr, nullptr, nullptr);
            CHECK_EQ(bufferevent_write(subject, "more", 4), 0);
            CHECK_EQ(bufferevent_disable(subject, EV_READ | EV_WRITE), 0);
            if (listener)
                evconnlistener_free(listener);
            finish(subject);
        }
    }
}

TEST(longjmp_leaves_a_stream_that_can_be_changed_and_freed) { from_each_kind(BY_LONGJMP); }
TEST(an_exception_leaves_a_stream_that_can_be_changed_and_freed) { from_each_kind(BY_EXCEPTION); }
TEST(pthread_exit_leaves_a_stream_that_can_be_changed_and_freed) { from_each_kind(BY_THREAD_EXIT); }
TEST(cancellation_leaves_a_stream_that_can_be_changed_and_freed) { from_each_kind(BY_CANCELLATION); }
