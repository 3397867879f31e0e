/* A name server made with the library under test. */
#ifndef DNS_RESPONDER_H
#define DNS_RESPONDER_H

#include "mock.h"

/* `missing` does not exist. Other names are 127.0.0.1 and 127.0.0.2, or ::1, behind the alias real.test. */
static inline void respond_to_query(struct evdns_server_request *request, UNUSED void *arg) {
    const struct evdns_server_question *question = request->questions[0];
    int code = DNS_ERR_NONE, failed = 0;
    if (strncasecmp(question->name, BYTES("missing")) == 0) {
        code = DNS_ERR_NOTEXIST;
    } else if (question->type == EVDNS_TYPE_PTR) {
        failed = evdns_server_request_add_ptr_reply(request, NULL, question->name, "real.test", 30);
    } else {
        failed = evdns_server_request_add_cname_reply(request, question->name, "real.test", 30);
        if (question->type == EVDNS_TYPE_A)
            failed |= evdns_server_request_add_a_reply(request, "real.test", 2, "\177\0\0\1\177\0\0\2", 30);
        else
            failed |= evdns_server_request_add_aaaa_reply(request, "real.test", 1, &in6addr_loopback, 30);
    }
    CHECK_EQ(evdns_server_request_respond(request, failed ? DNS_ERR_REFUSED : code), 0);
}

static inline struct evdns_server_port *start_responder(int *port) {
    int fd = udp_bind(port);
    set_nonblocking(fd);
    struct evdns_server_port *responder = evdns_add_server_port_with_base(base, fd, 0, respond_to_query, NULL);
    if (!responder)
        close(fd);
    return responder;
}

#endif
