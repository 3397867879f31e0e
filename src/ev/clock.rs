//! The loop's two clocks, in the seconds that libev's interface uses.

use core::cell::Cell;

use super::Loop;
use crate::engine::time::{Instant, Span};
use crate::sys::clock;

/// If the two clocks move apart by this much between readings, the wall clock was set.
const JUMP: f64 = 1.0;

fn seconds(time: libc::timespec) -> f64 {
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

/// Saturates, never reverses an order, and makes zero of what is not a number.
#[inline(always)]
pub fn span(seconds: f64) -> Span {
    Span((seconds * 1e9) as i64)
}

#[inline(always)]
pub fn instant(seconds: f64) -> Instant {
    Instant(span(seconds).0)
}

/// The latest deadline that is due at `now`: a watcher fires after its time, not at it.
#[inline]
pub fn due_by(now: f64) -> Instant {
    instant(now) - Span(1)
}

pub fn wall_time() -> f64 {
    seconds(clock::realtime())
}

pub fn sleep(seconds: f64) {
    if seconds > 0.0 {
        clock::sleep(span(seconds).to_timespec());
    }
}

/// Both clocks as they were last read.
pub struct Clock {
    /// The monotonic clock, less the time spent suspended. Timers count in it.
    steady: Cell<f64>,
    suspended: Cell<f64>,
    wall: Cell<f64>,
}

impl Clock {
    pub fn new() -> Self {
        Self { steady: seconds(clock::monotonic()).into(), suspended: 0.0.into(), wall: wall_time().into() }
    }

    #[inline(always)]
    pub fn steady(&self) -> f64 {
        self.steady.get()
    }

    /// With the time spent suspended.
    #[inline(always)]
    pub fn monotonic(&self) -> Instant {
        instant(self.steady() + self.suspended.get())
    }

    pub fn wall(&self) -> f64 {
        self.wall.get()
    }

    fn read(&self) {
        self.steady.set(seconds(clock::monotonic()) - self.suspended.get());
        self.wall.set(wall_time());
    }

    /// Returns whether the wall clock was set since the last reading.
    fn update(&self) -> bool {
        let offset = self.wall() - self.steady();
        // A second reading tells a jump from a thread that lost the processor between the two clocks.
        (0..2).all(|_| {
            self.read();
            (self.wall() - self.steady() - offset).abs() >= JUMP
        })
    }
}

impl<'t> Loop<'t> {
    pub fn now(&self) -> f64 {
        self.clock.wall()
    }

    pub fn update_time(&self) {
        if self.clock.update() {
            self.reschedule_periodics();
        }
    }

    /// Leaves the time since the last reading out of the timers' clock, which delays them all at once.
    pub fn resume(&self) {
        let clock = &self.clock;
        let stopped_at = clock.steady();
        clock.read();
        clock.suspended.set(clock.suspended.get() + (clock.steady.replace(stopped_at) - stopped_at));
        self.reschedule_periodics();
    }
}
