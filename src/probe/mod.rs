//! What the `eventide` command reads from a running process, and the log of slow callbacks.
//!
//! Each loop keeps a [`Monitor`] up to date, with a few stores for each poll. Callbacks are timed only under a
//! command's lease or for the slow log; otherwise each probe here is one load and one branch. Nothing is
//! allocated either way, and no state points at the stack, since a callback may never return.

mod lateness;
#[allow(unsafe_code)]
pub mod layout;
mod lease;
mod monitor;
mod origin;
mod relays;
mod sites;
mod slow;
mod timeline;
mod timing;

pub use self::layout::Work;
use self::layout::{BLOCK, recording};
pub use self::monitor::Monitor;
pub use self::relays::exempt;
pub use self::timing::Timing;
use crate::sys::clock;

/// Whether callbacks are being timed.
#[inline(always)]
pub fn is_on() -> bool {
    BLOCK.summary.period.get() != 0
}

/// Notes that the calling thread's loop found the timer at the address `subject` due, `late` nanoseconds
/// after its deadline. The wait for its callback is added when a [`Timing`] begins for that subject.
///
/// A loop asks [`is_on`] once for all the timers that are due, so that a timer costs no second branch.
#[cold]
#[inline(never)]
pub fn timer_expired(subject: usize, late: i64) {
    if let Some(timeline) = timeline::Timeline::current() {
        lateness::expired(timeline, subject, late.max(0) as u64);
    }
}

fn now() -> u64 {
    let now = clock::monotonic();
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Spreads the bits of `value`, for use as an index.
#[inline(always)]
fn hash(value: u64) -> usize {
    (value.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize
}
