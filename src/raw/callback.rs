//! What all calls into the program have in common.

/// Runs `call`, which calls the program's function at `address`. Every event-like callback goes through here.
#[inline(always)]
pub fn enter<R>(address: usize, call: impl FnOnce() -> R) -> R {
    let _ = address;
    call()
}

/// The one value of a function item or a closure that captures nothing, so that a generic
/// `extern "C"` function can stand in for it.
///
/// # Safety
/// A value of `F` was handed to the library before.
#[inline(always)]
pub unsafe fn stateless<F: Copy + 'static>() -> F {
    const { assert!(size_of::<F>() == 0, "a handler cannot capture anything") };
    // SAFETY: `F` has no bytes, is inhabited, and may be copied.
    unsafe { core::mem::zeroed() }
}
