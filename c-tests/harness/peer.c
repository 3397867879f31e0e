#include "peer.h"

static void (*wanted)(int);

void harness_register_peer(const char *name, void (*body)(int)) {
    const char *role = getenv("TEST_PEER_ROLE");
    if (role && strcmp(role, name) == 0)
        wanted = body;
}

void harness_become_peer(void) {
    if (!getenv("TEST_PEER_ROLE"))
        return;
    CHECK(wanted && !on_eventide());
    wanted(STDIN_FILENO);
    fflush(NULL);
    _exit(0);
}

struct peer start_peer(const char *name) {
    /* This same test, as built against Debian's headers and library. */
    const char *command = getenv("TEST_PEER_COMMAND");
    int fds[2];
    if (!command)
        SKIP("no program to run as the peer");
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), 0);
    fflush(NULL);
    pid_t pid = fork();
    if (pid == 0) {
        dup2(fds[1], STDIN_FILENO);
#if __GLIBC__ == 2 && __GLIBC_MINOR__ >= 34
        closefrom(STDERR_FILENO + 1);
#else
        for (int fd = STDERR_FILENO + 1; fd < 4096; fd++)
            close(fd);
#endif
        unsetenv("LD_PRELOAD");
        setenv("TEST_PEER_ROLE", name, 1);
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        FAIL("%s: %s", command, strerror(errno));
    }
    close(fds[1]);
    return (struct peer){pid, fds[0]};
}

void finish_peer(struct peer peer) {
    close(peer.channel);
    check_child(peer.pid);
}

void send_number(int channel, int number) {
    write_all(channel, &number, sizeof number);
}

int receive_number(int channel) {
    int number;
    CHECK_EQ(read_all(channel, &number, sizeof number), sizeof number);
    return number;
}
