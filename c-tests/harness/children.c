/* Children that a case forks. */
#include "harness.h"

#include <sys/wait.h>

static int wait_for(pid_t child) {
    int status;
    CHECK(child > 0);
    while (waitpid(child, &status, 0) < 0)
        CHECK_EQ(errno, EINTR);
    return status;
}

int run_in_child(void (*body)(void)) {
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        LEAKS("the parent frees what both hold");
        body();
        fflush(NULL);
        _exit(0);
    }
    return wait_for(child);
}

void check_child(pid_t child) {
    CHECK_EQ(wait_for(child), 0);
}
