//! The timer queue: a min-heap and a sorted batch for what is due soon, in front of buckets for what is not.
//!
//! Invariants, which [`Timers::check_invariants`] tests:
//!
//! - An armed timer is in the heap, the batch or one bucket, and its slot says where.
//! - The heap and the batch know each timer's exact deadline. A bucket only promises that no deadline in it
//!   is before the bucket's start, so pushing such a timer back is one store.
//! - The heap has room for every armed timer, and takes whatever the buckets cannot. So only
//!   [`Timers::reserve`] and [`Timers::trim`] allocate.
//! - A timer fires only while its deadline is before the start of every occupied bucket, so order is exact.

mod batch;
mod buckets;
mod heap;
#[cfg(test)]
mod tests;
mod wheel;

use core::cell::Cell;

use batch::Batch;
use buckets::PAGE;
use heap::Heap;
use wheel::{BucketId, CROWDED, Wheel};

use super::time::Instant;
use crate::mem::NoMemory;

/// A handle to a struct that keeps its own deadline and slot.
pub trait Timer: Copy + PartialEq {
    fn deadline(self) -> Instant;
    fn set_deadline(self, deadline: Instant);
    fn slot(self) -> Slot;
    fn set_slot(self, slot: Slot);
    /// Starts loading what firing the timer will touch.
    fn prefetch(self);
    /// Starts loading the deadline and the slot alone.
    fn prefetch_position(self) {
        self.prefetch();
    }
}

/// Where a timer is filed. Zero if it is not armed, and otherwise a positive `int`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Slot(pub u32);

impl Slot {
    pub const NONE: Self = Self(0);
    const BATCHED: u32 = 1 << 29;
    const FAR: u32 = 1 << 30;

    fn in_heap(index: usize) -> Self {
        Self(index as u32 + 1)
    }

    fn in_bucket(index: usize) -> Self {
        Self(index as u32 | Self::FAR)
    }

    fn in_batch(index: usize) -> Self {
        Self(index as u32 | Self::BATCHED)
    }

    fn heap_index(self) -> usize {
        self.0.wrapping_sub(1) as usize
    }

    /// Whether the timer is in a bucket, where it may be given a later deadline without telling the queue.
    #[inline(always)]
    pub fn is_far(self) -> bool {
        self.bucket_index().is_some()
    }

    fn bucket_index(self) -> Option<usize> {
        (self.0 & Self::FAR != 0).then_some((self.0 & !Self::FAR) as usize)
    }

    /// For a timer that is not far.
    fn batch_index(self) -> Option<usize> {
        (self.0 & Self::BATCHED != 0).then_some((self.0 & !Self::BATCHED) as usize)
    }
}

/// The most timers that one queue holds.
pub const MAX_TIMERS: usize = 1 << 28;
/// A queue with less room than this is a plain heap.
const WHEEL_THRESHOLD: usize = 64;
/// At most about this many timers move ahead of their time between two polls.
const SLICE: usize = CROWDED;
/// The schedule is looked at again after this many.
const STEP: usize = 1024;
/// A queue gives memory back once it has this many times the room that it needs.
const SLACK: usize = 16;
/// It keeps at least this much room.
const KEPT: usize = 1024;

pub struct Timers<T: Timer> {
    len: Cell<usize>,
    heap: Heap<T>,
    wheel: Wheel<T>,
    batch: Batch<T>,
}

