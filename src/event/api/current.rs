//! The current base, which the old calls work on, and a null base stands for.

use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use crate::event::Base;
use crate::mem::Shared;

/// Null, or live: `event_base_free` clears it.
static CURRENT: AtomicPtr<Base> = AtomicPtr::new(ptr::null_mut());

pub(super) fn current_base_ptr() -> *mut Base {
    CURRENT.load(Relaxed)
}

/// The base that `event_init` made last, unless it was freed.
pub fn current_base() -> Option<Shared<Base>> {
    // SAFETY: the current base is live.
    unsafe { super::base(current_base_ptr()) }
}

pub(super) fn forget_current_base(base: *mut Base) {
    let _ = CURRENT.compare_exchange(base, ptr::null_mut(), Relaxed, Relaxed);
}

/// # Safety
/// `base` is live until [`forget_current_base`].
pub(super) unsafe fn set_current_base(base: *mut Base) {
    CURRENT.store(base, Relaxed);
}
