//! The system's clocks.

use core::ffi::c_long;

use libc::{timespec, timeval};

/// A field of a `timeval` or `timespec`, which are as wide as a `long`.
#[inline(always)]
pub const fn widen(field: c_long) -> i64 {
    field as _
}

/// The nearest value that such a field can hold.
#[inline(always)]
pub fn narrow(value: i64) -> c_long {
    value.clamp(widen(c_long::MIN), widen(c_long::MAX)) as _
}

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

/// Sleeps for `delay`, or until a signal is handled.
pub fn sleep(delay: timespec) {
    // SAFETY: `delay` is readable, and the remainder may be null.
    unsafe { libc::nanosleep(&delay, core::ptr::null_mut()) };
}

/// A descriptor that is readable after the wall clock has been set, until it is read.
pub fn notice_of_setting() -> super::Result<super::OwnedFd> {
    let flags = libc::TFD_CLOEXEC | libc::TFD_NONBLOCK;
    // SAFETY: no memory is involved.
    let timer = super::OwnedFd::from_result(unsafe { libc::timerfd_create(libc::CLOCK_REALTIME, flags) })?;
    // Only an armed timer is cancelled, so it is armed for the year 2242, or as late as `time_t` allows.
    let (never, far) = (timespec { tv_sec: 0, tv_nsec: 0 }, timespec { tv_sec: narrow(1 << 33), tv_nsec: 0 });
    let setting = libc::itimerspec { it_interval: never, it_value: far };
    let how = libc::TFD_TIMER_ABSTIME | libc::TFD_TIMER_CANCEL_ON_SET;
    // SAFETY: `setting` is readable, and the old value may be null.
    super::check(unsafe { libc::timerfd_settime(timer.fd().0, how, &setting, core::ptr::null_mut()) })?;
    Ok(timer)
}
