/* Calls tls_maker.c in each plug-in that it is given, or else in a library that it was linked with. */
#include "subject.h"

int main(int count, char **files)
{
    int refusals = 0;
    for (int i = count > 1; i < count; i++) {
        void *library = dlopen(i ? files[i] : NULL, RTLD_NOW);
        if (!library)
            fprintf(stderr, "%s\n", dlerror());
        REQUIRE(library);
        int (*offer)(void) = dlsym(library, "offer");
        refusals += offer();
    }
    say_which_library();
    return refusals;
}
