//! A 4-ary min-heap. Entries carry their deadlines, so comparing never touches a timer.

use super::{Slot, Timer};
use crate::engine::time::Instant;
use crate::mem::{CellVec, NoMemory};

const ARITY: usize = 4;

#[derive(Clone, Copy)]
struct Entry<T> {
    deadline: Instant,
    timer: T,
}

/// No entry is earlier than its parent, and each timer's slot holds its entry's index.
pub struct Heap<T: Timer>(CellVec<Entry<T>>);

impl<T: Timer> Heap<T> {
    pub fn new() -> Self {
        Self(CellVec::new())
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.0.capacity()
    }

    pub fn make_room(&self, capacity: usize) -> Result<(), NoMemory> {
        self.0.reserve(capacity.saturating_sub(self.0.len()))
    }

    #[inline]
    pub fn earliest(&self) -> Instant {
        self.0.get(0).map_or(Instant::NEVER, |entry| entry.deadline)
    }

    #[inline(never)]
    pub fn push(&self, timer: T, deadline: Instant) {
        let entry = Entry { deadline, timer };
        self.0.push_reserved(entry);
        self.sift_up(self.0.len() - 1, entry);
    }

    #[inline]
    pub fn pop(&self) -> Option<T> {
        let first = self.0.get(0)?;
        self.remove(0);
        Some(first.timer)
    }

    #[inline(never)]
    pub fn remove(&self, index: usize) {
        if let Some(last) = self.0.pop().filter(|_| index < self.0.len()) {
            self.fill(index, last);
        }
    }

    /// Gives `timer`, which is at `index`, another deadline.
    #[inline]
    pub fn update(&self, index: usize, timer: T, deadline: Instant) {
        self.fill(index, Entry { deadline, timer });
    }

    /// The hole sinks to a leaf before `entry` fills it: that nearly always belongs near the bottom, and this
    /// way down has no branch that depends on a deadline.
    #[inline(always)]
    fn fill(&self, mut hole: usize, entry: Entry<T>) {
        while let Some((index, child)) = self.earliest_child(hole) {
            self.place(hole, child);
            hole = index;
        }
        self.sift_up(hole, entry);
    }

    #[inline(always)]
    fn earliest_child(&self, parent: usize) -> Option<(usize, Entry<T>)> {
        let first = parent * ARITY + 1;
        let index = match self.0.window::<ARITY>(first) {
            Some(children) => {
                let [a, b, c, d] = children.map(|child| child.deadline);
                let (left, right) = (usize::from(b < a), 2 + usize::from(d < c));
                first + core::hint::select_unpredictable(c.min(d) < a.min(b), right, left)
            }
            None => (first..self.0.len()).min_by_key(|&index| self.0.at(index).deadline)?,
        };
        Some((index, self.0.at(index)))
    }

    #[inline(always)]
    fn sift_up(&self, mut hole: usize, entry: Entry<T>) {
        while hole > 0 {
            let index = (hole - 1) / ARITY;
            let parent = self.0.at(index);
            if parent.deadline <= entry.deadline {
                break;
            }
            self.place(hole, parent);
            hole = index;
        }
        self.place(hole, entry);
    }

    #[inline(always)]
    fn place(&self, index: usize, entry: Entry<T>) {
        self.0.set(index, entry);
        entry.timer.set_slot(Slot::in_heap(index));
    }

    /// Keeps the timers for which `key` returns a deadline, under that deadline.
    pub fn rekey(&self, mut key: impl FnMut(T) -> Option<Instant>) {
        let mut kept = 0;
        for Entry { timer, .. } in self.0.iter() {
            if let Some(deadline) = key(timer) {
                self.sift_up(kept, Entry { deadline, timer });
                kept += 1;
            }
        }
        self.0.truncate(kept);
    }

    pub fn iter(&self) -> impl Iterator<Item = T> {
        self.0.iter().map(|entry| entry.timer)
    }

    pub fn swap(&self, other: &Self) {
        self.0.swap(&other.0);
    }

    pub fn check_invariants(&self) {
        for (index, entry) in self.0.iter().enumerate() {
            assert_eq!(entry.timer.slot(), Slot::in_heap(index));
            assert_eq!(entry.timer.deadline(), entry.deadline);
            assert!(self.0.at(index.saturating_sub(1) / ARITY).deadline <= entry.deadline);
        }
    }
}
