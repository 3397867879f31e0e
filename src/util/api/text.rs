//! Comparing and reading text, whatever the locale.

use core::ffi::{CStr, c_char, c_int};

/// Reads an integer, exactly as `strtoll` does.
///
/// # Safety
/// `s` is a C string. `endptr` is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_strtoll(s: *const c_char, endptr: *mut *mut c_char, base: c_int) -> i64 {
    // SAFETY: the caller's promise.
    unsafe { libc::strtoll(s, endptr, base) }
}

/// Compares two strings with ASCII letters taken as lower case. Returns -1, 0 or 1.
///
/// # Safety
/// Both are C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_ascii_strcasecmp(str1: *const c_char, str2: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { evutil_ascii_strncasecmp(str1, str2, usize::MAX) }
}

/// As `evutil_ascii_strcasecmp`, on the first `n` bytes at most.
///
/// # Safety
/// Each is a C string, or readable for `n` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_ascii_strncasecmp(
    str1: *const c_char,
    str2: *const c_char,
    n: usize,
) -> c_int {
    for at in 0..n {
        // SAFETY: neither text has ended before `at`.
        let pair = unsafe { [*str1.cast::<u8>().add(at), *str2.cast::<u8>().add(at)] };
        // The order is that of `char`, which is signed on x86-64. Programs may have sorted tables by it.
        let [left, right] = pair.map(|byte| c_char::from_ne_bytes([byte.to_ascii_lowercase()]));
        if left != right || left == 0 {
            return left.cmp(&right) as c_int;
        }
    }
    0
}

/// Copies what fits of `text`, terminated, and returns its whole length. With no room it returns 0.
///
/// # Safety
/// `out` is writable for `room` bytes.
pub(super) unsafe fn write_cut(text: &CStr, out: *mut c_char, room: usize) -> usize {
    let Some(most) = room.checked_sub(1) else { return 0 };
    let count = text.count_bytes().min(most);
    // SAFETY: `count` is less than `room`.
    unsafe {
        out.copy_from_nonoverlapping(text.as_ptr(), count);
        out.add(count).write(0);
    }
    text.count_bytes()
}
