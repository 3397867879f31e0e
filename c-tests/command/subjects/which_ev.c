/* Runs a libev loop, and says which library served it. */
#include "subject.h"

#include <ev.h>

static void on_timeout(UNUSED int events, UNUSED void *arg) { say_which_library(); }

int main(void)
{
    ev_once(EV_DEFAULT, -1, 0, 0.001, on_timeout, NULL);
    return ev_run(EV_DEFAULT, 0);
}
