/* Loops whose calls and times are known. Usage: loops SCENARIO [COUNT] */
#include "subject.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static struct event_base *base;
static long count;

static void after(long milliseconds, event_callback_fn callback, long arg)
{
    struct timeval delay = {0, milliseconds * 1000};
    REQUIRE(event_base_once(base, -1, EV_TIMEOUT, callback, (void *)arg, &delay) == 0);
}

/* Not static, so that -rdynamic exports it. */
void blocker(UNUSED int fd, UNUSED short what, void *milliseconds) { pause_ms((long)milliseconds); }

static void victim(UNUSED int fd, UNUSED short what, UNUSED void *arg)
{
    event_base_update_cache_time(base);
    after(50, blocker, 20);
}

struct repeater {
    struct event *event;
    long left;
};

static void quick(UNUSED int fd, UNUSED short what, void *arg)
{
    struct repeater *repeater = arg;
    if (--repeater->left > 0)
        event_active(repeater->event, EV_READ, 0);
}

static void fatal(UNUSED int fd, UNUSED short what, UNUSED void *arg) { raise(SIGKILL); }

static void leaver(UNUSED struct evbuffer *buffer, UNUSED const struct evbuffer_cb_info *change, UNUSED void *arg)
{
    exit(0);
}

static void stuck(UNUSED int fd, UNUSED short what, UNUSED void *arg)
{
    signal(SIGINT, SIG_IGN);
    fputs("hanging\n", stderr);
    pause_ms(30000);
}

/* Calls `quick` that many times, on a new base that keeps its address. */
static void *repeat(void *calls)
{
    struct event_config *config = event_config_new();
    REQUIRE(config && event_config_avoid_method(config, "epoll") == 0);
    struct event_base *own = event_base_new_with_config(config);
    REQUIRE(own);
    struct repeater repeater = {event_new(own, -1, 0, quick, &repeater), (long)calls};
    event_active(repeater.event, EV_READ, 0);
    REQUIRE(event_base_dispatch(own) == 1);
    return NULL;
}

/* Two timers are due together, and the first holds up the second. */
static void block(void)
{
    after(10, blocker, 60);
    after(10, victim, 0);
    pause_ms(10);
}

/* This thread, another, a child, and a daemon that outlives them. */
static void family(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, repeat, (void *)1000) == 0);
    repeat((void *)1000);
    REQUIRE(pthread_join(thread, NULL) == 0);
    if (fork() == 0) {
        repeat((void *)1000);
        REQUIRE(daemon(1, 1) == 0);
        pause_ms(100);
        repeat((void *)1000);
    } else {
        wait(NULL);
    }
    exit(0);
}

static void print_log(int severity, const char *message) { printf("%d %s\n", severity, message); }

static void flood(void)
{
    event_set_log_callback(print_log);
    for (long i = 0; i < (count ? 100 : 30); i++)
        after(0, blocker, count ? count : 2);
    event_base_dispatch(base);
    after(0, blocker, count ? 0 : 300);
    event_base_dispatch(base);
    puts("done");
    exit(0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1 && (base = event_base_new()));
    const char *scenario = argv[1];
    count = argc > 2 ? atol(argv[2]) : 0;
    if (!strcmp(scenario, "many")) {
        repeat((void *)count);
        return 0;
    } else if (!strcmp(scenario, "bases")) {
        while (count--)
            repeat((void *)1);
    } else if (!strcmp(scenario, "die")) {
        repeat((void *)10);
        after(0, fatal, 0);
    } else if (!strcmp(scenario, "leave")) {
        struct evbuffer *buffer = evbuffer_new();
        REQUIRE(buffer && evbuffer_add_cb(buffer, leaver, NULL));
        evbuffer_add(buffer, "x", 1);
    } else if (!strcmp(scenario, "block")) {
        block();
    } else if (!strcmp(scenario, "idle")) {
        after(500, blocker, 0);
    } else if (!strcmp(scenario, "hang")) {
        after(0, stuck, 0);
    } else if (!strcmp(scenario, "family")) {
        family();
    } else {
        REQUIRE(!strcmp(scenario, "flood"));
        flood();
    }
    return event_base_dispatch(base) != 1;
}
