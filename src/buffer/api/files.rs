//! Descriptors and files.

use core::ffi::{c_int, c_uint, c_void};

use libc::ssize_t;

use super::{INT_MAX, buffer, count_or_failure};
use crate::buffer::{Buffer as evbuffer, Segment as evbuffer_file_segment, SegmentFlags};
use crate::engine::call::Callback;
use crate::mem::{Live, Shared};
use crate::sys::convert::{or_null, status};
use crate::sys::{Errno, Fd};

/// Hears that the segment `seg`, made with `flags`, has gone.
pub type evbuffer_file_segment_cleanup_cb =
    Option<unsafe extern "C" fn(seg: *const evbuffer_file_segment, flags: c_int, arg: *mut c_void)>;

/// A count, or -1 with `errno` set.
fn transferred(result: Result<usize, Errno>) -> c_int {
    count_or_failure(result.inspect_err(|errno| errno.set()).map_err(Into::into))
}

/// A length of -1 stands for all that there is.
fn given(length: i64) -> Option<i64> {
    (length != -1).then_some(length)
}

/// Describes the `length` bytes of the file `fd` from `offset`, or the rest of it if `length` is -1, so
/// that they can be added to any number of buffers. `flags` holds `EVBUF_FS_*` bits. Keep the file open
/// while the segment may be added or sent by `sendfile`. If it shrinks, a call that needs the lost bytes fails.
///
/// Returns the segment, or null with `fd` still open.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_file_segment_new(
    fd: c_int,
    offset: i64,
    length: i64,
    flags: c_uint,
) -> *mut evbuffer_file_segment {
    or_null(
        evbuffer_file_segment::new(Fd(fd), offset, given(length), SegmentFlags(flags)).map(Shared::into_raw),
    )
}

/// Gives up the caller's hold on `seg`. It lives on while any buffer has bytes of it.
///
/// # Safety
/// `seg` came from `evbuffer_file_segment_new`, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_file_segment_free(seg: *mut evbuffer_file_segment) {
    // SAFETY: the caller's promise.
    drop(unsafe { Shared::from_raw(seg) });
}

/// Has `cb` called with `arg` when `seg` goes, in place of any earlier cleanup function.
///
/// # Safety
/// `seg` is a live segment.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_file_segment_add_cleanup_cb(
    seg: *mut evbuffer_file_segment,
    cb: evbuffer_file_segment_cleanup_cb,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    unsafe { (*seg).set_cleanup(Callback::new(cb, arg)) }
}

/// Appends the `length` bytes of `seg` from `offset`, which counts from the segment's start. A negative
/// `length` stands for the rest of it.
///
/// Returns 0, or -1 with nothing changed. Either way the caller still frees `seg`.
///
/// # Safety
/// `buf` is a live buffer. `seg` is a live segment.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_add_file_segment(
    buf: *mut evbuffer,
    seg: *mut evbuffer_file_segment,
    offset: i64,
    length: i64,
) -> c_int {
    // SAFETY: the caller's promise.
    let (buf, segment) = unsafe { (buffer(buf), Shared::borrow_raw(seg)) };
    let Ok(offset) = usize::try_from(offset) else { return -1 };
    let length = (length >= 0).then(|| usize::try_from(length).unwrap_or(usize::MAX));
    status(buf.add_segment(&segment, offset, length))
}

/// Appends the `length` bytes of the file `fd` from `offset`, or the rest of it if `length` is -1. They go
/// by `sendfile` if the buffer drains to a descriptor, and are otherwise read as they are needed. The
/// file is closed once they have gone.
///
/// Returns 0, or -1 with nothing changed and `fd` still open.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_add_file(buf: Live<evbuffer>, fd: c_int, offset: i64, length: i64) -> c_int {
    status(buf.add_file(Fd(fd), offset, given(length)))
}

/// Appends what one read from `fd` gives: at most 4096 bytes, and at most `howmuch` unless that is negative.
///
/// Returns the number of bytes, 0 at the end of input, or -1 with `errno` set.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_read(buf: Live<evbuffer>, fd: c_int, howmuch: c_int) -> c_int {
    transferred(buf.read_from(Fd(fd), usize::try_from(howmuch).unwrap_or(usize::MAX)))
}

/// Sets the most that one `evbuffer_read` brings, though none brings more than 256 KiB. On the input of a socket
/// bufferevent it limits each read, unless `bufferevent_set_max_single_read` does. 0 restores the default of 4096.
///
/// Returns 0, or -1 if `max` is above `INT_MAX` or memory is short.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_set_max_read(buf: Live<evbuffer>, max: usize) -> c_int {
    status(buf.set_max_read(max))
}

/// Returns the limit of `evbuffer_set_max_read`.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_get_max_read(buf: Live<evbuffer>) -> usize {
    buf.max_read()
}

/// Like `evbuffer_write_atmost` with no limit.
///
/// # Safety
/// `buf` is a live buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_write(buf: *mut evbuffer, fd: c_int) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { evbuffer_write_atmost(buf, fd, -1) }
}

/// Writes what `fd` takes at once, at most `howmuch` bytes unless that is negative, and drains what went.
///
/// Returns the number of bytes, or -1 with `errno` set. With nothing to write it returns -1 and leaves
/// `errno` alone. A socket whose peer has gone gives `EPIPE`, and raises no `SIGPIPE`.
///
/// # Safety
/// `buf` is a live buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_write_atmost(buf: *mut evbuffer, fd: c_int, howmuch: ssize_t) -> c_int {
    // SAFETY: the caller's promise.
    let buf = unsafe { buffer(buf) };
    buf.held(|buf| {
        if howmuch == 0 || buf.is_empty() {
            return -1;
        }
        let most = usize::try_from(howmuch).unwrap_or(INT_MAX).min(INT_MAX);
        transferred(buf.write_windows_to(Fd(fd), most).map_err(Errno::from))
    })
}
