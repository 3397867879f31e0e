/* The other end of a conversation, in a process that always runs on the reference. */
#ifndef HARNESS_PEER_H
#define HARNESS_PEER_H

#include "harness.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Defines a peer. It may use checks, and `channel` is a blocking socket to the case. */
#define PEER(name)                                                         \
    static void peer_##name(int channel);                                  \
    __attribute__((constructor)) static void register_peer_##name(void) { \
        harness_register_peer(#name, peer_##name);                         \
    }                                                                      \
    static void peer_##name(UNUSED int channel)

struct peer {
    pid_t pid;
    int channel;
};

struct peer start_peer(const char *name);
/* Closes the channel, waits for the peer to return, and fails the case if it failed. */
void finish_peer(struct peer peer);

/* For ports and the like. */
void send_number(int channel, int number);
int receive_number(int channel);

void harness_register_peer(const char *name, void (*body)(int));
/* Runs a peer and exits, if this process was started as one. */
void harness_become_peer(void);

#ifdef __cplusplus
}
#endif

#endif
