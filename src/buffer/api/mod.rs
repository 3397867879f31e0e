//! event2/buffer.h and event2/buffer_compat.h.

pub mod add;
pub mod callbacks;
pub mod compat;
pub mod files;
pub mod lifetime;
mod printf;
pub mod search;
pub mod take;

use core::ffi::{c_int, c_void};
use core::slice;

use super::{Buffer as evbuffer, Result};

/// The most that a function returning `int` moves in one call.
const INT_MAX: usize = c_int::MAX as usize;

/// A count, or -1 for failure.
#[inline]
fn count_or_failure(result: Result<usize>) -> c_int {
    result.map_or(-1, |count| count.min(INT_MAX) as c_int)
}

/// The program's bytes, unless no object can be that long.
///
/// # Safety
/// `data` is readable for `len` bytes during `'a`, if `len` is possible and not zero.
#[inline]
unsafe fn bytes<'a>(data: *const c_void, len: usize) -> Option<&'a [u8]> {
    if data.is_null() {
        return (len == 0).then_some(&[]);
    }
    // SAFETY: the caller's promise.
    (len <= isize::MAX as usize).then(|| unsafe { slice::from_raw_parts(data.cast(), len) })
}

/// # Safety
/// `items` has `count` elements during `'a`, if `count` is positive.
unsafe fn array<'a, T>(items: *const T, count: c_int) -> &'a [T] {
    match usize::try_from(count) {
        // SAFETY: the caller's promise.
        Ok(count) if !items.is_null() => unsafe { slice::from_raw_parts(items, count) },
        _ => &[],
    }
}

/// The program's memory for a copy of at most `most` bytes.
///
/// # Safety
/// `data` is writable during `'a` for as many bytes as will be copied.
#[inline]
unsafe fn target<'a>(data: *mut c_void, len: usize, most: usize) -> &'a mut [u8] {
    // SAFETY: the caller's promise.
    if data.is_null() { &mut [] } else { unsafe { slice::from_raw_parts_mut(data.cast(), len.min(most)) } }
}

/// # Safety
/// `buffer` is a live evbuffer.
#[inline(always)]
pub unsafe fn buffer<'a>(buffer: *const evbuffer) -> &'a evbuffer {
    // SAFETY: the caller's promise.
    unsafe { &*buffer }
}
