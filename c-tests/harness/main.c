/*
 * Runs the registered cases, each in a forked child, several at a time.
 *
 * Usage: PROGRAM [--list] [--verbose] [--no-fork] [PART_OF_A_NAME...]
 * Each case's standard output is followed by a line "=== VERDICT NAME MILLISECONDS [REASON]".
 */
#include "peer.h"
#include "report.h"

#include <ftw.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

enum { MAX_CASES = 512, DEFAULT_LIMIT_S = 30, AT_ONCE = 6 };

static struct test_case {
    const char *name;
    void (*body)(void);
    struct report *report;
    pid_t pid;
    int out, err;
    double started_ms;
} cases[MAX_CASES];
static int case_count, running, failures;
static void (*warm_ups[4])(void);
static size_t warm_up_count;
static bool verbose;
static sigset_t original_mask;

void harness_register(const char *name, void (*body)(void), const char *file) {
    harness_test_file = file;
    if (case_count == MAX_CASES)
        FAIL("more than %d cases in one file", MAX_CASES);
    cases[case_count++] = (struct test_case){.name = name, .body = body};
}

void harness_register_warm_up(void (*body)(void)) {
    REQUIRE(warm_up_count < COUNT(warm_ups));
    warm_ups[warm_up_count++] = body;
}

static void warm_up(void) {
    alarm(DEFAULT_LIMIT_S * (unsigned)harness_slowdown());
    for (size_t i = 0; i < warm_up_count; i++)
        warm_ups[i]();
    alarm(0);
    rng_seed(1);
}

static void become_case(struct test_case *test) {
    /* A group of its own lets the watcher end whatever the case started. */
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
    dup2(test->out, STDOUT_FILENO);
    dup2(test->err, STDERR_FILENO);
    for (struct test_case *other = cases; other <= test; other++)
        if (other->pid || other == test) {
            close(other->out);
            close(other->err);
        }
    test->body();
    strcpy(test->report->verdict, "ok");
    exit(0);
}

static void start(struct test_case *test) {
    const char *temp = getenv("TMPDIR");
    test->report = harness_report = mmap(NULL, sizeof(struct report), PROT_READ | PROT_WRITE,
                                         MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    test->out = syscall(__NR_memfd_create, "stdout", 0);
    test->err = syscall(__NR_memfd_create, "stderr", 0);
    if (test->report == MAP_FAILED || test->out < 0 || test->err < 0) {
        perror(test->name);
        exit(2);
    }
    snprintf(test->report->directory, sizeof test->report->directory, "%s/eventide-XXXXXX",
             temp ? temp : "/tmp");
    test->report->watched = true;
    time_limit(DEFAULT_LIMIT_S);
    test->started_ms = now_ms();
    fflush(NULL);
    test->pid = fork();
    if (test->pid < 0)
        FAIL("fork: %s", strerror(errno));
    if (test->pid == 0)
        become_case(test);
    running++;
}

/* Copies what a case wrote to our standard output. Tells whether there was anything. */
static bool show(int fd) {
    char bytes[4096], last = '\n';
    off_t at = 0;
    for (ssize_t got; (got = pread(fd, bytes, sizeof bytes, at)) > 0; at += got) {
        fwrite(bytes, 1, (size_t)got, stdout);
        last = bytes[got - 1];
    }
    if (last != '\n')
        putchar('\n');
    return at > 0;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *place) {
    return remove(path);
}

static const char *fault_of(const struct report *report, int status, bool late, bool printed) {
    if (late)
        return "ran past its time limit";
    if (report->failed)
        return "a check failed";
    if (WIFSIGNALED(status))
        return strsignal(WTERMSIG(status));
    if (WEXITSTATUS(status) != 0)
        return "exited with an error";
    if (!report->verdict[0])
        return "exited before its end";
    /* What a trace prints, the runner compares with the reference's. */
    bool traced = printed && strstr(harness_test_file, "_trace.c");
    if (strcmp(report->verdict, "ok") == 0 && !report->checked && !traced)
        return "checked nothing";
    return NULL;
}

static void finish_if_over(struct test_case *test) {
    siginfo_t ended = {0};
    int status;
    /* The child stays a zombie until its group is ended, so that its id cannot be reused. */
    waitid(P_PID, (id_t)test->pid, &ended, WEXITED | WNOHANG | WNOWAIT);
    bool late = !ended.si_pid && now_ms() > test->report->deadline_ms;
    if (!ended.si_pid && !late)
        return;
    kill(-test->pid, SIGKILL);
    waitpid(test->pid, &status, 0);

    const char *fault = fault_of(test->report, status, late, show(test->out));
    if (fault || verbose)
        show(test->err);
    printf("=== %s %s %.0f %s %s\n", fault ? "FAIL" : test->report->verdict, test->name,
           now_ms() - test->started_ms, fault ? fault : test->report->reason,
           test->report->context);
    nftw(test->report->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    close(test->out);
    close(test->err);
    test->pid = 0;
    failures += fault != NULL;
    running--;
}

static void run_forked(void) {
    const struct timespec pause = {.tv_nsec = 250 * 1000 * 1000};
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, &original_mask);
    for (int next = 0; next < case_count || running;) {
        while (next < case_count && running < AT_ONCE)
            start(&cases[next++]);
        sigtimedwait(&child_ended, NULL, &pause);
        for (int i = 0; i < next; i++)
            if (cases[i].pid)
                finish_if_over(&cases[i]);
    }
}

static void keep_matching(char **parts, int count) {
    int kept = 0;
    for (int i = 0; i < case_count; i++) {
        bool wanted = count == 0;
        for (int part = 0; part < count; part++)
            wanted |= strstr(cases[i].name, parts[part]) != NULL;
        if (wanted)
            cases[kept++] = cases[i];
    }
    case_count = kept;
}

/* Weak, so that a trace program may bring its own. */
__attribute__((weak)) int main(int argc, char **argv) {
    bool list = false, no_fork = false;
    int first = 1;
    for (; first < argc && argv[first][0] == '-'; first++) {
        list |= strcmp(argv[first], "--list") == 0;
        verbose |= strcmp(argv[first], "--verbose") == 0;
        no_fork |= strcmp(argv[first], "--no-fork") == 0;
    }
    harness_become_peer();
    keep_matching(argv + first, argc - first);
    signal(SIGPIPE, SIG_IGN);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    strcpy(harness_report->directory, "/tmp/eventide-XXXXXX");
    if (!list && !no_fork) {
        if (under_valgrind())
            warm_up();
        run_forked();
        return failures != 0;
    }
    for (int i = 0; i < case_count; i++)
        if (list)
            puts(cases[i].name);
        else
            cases[i].body();
    return 0;
}
