//! The events that wait for their callbacks: a stack for each priority.

use core::cell::Cell;
use core::ffi::c_int;

use super::failure::{abort, require};
use super::{Events, Watcher};
use crate::mem::{CellVec, NoMemory};

pub const MIN_PRIORITY: c_int = -2;
pub const MAX_PRIORITY: c_int = 2;
pub const LEVELS: usize = 5;

/// A watcher's `pending` field holds its index above these bits, and its level plus one in them.
const LEVEL_BITS: u32 = 3;
const MOST_ENTRIES: usize = 1 << (32 - LEVEL_BITS);
/// Room beyond the active watchers, for the loop's own work and for telling a watcher that it could not start.
const SPARE: usize = 8;
/// How far below the top of a stack watchers are loaded into the cache.
const LOOK_AHEAD: usize = 8;
/// A stack of up to this many entries is never worth shrinking.
const SMALL: usize = 4096;

/// The loop's own work, which takes its turn among the callbacks of the highest priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnWork {
    /// Make the watchers of arrived signals and sent asyncs pending.
    Deliver,
    /// Collect the status of one child.
    Reap,
}

#[derive(Clone, Copy)]
pub enum Entry<'t> {
    Call(Watcher<'t>, Events),
    OwnWork(OwnWork),
    Withdrawn,
}

/// Every stack has room for all the active watchers of its priority, so the loop needs no memory to report
/// their events. Only events that the program feeds can make one grow at another time.
#[derive(Default)]
pub struct Pending<'t> {
    stacks: [CellVec<Entry<'t>>; LEVELS],
    /// No stack above this one has entries.
    top: Cell<usize>,
    largest_capacity: Cell<usize>,
}

/// The index of the watcher's priority, from 0 for the lowest.
#[inline]
pub fn level<'t>(watcher: Watcher<'t>) -> usize {
    (watcher.priority.get().clamp(MIN_PRIORITY, MAX_PRIORITY) - MIN_PRIORITY) as usize
}

#[inline]
fn place(level: usize, index: usize) -> c_int {
    ((index << LEVEL_BITS) | (level + 1)) as c_int
}

impl<'t> Pending<'t> {
    pub fn new() -> Result<Self, NoMemory> {
        let pending = Self::default();
        (0..LEVELS).try_for_each(|level| pending.reserve(level, SPARE))?;
        Ok(pending)
    }

    /// Makes room for the events of `watchers` watchers.
    #[inline]
    pub fn reserve(&self, level: usize, watchers: usize) -> Result<(), NoMemory> {
        let stack = &self.stacks[level];
        if stack.len() + watchers + SPARE <= stack.capacity() {
            Ok(())
        } else {
            self.grow(level, watchers + SPARE)
        }
    }

    #[cold]
    #[inline(never)]
    fn grow(&self, level: usize, more: usize) -> Result<(), NoMemory> {
        let stack = &self.stacks[level];
        if stack.len() + more > MOST_ENTRIES / 2 {
            return Err(NoMemory);
        }
        stack.reserve(more)?;
        self.largest_capacity.set(self.largest_capacity.get().max(stack.capacity()));
        Ok(())
    }

    /// Gives back the room that a burst took, now that only `watchers` are active.
    #[inline]
    pub fn trim(&self, watchers: usize) {
        let enough = 2 * watchers + SMALL;
        if self.largest_capacity.get() > 4 * enough {
            for stack in self.stacks.iter().filter(|stack| stack.capacity() > stack.len() + enough) {
                let _ = stack.reallocate(stack.len() + enough);
            }
            self.largest_capacity.set(enough);
        }
    }

    /// The number of entries, withdrawn ones included.
    pub fn len(&self) -> usize {
        self.stacks.iter().map(CellVec::len).sum()
    }

    pub fn is_empty_at(&self, level: usize) -> bool {
        self.stacks[level].is_empty()
    }

    #[inline]
    fn push(&self, level: usize, entry: Entry<'t>) -> usize {
        let stack = &self.stacks[level];
        if stack.len() == stack.capacity() && self.grow(level, 1).is_err() {
            abort(format_args!("no memory for a pending event"));
        }
        let index = stack.len();
        stack.push_reserved(entry);
        self.top.set(self.top.get().max(level));
        index
    }

