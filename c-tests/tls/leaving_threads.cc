// Leaving a TLS stream's callback by longjmp, an exception, pthread_exit or cancellation.
// test-libs: -levent_openssl -lssl -lcrypto
// test-backends: epoll
// test-skip: valgrind
#include "leaving.h"
#include "tls.h"

static void leaving_data(bufferevent *, void *) { leave(); }
static void leaving_event(bufferevent *, short, void *) { leave(); }
static void leaving_change(evbuffer *, const evbuffer_cb_info *, void *) { leave(); }

// Each makes a callback of one kind due at the server, whose handshake has yet to begin.
static void (*const KINDS[])() = {
    [] { bufferevent_setcb(server.bev, nullptr, nullptr, leaving_event, nullptr); },
    [] {
        bufferevent_setcb(server.bev, leaving_data, nullptr, nullptr, nullptr);
        send_text(&client, "x");
    },
    [] {
        bufferevent_setcb(server.bev, nullptr, leaving_data, nullptr, nullptr);
        send_text(&server, "x");
    },
    [] {
        evbuffer_add_cb(bufferevent_get_input(server.bev), leaving_change, nullptr);
        send_text(&client, "x");
    },
    [] {
        send_text(&server, "x");
        evbuffer_add_cb(bufferevent_get_output(server.bev), leaving_change, nullptr);
    },
    [] {
        exchange();
        bufferevent_setcb(server.bev, nullptr, nullptr, leaving_event, nullptr);
        SSL_shutdown(client.ssl);
    },
};

static void from_each_kind(const Way &way) {
    LEAKS("the frames that were left held counts");
    make_context();
    for (auto over : {OVER_SOCKET, OVER_STREAM}) {
        for (auto make_due : KINDS) {
            carrier = over;
            client = server = end{};
            CHECK(base = event_base_new());
            int before = open_descriptors();
            open_ends(BEV_OPT_CLOSE_ON_FREE);
            make_due();
            loop_and_leave(base, way);
            bufferevent_setcb(server.bev, nullptr, nullptr, nullptr, nullptr);
            evbuffer_remove_cb(bufferevent_get_output(server.bev), leaving_change, nullptr);
            send_text(&server, "more");
            close_end(&client);
            close_end(&server);
            event_base_free(base);
            CHECK(open_descriptors() <= before || !on_eventide());
        }
    }
}

TEST(longjmp_leaves_a_stream_that_can_be_written_to_and_freed) { from_each_kind(BY_LONGJMP); }
TEST(an_exception_leaves_a_stream_that_can_be_written_to_and_freed) { from_each_kind(BY_EXCEPTION); }
TEST(pthread_exit_leaves_a_stream_that_can_be_written_to_and_freed) { from_each_kind(BY_THREAD_EXIT); }
TEST(cancellation_leaves_a_stream_that_can_be_written_to_and_freed) { from_each_kind(BY_CANCELLATION); }
