//! The loop's cached time, and its translation to the wall clock.

use core::cell::Cell;

use libc::timeval;

use super::{Base, Loop};
use crate::engine::time::{Instant, Span};
use crate::sys;

/// How long a measured distance between the two clocks is trusted.
const RESYNC_AFTER: Span = Span::from_secs(1);
/// A new measurement this close to the old one is noise, and would only make equal deadlines read unequal.
const NOISE: Span = Span::from_micros(100);

#[repr(C)]
pub(super) struct Clock {
    wall_offset: Cell<Span>,
    synced_at: Cell<Option<Instant>>,
    cached: Cell<Instant>,
    /// The next time to hand out for a deadline. Never before `cached`.
    stamp: Cell<Instant>,
    is_cached: Cell<bool>,
    is_cached_privately: Cell<bool>,
    may_cache: bool,
    private: bool,
}

impl Clock {
    /// A loop is `private` if it has no other thread to think of, and no debug record to keep.
    pub fn new(may_cache: bool, private: bool) -> Self {
        let (wall_offset, synced_at, cached, stamp, is_cached, is_cached_privately) = Default::default();
        Self { wall_offset, synced_at, cached, stamp, is_cached, is_cached_privately, may_cache, private }
    }

    /// Reads the clock, and keeps the reading until [`Clock::forget`].
    #[inline]
    pub fn refresh(&self) -> Instant {
        let now = Instant::now();
        self.cached.set(now);
        self.stamp.set(self.stamp.get().max(now));
        self.set_cached(self.may_cache);
        now
    }

    #[inline]
    pub fn forget(&self) {
        self.set_cached(false);
    }

    #[inline]
    fn set_cached(&self, cached: bool) {
        self.is_cached.set(cached);
        if self.private {
            self.is_cached_privately.set(cached);
        }
    }

    /// Whether a private loop is running its callbacks, with the time cached. In any other loop this never
    /// changes, so it can be asked without the lock.
    #[inline(always)]
    pub fn is_cached_privately(&self) -> bool {
        self.is_cached_privately.get()
    }

    #[inline]
    pub fn now(&self) -> Instant {
        if self.is_cached.get() { self.cached.get() } else { Instant::now() }
    }

    /// The cached time, plus a nanosecond for each call, so that equal delays fire in the order they were set.
    #[inline(always)]
    pub fn cached_stamp(&self) -> Option<Instant> {
        self.is_cached.get().then(|| self.next_stamp())
    }

    /// The same, when the time is known to be cached.
    #[inline(always)]
    pub fn next_stamp(&self) -> Instant {
        // The kernel's clock is nowhere near the limit.
        self.stamp.replace(Instant(self.stamp.get().0.wrapping_add(1)))
    }

    /// The same from a fresh reading, which the loop's own callbacks do not see.
    #[inline(never)]
    pub fn fresh_stamp(&self) -> Instant {
        let now = Instant::now().max(self.stamp.get());
        if !self.is_cached.get() {
            self.stamp.set(now + Span(1));
        }
        now
    }

    pub fn to_wall(&self, instant: Instant) -> timeval {
        let now = self.now();
        if self.synced_at.get().is_none_or(|then| now - then > RESYNC_AFTER) {
            // The wall clock is read first, so a delay between the two readings can only lower the offset.
            let measure = || Span::from(sys::clock::time_of_day()).0.saturating_sub(Instant::now().0);
            let offset = measure().max(measure());
            if offset.abs_diff(self.wall_offset.get().0) > NOISE.0.unsigned_abs() {
                self.wall_offset.set(Span(offset));
            }
            self.synced_at.set(Some(now));
        }
        (instant + self.wall_offset.get()).to_timeval()
    }
}

impl Base {
    /// The monotonic time: inside a callback, that of the last poll.
    pub fn now(&self) -> Instant {
        self.locked(|base| base.clock.now())
    }

    /// [`Base::now`] on the wall clock.
    pub fn time_of_day(&self) -> timeval {
        let cached =
            self.locked(|base| base.clock.is_cached.get().then(|| base.clock.to_wall(base.clock.now())));
        cached.unwrap_or_else(sys::clock::time_of_day)
    }

    pub fn update_cached_time(&self) {
        self.locked(|base| base.clock.is_cached.get().then(|| base.clock.refresh()));
    }
}

impl Loop<'_> {
    /// What a delay counts from. Another thread's counts from the present, or it would fire early.
    #[inline(always)]
    pub(super) fn stamp(&self) -> Instant {
        let cached = if self.runs_elsewhere() { None } else { self.clock.cached_stamp() };
        cached.unwrap_or_else(|| self.clock.fresh_stamp())
    }
}
