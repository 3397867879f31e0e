//! The conversions that every C entry point needs.

use core::ffi::{CStr, c_char, c_int};

/// 0 for success, -1 for failure.
#[inline]
pub fn status<T, E>(result: Result<T, E>) -> c_int {
    if result.is_ok() { 0 } else { -1 }
}

/// The pointer, or null for failure.
#[inline]
pub fn or_null<T, E>(result: Result<*mut T, E>) -> *mut T {
    result.unwrap_or(core::ptr::null_mut())
}

/// # Safety
/// `text` is null, or a C string that lasts for `'a`.
#[inline]
pub unsafe fn c_str<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

/// Fills an optional output parameter.
///
/// # Safety
/// `out` is null or writable.
#[inline]
pub unsafe fn store<T>(out: *mut T, value: T) {
    if !out.is_null() {
        // SAFETY: the caller's promise.
        unsafe { out.write(value) }
    }
}
