//! Reading and writing.

use core::ffi::{c_int, c_short, c_void};
use core::ptr;

use super::{bufferevent, bufferevent_flush_mode, evbuffer};
use crate::buffer::api::add::{evbuffer_add, evbuffer_add_buffer};
use crate::buffer::api::take::evbuffer_remove;
use crate::mem::Counted;
use crate::stream::{Flush, Ways};

/// Returns the buffer of bytes received. The program takes from it, and never frees it.
///
/// # Safety
/// `bev` is a live bufferevent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_get_input(bev: *mut bufferevent) -> *mut evbuffer {
    // SAFETY: the caller's promise.
    ptr::from_ref(unsafe { &*bev }.input()).cast_mut()
}

/// Returns the buffer of bytes to send. The program adds to it, and never frees it.
///
/// # Safety
/// `bev` is a live bufferevent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_get_output(bev: *mut bufferevent) -> *mut evbuffer {
    // SAFETY: the caller's promise.
    ptr::from_ref(unsafe { &*bev }.output()).cast_mut()
}

/// Copies `size` bytes to the output. Returns 0, or -1 with nothing added.
///
/// # Safety
/// `bev` is a live bufferevent. `data` is readable for `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_write(bev: *mut bufferevent, data: *const c_void, size: usize) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { evbuffer_add(bufferevent_get_output(bev), data, size) }
}

/// Moves all of `buf` to the output, without copying. Returns 0, or -1 with nothing moved.
///
/// # Safety
/// `bev` and `buf` are live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_write_buffer(bev: *mut bufferevent, buf: *mut evbuffer) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { evbuffer_add_buffer(bufferevent_get_output(bev), buf) }
}

/// Takes up to `size` bytes from the input, and returns how many.
///
/// # Safety
/// `bev` is a live bufferevent. `data` is writable for `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_read(bev: *mut bufferevent, data: *mut c_void, size: usize) -> usize {
    // SAFETY: the caller's promise.
    usize::try_from(unsafe { evbuffer_remove(bufferevent_get_input(bev), data, size) }).unwrap_or(0)
}

/// Moves all of the input to `buf`, without copying. Returns 0, or -1 with nothing moved.
///
/// # Safety
/// `bev` and `buf` are live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_read_buffer(bev: *mut bufferevent, buf: *mut evbuffer) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { evbuffer_add_buffer(buf, bufferevent_get_input(bev)) }
}

/// Pushes data through a filter or across a pair, for `EV_READ`, `EV_WRITE` or both. It does nothing to a
/// socket.
///
/// Returns 1 if a filter produced data, -1 on failure, else 0.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_flush(
    bev: Counted<bufferevent>,
    ways: c_short,
    mode: bufferevent_flush_mode,
) -> c_int {
    bev.share().flush(Ways(ways), Flush(mode)).map_or(-1, c_int::from)
}
