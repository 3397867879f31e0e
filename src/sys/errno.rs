//! `errno` as a value.

use core::ffi::{CStr, c_int};
use core::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub c_int);

pub type Result<T> = core::result::Result<T, Errno>;

impl Errno {
    pub const AGAIN: Self = Self(libc::EAGAIN);
    pub const BADF: Self = Self(libc::EBADF);
    pub const CANCELED: Self = Self(libc::ECANCELED);
    pub const EXIST: Self = Self(libc::EEXIST);
    pub const INTR: Self = Self(libc::EINTR);
    pub const INVAL: Self = Self(libc::EINVAL);
    pub const NOENT: Self = Self(libc::ENOENT);
    pub const NOMEM: Self = Self(libc::ENOMEM);
    pub const PERM: Self = Self(libc::EPERM);

    /// The calling thread's `errno`.
    #[inline]
    pub fn last() -> Self {
        // SAFETY: libc returns the address of this thread's errno.
        Self(unsafe { *libc::__errno_location() })
    }

    /// Stores this in `errno`, for the program to read.
    #[inline]
    pub fn set(self) {
        // SAFETY: libc returns the address of this thread's errno.
        unsafe { *libc::__errno_location() = self.0 }
    }

    /// Runs `work` and leaves `errno` as it was.
    pub fn preserved<R>(work: impl FnOnce() -> R) -> R {
        let saved = Self::last();
        let result = work();
        saved.set();
        result
    }

    /// Whether the kernel, or a filter in front of it, may lack the call or its flags, so that an older one
    /// is worth trying.
    pub fn is_unsupported(self) -> bool {
        use libc::{EACCES, EINVAL, ENOSYS, EOPNOTSUPP, EPERM, EPROTONOSUPPORT};
        matches!(self.0, ENOSYS | EINVAL | EPERM | EACCES | EOPNOTSUPP | EPROTONOSUPPORT)
    }

    /// Whether the same call may succeed once the descriptor is ready.
    pub fn is_retriable(self) -> bool {
        self == Self::AGAIN || self == Self::INTR
    }
}

impl fmt::Display for Errno {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = [0u8; 128];
        // SAFETY: `text` is writable for the length given.
        unsafe { libc::strerror_r(self.0, text.as_mut_ptr().cast(), text.len()) };
        match CStr::from_bytes_until_nul(&text).map(CStr::to_str) {
            Ok(Ok(text)) if !text.is_empty() => out.write_str(text),
            _ => write!(out, "error {}", self.0),
        }
    }
}

/// Turns a call's -1 into its `errno`.
#[inline]
pub fn check(result: c_int) -> Result<c_int> {
    if result < 0 { Err(Errno::last()) } else { Ok(result) }
}

/// [`check`] for calls that return a count.
#[inline]
pub fn check_size(result: isize) -> Result<usize> {
    usize::try_from(result).map_err(|_| Errno::last())
}