    /// The stack and index of the watcher's entry, and its events.
    fn find(&self, watcher: Watcher<'t>) -> Option<(&CellVec<Entry<'t>>, usize, Events)> {
        let place = watcher.pending.get() as u32 as usize;
        let stack = self.stacks.get((place % (1 << LEVEL_BITS)).checked_sub(1)?)?;
        match stack.get(place >> LEVEL_BITS)? {
            Entry::Call(found, events) if found == watcher => Some((stack, place >> LEVEL_BITS, events)),
            _ => None,
        }
    }

    #[inline]
    pub fn feed(&self, watcher: Watcher<'t>, events: Events) {
        if !(watcher.is_pending() && self.merge(watcher, events)) {
            let level = level(watcher);
            watcher.pending.set(place(level, self.push(level, Entry::Call(watcher, events))));
        }
    }

    #[cold]
    fn merge(&self, watcher: Watcher<'t>, events: Events) -> bool {
        let found = self.find(watcher);
        found.map(|(stack, index, before)| stack.set(index, Entry::Call(watcher, before | events))).is_some()
    }

    /// Feeds the watchers so that, within each priority, the first is called first.
    #[inline]
    pub fn feed_in_order(&self, events: Events, mut next: impl FnMut() -> Option<Watcher<'t>>) {
        let starts: [usize; LEVELS] = core::array::from_fn(|level| self.stacks[level].len());
        while let Some(watcher) = next() {
            self.feed(watcher, events);
        }
        for (level, start) in starts.into_iter().enumerate() {
            self.reverse_from(level, start);
        }
    }

    fn reverse_from(&self, level: usize, start: usize) {
        let stack = &self.stacks[level];
        let put = |index, entry| {
            stack.set(index, entry);
            if let Entry::Call(watcher, _) = entry {
                watcher.pending.set(place(level, index));
            }
        };
        let count = stack.len().saturating_sub(start);
        // From the middle outwards, which leaves the watchers that are called first in the cache.
        for (low, high) in (0..count / 2).rev().map(|step| (start + step, start + count - 1 - step)) {
            let (first, last) = (stack.at(low), stack.at(high));
            put(low, last);
            put(high, first);
        }
    }

    pub fn add_own_work(&self, work: OwnWork) {
        self.push(LEVELS - 1, Entry::OwnWork(work));
    }

    /// Returns the events that the watcher will now not hear of.
    #[inline]
    pub fn withdraw(&self, watcher: Watcher<'t>) -> Events {
        if watcher.is_pending() { self.withdraw_entry(watcher) } else { Events::NONE }
    }

    #[inline(never)]
    fn withdraw_entry(&self, watcher: Watcher<'t>) -> Events {
        let found = self.find(watcher);
        watcher.pending.set(0);
        let Some((stack, index, events)) = found else { return Events::NONE };
        stack.set(index, Entry::Withdrawn);
        events
    }

    #[inline]
    pub fn pop(&self) -> Option<Entry<'t>> {
        loop {
            let stack = self.stacks.get(self.top.get())?;
            if let Some(entry) = stack.pop() {
                if let Some(Entry::Call(soon, _)) = stack.get(stack.len().wrapping_sub(LOOK_AHEAD)) {
                    soon.load_soon();
                }
                if let Entry::Call(watcher, _) = entry {
                    watcher.pending.set(0);
                }
                return Some(entry);
            }
            self.top.set(self.top.get().checked_sub(1)?);
        }
    }

    /// Forgets every entry without touching its watcher, and frees the stacks.
    pub fn reset(&self) {
        self.stacks.iter().for_each(CellVec::reset);
    }

    pub fn check_invariants(&self) {
        for (level, stack) in self.stacks.iter().enumerate() {
            require(stack.is_empty() || level <= self.top.get(), "a pending queue would be skipped");
            for (index, entry) in stack.iter().enumerate() {
                if let Entry::Call(watcher, _) = entry {
                    require(
                        watcher.pending.get() == place(level, index),
                        "a pending watcher was overwritten",
                    );
                }
            }
        }
    }
}
