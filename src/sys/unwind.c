/*
 * Rust's precompiled core library names these two, although this library never unwinds by itself.
 * Hidden stand-ins keep libgcc_s out of the link, and let a C++ exception or a thread cancellation
 * pass through our frames.
 */
#include <stdlib.h>

#define CONTINUE_UNWINDING 8

#ifdef __arm__
#define FAILURE 9

int __gnu_unwind_frame(void *exception, void *context);

/* In Arm's exception ABI, a personality unwinds its frame itself. */
__attribute__((visibility("hidden"))) int rust_eh_personality(int state, void *exception, void *context)
{
    (void)state;
    return __gnu_unwind_frame(exception, context) == 0 ? CONTINUE_UNWINDING : FAILURE;
}
#else
__attribute__((visibility("hidden"))) int rust_eh_personality(void)
{
    return CONTINUE_UNWINDING;
}
#endif

/* Only a landing pad calls this, and the personality above enters none. */
__attribute__((visibility("hidden"))) void _Unwind_Resume(void)
{
    abort();
}
