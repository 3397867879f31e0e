//! Times in whole nanoseconds. Arithmetic saturates, about 292 years out.

use core::ffi::c_int;
use core::ops::{Add, Sub};

use libc::{timespec, timeval};

use crate::sys::clock::{self, narrow, widen};

const MICROSECOND: i64 = 1_000;
const MILLISECOND: i64 = 1_000_000;
const SECOND: i64 = 1_000_000_000;

/// A point on one clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Instant(pub i64);

/// The distance between two instants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Span(pub i64);

impl Instant {
    pub const NEVER: Self = Self(i64::MAX);

    /// Reads the precise monotonic clock.
    #[inline]
    pub fn now() -> Self {
        Self(Span::from(clock::monotonic()).0)
    }

    /// Reads the wall clock.
    #[inline]
    pub fn wall() -> Self {
        Self(Span::from(clock::realtime()).0)
    }

    /// How long a poll may sleep at `now` to be back at this instant; `None` is for ever.
    #[inline]
    pub fn wait_from(self, now: Self) -> Option<Span> {
        (self != Self::NEVER).then(|| (self - now).max(Span::ZERO))
    }

    pub fn to_timeval(self) -> timeval {
        Span(self.0).to_timeval()
    }
}

impl Span {
    pub const ZERO: Self = Self(0);

    pub const fn from_secs(seconds: i64) -> Self {
        Self(seconds.saturating_mul(SECOND))
    }

    pub const fn from_millis(milliseconds: i64) -> Self {
        Self(milliseconds.saturating_mul(MILLISECOND))
    }

    pub const fn from_micros(microseconds: i64) -> Self {
        Self(microseconds.saturating_mul(MICROSECOND))
    }

    /// Rounded down.
    pub fn to_timeval(self) -> timeval {
        timeval {
            tv_sec: narrow(self.0.div_euclid(SECOND)),
            tv_usec: narrow(self.0.rem_euclid(SECOND) / MICROSECOND),
        }
    }

    pub fn to_timespec(self) -> timespec {
        timespec { tv_sec: narrow(self.0.div_euclid(SECOND)), tv_nsec: narrow(self.0.rem_euclid(SECOND)) }
    }

    /// Rounded up, so that a wait never ends early, and capped at what the kernel takes.
    pub fn to_wait_millis(self) -> c_int {
        (self.0.max(0) as u64).div_ceil(MILLISECOND as u64).try_into().unwrap_or(c_int::MAX)
    }

    /// Rounded up, so that a wait never ends early.
    pub fn to_wait_timeval(self) -> timeval {
        (self + Self(MICROSECOND - 1)).to_timeval()
    }
}

/// Surplus and negative microseconds carry into the seconds.
impl From<timeval> for Span {
    fn from(time: timeval) -> Self {
        let exact =
            i128::from(time.tv_sec) * i128::from(SECOND) + i128::from(time.tv_usec) * i128::from(MICROSECOND);
        Self(exact.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }
}

impl From<timespec> for Span {
    #[inline]
    fn from(time: timespec) -> Self {
        Self::from_secs(widen(time.tv_sec)) + Self(widen(time.tv_nsec))
    }
}

impl Add for Span {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Add<Span> for Instant {
    type Output = Self;
    #[inline]
    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Instant {
    type Output = Self;
    #[inline]
    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

impl Sub for Instant {
    type Output = Span;
    #[inline]
    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}
