/*
 * The code of libeventide-ssl.so.0, which stands where libevent_openssl has its libssl: programs rely on that being
 * loaded. libssl.so.3 is its auxiliary library, which glibc loads if the system has it. The code is for other systems.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

__attribute__((constructor)) static void bring_libssl(void)
{
    /* cli/src/inspect/tls.rs has the same order. */
    static const char *const names[] = {"libssl.so.3", "libssl.so.4", "libssl.so.1.1"};
    for (size_t i = 0; i < sizeof names / sizeof *names && !dlsym(RTLD_DEFAULT, "SSL_new"); i++)
        dlopen(names[i], RTLD_LAZY | RTLD_GLOBAL);
    dlerror();
}
