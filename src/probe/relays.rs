//! The library's own functions that stand where a program's callback can. They are not timed.
//!
//! They are listed as they are installed, because in a static link no address range sets them apart.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::hash;

/// A hash set that only grows, with several times as many slots as the library has relays.
static RELAYS: [AtomicUsize; 256] = [const { AtomicUsize::new(0) }; _];

#[inline(always)]
fn slot(address: usize, probe: usize) -> &'static AtomicUsize {
    &RELAYS[(hash(address as u64) + probe) % RELAYS.len()]
}

/// Says that the function at `address`, which is being installed as a callback, is the library's own.
#[inline(always)]
pub fn exempt(address: usize) {
    // The second look is for one whose place another took, which the load address decides.
    if slot(address, 0).load(Relaxed) != address && slot(address, 1).load(Relaxed) != address {
        insert(address);
    }
}

#[cold]
#[inline(never)]
fn insert(address: usize) {
    for slot in (0..RELAYS.len()).map(|probe| slot(address, probe)) {
        let held = slot.fetch_update(Relaxed, Relaxed, |held| (held == 0).then_some(address));
        if held.err().is_none_or(|held| held == address) {
            return;
        }
    }
}

#[inline]
pub fn contains(address: usize) -> bool {
    let held = (0..RELAYS.len()).map(|probe| slot(address, probe).load(Relaxed));
    held.take_while(|&held| held != 0).any(|held| held == address)
}
