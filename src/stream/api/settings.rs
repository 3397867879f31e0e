//! Directions, timeouts, watermarks, base and priority.

use core::ffi::{c_int, c_short};

use libc::timeval;

use super::{base_or_current, bufferevent, event_base, stream};
use crate::mem::{Const, Counted};
use crate::stream::{Side, Ways};
use crate::sys::convert::{status, store};

/// Enables `EV_READ`, `EV_WRITE` or both, and restarts their timeouts. Returns 0 or -1.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_enable(bev: Counted<bufferevent>, ways: c_short) -> c_int {
    status(bev.share().enable(Ways(ways)))
}

/// Disables `EV_READ`, `EV_WRITE` or both. Returns 0.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_disable(bev: Counted<bufferevent>, ways: c_short) -> c_int {
    bev.share().disable(Ways(ways));
    0
}

/// Returns the directions that are enabled.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_get_enabled(bev: Counted<bufferevent>) -> c_short {
    bev.share().enabled().0
}

/// Sets how long each direction may wait without progress; NULL or zero is for ever. When the time is up,
/// the direction is disabled and the event callback gets `BEV_EVENT_TIMEOUT`.
///
/// Returns 0 or -1.
///
/// # Safety
/// `bev` is a live bufferevent. Each timeout is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_set_timeouts(
    bev: *mut bufferevent,
    read: *const timeval,
    write: *const timeval,
) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { stream(bev).set_timeouts(read.as_ref().copied(), write.as_ref().copied()) })
}

/// Sets the watermarks of `EV_READ`, `EV_WRITE` or both. The read callback waits for `low` bytes of input,
/// and reading pauses at `high`. The write callback waits until `low` bytes or fewer are unsent, and
/// filters fill the output up to `high`. A `high` of 0 is no limit.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_setwatermark(
    bev: Counted<bufferevent>,
    ways: c_short,
    low: usize,
    high: usize,
) {
    bev.share().set_watermark(Ways(ways), low, high);
}

/// Reads the watermarks of `EV_READ` or of `EV_WRITE`. Returns 0, or -1 for any other `way`.
///
/// # Safety
/// `bev` is a live bufferevent. Each other pointer is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_getwatermark(
    bev: *mut bufferevent,
    way: c_short,
    low: *mut usize,
    high: *mut usize,
) -> c_int {
    let Some(side) = Side::BOTH.into_iter().find(|side| side.way() == Ways(way)) else { return -1 };
    // SAFETY: the caller's promise.
    unsafe {
        let marks = stream(bev).watermark(side);
        store(low, marks.0);
        store(high, marks.1);
    }
    0
}

/// Moves a socket bufferevent, which is not waiting for anything, to `base`. Returns 0 or -1.
///
/// # Safety
/// `base` and `bev` are live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_base_set(base: *mut event_base, bev: *mut bufferevent) -> c_int {
    // SAFETY: the caller's promise.
    let (base, bev) = unsafe { (base_or_current(base), stream(bev)) };
    base.map_or(-1, |base| status(bev.set_base(&base)))
}

/// Returns the base that runs `bev`.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_get_base(bev: Counted<bufferevent>) -> *mut event_base {
    bev.share().base().map_or(core::ptr::null_mut(), |base| base.as_ptr())
}

/// Sets the priority of a socket bufferevent. Returns 0, or -1 for another kind or a priority that the base
/// lacks.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_priority_set(bev: Counted<bufferevent>, priority: c_int) -> c_int {
    status(bev.share().set_priority(priority))
}

/// Returns the priority that the callbacks of `bev` run at.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_get_priority(bev: Counted<Const<bufferevent>>) -> c_int {
    bev.share().priority()
}
