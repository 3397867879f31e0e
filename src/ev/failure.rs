//! Failures that libev's interface has no way to return.

use core::ffi::CStr;
use core::fmt;

use super::layout::report_system_error;
use crate::sys::log::{Line, Text};
use crate::sys::{Errno, process};

#[cold]
pub fn abort(reason: fmt::Arguments<'_>) -> ! {
    process::print_error(c"libev", Line::<256>::new(reason).as_c_str());
    process::abort()
}

/// libev's manual promises a message and an abort for a mistake of the program's.
#[inline]
pub fn require(condition: bool, mistake: &'static str) {
    #[cold]
    #[inline(never)]
    fn refuse(mistake: &str) -> ! {
        abort(format_args!("{mistake}"))
    }
    if !condition {
        refuse(mistake);
    }
}

/// Returns only if the program has a hook for this, which is to have mended the cause.
#[cold]
pub fn system_error(what: &CStr, error: Errno) {
    error.set();
    if !report_system_error(what) {
        abort(format_args!("{}: {error}", Text(what.to_bytes())));
    }
}

/// Repeats a call that the loop cannot do without.
pub fn retry_forever<T>(what: &CStr, mut call: impl FnMut() -> Result<T, Errno>) -> T {
    loop {
        match call() {
            Ok(result) => return result,
            Err(error) => system_error(what, error),
        }
    }
}
