//! What all calls into the program have in common.

use crate::mem::{AnyWeak, Shared};
use crate::probe as profile;
use crate::probe::Timing;

/// Runs `call`, which calls the program's function at `address`. Every event-like callback goes through here.
#[inline(always)]
pub fn enter<R>(address: usize, call: impl FnOnce() -> R) -> R {
    enter_for(0, address, call)
}

/// [`enter`] for the callback of the event or watcher at the address `subject`, which may be a timer.
#[inline(always)]
pub fn enter_for<R>(subject: usize, address: usize, call: impl FnOnce() -> R) -> R {
    if !profile::is_on() {
        return call();
    }
    // Handing `call` to a function out of line would put its captures in memory on the path above too.
    let timing = Timing::begin(address, subject);
    let result = call();
    if let Some(timing) = timing {
        timing.end();
    }
    result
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

/// A closure that captures nothing and a weak handle to its argument, with both types erased.
pub struct WeakCall {
    _block: AnyWeak,
    owner: *const (),
    relay: unsafe fn(*const ()),
}

impl WeakCall {
    pub fn new<T, F: Fn(&Shared<T>) + Copy + 'static>(owner: &Shared<T>, _: F) -> Self {
        unsafe fn relay<T, F: Fn(&Shared<T>) + Copy + 'static>(owner: *const ()) {
            // SAFETY: `new` was given an `F`, and a `T` whose block is still allocated.
            unsafe { Shared::try_retain_raw(owner.cast::<T>()).inspect(stateless::<F>()) };
        }
        Self { _block: owner.downgrade().erase(), owner: owner.as_ptr().cast(), relay: relay::<T, F> }
    }

    /// Does nothing if the owner has gone.
    pub fn call(&self) {
        // SAFETY: `_block` keeps the owner's block.
        unsafe { (self.relay)(self.owner) }
    }
}
