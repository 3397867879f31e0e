/* Which library, backend and wrapper this process runs with. */
#include "report.h"

#include <dlfcn.h>
#include <limits.h>
#include <valgrind/valgrind.h>

bool on_eventide(void) {
    return dlsym(RTLD_DEFAULT, "eventide_version") != NULL;
}

bool under_valgrind(void) {
    return RUNNING_ON_VALGRIND;
}

bool has_own_network(void) {
    return getenv("TEST_OWN_NETWORK") != NULL;
}

bool under_tool(const char *name) {
    const char *tool = getenv("TEST_TOOL");
    return tool && strcmp(tool, name) == 0;
}

bool on_backend(const char *name) {
    const char *backend = getenv("TEST_BACKEND");
    return strcmp(backend ? backend : "epoll", name) == 0;
}

int harness_slowdown(void) {
    const char *factor = getenv("TEST_SLOWDOWN");
    return factor ? atoi(factor) : 1;
}

static bool leaks_allowed;

void harness_allow_leaks(void) {
    leaks_allowed = true;
    VALGRIND_CLO_CHANGE("--leak-check=no");
}

/* LeakSanitizer asks this before it looks for leaks. */
int __lsan_is_turned_off(void) {
    return leaks_allowed;
}

/* Stops the program unless the file named by TEST_LIBRARY is the one that serves its calls. */
__attribute__((constructor)) static void prove_library(void) {
    const char *wanted = getenv("TEST_LIBRARY");
    char serving[PATH_MAX] = "no library";
    Dl_info info;
    if (!wanted)
        return;
    void *symbol = dlsym(RTLD_DEFAULT, strstr(wanted, "/libev.so") ? "ev_run" : "event_get_version");
    if (!symbol || !dladdr(symbol, &info) || !realpath(info.dli_fname, serving) ||
        strcmp(serving, wanted) != 0)
        FAIL("served by %s, not by %s", serving, wanted);
    /* A program that the test starts need not use the library at all. */
    unsetenv("TEST_LIBRARY");
}
