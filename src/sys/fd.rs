//! Descriptors, and the calls that work on any kind of them.

use core::ffi::{CStr, c_int};
use core::fmt;

use super::{Errno, Result, check, check_size, large_files, process};

/// A descriptor number that someone else owns. It may be closed or negative: calls then fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Fd(pub c_int);

impl Fd {
    pub const NONE: Self = Self(-1);

    /// The number as a table index, unless it is negative.
    #[inline]
    pub fn index(self) -> Option<usize> {
        usize::try_from(self.0).ok()
    }

    /// Another descriptor of the same file, which is none of the standard three and is closed by `exec`.
    pub fn duplicate(self) -> Result<OwnedFd> {
        // SAFETY: no memory is involved.
        OwnedFd::from_result(unsafe { libc::fcntl(self.0, libc::F_DUPFD_CLOEXEC, 3) })
    }

    pub fn read(self, into: &mut [u8]) -> Result<usize> {
        // SAFETY: `into` is writable for its length.
        check_size(unsafe { libc::read(self.0, into.as_mut_ptr().cast(), into.len()) })
    }

    pub fn write(self, bytes: &[u8]) -> Result<usize> {
        // SAFETY: `bytes` is readable for its length.
        check_size(unsafe { libc::write(self.0, bytes.as_ptr().cast(), bytes.len()) })
    }

    /// Linux releases the number even when this fails, so it is never repeated.
    pub fn close(self) -> Result<()> {
        // SAFETY: no memory is involved.
        check(unsafe { libc::close(self.0) }).map(drop)
    }

    /// Closes this descriptor's file and gives the number to `other`'s, in one step. Whether the number is
    /// closed on exec stays as it was.
    pub fn take_over(self, other: Fd) -> Result<()> {
        // SAFETY: F_GETFD takes no argument.
        let is_inherited = unsafe { libc::fcntl(self.0, libc::F_GETFD) } & libc::FD_CLOEXEC == 0;
        // SAFETY: no memory is involved.
        match check(unsafe { libc::dup3(other.0, self.0, if is_inherited { 0 } else { libc::O_CLOEXEC }) }) {
            Err(error) if error.is_unsupported() => {
                // SAFETY: no memory is involved.
                check(unsafe { libc::dup2(other.0, self.0) })?;
                if is_inherited { Ok(()) } else { self.set_close_on_exec() }
            }
            outcome => outcome.map(drop),
        }
    }

    pub fn is_open(self) -> bool {
        // SAFETY: F_GETFD takes no argument.
        check(unsafe { libc::fcntl(self.0, libc::F_GETFD) }) != Err(Errno::BADF)
    }
}

impl fmt::Display for Fd {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// A descriptor that is closed on drop, leaving `errno` alone.
#[derive(Debug)]
pub struct OwnedFd(Fd);

impl OwnedFd {
    pub fn adopt(fd: Fd) -> Self {
        Self(fd)
    }

    /// Owns what a call that opens a descriptor returned.
    pub fn from_result(result: c_int) -> Result<Self> {
        check(result).map(|fd| Self(Fd(fd)))
    }

    /// Owns what `call` returns when given `flags`, which are among `O_NONBLOCK` and `O_CLOEXEC`. On a host
    /// that lacks it, `older` opens the descriptor and the flags are set afterwards.
    pub(super) fn with_flags(
        flags: c_int,
        call: impl FnOnce(c_int) -> c_int,
        older: impl FnOnce() -> c_int,
    ) -> Result<Self> {
        match Self::from_result(call(flags)) {
            Err(error) if error.is_unsupported() => Self::from_result(older())?.flagged(flags),
            outcome => outcome,
        }
    }

    fn flagged(self, flags: c_int) -> Result<Self> {
        if flags & libc::O_NONBLOCK != 0 {
            self.0.set_nonblocking()?;
        }
        if flags & libc::O_CLOEXEC != 0 {
            self.0.set_close_on_exec()?;
        }
        Ok(self)
    }

    #[inline]
    pub fn fd(&self) -> Fd {
        self.0
    }

    /// Gives the descriptor away without closing it.
    pub fn release(self) -> Fd {
        core::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for OwnedFd {
    fn drop(&mut self) {
        let _ = Errno::preserved(|| self.0.close());
    }
}

/// Opens a file to read it.
pub fn open(path: &CStr) -> Result<OwnedFd> {
    // SAFETY: `path` is a C string, and these flags take no mode.
    OwnedFd::from_result(unsafe { large_files::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC) })
}

/// A non-blocking counter that is readable while it is above zero.
pub fn eventfd() -> Result<OwnedFd> {
    // SAFETY: no memory is involved.
    OwnedFd::from_result(unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) })
}

/// The reading and the writing end of a non-blocking pipe, or of a socket pair where there are no pipes.
pub fn pipe() -> Result<[OwnedFd; 2]> {
    let mut ends = [-1; 2];
    // SAFETY: `ends` is writable for two descriptors.
    match check(unsafe { libc::pipe(ends.as_mut_ptr()) }) {
        Err(error) if error.is_unsupported() => {
            // SAFETY: as above.
            check(unsafe { libc::socketpair(libc::AF_UNIX, libc::SOCK_STREAM, 0, ends.as_mut_ptr()) })?
        }
        made => made?,
    };
    let [read, write] = ends.map(|end| OwnedFd(Fd(end)).flagged(libc::O_NONBLOCK | libc::O_CLOEXEC));
    Ok([read?, write?])
}

/// Makes an eventfd readable, or the pipe that stands in for one. Safe in a signal handler. Unlike `write` it is no
/// cancellation point, because its callers hold a lock, or have told other threads that they need not write.
pub fn eventfd_increment(eventfd: Fd) -> Result<usize> {
    process::without_cancellation(|| eventfd.write(&1u64.to_ne_bytes()))
}
