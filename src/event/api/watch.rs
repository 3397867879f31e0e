//! `event2/watch.h`: calls before and after each poll.

use core::ffi::{c_int, c_void};
use core::ptr;

use libc::timeval;

use crate::event::Base as event_base;
use crate::event::phases::{
    OnPhase, Phase, Poll as evwatch_check_cb_info, Poll as evwatch_prepare_cb_info, Watcher as evwatch,
};
use crate::mem::{Live, Shared};

/// Runs just before a poll. `info` lasts until it returns.
pub type evwatch_prepare_cb = Option<
    unsafe extern "C" fn(watcher: *mut evwatch, info: *const evwatch_prepare_cb_info, arg: *mut c_void),
>;

/// Runs just after a poll.
pub type evwatch_check_cb =
    Option<unsafe extern "C" fn(watcher: *mut evwatch, info: *const evwatch_check_cb_info, arg: *mut c_void)>;

/// # Safety
/// As `evwatch_prepare_new`.
unsafe fn watch(
    base: *mut event_base,
    phase: Phase,
    callback: evwatch_prepare_cb,
    arg: *mut c_void,
) -> *mut evwatch {
    // SAFETY: the caller's promise.
    let (Some(base), Some(callback)) = (unsafe { (super::base(base), OnPhase::new(callback, arg)) }) else {
        return ptr::null_mut();
    };
    let Ok(watcher) = evwatch::new(&base, phase, callback) else { return ptr::null_mut() };
    // SAFETY: no callback runs.
    unsafe { base.dispatcher() }.add_watcher(&watcher);
    watcher.as_ptr()
}

/// Has `callback` called before each poll of `base`, after the prepare watchers that exist already. What it
/// adds or activates counts for that poll. A watcher does not keep the loop running.
///
/// Returns NULL on failure.
///
/// # Safety
/// `base` is live. `callback` may be called with `arg` until the watcher is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evwatch_prepare_new(
    base: *mut event_base,
    callback: evwatch_prepare_cb,
    arg: *mut c_void,
) -> *mut evwatch {
    // SAFETY: the caller's promise.
    unsafe { watch(base, Phase::Prepare, callback, arg) }
}

/// Has `callback` called after each poll of `base`, after the check watchers that exist already and before
/// any event's callback.
///
/// Returns NULL on failure.
///
/// # Safety
/// `base` is live. `callback` may be called with `arg` until the watcher is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evwatch_check_new(
    base: *mut event_base,
    callback: evwatch_check_cb,
    arg: *mut c_void,
) -> *mut evwatch {
    // SAFETY: the caller's promise.
    unsafe { watch(base, Phase::Check, callback, arg) }
}

/// Returns the base that `watcher` was made for.
#[unsafe(no_mangle)]
pub extern "C" fn evwatch_base(watcher: Live<evwatch>) -> *mut event_base {
    watcher.base().map_or(ptr::null_mut(), |base| base.as_ptr())
}

/// Ends and frees `watcher`. Any callback may do this, its own too. It does not wait for a callback that
/// another thread is running. `event_base_free` frees the watchers that are left.
///
/// # Safety
/// `watcher` is live, and so is its base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evwatch_free(watcher: *mut evwatch) {
    // SAFETY: the caller's promise.
    let watcher = unsafe { Shared::retain_raw(watcher) };
    if let Some(base) = watcher.base() {
        // SAFETY: no callback runs.
        unsafe { base.dispatcher() }.remove_watcher(&watcher);
    }
}

/// Stores the longest time that the coming poll will wait, which is zero if events are active or under
/// `EVLOOP_NONBLOCK`, and returns 1. If the wait has no limit, it stores nothing and returns 0.
///
/// # Safety
/// `info` is what the running prepare callback was given. `timeout` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evwatch_prepare_get_timeout(
    info: *const evwatch_prepare_cb_info,
    timeout: *mut timeval,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { (*info).timeout.map(|span| timeout.write(span.to_timeval())) }.is_some().into()
}
