/* evbuffer without I/O. "append" adds 20 records and removes them in one piece; "lines" adds a
 * block of 100 lines and reads them one by one. */
#include "bench.h"

#include <event2/buffer.h>
#include <stdlib.h>
#include <string.h>

enum { RECORDS = 20, RECORD_SIZE = 32, LINES = 100, LINE_SIZE = 46, TEXT_SIZE = LINE_SIZE - 2 };

static void fill_with_letters(char *bytes, size_t size)
{
    uint64_t random = RANDOM_SEED;
    for (size_t i = 0; i < size; i++)
        bytes[i] = 'a' + random_below(&random, 26);
}

static void append(struct evbuffer *buffer, long blocks)
{
    char records[RECORDS * RECORD_SIZE], removed[sizeof records];
    fill_with_letters(records, sizeof records);

    int64_t start = cpu_ns(0);
    for (long block = 0; block < blocks; block++) {
        records[0] = (char)block;
        for (int i = 0; i < RECORDS; i++)
            REQUIRE(evbuffer_add(buffer, records + i * RECORD_SIZE, RECORD_SIZE) == 0);
        REQUIRE(evbuffer_remove(buffer, removed, sizeof removed) == sizeof removed);
        REQUIRE(removed[0] == (char)block);
    }
    report("ns", (double)(cpu_ns(0) - start) / (blocks * RECORDS));
    REQUIRE(memcmp(records, removed, sizeof records) == 0);
}

static void lines(struct evbuffer *buffer, long blocks)
{
    char text[LINES * LINE_SIZE];
    fill_with_letters(text, sizeof text);
    for (int i = 0; i < LINES; i++)
        memcpy(text + i * LINE_SIZE + TEXT_SIZE, "\r\n", 2);

    int64_t start = cpu_ns(0);
    for (long block = 0; block < blocks; block++) {
        REQUIRE(evbuffer_add(buffer, text, sizeof text) == 0);
        for (int i = 0; i < LINES; i++) {
            size_t length;
            char *line = evbuffer_readln(buffer, &length, EVBUFFER_EOL_CRLF);
            REQUIRE(line && length == TEXT_SIZE);
            REQUIRE(block > 0 || memcmp(line, text + i * LINE_SIZE, TEXT_SIZE) == 0);
            free(line);
        }
    }
    report("ns", (double)(cpu_ns(0) - start) / (blocks * LINES));
}

int main(int argc, char **argv)
{
    begin(MEASURED_CORE, argc, argv, 2, "append|lines BLOCKS");
    check_library("evbuffer_new");
    struct evbuffer *buffer = evbuffer_new();
    REQUIRE(buffer);
    if (strcmp(argv[1], "append") == 0) {
        append(buffer, parse_count(argv[2]));
    } else {
        REQUIRE(strcmp(argv[1], "lines") == 0);
        lines(buffer, parse_count(argv[2]));
    }
    REQUIRE(evbuffer_get_length(buffer) == 0);
    return 0;
}
