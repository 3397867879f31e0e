//! Versions and the process-wide hooks.

use core::ffi::{c_char, c_int, c_void};
use core::sync::atomic::Ordering::Relaxed;

use crate::mem::hooks;
use crate::sys::log;

/// Receives each log message with its `EVENT_LOG_*` severity.
pub type event_log_cb = Option<unsafe extern "C" fn(severity: c_int, msg: *const c_char)>;

/// Hears of a fatal error just before the process ends.
pub type event_fatal_cb = Option<unsafe extern "C" fn(err: c_int)>;

/// Returns the version of libevent that this library stands in for: "2.1.13-stable".
#[unsafe(no_mangle)]
pub extern "C" fn event_get_version() -> *const c_char {
    c"2.1.13-stable".as_ptr()
}

/// Returns `event_get_version` as a number: one byte each for major, minor and patch, then a zero byte.
#[unsafe(no_mangle)]
pub extern "C" fn event_get_version_number() -> u32 {
    0x0201_0d00
}

/// Returns eventide's own version. libevent lacks this function, so `dlsym` can tell the two apart.
#[unsafe(no_mangle)]
pub extern "C" fn eventide_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Sends log messages to `cb` instead of standard error. Null goes back to standard error.
///
/// # Safety
/// `cb` stays callable, from any thread that uses the library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_set_log_callback(cb: event_log_cb) {
    // SAFETY: the caller's promise.
    unsafe { log::LOG_HOOK.set(cb) }
}

/// Has `cb` called after a fatal error is logged. If it returns, the process exits.
///
/// # Safety
/// `cb` stays callable, from any thread that uses the library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_set_fatal_callback(cb: event_fatal_cb) {
    // SAFETY: the caller's promise.
    unsafe { log::FATAL_HOOK.set(cb) }
}

/// Turns messages of severity `EVENT_LOG_DEBUG` on with `EVENT_DBG_ALL`, or off with `EVENT_DBG_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn event_enable_debug_logging(which: u32) {
    log::DEBUG_ENABLED.store(which != 0, Relaxed);
}

/// Replaces the allocator for all of the library's memory. A null function selects libc's.
///
/// # Safety
/// The functions behave like libc's and align to 8 bytes. Call this before anything is allocated, or
/// else make sure that they accept the blocks that are live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_set_mem_functions(
    malloc_fn: Option<unsafe extern "C" fn(sz: usize) -> *mut c_void>,
    realloc_fn: Option<unsafe extern "C" fn(ptr: *mut c_void, sz: usize) -> *mut c_void>,
    free_fn: Option<unsafe extern "C" fn(ptr: *mut c_void)>,
) {
    // SAFETY: the caller's promise.
    unsafe { hooks::set(malloc_fn, realloc_fn, free_fn) }
}

/// Frees what the library holds apart from the program's objects, so that a leak checker sees nothing left.
/// Call it last, after freeing those objects.
#[unsafe(no_mangle)]
pub extern "C" fn libevent_global_shutdown() {
    crate::event::debug::shutdown();
    crate::engine::lock::debugging::shutdown();
}