impl<T: Timer> Timers<T> {
    pub fn new(now: Instant) -> Self {
        Self { len: Cell::new(0), heap: Heap::new(), wheel: Wheel::new(now), batch: Batch::new() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len.get()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Makes sure that `more` further timers can be armed.
    #[inline]
    pub fn reserve(&self, more: usize) -> Result<(), NoMemory> {
        if self.has_room(more) { Ok(()) } else { self.grow(more) }
    }

    #[inline]
    pub fn has_room(&self, more: usize) -> bool {
        self.len() + more <= self.heap.capacity()
    }

    #[cold]
    fn grow(&self, more: usize) -> Result<(), NoMemory> {
        // The program's allocator may arm timers too.
        while !self.has_room(more) {
            let capacity = (self.len() + more).next_power_of_two().max(8);
            if capacity > MAX_TIMERS {
                return Err(NoMemory);
            }
            if capacity >= WHEEL_THRESHOLD {
                self.wheel.make_room(capacity)?;
                self.batch.make_room(capacity.min(CROWDED))?;
            }
            self.heap.make_room(capacity)?;
        }
        Ok(())
    }

    /// Arms `timer`, which is not armed, in room that was reserved.
    #[inline(always)]
    pub fn insert(&self, timer: T, deadline: Instant) {
        timer.set_deadline(deadline);
        self.len.set(self.len() + 1);
        self.file(timer, deadline);
    }

    /// Does what [`Timers::insert`] does, if that is quick.
    #[inline(always)]
    pub fn try_insert(&self, timer: T, deadline: Instant) -> bool {
        let filed = self.wheel.try_insert(timer, deadline);
        if filed {
            timer.set_deadline(deadline);
            self.len.set(self.len() + 1);
        }
        filed
    }

    /// Moves the deadline if that takes no more than a store, which it does for most push-backs.
    #[inline(always)]
    pub fn try_push_back(timer: T, deadline: Instant) -> bool {
        let lazy = timer.slot().bucket_index().is_some() && deadline >= timer.deadline();
        if lazy {
            timer.set_deadline(deadline);
        }
        lazy
    }

    /// Moves the deadline of `timer`, which is armed.
    #[inline]
    pub fn reschedule(&self, timer: T, deadline: Instant) {
        if !Self::try_push_back(timer, deadline) {
            self.refile(timer, deadline);
        }
    }

    #[inline(never)]
    fn refile(&self, timer: T, deadline: Instant) {
        if !self.wheel.has_buckets() {
            timer.set_deadline(deadline);
            return self.heap.update(timer.slot().heap_index(), timer, deadline);
        }
        self.remove(timer);
        self.insert(timer, deadline);
    }

    /// Disarms `timer`, which is armed. It keeps its deadline.
    #[inline(always)]
    pub fn remove(&self, timer: T) {
        if !self.try_remove(timer) {
            self.remove_in_full(timer);
        }
    }

    /// Does what [`Timers::remove`] does, if that is quick.
    #[inline(always)]
    pub fn try_remove(&self, timer: T) -> bool {
        let removed = timer.slot().bucket_index().is_some_and(|place| self.wheel.try_remove(place));
        if removed {
            self.note_gone(timer);
        }
        removed
    }

    #[inline(never)]
    fn remove_in_full(&self, timer: T) {
        let slot = timer.slot();
        match (slot.bucket_index(), slot.batch_index()) {
            (Some(place), _) => self.wheel.remove(place),
            (None, Some(index)) => self.batch.remove(index),
            (None, None) => self.heap.remove(slot.heap_index()),
        }
        self.note_gone(timer);
    }

    #[inline(always)]
    fn note_gone(&self, timer: T) {
        timer.set_slot(Slot::NONE);
        self.len.set(self.len() - 1);
    }

    /// The earliest deadline outside the buckets.
    #[inline(always)]
    fn next_due(&self) -> Instant {
        self.heap.earliest().min(self.batch.earliest())
    }

    #[inline(always)]
    fn file(&self, timer: T, deadline: Instant) {
        if !self.wheel.insert(timer, deadline) {
            self.heap.push(timer, deadline);
        }
    }

    /// Lets the time pass to `now`, and returns whether [`Timers::pop_due`] may find anything.
    #[inline(always)]
    pub fn may_be_due(&self, now: Instant) -> bool {
        self.wheel.advance(now);
        self.wheel.horizon().min(self.next_due()) <= now
    }

    /// Disarms and returns the earliest timer, if its deadline is not after `now`.
    #[inline]
    pub fn pop_due(&self, now: Instant) -> Option<T> {
        while self.wheel.horizon() <= self.next_due().min(now) && self.drain_earliest(now) {}
        if self.next_due() > now {
            self.wheel.advance(now);
            return None;
        }
        let timer =
            if self.batch.earliest() < self.heap.earliest() { self.batch.pop() } else { self.heap.pop() };
        timer.inspect(|&timer| self.note_gone(timer))
    }

    /// Empties the earliest bucket if it may hold the next timer to fire.
    #[inline(never)]
    fn drain_earliest(&self, now: Instant) -> bool {
        let Some(id) = self.wheel.earliest() else { return false };
        if id.start > self.next_due().min(now) {
            return false;
        }
        self.wheel.advance(now);
        self.drain(id, usize::MAX);
        true
    }

    /// Moves about `most` timers out of a bucket, or all if they make a batch. Returns how many it moved.
    fn drain(&self, id: BucketId, most: usize) -> usize {
        let size = self.wheel.size(id);
        let batched = id.is_lowest() && size > PAGE && self.batch.can_take(size);
        if batched {
            self.batch.begin(id.start);
        }
        let moved = self.wheel.drain(id, if batched { size } else { most }, |timer| {
            let deadline = timer.deadline();
            match id.is_last_stop_for(deadline) {
                true if batched => self.batch.push(timer, deadline),
                true => self.heap.push(timer, deadline),
                false => self.file(timer, deadline),
            }
        });
        if batched {
            self.batch.sort();
        }
        moved
    }

    /// When the loop has to look again. That may be before any deadline, to move buckets down: this call does
    /// one slice of that work, and returns `now` while more is waiting.
    #[inline]
    pub fn next_wake(&self, now: Instant) -> Instant {
        let earliest = self.next_due();
        if earliest < self.wheel.horizon() && now < self.wheel.moves_begin() {
            return earliest.min(self.wheel.moves_begin());
        }
        if self.is_empty() { Instant::NEVER } else { self.work_ahead(now) }
    }

    #[inline(never)]
    fn work_ahead(&self, now: Instant) -> Instant {
        let mut budget = SLICE;
        while budget > 0 {
            match self.wheel.next_to_move(now, self.next_due()) {
                Ok(id) => budget = budget.saturating_sub(self.drain(id, STEP)),
                Err(wake) => return wake.min(self.next_due()),
            }
        }
        now
    }

    /// Gives memory back after a burst, but keeps room for `more` further timers.
    #[inline]
    pub fn trim(&self, more: impl Fn() -> usize) {
        if self.heap.capacity() > KEPT && (self.len() + more()) * SLACK < self.heap.capacity() {
            self.move_to_smaller(&more);
        }
    }

    #[cold]
    fn move_to_smaller(&self, more: &dyn Fn() -> usize) {
        let other = Self::new(self.wheel.origin());
        // The second test is there because the program's allocator may arm timers too.
        if other.reserve(((self.len() + more()) * 2).max(KEPT)).is_ok() && other.has_room(self.len() + more())
        {
            self.swap(&other);
            other.iter().for_each(|timer| self.insert(timer, timer.deadline()));
        }
    }

    fn swap(&self, other: &Self) {
        self.len.swap(&other.len);
        self.heap.swap(&other.heap);
        self.wheel.swap(&other.wheel);
        self.batch.swap(&other.batch);
    }

    /// Every armed timer, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = T> {
        self.heap.iter().chain(self.batch.iter()).chain(self.wheel.iter())
    }

    /// Gives every timer the deadline that `change` returns for it, as after a jump of the clock to `now`.
    /// `change` must leave the queue alone.
    pub fn reschedule_all(&self, now: Instant, mut change: impl FnMut(T) -> Instant) {
        self.batch.iter().chain(self.wheel.iter()).for_each(|timer| self.heap.push(timer, timer.deadline()));
        self.batch.begin(now);
        self.wheel.restart(now);
        self.heap.rekey(|timer| {
            let deadline = change(timer);
            timer.set_deadline(deadline);
            (!self.wheel.insert(timer, deadline)).then_some(deadline)
        });
    }

    /// Disarms every timer, passes each to `each`, and frees the queue's memory.
    pub fn clear(&self, mut each: impl FnMut(T)) {
        let old = Self::new(self.wheel.origin());
        self.swap(&old);
        for timer in old.iter() {
            timer.set_slot(Slot::NONE);
            each(timer);
        }
    }

    /// Frees the queue's memory without touching a timer, for when their owner may have freed them.
    pub fn forget(&self) {
        self.swap(&Self::new(self.wheel.origin()));
    }

    /// Panics unless the invariants at the top of this file hold.
    pub fn check_invariants(&self) {
        assert_eq!(self.iter().count(), self.len());
        assert!(self.has_room(0));
        self.heap.check_invariants();
        self.batch.check_invariants();
        self.wheel.check_invariants();
    }
}
