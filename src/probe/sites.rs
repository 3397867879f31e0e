//! Finds the record of a function, as one loop runs it. Records are never given back.

use core::sync::atomic::AtomicU16;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::layout::{SharedRecording, Site, Tables, Work, Writers, numbered};
use super::{BLOCK, hash, origin, recording};
use crate::sys::Errno;

/// A hash table of the sites' numbers, at most half full. Each process has its own, as it has its own
/// addresses. A smaller recording uses the start of it.
static INDEX: [AtomicU16; 2 * SharedRecording::SHAPE.sites.1] = [const { AtomicU16::new(0) }; _];

/// The number of a site for which there was no room.
pub const LOST: u64 = u16::MAX as u64;

/// `event_loop` is a record's number, or zero.
#[inline]
pub fn number(event_loop: u64, address: u64) -> u64 {
    let tables = recording();
    let (mask, first) = (2 * tables.sites.len() - 1, hash(address ^ event_loop << 48));
    for slot in (0..=mask).map(|probe| &INDEX[(first + probe) & mask]) {
        let number = slot.load(Acquire).into();
        match numbered(tables.sites, number) {
            Some(site) if site.address.get() == address && site.event_loop.get() == event_loop => {
                return number;
            }
            Some(_) => {}
            None => return add(slot, event_loop, address),
        }
    }
    LOST
}

#[inline]
pub fn get(number: u64) -> Option<(&'static Site, Writers)> {
    let site = numbered(recording().sites, number)?;
    Some((site, if site.event_loop.get() == 0 { Writers::Many } else { Writers::One }))
}

#[cold]
fn add(slot: &AtomicU16, event_loop: u64, address: u64) -> u64 {
    let Tables { head, sites, modules, .. } = recording();
    let (used, room) = (head.sites.get(), sites.len() as u64);
    // The last quarter is for records that all the loops share, so that many loops lose only detail.
    if event_loop != 0 && used >= room / 4 * 3 {
        return number(0, address);
    }
    let number = if used < room { head.sites.add(1, Writers::Many) + 1 } else { LOST };
    let Some(site) = numbered(sites, number) else { return LOST };
    site.event_loop.set(event_loop);
    site.pid.set(BLOCK.summary.pid.get());
    // A shared recording is read when the process may be gone, and its map of addresses with it.
    if !modules.is_empty() && Work::at(address).is_none() {
        Errno::preserved(|| origin::describe(address as usize, site));
    }
    site.address.set(address);
    // If another thread took the slot, the next call makes a second record. The command adds them up.
    let _ = slot.compare_exchange(0, number as u16, Release, Relaxed);
    number
}
