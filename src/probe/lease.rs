//! Turns timing on while a command asks for it, and off again when none does.
//!
//! A command keeps changing a word, and the library counts the lease from when it sees a change. So two
//! commands cannot get in each other's way, their clocks need not agree with ours, and a killed one leaves
//! nothing behind.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU64};

use super::{BLOCK, recording, slow, timeline};

const TERM: u64 = 2_000_000_000;
/// Counted from when the end of the term is noticed, since the command may have been stopped along with us.
const GRACE: u64 = 1_000_000_000;

struct Lease {
    seen: AtomicU64,
    /// Zero once it has ended.
    until: AtomicU64,
    is_in_grace: AtomicBool,
}

static TIMING: Lease = Lease::ended();
static TRACING: Lease = Lease::ended();
static PERIODS: AtomicU64 = AtomicU64::new(0);

impl Lease {
    const fn ended() -> Self {
        Self { seen: AtomicU64::new(0), until: AtomicU64::new(0), is_in_grace: AtomicBool::new(false) }
    }

    #[inline]
    fn holds(&self, beat: u64, now: u64) -> bool {
        if self.seen.load(Acquire) != beat {
            self.until.store(now.saturating_add(TERM), Relaxed);
            self.is_in_grace.store(false, Relaxed);
            self.seen.store(beat, Release);
        }
        let until = self.until.load(Relaxed);
        if until == 0 || now < until {
            return until != 0;
        }
        let next = if self.is_in_grace.swap(true, Relaxed) { 0 } else { now.saturating_add(GRACE) };
        self.until.compare_exchange(until, next, Relaxed, Relaxed).map_or(true, |_| next != 0)
    }
}

/// Whether a command has asked since the last [`review`].
#[inline(always)]
pub fn has_news() -> bool {
    recording().head.timing_beat.get() != TIMING.seen.load(Relaxed)
}

#[inline]
pub fn review(now: u64) {
    let is_wanted = TIMING.holds(recording().head.timing_beat.get(), now) || slow::is_on();
    match (is_wanted, super::is_on()) {
        (true, false) => begin_period(),
        (false, true) => BLOCK.summary.period.set(0),
        _ => {}
    }
}

#[inline]
pub fn is_tracing(now: u64) -> bool {
    TRACING.holds(recording().head.tracing_beat.get(), now)
}

#[cold]
fn begin_period() {
    let period = PERIODS.fetch_add(1, Relaxed) + 1;
    if period == 1 {
        timeline::prepare();
    }
    let _ = BLOCK.summary.period.0.compare_exchange(0, period, Relaxed, Relaxed);
}
