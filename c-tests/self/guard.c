/* The harness's guard against a case that checks nothing, tried on a second run of this program. */
// test-backends: epoll
// test-skip: preload reference valgrind qemu
#include "../buffer/buffers.h"
#include "allocations.h"
#include "journal.h"
#include "loop.h"

static void is_empty(void) {}

static void uses_fixtures(void) {
    open_base();
    run_for(1);
    event_base_once(base, -1, EV_TIMEOUT, do_nothing, NULL, NULL);
    int turns = 0;
    RUN_UNTIL(turns++);
    free_base();
    evbuffer_free(buffer_of("a header's own checks"));
    run_in_child(is_empty);
}

static void requires_only(void) {
    REQUIRE(getpid() > 0);
    REQUIRE_EQ(getpid(), getpid());
}

static void prints(void) { puts("only a trace is compared"); }
static void breaks_a_requirement(void) { REQUIRE(getpid() < 0); }
static void compares(void) { CHECK_GT(getpid(), 0); }
static void reads_the_journal(void) { CHECK_JOURNAL(""); }
static void checks_in_a_child(void) { run_in_child(compares); }

static void allocates(void) {
    struct evbuffer *buffer = evbuffer_new();
    if (buffer)
        evbuffer_free(buffer);
}

static void sweeps(void) { sweep_allocations(allocates); }

#define SUBJECT(name) harness_register("subject_" #name, name, __FILE__)

__attribute__((constructor)) static void register_subjects(void) {
    if (!getenv("GUARD_SUBJECTS"))
        return;
    SUBJECT(is_empty);
    SUBJECT(uses_fixtures);
    SUBJECT(requires_only);
    SUBJECT(prints);
    SUBJECT(breaks_a_requirement);
    SUBJECT(compares);
    SUBJECT(reads_the_journal);
    SUBJECT(checks_in_a_child);
    SUBJECT(sweeps);
}

static const char *outcome_of(const char *subject) {
    static char output[1024];
    char command[128];
    snprintf(command, sizeof command, "GUARD_SUBJECTS=1 /proc/%d/exe subject_%s", getpid(), subject);
    FILE *run = popen(command, "r");
    REQUIRE(run);
    output[fread(output, 1, sizeof output - 1, run)] = '\0';
    REQUIRE_EQ(pclose(run) != 0, strstr(output, "=== FAIL") != NULL);
    return output;
}

TEST(an_empty_case_fails) { CHECK_CONTAINS(outcome_of("is_empty"), "checked nothing"); }
TEST(the_checks_of_fixtures_do_not_count) { CHECK_CONTAINS(outcome_of("uses_fixtures"), "checked nothing"); }
TEST(requirements_do_not_count) { CHECK_CONTAINS(outcome_of("requires_only"), "checked nothing"); }
TEST(printing_outside_a_trace_does_not_count) { CHECK_CONTAINS(outcome_of("prints"), "checked nothing"); }
TEST(a_broken_requirement_fails) { CHECK_CONTAINS(outcome_of("breaks_a_requirement"), "a check failed"); }
TEST(a_check_in_the_file_counts) { CHECK_CONTAINS(outcome_of("compares"), "=== ok"); }
TEST(a_macro_from_a_header_counts) { CHECK_CONTAINS(outcome_of("reads_the_journal"), "=== ok"); }
TEST(a_check_in_a_child_counts) { CHECK_CONTAINS(outcome_of("checks_in_a_child"), "=== ok"); }
TEST(a_sweep_counts) { CHECK_CONTAINS(outcome_of("sweeps"), "=== ok"); }
