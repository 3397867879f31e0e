/* Asks the line server one question at a time, and reports the median wait for the answer. In a
 * crowd, 20 other connections always have lines waiting. */
#include "client.h"

#include <errno.h>

enum { CROWD = 20, LINE = 32, BLOCK = 64 * 1024 };

struct upload {
    int fd;
    size_t sent;
};

/* A socket's buffers hold many turns' worth, so filling them between questions is enough. */
static void fill(struct upload *upload)
{
    static char block[BLOCK];
    if (!block[0])
        for (int i = 0; i < BLOCK; i++)
            block[i] = i % LINE == LINE - 1 ? '\n' : 'x';
    for (;;) {
        size_t offset = upload->sent % BLOCK;
        ssize_t size = send(upload->fd, block + offset, BLOCK - offset, MSG_DONTWAIT);
        if (size < 0)
            break;
        upload->sent += size;
    }
    REQUIRE(errno == EAGAIN);
}

int main(int argc, char **argv)
{
    begin(PARTNER_CORE, argc, argv, 4, "SERVER_PID PORT alone|crowd QUESTIONS");
    uint16_t port = parse_count(argv[2]);
    int neighbours = strcmp(argv[3], "crowd") == 0 ? CROWD : 0;
    REQUIRE(neighbours || strcmp(argv[3], "alone") == 0);
    long questions = parse_count(argv[4]);

    struct upload uploads[CROWD];
    for (int i = 0; i < neighbours; i++)
        uploads[i] = (struct upload){connect_to(port), 0};
    int fd = connect_to(port);
    int64_t *waits = allocate(questions, sizeof *waits);
    for (long asked = 0; asked < questions; asked++) {
        for (int i = 0; i < neighbours; i++)
            fill(&uploads[i]);
        int64_t start = wall_ns();
        send_all(fd, "?\n", 2);
        expect_bytes(fd, "headbody", 8);
        waits[asked] = wall_ns() - start;
    }
    report("ns", percentile(waits, questions, 50));
    return 0;
}
