//! System calls as safe functions. All go through libc, so that interposers keep working.

pub mod address;
pub mod bytes;
pub mod clock;
pub mod convert;
mod datagram;
pub mod date;
pub mod env;
mod errno;
pub mod fd;
pub mod hook;
pub mod inotify;
pub mod interfaces;
mod large_files;
pub mod log;
pub mod log_file;
pub mod modules;
pub mod options;
pub mod poll;
pub mod process;
pub mod random;
pub mod sealed_memory;
pub mod signal;
pub mod signalfd;
pub mod sigpipe;
pub mod socket;
pub mod thread_word;
pub mod transfer;

pub use errno::{Errno, Result, check, check_size};
pub use fd::{Fd, OwnedFd};

/// Has the compiler lay out the code around it as rarely run.
#[cold]
#[inline(always)]
pub fn rarely() {}
