/* One run of a sweep, and how many of them to make. */
#include "sweep.h"

#include "allocations.h"
#include "report.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { RUN_LIMIT_S = 20, RUNS_UNDER_VALGRIND = 3 };

static bool abort_allowed;

void sweep_allows_abort(void) {
    abort_allowed = true;
}

void *sweep_shared(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

long sweep_step(long total, long quick) {
    if (getenv("TEST_EXHAUSTIVE"))
        return 1;
    return total / (under_valgrind() ? RUNS_UNDER_VALGRIND : quick) + 1;
}

static void run_and_look_for_leaks(void (*arm)(void), void (*scenario)(void)) {
    void (*shut_down)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, "libevent_global_shutdown");
    int descriptors = open_descriptors();
    LEAKS("the tracking allocator finds them");
    track_allocations();
    arm();
    scenario();
    if (shut_down)
        shut_down();
    if (on_eventide() && live_blocks() != 0)
        FAIL("%ld blocks of %ld bytes leaked", live_blocks(), live_bytes());
    if (on_eventide() && open_descriptors() != descriptors)
        FAIL("%d descriptors leaked", open_descriptors() - descriptors);
}

void sweep_run(void (*arm)(void), void (*scenario)(void), const bool *met, const char *format, ...) {
    va_list arguments;
    int status;
    va_start(arguments, format);
    vsnprintf(harness_report->context, sizeof harness_report->context, format, arguments);
    va_end(arguments);
    time_limit(RUN_LIMIT_S);
    /* Only the last run's log is of interest. This does nothing to a terminal or a pipe. */
    if (harness_report->watched && ftruncate(STDERR_FILENO, 0) == 0)
        lseek(STDERR_FILENO, 0, SEEK_SET);
    fflush(NULL);

    pid_t child = fork();
    if (child == 0) {
        run_and_look_for_leaks(arm, scenario);
        fflush(NULL);
        _exit(0);
    }
    CHECK_EQ(waitpid(child, &status, 0), child);
    if (WIFSIGNALED(status) && !(abort_allowed && *met && WTERMSIG(status) == SIGABRT))
        FAIL("%s", strsignal(WTERMSIG(status)));
    if (WIFEXITED(status) && WEXITSTATUS(status) != 0)
        FAIL("the run exited with %d", WEXITSTATUS(status));
    if (harness_report->verdict[0])
        _exit(0);
    harness_report->context[0] = '\0';
    count_as_a_check();
}
