/*
 * The code of libevent_openssl-2.1.so.7. libevent's brings libssl with it, and a plug-in or a dlsym can rely on
 * that. Ours must not name a libssl, since the program may have another: it opens one if there is none.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

/* Calls by address, since on ARM the resolver below runs before the PLT is filled. */
#define EARLY(function) ((__typeof__(function) *volatile){function})

static int open_first(int flags)
{
    /* cli/src/inspect/tls.rs has the same order. */
    static const char names[][16] = {"libssl.so.3", "libssl.so.4", "libssl.so.1.1"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (EARLY(dlopen)(names[i], RTLD_LAZY | RTLD_GLOBAL | flags))
            return 1;
    return 0;
}

static void bring_libssl(void)
{
    if (!EARLY(dlsym)(RTLD_DEFAULT, "SSL_new") && !open_first(RTLD_NOLOAD))
        open_first(0);
    EARLY(dlerror)();
}

#ifdef __GLIBC__
#include <gnu/libc-version.h>

/*
 * A plug-in that is opened with RTLD_NOW is bound before any constructor runs, but after the resolvers of the
 * libraries that it needs. dlopen may nest there only once libc has started, which sets `environ`, and only
 * in a loader that then relocates what the two calls share.
 */
static void (*resolve(void))(void)
{
    if (environ && EARLY(strverscmp)(EARLY(gnu_get_libc_version)(), "2.34") >= 0)
        bring_libssl();
    return bring_libssl;
}

static void bring_libssl_early(void) __attribute__((ifunc("resolve")));
#else
#define bring_libssl_early bring_libssl
#endif

__attribute__((constructor)) static void on_load(void)
{
    bring_libssl_early();
}
