//! Signals that are blocked, and read from a descriptor.

use core::ffi::c_int;
use core::{mem, ptr};

use super::{Fd, OwnedFd, Result, check};

fn set_of(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    // SAFETY: the set holds only numbers, and is writable. A number that is no signal is refused.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// A descriptor that takes no signal yet.
pub fn create() -> Result<OwnedFd> {
    // SAFETY: the set is readable.
    OwnedFd::from_result(unsafe { libc::signalfd(-1, &set_of([]), libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) })
}

/// Has `fd` take exactly these signals.
pub fn select(fd: Fd, signals: impl IntoIterator<Item = c_int>) -> Result<()> {
    // SAFETY: the set is readable.
    check(unsafe { libc::signalfd(fd.0, &set_of(signals), 0) }).map(drop)
}

/// Blocks or unblocks `signal` in this thread.
pub fn set_blocked(signal: c_int, blocked: bool) {
    let how = if blocked { libc::SIG_BLOCK } else { libc::SIG_UNBLOCK };
    // SAFETY: the set is readable, and the old mask may be null.
    unsafe { libc::pthread_sigmask(how, &set_of([signal]), ptr::null_mut()) };
}

/// Reads some signals, and passes on the number of each.
pub fn read(fd: Fd, each: impl FnMut(c_int)) {
    const SIZE: usize = size_of::<libc::signalfd_siginfo>();
    let mut bytes = [0u8; 16 * SIZE];
    let filled = fd.read(&mut bytes).unwrap_or(0);
    let numbers = bytes[..filled].chunks_exact(SIZE).filter_map(|info| info.first_chunk().copied());
    numbers.map(c_int::from_ne_bytes).for_each(each);
}
