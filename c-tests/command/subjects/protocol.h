/* What the subjects share that spend 5 ms in each callback that the library reaches through a function of
 * its own. The names of those callbacks, and of no other function, begin with "on_". */
#include "subject.h"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>

#define PORT 7001

static struct event_base *base;

static inline void work(void) { pause_ms(5); }

static inline void finish(void)
{
    work();
    event_base_loopexit(base, NULL);
}

static inline struct sockaddr_in loopback(void)
{
    return (struct sockaddr_in){AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}, {0}};
}
