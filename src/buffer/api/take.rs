//! Looking into buffers, and taking from them.

use core::ffi::{c_int, c_uchar, c_void};
use core::ptr;

use libc::{iovec, ssize_t};

use super::search::{evbuffer_ptr, offset};
use super::{INT_MAX, buffer, count_or_failure, target};
use crate::buffer::Buffer as evbuffer;
use crate::mem::Live;
use crate::sys::convert::status;

/// Drops the first `len` bytes, or all if there are fewer.
///
/// Returns 0, or -1 if the front is frozen.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_drain(buf: Live<evbuffer>, len: usize) -> c_int {
    status(buf.drain(len))
}

/// Moves up to `datlen` bytes, and at most `INT_MAX`, from the front of `buf` to `data`.
///
/// Returns their number, or -1.
///
/// # Safety
/// `buf` is a live buffer. `data` is writable for `datlen` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_remove(buf: *mut evbuffer, data: *mut c_void, datlen: usize) -> c_int {
    // SAFETY: the caller's promise.
    count_or_failure(unsafe { buffer(buf).remove(target(data, datlen, INT_MAX)) })
}

/// Moves up to `datlen` bytes from the front of `src` to the end of `dst`, copying as little as it can.
///
/// Returns their number, which stops at `INT_MAX`, or -1 with nothing changed.
///
/// # Safety
/// Both are live buffers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_remove_buffer(
    src: *mut evbuffer,
    dst: *mut evbuffer,
    datlen: usize,
) -> c_int {
    // SAFETY: the caller's promise.
    count_or_failure(unsafe { buffer(src).move_to(buffer(dst), datlen) })
}

/// Copies up to `datlen` bytes from the front of `buf` to `data_out`.
///
/// Returns their number, or -1 if the front is frozen or a file has lost them.
///
/// # Safety
/// `buf` is a live buffer. `data_out` is writable for `datlen` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_copyout(
    buf: *mut evbuffer,
    data_out: *mut c_void,
    datlen: usize,
) -> ssize_t {
    // SAFETY: the caller's promise.
    unsafe { evbuffer_copyout_from(buf, ptr::null(), data_out, datlen) }
}

/// Like `evbuffer_copyout`, but starts at `pos` unless that is null.
///
/// # Safety
/// `buf` is a live buffer. `pos` is null or readable. `data_out` is writable for `datlen` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_copyout_from(
    buf: *mut evbuffer,
    pos: *const evbuffer_ptr,
    data_out: *mut c_void,
    datlen: usize,
) -> ssize_t {
    // SAFETY: the caller's promise.
    let (buf, from, target) =
        unsafe { (buffer(buf), offset(pos, 0), target(data_out, datlen, isize::MAX as usize)) };
    from.and_then(|from| buf.copy_out(from, target).ok()).map_or(-1, usize::cast_signed)
}

/// Makes the first `size` bytes contiguous, or all if `size` is negative, copying them if need be.
///
/// Returns their address, valid until the buffer changes; or null if that is no bytes, there are fewer, memory
/// is short, or a file has lost them.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_pullup(buf: Live<evbuffer>, size: ssize_t) -> *mut c_uchar {
    buf.locked(|| match usize::try_from(size).unwrap_or_else(|_| buf.len()) {
        0 => ptr::null_mut(),
        size => buf.pull_up(size).unwrap_or(ptr::null_mut()),
    })
}

/// Describes the extents that hold `len` bytes from `start_at`, or from the front if that is null, in up to
/// `n_vec` elements of `vec_out`. The last may be longer than needed. A negative `len` stands for as much
/// as `vec_out` can describe, or for everything if it is null.
///
/// Returns the number of extents needed, which may exceed `n_vec`; or -1 if a file has lost its bytes.
///
/// # Safety
/// `buf` is a live buffer. `start_at` is null or readable. `vec_out` is null or has `n_vec` elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_peek(
    buf: *mut evbuffer,
    len: ssize_t,
    start_at: *mut evbuffer_ptr,
    vec_out: *mut iovec,
    n_vec: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    let (buf, Some(from)) = (unsafe { (buffer(buf), offset(start_at, 0)) }) else { return 0 };
    let slots = if vec_out.is_null() { 0 } else { usize::try_from(n_vec).unwrap_or(0) };
    let most = if len < 0 && slots > 0 { slots } else { usize::MAX };
    let wanted = usize::try_from(len).unwrap_or(usize::MAX);
    if wanted == 0 && start_at.is_null() {
        return 0;
    }
    count_or_failure(buf.peek(from, wanted, (slots, most), |index, extent| {
        let vector = iovec { iov_base: extent.as_ptr().cast_mut().cast(), iov_len: extent.len() };
        // SAFETY: the caller's promise; only the first `slots` extents are shown.
        unsafe { vec_out.add(index).write(vector) };
    }))
}
