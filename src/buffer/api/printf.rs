//! The half of `evbuffer_add_vprintf` that needs no `va_list`; `printf.c` has the other.

use core::ffi::{c_char, c_int, c_void};
use core::slice;

use super::{buffer, count_or_failure};
use crate::buffer::Buffer;

/// Appends the text that `format` writes, and returns its length or -1.
///
/// # Safety
/// `buf` is a live buffer. `format` behaves like `snprintf`, and may be called with `context` repeatedly.
#[unsafe(no_mangle)]
unsafe extern "C" fn eventide_buffer_format(
    buf: *mut Buffer,
    format: unsafe extern "C" fn(*mut c_char, usize, *mut c_void) -> c_int,
    context: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    count_or_failure(unsafe { buffer(buf) }.add_sized(|room| {
        // SAFETY: the room is writable for its length.
        match usize::try_from(unsafe { format(room.as_mut_ptr().cast(), room.len(), context) }) {
            // SAFETY: the text fitted, so that much was written.
            Ok(len) if len < room.len() => Ok(unsafe { slice::from_raw_parts(room.as_ptr().cast(), len) }),
            needed => Err(needed.ok().map(|len| len + 1)),
        }
    }))
}
