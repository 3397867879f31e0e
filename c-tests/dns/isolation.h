/* A network with loopback alone, and files in /etc that only this case sees. */
#ifndef DNS_ISOLATION_H
#define DNS_ISOLATION_H

#include "mock.h"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

static inline void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    CHECK(file);
    fputs(text, file);
    CHECK_EQ(fclose(file), 0);
}

static inline void isolate(void) {
    NEEDS_OWN_NETWORK();
    char user[32], group[32];
    bool is_root = geteuid() == 0;
    sprintf(user, "0 %u 1", geteuid());
    sprintf(group, "0 %u 1", getegid());
    CHECK_EQ(unshare(CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWNS | (is_root ? 0 : CLONE_NEWUSER)), 0);
    if (!is_root) {
        write_file("/proc/self/setgroups", "deny");
        write_file("/proc/self/uid_map", user);
        write_file("/proc/self/gid_map", group);
    }
    struct ifreq loopback = {.ifr_name = "lo"};
    loopback.ifr_flags = IFF_UP;
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    CHECK_EQ(ioctl(fd, SIOCSIFFLAGS, &loopback), 0);
    close(fd);
    CHECK_EQ(sethostname(BYTES("me.dom.ain")), 0);
}

/* Isolates the case, with an /etc that holds only what makes glibc ask hosts and then the servers. */
static inline void isolate_with_empty_etc(void) {
    isolate();
    CHECK_EQ(mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL), 0);
    CHECK_EQ(mount("none", "/etc", "tmpfs", 0, NULL), 0);
    write_file("/etc/nsswitch.conf", "hosts: files dns\n");
    write_file("/etc/host.conf", "multi on\n");
}

/* A socket bound to `port` of the IPv4 or IPv6 address in `text`. */
static inline int socket_at(int type, const char *text, int port) {
    struct addrinfo *found, hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = type};
    char service[8];
    sprintf(service, "%d", port);
    CHECK_EQ(getaddrinfo(text, service, &hints, &found), 0);
    int fd = socket(found->ai_family, type, 0);
    CHECK_EQ(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), 0);
    CHECK_EQ(bind(fd, found->ai_addr, found->ai_addrlen), 0);
    freeaddrinfo(found);
    return fd;
}

#endif
