/* Opens each file that it is given, and requires the same working function from all. */
#include "subject.h"

int main(int count, char **files)
{
    void *(*first)(void) = NULL;
    for (int i = 1; i < count; i++) {
        void *library = dlopen(files[i], RTLD_NOW);
        REQUIRE(library);
        void *(*new_base)(void) = dlsym(library, "event_base_new");
        first = first ? first : new_base;
        REQUIRE(new_base && new_base == first && new_base());
    }
    say_which_library();
}
