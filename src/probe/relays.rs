//! The library's own functions that stand where a program's callback can. They are not timed.
//!
//! They are listed as they are installed, because in a static link no address range sets them apart.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::mix;

/// A hash set that only grows, with several times as many slots as the library has relays.
static RELAYS: [AtomicUsize; 256] = [const { AtomicUsize::new(0) }; 256];

fn slots(address: usize) -> impl Iterator<Item = &'static AtomicUsize> {
    let first = (mix(address as u64) >> 32) as usize;
    (0..RELAYS.len()).map(move |probe| &RELAYS[(first + probe) % RELAYS.len()])
}

#[cold]
#[inline(never)]
pub fn insert(address: usize) {
    for slot in slots(address) {
        if slot.compare_exchange(0, address, Relaxed, Relaxed).err().is_none_or(|held| held == address) {
            return;
        }
    }
}

pub fn contains(address: usize) -> bool {
    slots(address).map(|slot| slot.load(Relaxed)).take_while(|&held| held != 0).any(|held| held == address)
}
