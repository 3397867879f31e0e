/* A tour of the loop: a timer, a persistent timer, a socket and a signal.
 *
 *     cc demo.c $(pkg-config --cflags --libs libevent) -o demo
 *     ./demo
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <event2/event.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static struct event_base *base;
static struct timespec began;
static int sockets[2];

static void say(const char *who, const char *what) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long ms = (now.tv_sec - began.tv_sec) * 1000 + (now.tv_nsec - began.tv_nsec) / 1000000;
    printf("%4ld ms  %-7s %s\n", ms, who, what);
}

/* Persistent: added once, it fires every 100 ms without drift. */
static void on_tick(evutil_socket_t fd, short what, void *self) {
    static int ticks;
    (void)fd, (void)what;
    say("tick", ++ticks < 3 ? "every 100 ms" : "the last one");
    if (ticks == 3)
        event_del(self);
}

static void on_timer(evutil_socket_t fd, short what, void *message) {
    (void)fd, (void)what;
    say("timer", "fires once, and writes to the socket");
    if (write(sockets[1], message, strlen(message)) < 0)
        perror("write");
}

/* Its timeout starts again whenever something arrives. */
static void on_socket(evutil_socket_t fd, short what, void *unused) {
    char text[64] = "";
    (void)unused;
    if (what & EV_READ && read(fd, text, sizeof text - 1) > 0) {
        say("socket", text);
    } else {
        say("socket", "silent for 300 ms, so it raises SIGINT");
        raise(SIGINT);
    }
}

/* An ordinary callback, not a signal handler: it may call anything. */
static void on_signal(evutil_socket_t number, short what, void *unused) {
    (void)number, (void)what, (void)unused;
    say("signal", "SIGINT ends the loop");
    event_base_loopbreak(base);
}

static struct timeval *ms(int milliseconds) {
    static struct timeval delay;
    delay = (struct timeval){milliseconds / 1000, milliseconds % 1000 * 1000};
    return &delay;
}

int main(void) {
    Dl_info library;
    if (!(base = event_base_new()) || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) < 0) {
        perror("cannot start");
        return 1;
    }
    printf("libevent %s on %s, served by %s\n", event_get_version(), event_base_get_method(base),
           dladdr(event_get_version(), &library) ? library.dli_fname : "this program");

    struct event *tick = event_new(base, -1, EV_PERSIST, on_tick, event_self_cbarg());
    struct event *timer = evtimer_new(base, on_timer, "hello from the timer");
    struct event *reader = event_new(base, sockets[0], EV_READ | EV_PERSIST, on_socket, NULL);
    struct event *interrupt = evsignal_new(base, SIGINT, on_signal, NULL);

    clock_gettime(CLOCK_MONOTONIC, &began);
    if (!tick || !timer || !reader || !interrupt || event_add(tick, ms(100)) || event_add(timer, ms(150)) ||
        event_add(reader, ms(300)) || event_add(interrupt, NULL) || event_base_dispatch(base)) {
        perror("cannot run");
        return 1;
    }

    event_free(tick);
    event_free(timer);
    event_free(reader);
    event_free(interrupt);
    event_base_free(base);
    return 0;
}
