//! The timers of one bucket of the lowest level, sorted once.
//!
//! Each timer that leaves a heap moves several others, and writes to each of them. A batch sorts keys instead,
//! and knows which timers come next, so they can be loaded ahead.

use core::cell::Cell;

use super::{Slot, Timer};
use crate::engine::time::Instant;
use crate::mem::{CellVec, NoMemory};

/// How many timers before its turn one is loaded into the cache.
const LOOK_AHEAD: usize = 12;

/// A deadline as its distance from the batch's start, above its timer's index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key(u64);

impl Key {
    fn index(self) -> usize {
        self.0 as u32 as usize
    }

    fn deadline(self, start: Instant) -> Instant {
        Instant(start.0 + (self.0 >> 32) as i64)
    }
}

/// `keys` ascend from `next` on. The one at `next` names a timer that is still here, and due at `earliest`.
pub struct Batch<T: Timer> {
    earliest: Cell<Instant>,
    start: Cell<Instant>,
    next: Cell<usize>,
    keys: CellVec<Key>,
    timers: CellVec<Option<T>>,
}

impl<T: Timer> Batch<T> {
    pub fn new() -> Self {
        let (start, next, keys, timers) = Default::default();
        Self { earliest: Cell::new(Instant::NEVER), start, next, keys, timers }
    }

    pub fn make_room(&self, timers: usize) -> Result<(), NoMemory> {
        self.keys.reserve(timers.saturating_sub(self.keys.len()))?;
        self.timers.reserve(timers.saturating_sub(self.timers.len()))
    }

    #[inline]
    pub fn earliest(&self) -> Instant {
        self.earliest.get()
    }

    /// Whether the batch is used up, and has room for `timers` timers.
    pub fn can_take(&self, timers: usize) -> bool {
        self.next.get() == self.keys.len() && timers <= self.keys.capacity().min(self.timers.capacity())
    }

    /// Forgets every timer. Those that follow are due within four seconds from `start`.
    pub fn begin(&self, start: Instant) {
        self.start.set(start);
        self.keys.truncate(0);
        self.timers.truncate(0);
        self.settle(0);
    }

    /// Adds a timer between [`Batch::begin`] and [`Batch::sort`].
    #[inline(always)]
    pub fn push(&self, timer: T, deadline: Instant) {
        let index = self.timers.len();
        self.keys.push_reserved(Key(((deadline - self.start.get()).0.max(0) as u64) << 32 | index as u64));
        self.timers.push_reserved(Some(timer));
        timer.set_slot(Slot::in_batch(index));
    }

    pub fn sort(&self) {
        self.keys.sort();
        self.settle(0);
    }

    #[inline(always)]
    fn timer_at(&self, position: usize) -> Option<T> {
        self.timers.get(self.keys.get(position)?.index())?
    }

    /// Moves on to the first timer from `position` on that was not removed.
    #[inline(always)]
    fn settle(&self, mut position: usize) {
        while position < self.keys.len() && self.timer_at(position).is_none() {
            position += 1;
        }
        self.next.set(position);
        self.earliest
            .set(self.keys.get(position).map_or(Instant::NEVER, |key| key.deadline(self.start.get())));
    }

    #[inline(always)]
    pub fn pop(&self) -> Option<T> {
        let position = self.next.get();
        if let Some(soon) = self.timer_at(position + LOOK_AHEAD) {
            soon.prefetch();
        }
        self.timer_at(position).inspect(|_| self.settle(position + 1))
    }

    pub fn remove(&self, index: usize) {
        self.timers.set(index, None);
        self.settle(self.next.get());
    }

    pub fn iter(&self) -> impl Iterator<Item = T> {
        (self.next.get()..self.keys.len()).filter_map(|position| self.timer_at(position))
    }

    pub fn swap(&self, other: &Self) {
        self.earliest.swap(&other.earliest);
        self.start.swap(&other.start);
        self.next.swap(&other.next);
        self.keys.swap(&other.keys);
        self.timers.swap(&other.timers);
    }

    pub fn check_invariants(&self) {
        assert!(self.keys.iter().is_sorted());
        assert_eq!(self.earliest(), self.iter().next().map_or(Instant::NEVER, Timer::deadline));
        for key in self.keys.iter().skip(self.next.get()) {
            if let Some(timer) = self.timers.at(key.index()) {
                assert_eq!(timer.slot(), Slot::in_batch(key.index()));
                assert_eq!(timer.deadline(), key.deadline(self.start.get()));
            }
        }
    }
}
