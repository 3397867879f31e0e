/* Random bytes. */
// test-backends: epoll
#include "harness.h"

#include <event2/util.h>

TEST(exactly_the_given_range_is_filled) {
    unsigned char seen[40] = {0};
    CHECK_EQ(evutil_secure_rng_init(), 0);
    evutil_secure_rng_get_bytes(NULL, 0);
    for (int round = 0; round < 16; round++) {
        unsigned char bytes[sizeof seen] = {0};
        evutil_secure_rng_get_bytes(bytes + 1, sizeof bytes - 2);
        for (size_t i = 0; i < sizeof seen; i++)
            seen[i] |= bytes[i];
    }
    for (size_t i = 0; i < sizeof seen; i++)
        CHECK_EQ(seen[i] != 0, i != 0 && i != sizeof seen - 1);
}

TEST(a_forked_child_gets_other_bytes_than_its_parent) {
    unsigned char ours[16], theirs[16];
    int fds[2];
    socket_pair(fds);
    evutil_secure_rng_add_bytes("the same for both", 17);
    evutil_secure_rng_get_bytes(ours, sizeof ours);
    pid_t child = fork();
    evutil_secure_rng_get_bytes(ours, sizeof ours);
    if (child == 0) {
        write_all(fds[1], ours, sizeof ours);
        _exit(0);
    }
    CHECK_EQ(read_all(fds[0], theirs, sizeof theirs), sizeof theirs);
    CHECK_NE(memcmp(ours, theirs, sizeof ours), 0);
    check_child(child);
}

TEST(a_device_file_cannot_be_chosen) {
    char path[] = "/dev/urandom";
    CHECK_EQ(evutil_secure_rng_set_urandom_device_file(path), -1);
}
