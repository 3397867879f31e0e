//! Callbacks that hear of changes.

use core::ffi::{c_int, c_void};
use core::ptr;

/// C sees a callback's number as a pointer to this, and never follows it.
use c_void as evbuffer_cb_entry;

use super::buffer;
use crate::buffer::{Buffer as evbuffer, CallbackId, Change as evbuffer_cb_info, Observer};
use crate::engine::call::Callback;
use crate::event::Base as event_base;
use crate::mem::Live;
use crate::sys::convert::{or_null, status};

/// Hears that bytes were added to or removed from `buffer`. It may change the buffer, which calls it again.
pub type evbuffer_cb_func =
    Option<unsafe extern "C" fn(buffer: *mut evbuffer, info: *const evbuffer_cb_info, arg: *mut c_void)>;

const ENABLED: u32 = 1;

/// Has `cb` called with `cbarg` after each change to the length of `buf`. The newest callback runs first. A
/// null `cb` removes all callbacks.
///
/// Returns a handle to the callback, or null if none was added.
///
/// # Safety
/// `buf` is a live buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_add_cb(
    buf: *mut evbuffer,
    cb: evbuffer_cb_func,
    cbarg: *mut c_void,
) -> *mut evbuffer_cb_entry {
    // SAFETY: the caller's promise.
    let (buf, callback) = unsafe { (buffer(buf), Callback::new(cb, cbarg).map(Observer::Info)) };
    let Some(callback) = callback else {
        buf.remove_callbacks();
        return ptr::null_mut();
    };
    or_null(buf.add_callback(callback).map(|id| ptr::without_provenance_mut(id.0)))
}

/// Removes the callback with the handle `ent`.
///
/// Returns 0, or -1 if `buf` has no such callback.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_remove_cb_entry(buf: Live<evbuffer>, ent: *mut evbuffer_cb_entry) -> c_int {
    status(buf.remove_callback(CallbackId(ent.addr())))
}

/// Removes the newest callback that was added with `cb` and `cbarg`.
///
/// Returns 0, or -1 if there is none.
///
/// # Safety
/// `buf` is a live buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_remove_cb(
    buf: *mut evbuffer,
    cb: evbuffer_cb_func,
    cbarg: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    let (buf, callback) = unsafe { (buffer(buf), Callback::new(cb, cbarg).map(Observer::Info)) };
    callback.map_or(-1, |callback| status(buf.remove_callback_like(callback)))
}

/// Enables the callback `cb` again if `flags` has `EVBUFFER_CB_ENABLED`.
///
/// Returns 0, or -1 if `buf` has no such callback.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_cb_set_flags(
    buf: Live<evbuffer>,
    cb: *mut evbuffer_cb_entry,
    flags: u32,
) -> c_int {
    if flags & ENABLED == 0 { 0 } else { status(buf.enable_callback(CallbackId(cb.addr()), true)) }
}

/// Disables the callback `cb` if `flags` has `EVBUFFER_CB_ENABLED`. It never hears of what changes
/// meanwhile.
///
/// Returns 0, or -1 if `buf` has no such callback.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_cb_clear_flags(
    buf: Live<evbuffer>,
    cb: *mut evbuffer_cb_entry,
    flags: u32,
) -> c_int {
    if flags & ENABLED == 0 { 0 } else { status(buf.enable_callback(CallbackId(cb.addr()), false)) }
}

/// From now on runs the callbacks of `buf` from the loop of `base`, once for all the changes since their
/// last call.
///
/// Returns 0, or -1 if memory is short or `base` is null.
///
/// # Safety
/// `buf` is a live buffer, and `base` a live base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_defer_callbacks(buf: *mut evbuffer, base: *mut event_base) -> c_int {
    // SAFETY: the caller's promise.
    let (buf, base) = unsafe { (buffer(buf), crate::event::api::base(base)) };
    base.map_or(-1, |base| status(buf.defer_callbacks(base)))
}
