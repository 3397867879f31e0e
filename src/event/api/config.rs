//! The configuration from which a base is made.

use core::ffi::{c_char, c_int};
use core::ptr;

use libc::timeval;

use crate::engine::time::Span;
use crate::event::{Config as event_config, Features, Flags, METHODS};
use crate::mem::Box;
use crate::sys::convert::{c_str, or_null, status};

/// Applies `change`, and returns 0; or -1 for a null `cfg`.
///
/// # Safety
/// `cfg` is null or a live configuration that no other thread uses.
unsafe fn configure(cfg: *mut event_config, change: impl FnOnce(&mut event_config)) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { cfg.as_mut() }.map(change).ok_or(()))
}

/// Returns the names of the backends, best first, in a list that ends with a null. The library owns it.
#[unsafe(no_mangle)]
pub extern "C" fn event_get_supported_methods() -> *mut *const c_char {
    #[repr(transparent)]
    struct Names([*const c_char; METHODS.len() + 1]);
    // SAFETY: the list and its strings never change.
    unsafe impl Sync for Names {}
    static NAMES: Names =
        Names([METHODS[0].name.as_ptr(), METHODS[1].name.as_ptr(), METHODS[2].name.as_ptr(), ptr::null()]);
    NAMES.0.as_ptr().cast_mut()
}

/// Returns a default configuration, or null if there is no memory.
#[unsafe(no_mangle)]
pub extern "C" fn event_config_new() -> *mut event_config {
    or_null(Box::new(event_config::default()).map(Box::into_raw))
}

/// Frees `cfg`. Bases that were made from it are not affected.
///
/// # Safety
/// `cfg` is null or came from `event_config_new`, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_config_free(cfg: *mut event_config) {
    if !cfg.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(cfg) });
    }
}

/// Rules out the backend called `method`. Returns 0, also for a name that no backend has.
///
/// # Safety
/// `cfg` is a live configuration, and `method` a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_config_avoid_method(cfg: *mut event_config, method: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { configure(cfg, |config| config.avoid(c_str(method).unwrap_or_default())) }
}

/// Rules out the backends that lack any of the `EV_FEATURE_*` flags in `feature`, replacing an earlier
/// demand. Returns 0, or -1 for a null `cfg`.
///
/// # Safety
/// `cfg` is null or a live configuration.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_config_require_features(cfg: *mut event_config, feature: c_int) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { configure(cfg, |config| config.required = Features(feature)) }
}

/// Adds `EVENT_BASE_FLAG_*` flags. Returns 0, or -1 for a null `cfg`.
///
/// # Safety
/// `cfg` is null or a live configuration.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_config_set_flag(cfg: *mut event_config, flag: c_int) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { configure(cfg, |config| config.flags |= Flags(flag)) }
}

/// Has no effect on Linux. Returns 0, or -1 for a null `cfg`.
///
/// # Safety
/// `cfg` is null or a live configuration.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_config_set_num_cpus_hint(cfg: *mut event_config, cpus: c_int) -> c_int {
    let _ = cpus;
    // SAFETY: the caller's promise.
    unsafe { configure(cfg, |_| ()) }
}

/// Makes the loop poll for more urgent events after `max_interval`, or after `max_callbacks` callbacks,
/// while it runs those of priority `min_priority` or a higher number. A null interval or a negative count is
/// no limit. Returns 0.
///
/// # Safety
/// `cfg` is a live configuration. `max_interval` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_config_set_max_dispatch_interval(
    cfg: *mut event_config,
    max_interval: *const timeval,
    max_callbacks: c_int,
    min_priority: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    let time = unsafe { max_interval.as_ref() }.map(|&time| Span::from(time));
    // SAFETY: the caller's promise.
    unsafe { configure(cfg, |config| config.limit_dispatch(time, max_callbacks, min_priority)) }
}
