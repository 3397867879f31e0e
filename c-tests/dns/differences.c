/* Small differences from the reference. */
#include "faults.h"
#include "mock.h"

#include <event2/bufferevent.h>
#include <event2/http.h>

static int messages;

static void count_message(UNUSED int is_warning, UNUSED const char *text) { messages++; }

TEST(a_lookup_that_goes_well_logs_nothing) {
    start(0);
    add_mock(give_answer);
    evdns_set_log_fn(count_message);
    CHECK_EQ(resolve("a.test").code, DNS_ERR_NONE);
    CHECK_EQ(messages == 0, on_eventide());
    finish();
}

static void keep_event(UNUSED struct bufferevent *bev, short what, void *heard) { *(short *)heard = what; }

TEST(a_connect_that_fails_at_once_after_a_lookup_is_reported) {
    short heard = 0;
    start(0);
    add_mock(give_answer);
    struct bufferevent *bev = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(bev, NULL, NULL, keep_event, &heard);
    fail_calls("connect", ENETUNREACH, 1);
    CHECK_EQ(bufferevent_socket_connect_hostname(bev, dns, AF_INET, "a.test", 1), 0);
    DIFFERS("the reference reports nothing");
    RUN_UNTIL(heard);
    CHECK_EQ(heard, BEV_EVENT_ERROR);
    CHECK_EQ(calls_made("connect"), 1);
    bufferevent_free(bev);
    finish();
}

static int lookup_errors[2], failures;

static void keep_lookup_error(UNUSED struct evhttp_request *request, void *connection) {
    lookup_errors[failures++] = bufferevent_socket_get_dns_error(evhttp_connection_get_bufferevent(connection));
}

TEST(each_queued_request_finds_the_error_of_its_own_lookup) {
    start(0);
    add_mock(give_code)->code = DNS_ERR_NOTEXIST;
    struct evhttp_connection *connection = evhttp_connection_base_new(base, dns, "a.test", 1);
    for (int i = 0; i < 2; i++)
        evhttp_make_request(connection, evhttp_request_new(keep_lookup_error, connection), EVHTTP_REQ_GET, "/");
    RUN_UNTIL(failures == 2);
    CHECK_EQ(lookup_errors[0], on_eventide() ? EVUTIL_EAI_NONAME : 0);
    CHECK_EQ(lookup_errors[1], EVUTIL_EAI_NONAME);
    evhttp_connection_free(connection);
    finish();
}
