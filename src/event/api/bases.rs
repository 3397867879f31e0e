//! Making, tuning and freeing a base.

use core::ffi::{c_char, c_int};

use libc::timeval;

use super::current::{current_base_ptr, forget_current_base};
use crate::engine::time::Instant;
use crate::event::{Base as event_base, Config as event_config, Finalizers};
use crate::mem::{Const, Live, Shared};
use crate::sys::convert::{or_null, status, store};
use crate::{sys, warn};

/// # Safety
/// `base` is null for the current base, or a live base that is not used again.
unsafe fn free(base: *mut event_base, finalizers: Finalizers) {
    let base = if base.is_null() { current_base_ptr() } else { base };
    if base.is_null() {
        return warn!("event_base_free: no base to free");
    }
    // SAFETY: this is the count that the program was given.
    let base = unsafe { Shared::from_raw(base) };
    // SAFETY: this was called from C.
    unsafe { base.dispatcher() }.close(finalizers);
    forget_current_base(base.as_ptr());
}

/// `base`, or the current base for null.
///
/// # Safety
/// `base` is null or live for `'a`.
unsafe fn or_current<'a>(base: *mut event_base) -> Option<&'a event_base> {
    // SAFETY: the caller's promise; the current base is live while it is current.
    unsafe { base.as_ref().or_else(|| current_base_ptr().as_ref()) }
}

/// Returns a new base on the best backend that the `EVENT_NO*` variables leave, or null.
#[unsafe(no_mangle)]
pub extern "C" fn event_base_new() -> *mut event_base {
    or_null(event_base::new(&event_config::default()).map(Shared::into_raw))
}

/// Returns a new base as `cfg` describes it, or null if no backend fits or something runs out.
///
/// # Safety
/// `cfg` is null for the defaults, or a live configuration.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_new_with_config(cfg: *const event_config) -> *mut event_base {
    // SAFETY: the caller's promise.
    let Some(config) = (unsafe { cfg.as_ref() }) else { return event_base_new() };
    or_null(event_base::new(config).map(Shared::into_raw))
}

/// Deletes every event of `base`, runs the finalizers that are due, and frees it. The events' memory and
/// descriptors stay the program's. Null means the current base.
///
/// # Safety
/// The loop is not running. Neither `base` nor its events are used again, until they are assigned anew.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_free(base: *mut event_base) {
    // SAFETY: the caller's promise.
    unsafe { free(base, Finalizers::Run) }
}

/// Like `event_base_free`, but runs no finalizer of the program's.
///
/// # Safety
/// As for `event_base_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_free_nofinalize(base: *mut event_base) {
    // SAFETY: the caller's promise.
    unsafe { free(base, Finalizers::Skip) }
}

/// Makes `base` usable in the child of a fork, with its events as they were. Call it before adding or
/// deleting an event on a descriptor, since until then the child shares the parent's epoll set.
///
/// Returns 0, or -1 if something could not be registered again.
///
/// # Safety
/// `base` is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_reinit(base: *mut event_base) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { &*base }.reinit())
}

/// Returns the name of the backend in use.
#[unsafe(no_mangle)]
pub extern "C" fn event_base_get_method(base: Live<Const<event_base>>) -> *const c_char {
    base.method_name().as_ptr()
}

/// Returns "signalfd_signal" for a base that has a signalfd, and otherwise "signal".
#[unsafe(no_mangle)]
pub extern "C" fn event_base_get_signal_method(base: Live<Const<event_base>>) -> *const c_char {
    base.locked(|base| base.signal_method_name()).as_ptr()
}

/// Returns the `EV_FEATURE_*` flags of the backend in use.
#[unsafe(no_mangle)]
pub extern "C" fn event_base_get_features(base: Live<Const<event_base>>) -> c_int {
    base.features().0
}

/// Gives `base` the priorities 0, the most urgent, to `npriorities` - 1. New events get the middle one.
///
/// Returns 0, or -1 while an event is active or if the number is not from 1 to 255.
///
/// # Safety
/// `base` is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_priority_init(base: *mut event_base, npriorities: c_int) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { base.as_ref() }.map_or(-1, |base| status(base.locked(|base| base.set_priorities(npriorities))))
}

/// Returns the number of priorities.
///
/// # Safety
/// `base` is live, or null for the current base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_get_npriorities(base: *mut event_base) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { or_current(base) }.map_or(-1, |base| base.locked(|base| base.priorities()))
}

/// Returns a tagged form of `duration` for `event_add` on this base, or null past 256 different durations or
/// without memory. Every timeout is as cheap as a common one here, so new code has no need of this.
///
/// # Safety
/// `base` is live, and `duration` readable. The result lasts as long as `base`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_init_common_timeout(
    base: *mut event_base,
    duration: *const timeval,
) -> *const timeval {
    // SAFETY: the caller's promise.
    let (base, duration) = unsafe { (&*base, *duration) };
    or_null(base.common_timeout(duration))
}

/// Stores the time of day in `tv`: inside a callback that of the last poll, which costs no clock reading.
/// Returns 0.
///
/// # Safety
/// `base` is live, or null for the current base. `tv` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_gettimeofday_cached(base: *mut event_base, tv: *mut timeval) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { store(tv, or_current(base).map_or_else(sys::clock::time_of_day, event_base::time_of_day)) };
    0
}

/// Reads the clock again, so that timeouts set later in a long callback count from now. Returns 0, or -1 if
/// there is no base.
///
/// # Safety
/// `base` is live, or null for the current base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_update_cache_time(base: *mut event_base) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { or_current(base) }.map(event_base::update_cached_time).ok_or(()))
}

/// Stores a reading of the clock that timeouts run on in `tp`. Returns 0, or -1 if an argument is null.
///
/// # Safety
/// `tp` is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_gettime_monotonic(base: *mut event_base, tp: *mut timeval) -> c_int {
    if base.is_null() || tp.is_null() {
        return -1;
    }
    // SAFETY: the caller's promise.
    unsafe { tp.write(Instant::now().to_timeval()) };
    0
}
