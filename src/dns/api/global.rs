//! The global resolver, which the old calls work on, and a null resolver sometimes stands for.

use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::dns::Resolver;
use crate::mem::Shared;

/// Null, or a count of the global resolver.
pub(super) static GLOBAL: AtomicPtr<Resolver> = AtomicPtr::new(ptr::null_mut());

/// Stops `base` being the global resolver, if it is.
pub(super) fn disown(base: *mut Resolver) {
    let _ = GLOBAL.compare_exchange(base, ptr::null_mut(), AcqRel, Acquire);
}

/// # Safety
/// `base` is a live resolver, or else it is null and no other thread frees the global one.
pub(super) unsafe fn or_global(base: *mut Resolver) -> Option<Shared<Resolver>> {
    // SAFETY: the caller's promise.
    unsafe { Shared::try_retain_raw(if base.is_null() { GLOBAL.load(Acquire) } else { base }) }
}
