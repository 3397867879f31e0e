//! Token buckets: the arithmetic of rate limits.

use core::cell::Cell;

use libc::timeval;

use crate::engine::time::{Instant, Span};
use crate::stream::Side;
use crate::sys::clock::widen;

/// The bytes that each direction gains in a tick, and the most that it can save up.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    gain: [isize; 2],
    burst: [isize; 2],
    tick_ms: u32,
}

impl Rate {
    /// The tick is one second by default, and is cut to whole milliseconds, of which it needs one.
    pub fn new(gain: [usize; 2], burst: [usize; 2], tick: Option<timeval>) -> Option<Self> {
        /// The rest of `tv_usec` is the tag of a common timeout.
        const MICROSECONDS: core::ffi::c_long = 0xf_ffff;
        let tick_ms = tick.map_or(1000, |tick| {
            widen(tick.tv_sec).saturating_mul(1000).saturating_add(widen(tick.tv_usec & MICROSECONDS) / 1000)
        });
        let valid =
            |side: Side| (1..=burst[side]).contains(&gain[side]) && isize::try_from(burst[side]).is_ok();
        (tick_ms > 0 && Side::BOTH.into_iter().all(valid)).then(|| Self {
            gain: gain.map(usize::cast_signed),
            burst: burst.map(usize::cast_signed),
            tick_ms: u32::try_from(tick_ms).unwrap_or(u32::MAX),
        })
    }

    pub(super) fn tick(&self) -> Span {
        Span::from_millis(self.tick_ms.into())
    }

    pub(super) fn smallest_gain(&self) -> isize {
        self.gain[0].min(self.gain[1])
    }
}

/// Tokens are bytes. Their count goes below zero when more was moved than allowed.
pub(super) struct Bucket {
    rate: Cell<Rate>,
    tokens: [Cell<isize>; 2],
    /// When the current tick began.
    since: Cell<Instant>,
}

impl Bucket {
    /// Starts with one tick's gain.
    pub fn new(rate: Rate, now: Instant) -> Self {
        Self { rate: Cell::new(rate), tokens: rate.gain.map(Cell::new), since: Cell::new(now) }
    }

    pub fn rate(&self) -> Rate {
        self.rate.get()
    }

    /// Keeps the tokens, up to the new burst.
    pub fn set_rate(&self, rate: Rate) {
        self.rate.set(rate);
        for side in Side::BOTH {
            self.tokens[side].set(self.tokens(side).min(rate.burst[side]));
        }
    }

    pub fn tokens(&self, side: Side) -> isize {
        self.tokens[side].get()
    }

    pub fn take(&self, side: Side, count: isize) {
        self.tokens[side].set(self.tokens(side).saturating_sub(count));
    }

    /// Adds the gain of the ticks that have ended, and returns the time until the next one does.
    pub fn refill(&self, now: Instant) -> Span {
        let rate = self.rate();
        let (elapsed, tick) = ((now - self.since.get()).0.max(0), rate.tick().0);
        let ticks = elapsed / tick;
        if ticks > 0 {
            self.since.set(self.since.get() + Span(ticks * tick));
            for side in Side::BOTH {
                let gained = rate.gain[side].saturating_mul(ticks.min(isize::MAX as i64) as isize);
                self.tokens[side].set(self.tokens(side).saturating_add(gained).min(rate.burst[side]));
            }
        }
        Span(tick - elapsed % tick)
    }
}
