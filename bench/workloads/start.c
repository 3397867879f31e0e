/* The CPU time of a whole process that makes an event base and frees it. It starts itself. */
#include "bench.h"

#include <event2/event.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int trivial_program(void)
{
    struct event_base *base = event_base_new();
    REQUIRE(base);
    event_base_free(base);
    return 0;
}

static int64_t children_cpu_ns(void)
{
    struct rusage used;
    REQUIRE(getrusage(RUSAGE_CHILDREN, &used) == 0);
    return 1000 * ((used.ru_utime.tv_sec + used.ru_stime.tv_sec) * SECONDS +
                   used.ru_utime.tv_usec + used.ru_stime.tv_usec);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "child") == 0)
        return trivial_program();
    begin(MEASURED_CORE, argc, argv, 1, "STARTS");
    check_library("event_base_new");
    long count = parse_count(argv[1]);

    int64_t start = children_cpu_ns();
    for (long i = 0; i < count; i++) {
        char *arguments[] = {argv[0], "child", NULL};
        pid_t child;
        int status;
        REQUIRE(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ) == 0);
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    }
    report("ns", (double)(children_cpu_ns() - start) / count);
    return 0;
}
