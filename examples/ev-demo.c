/* Echoes standard input, and gives up after SECONDS (default 5) without any, or on Ctrl-C.
 *
 *     cc ev-demo.c $(pkg-config --cflags --libs libev) -o ev-demo
 *     ./ev-demo [SECONDS]
 */
#include <ev.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static ev_timer silence;

static void leave(struct ev_loop *loop, const char *why) {
    puts(why);
    ev_break(loop, EVBREAK_ALL);
}

static void on_input(struct ev_loop *loop, ev_io *input, int revents) {
    char bytes[4096];
    ssize_t length = revents & EV_ERROR ? -1 : read(input->fd, bytes, sizeof bytes);
    if (length <= 0) {
        leave(loop, length ? "cannot read" : "end of input");
        return;
    }
    fwrite(bytes, 1, (size_t)length, stdout);
    fflush(stdout);
    /* The cheap way to keep a timeout ahead of activity: it only writes to the watcher. */
    ev_timer_again(loop, &silence);
}

static void on_silence(struct ev_loop *loop, ev_timer *timer, int revents) {
    (void)timer, (void)revents;
    leave(loop, "timed out");
}

static void on_interrupt(struct ev_loop *loop, ev_signal *interrupt, int revents) {
    (void)interrupt, (void)revents;
    leave(loop, "interrupted");
}

int main(int argc, char **argv) {
    double seconds = argc > 1 ? atof(argv[1]) : 5.;
    if (!(seconds > 0.)) {
        fprintf(stderr, "usage: %s [SECONDS]\n", argv[0]);
        return 2;
    }
    struct ev_loop *loop = ev_default_loop(0);
    if (!loop) {
        fputs("cannot make a loop; is LIBEV_FLAGS set?\n", stderr);
        return 1;
    }

    ev_io input;
    ev_io_init(&input, on_input, STDIN_FILENO, EV_READ);
    ev_io_start(loop, &input);

    ev_timer_init(&silence, on_silence, 0., seconds);
    ev_timer_again(loop, &silence);

    ev_signal interrupt;
    ev_signal_init(&interrupt, on_interrupt, SIGINT);
    ev_signal_start(loop, &interrupt);

    ev_run(loop, 0);
    ev_loop_destroy(loop);
    return 0;
}
