//! `event2/event.h`: the loop and its events.

pub mod bases;
pub mod compat;
pub mod config;
mod current;
pub mod events;
pub mod inspect;
pub mod library;
pub mod running;
pub mod thread;
pub mod watch;

pub use current::current_base;

use super::layout::declared::event;
use super::{Base, Event, Timeout};
use crate::mem::Shared;

/// A counted handle to the base at `pointer`, unless that is null.
///
/// # Safety
/// `pointer` is null or a live base.
#[inline]
pub unsafe fn base(pointer: *const Base) -> Option<Shared<Base>> {
    // SAFETY: the caller's promise.
    unsafe { Shared::try_retain_raw(pointer) }
}

/// # Safety
/// `pointer` is an event that was set up or zeroed, and whose base is live. Both last for `'a`.
#[inline(always)]
pub(super) unsafe fn handle<'a>(pointer: *const event) -> &'a Event {
    // SAFETY: the caller's promise.
    unsafe { Event::from_ptr(pointer.cast()) }
}

/// # Safety
/// `pointer` is null or readable.
#[inline(always)]
pub unsafe fn timeout(pointer: *const libc::timeval) -> Option<Timeout> {
    // SAFETY: the caller's promise.
    unsafe { pointer.as_ref() }.map(Timeout::from)
}
