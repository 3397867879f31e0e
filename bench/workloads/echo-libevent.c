/* The echo server over plain TCP. */
#include "echo.h"

static struct bufferevent *wrap_socket(struct event_base *base, evutil_socket_t fd)
{
    return bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE);
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 0, "");
    check_library("bufferevent_socket_new");
    return serve_echo();
}
