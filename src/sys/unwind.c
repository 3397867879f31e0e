/*
 * Rust's precompiled core library names these two, although this library never unwinds by itself.
 * Hidden stand-ins keep libgcc_s out of the link, and let a C++ exception or a thread cancellation
 * pass through our frames.
 */
#include <stdlib.h>

#define CONTINUE_UNWINDING 8

__attribute__((visibility("hidden"))) int rust_eh_personality(void)
{
    return CONTINUE_UNWINDING;
}

/* Only a landing pad calls this, and the personality above enters none. */
__attribute__((visibility("hidden"))) void _Unwind_Resume(void)
{
    abort();
}
