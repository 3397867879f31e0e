//! Positions, searching and lines.

use core::ffi::{c_char, c_int, c_uint};
use core::ptr;

use libc::ssize_t;
pub use types::{evbuffer_eol_style, evbuffer_ptr, evbuffer_ptr_how};

use super::{buffer, bytes};
use crate::buffer::{Buffer as evbuffer, Eol};
use crate::sys::convert::store;

/// The template declares these for C.
/// cbindgen:ignore
mod types {
    use super::{c_uint, ssize_t};

    pub type evbuffer_eol_style = c_uint;
    pub type evbuffer_ptr_how = c_uint;

    #[repr(C)]
    pub struct evbuffer_ptr {
        pub pos: ssize_t,
        pub unused: [usize; 2],
    }
}

const PTR_SET: evbuffer_ptr_how = 0;
const PTR_ADD: evbuffer_ptr_how = 1;

fn position(offset: Option<usize>) -> evbuffer_ptr {
    evbuffer_ptr { pos: offset.map_or(-1, usize::cast_signed), unused: [0; 2] }
}

/// The offset that `position` stands for, or `default` for null; none if it is "not found".
///
/// # Safety
/// `position` is null or readable.
pub(super) unsafe fn offset(position: *const evbuffer_ptr, default: usize) -> Option<usize> {
    // SAFETY: the caller's promise.
    if position.is_null() { Some(default) } else { usize::try_from(unsafe { (*position).pos }).ok() }
}

#[inline]
fn eol(style: evbuffer_eol_style) -> Option<Eol> {
    [Eol::Any, Eol::Crlf, Eol::CrlfStrict, Eol::Lf, Eol::Nul].get(style as usize).copied()
}

/// Sets `ptr` to `distance` bytes from the front (`EVBUFFER_PTR_SET`) or from where it is
/// (`EVBUFFER_PTR_ADD`). The place just after the last byte counts.
///
/// Returns 0, or -1 with `ptr->pos` at -1 if that is past the end.
///
/// # Safety
/// `buf` is a live buffer. `ptr` is writable, and was set before if it is to advance.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_ptr_set(
    buf: *mut evbuffer,
    ptr: *mut evbuffer_ptr,
    distance: usize,
    how: evbuffer_ptr_how,
) -> c_int {
    let from = match how {
        PTR_SET => Some(0),
        // SAFETY: the caller's promise.
        PTR_ADD => unsafe { offset(ptr, 0) },
        _ => None,
    };
    // SAFETY: the caller's promise.
    let len = unsafe { buffer(buf) }.len();
    let target = from.and_then(|from| from.checked_add(distance)).filter(|&target| target <= len);
    // SAFETY: the caller's promise.
    unsafe { ptr.write(position(target)) };
    if target.is_some() { 0 } else { -1 }
}

/// Finds the first copy of the `len` bytes at `what`, from `start` on, or from the front if that is null.
///
/// Returns its position, with `pos` at -1 if there is none.
///
/// # Safety
/// `buf` is a live buffer. `what` is readable for `len` bytes. `start` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_search(
    buf: *mut evbuffer,
    what: *const c_char,
    len: usize,
    start: *const evbuffer_ptr,
) -> evbuffer_ptr {
    // SAFETY: the caller's promise.
    unsafe { evbuffer_search_range(buf, what, len, start, ptr::null()) }
}

/// Like `evbuffer_search`, but the match must lie wholly before `end`, unless that is null.
///
/// # Safety
/// As for `evbuffer_search`. `end` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_search_range(
    buf: *mut evbuffer,
    what: *const c_char,
    len: usize,
    start: *const evbuffer_ptr,
    end: *const evbuffer_ptr,
) -> evbuffer_ptr {
    // SAFETY: the caller's promise.
    let search = || unsafe {
        buffer(buf).search(bytes(what.cast(), len)?, offset(start, 0)?, offset(end, usize::MAX)?)
    };
    position(search())
}

/// Finds the first line ending of `eol_style` from `start` on, or from the front if that is null, and
/// stores its length in `eol_len_out` unless that is null.
///
/// Returns its position; if there is none, `pos` is -1 and the length 0.
///
/// # Safety
/// `buf` is a live buffer. `start` is null or readable, `eol_len_out` null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_search_eol(
    buf: *mut evbuffer,
    start: *mut evbuffer_ptr,
    eol_len_out: *mut usize,
    eol_style: evbuffer_eol_style,
) -> evbuffer_ptr {
    // SAFETY: the caller's promise.
    let (buf, from) = unsafe { (buffer(buf), offset(start, 0)) };
    let found = from.zip(eol(eol_style)).and_then(|(from, style)| buf.search_eol(from, style));
    // SAFETY: the caller's promise.
    unsafe { store(eol_len_out, found.map_or(0, |(_, len)| len)) };
    position(found.map(|(offset, _)| offset))
}

/// Removes the first line and its ending, and stores the line's length in `n_read_out` unless that is null.
///
/// Returns the line as a new string for the caller to free; or null, with a length of 0 and nothing
/// removed, if no whole line is there or memory is short.
///
/// # Safety
/// `buf` is a live buffer. `n_read_out` is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_readln(
    buf: *mut evbuffer,
    n_read_out: *mut usize,
    eol_style: evbuffer_eol_style,
) -> *mut c_char {
    // SAFETY: the caller's promise.
    let buf = unsafe { buffer(buf) };
    let line = eol(eol_style).and_then(|style| buf.read_line(style).ok()?);
    // SAFETY: the caller's promise.
    unsafe { store(n_read_out, line.as_ref().map_or(0, |line| line.len())) };
    // The line has capacity for its NUL, so this cannot fail.
    line.and_then(|line| line.into_c_string().ok()).unwrap_or(ptr::null_mut())
}
