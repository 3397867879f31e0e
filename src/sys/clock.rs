//! The system's clocks.

use libc::{timespec, timeval};

/// The precise monotonic clock. Safe in a signal handler.
#[inline]
pub fn monotonic() -> timespec {
    read(libc::CLOCK_MONOTONIC)
}

/// The wall clock.
#[inline]
pub fn realtime() -> timespec {
    read(libc::CLOCK_REALTIME)
}

/// The wall clock through `gettimeofday`, which is what programs compare their own readings with.
pub fn time_of_day() -> timeval {
    let mut now = timeval { tv_sec: 0, tv_usec: 0 };
    // SAFETY: `now` is writable, and the time zone may be null.
    unsafe { libc::gettimeofday(&mut now, core::ptr::null_mut()) };
    now
}

#[inline]
fn read(clock: libc::clockid_t) -> timespec {
    let mut now = timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is writable. The call cannot fail for a clock that Linux always has.
    unsafe { libc::clock_gettime(clock, &mut now) };
    now
}
