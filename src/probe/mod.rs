//! Timing the program's callbacks, for `eventide profile` and `EVENTIDE_SLOW_MS`.
//!
//! While both are off, each probe here is one load and one branch. Nothing is allocated either way, and
//! no state points at the stack, since a callback may never return.

mod lateness;
pub mod layout;
mod origin;
mod recorder;
mod relays;
mod slow;

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use crate::sys::{Errno, clock};

static ON: AtomicBool = AtomicBool::new(false);

// At load time the program has not yet changed its user, root, environment or system-call filter.
// This stays beside `ON`, so that the linker takes it from an archive whenever it takes a probe.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    Errno::preserved(|| {
        if slow::configure() | recorder::attach() {
            origin::learn();
            ON.store(true, Relaxed);
        }
    });
}

#[inline(always)]
pub fn is_on() -> bool {
    ON.load(Relaxed)
}

fn now() -> u64 {
    let now = clock::monotonic();
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Spreads the bits of `value`, for use as a hash.
fn mix(value: u64) -> u64 {
    let product = u128::from(value) * 0x9e37_79b9_7f4a_7c15;
    ((product >> 64) as u64 ^ product as u64).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

/// A call of the program's function that has begun.
pub(super) struct Timing {
    address: usize,
    start: u64,
    record: Option<recorder::OpenCall>,
}

impl Timing {
    /// `None` for one of the library's own functions: the callbacks that it makes are timed instead.
    #[cold]
    #[inline(never)]
    pub(super) fn begin(address: usize, subject: usize) -> Option<Self> {
        recorder::timer_runs(subject);
        if relays::contains(address) {
            return None;
        }
        let start = now();
        let record = recorder::begin_call(address, start);
        Some(Self { address, start, record })
    }

    #[cold]
    #[inline(never)]
    pub(super) fn end(self) {
        let end = now();
        if let Some(record) = self.record {
            record.end(self.start, end);
        }
        slow::consider(self.address, self.start, end);
    }
}

/// Says that the function at `address`, which is being installed as a callback, is the library's own.
#[inline(always)]
pub(super) fn exempt(address: usize) {
    if is_on() {
        relays::insert(address);
    }
}

/// A loop's poll that has begun.
pub struct Polling(Option<&'static layout::Loop>);

impl Polling {
    /// `event_loop` is an address that tells the loops of a process apart.
    #[inline(always)]
    pub fn begin(event_loop: usize, may_sleep: bool) -> Self {
        Self(if is_on() { recorder::begin_poll(event_loop, may_sleep) } else { None })
    }

    #[inline(always)]
    pub fn end(self) {
        if let Some(record) = self.0 {
            recorder::end_poll(record);
        }
    }
}

/// Notes that the calling thread's loop found the timer at the address `subject` due, `late` nanoseconds
/// after its deadline. The wait for its callback, through [`crate::engine::call::enter_for`], is added later.
///
/// A loop asks [`is_on`] once for all the timers that are due, so that a timer costs no second branch.
pub fn timer_expired(subject: usize, late: i64) {
    recorder::timer_expired(subject, late.max(0) as u64);
}
