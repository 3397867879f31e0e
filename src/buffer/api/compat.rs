//! event2/buffer_compat.h: the calls of libevent 1.

use core::ffi::{c_char, c_int, c_uchar, c_void};
use core::ptr;

use super::search::evbuffer_readln;
use super::{buffer, bytes};
use crate::buffer::{Buffer as evbuffer, Observer};
use crate::engine::call::Callback;
use crate::sys::convert::status;

/// Hears that the length of `buffer` went from `old_len` to `new_len`.
pub type evbuffer_cb =
    Option<unsafe extern "C" fn(buffer: *mut evbuffer, old_len: usize, new_len: usize, arg: *mut c_void)>;

const EOL_ANY: u32 = 0;

/// The same as `evbuffer_readln(buf, NULL, EVBUFFER_EOL_ANY)`.
///
/// # Safety
/// `buf` is a live buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_readline(buf: *mut evbuffer) -> *mut c_char {
    // SAFETY: the caller's promise.
    unsafe { evbuffer_readln(buf, ptr::null_mut(), EOL_ANY) }
}

/// Replaces all callbacks of `buf` with `cb`, or with none if that is null.
///
/// Returns 0, or -1 with nothing changed.
///
/// # Safety
/// `buf` is a live buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_setcb(buf: *mut evbuffer, cb: evbuffer_cb, cbarg: *mut c_void) -> c_int {
    // SAFETY: the caller's promise.
    let (buf, callback) = unsafe { (buffer(buf), Callback::new(cb, cbarg).map(Observer::Lengths)) };
    let Some(callback) = callback else {
        buf.remove_callbacks();
        return 0;
    };
    status(buf.replace_callbacks(callback))
}

/// Finds the first copy of the `len` bytes at `what`, and makes the buffer contiguous up to its end.
///
/// Returns its address, or null if there is none or memory is short.
///
/// # Safety
/// `buf` is a live buffer. `what` is readable for `len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_find(buf: *mut evbuffer, what: *const c_uchar, len: usize) -> *mut c_uchar {
    // SAFETY: the caller's promise.
    let (buf, needle) = unsafe { (buffer(buf), bytes(what.cast(), len)) };
    let found = buf.locked(|| {
        let start = buf.search(needle.filter(|needle| !needle.is_empty())?, 0, usize::MAX)?;
        buf.pull_up(start + len).ok().map(|bytes| bytes.wrapping_add(start))
    });
    found.unwrap_or(ptr::null_mut())
}
