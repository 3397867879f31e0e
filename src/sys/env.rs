//! Environment variables. A setuid or setgid program sees none of them.

use core::ffi::{CStr, c_char};

unsafe extern "C" {
    fn secure_getenv(name: *const c_char) -> *mut c_char;
}

/// Passes the value of `name`, if it is set, to `read`.
pub fn with<R>(name: &CStr, read: impl FnOnce(&CStr) -> R) -> Option<R> {
    // SAFETY: `name` is a C string.
    let value = unsafe { secure_getenv(name.as_ptr()) };
    // SAFETY: a value is a C string, and POSIX forbids changing the environment under another thread.
    (!value.is_null()).then(|| read(unsafe { CStr::from_ptr(value) }))
}

pub fn is_set(name: &CStr) -> bool {
    with(name, |_| ()).is_some()
}
