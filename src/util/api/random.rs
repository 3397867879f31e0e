//! Random bytes.

use core::ffi::{c_char, c_int, c_void};

use crate::sys::convert::status;
use crate::sys::random;

/// Fills `buf` with `n` bytes from the kernel's generator, which are fit for cryptography.
/// They come from `getrandom`, or else from /dev/urandom. With neither, `evutil_secure_rng_init` fails and
/// this aborts.
///
/// # Safety
/// `buf` is writable for `n` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_secure_rng_get_bytes(buf: *mut c_void, n: usize) {
    if n > 0 {
        // SAFETY: the caller's promise. The bytes are initialised before they become a slice.
        random::fill(unsafe {
            buf.write_bytes(0, n);
            core::slice::from_raw_parts_mut(buf.cast(), n)
        });
    }
}

/// Returns 0 if the kernel gives random bytes, or -1. There is nothing to set up.
#[unsafe(no_mangle)]
pub extern "C" fn evutil_secure_rng_init() -> c_int {
    status(random::try_fill(&mut [0]))
}

/// Returns -1: the source cannot be chosen.
#[unsafe(no_mangle)]
pub extern "C" fn evutil_secure_rng_set_urandom_device_file(fname: *mut c_char) -> c_int {
    let _ = fname;
    -1
}

/// Has no effect: the kernel's generator seeds itself.
#[unsafe(no_mangle)]
pub extern "C" fn evutil_secure_rng_add_bytes(dat: *const c_char, datlen: usize) {
    let _ = (dat, datlen);
}
