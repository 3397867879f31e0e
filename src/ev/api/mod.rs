//! ev.h, and the event.h that comes with libev.

pub mod emulation;
pub mod loops;
pub mod pending;
pub mod process;
pub mod timers;
pub mod watchers;

use super::{Base as ev_loop, Loop};

type ev_tstamp = f64;

/// # Safety
/// `l` is a live loop, and the caller runs none of its callbacks during `'t`.
#[inline(always)]
unsafe fn open<'t>(l: *const ev_loop) -> &'t Loop<'t> {
    // SAFETY: the caller's promise.
    unsafe { ev_loop::open(l) }
}
