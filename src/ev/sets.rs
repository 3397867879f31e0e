//! The two ways in which a loop holds its active watchers: in an array, or chained through the watchers.

use core::cell::Cell;
use core::ffi::c_int;

use super::failure::require;
use super::layout::{Handle, Kind, Linked};
use crate::mem::{CellVec, NoMemory};

/// Each member's `active` field is its index plus one.
pub struct WatcherArray<'t, W>(CellVec<Handle<'t, W>>);

impl<'t, W> Default for WatcherArray<'t, W> {
    fn default() -> Self {
        Self(CellVec::new())
    }
}

impl<'t, W: Kind> WatcherArray<'t, W> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Handle<'t, W>> {
        (0..self.0.len()).filter_map(|index| self.0.get(index))
    }

    pub fn add(&self, watcher: Handle<'t, W>) -> Result<(), NoMemory> {
        self.0.push(watcher)?;
        watcher.base().active.set(self.0.len() as c_int);
        Ok(())
    }

    /// Returns whether `watcher` was a member. The last member takes its place.
    pub fn remove(&self, watcher: Handle<'t, W>) -> bool {
        let place = watcher.base().active.replace(0);
        let index = (place as usize).wrapping_sub(1);
        if self.0.get(index) != Some(watcher) {
            return false;
        }
        self.0.swap_remove(index);
        if let Some(moved) = self.0.get(index) {
            moved.base().active.set(place);
        }
        true
    }

    pub fn reset(&self) {
        self.0.reset();
    }

    /// Returns the number of members.
    pub fn check_invariants(&self) -> usize {
        for (place, watcher) in (1..).zip(self.iter()) {
            require(watcher.base().active.get() == place, "an active watcher was overwritten");
        }
        self.0.len()
    }
}

/// The first of a list, from the newest member to the oldest. Each member's `active` field is 1.
pub struct Chain<'t, W>(Option<Handle<'t, W>>);

impl<'t, W> Clone for Chain<'t, W> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'t, W> Copy for Chain<'t, W> {}

impl<'t, W> Default for Chain<'t, W> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'t, W: Linked> Chain<'t, W> {
    #[inline]
    pub fn first(self) -> Option<Handle<'t, W>> {
        self.0
    }

    /// Looks one member ahead, so the one just returned may be removed.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Handle<'t, W>> {
        core::iter::successors(self.0, |watcher| watcher.next())
    }

    #[inline]
    pub fn add(&mut self, watcher: Handle<'t, W>) {
        watcher.set_next(self.0.replace(watcher));
        watcher.base().active.set(1);
    }

    /// Returns whether `watcher` was a member.
    #[inline]
    pub fn remove(&mut self, watcher: Handle<'t, W>) -> bool {
        watcher.base().active.set(0);
        if self.0 == Some(watcher) {
            self.0 = watcher.next();
            return true;
        }
        let before = self.iter().find(|member| member.next() == Some(watcher));
        before.map(|before| before.set_next(watcher.next())).is_some()
    }

    /// Returns the number of members, of which the loop has no more than `most`.
    pub fn check_invariants(self, most: usize) -> usize {
        let count = self.iter().take(most + 1).take_while(|watcher| watcher.is_active()).count();
        require(count <= most && self.iter().nth(count).is_none(), "an active watcher was overwritten");
        count
    }
}

const BUCKETS: usize = 64;

/// Chains by the low bits of a number. Signal numbers each get a chain of their own.
pub struct Chains<'t, W>([Cell<Chain<'t, W>>; BUCKETS]);

impl<'t, W> Default for Chains<'t, W> {
    fn default() -> Self {
        Self(core::array::from_fn(|_| Cell::default()))
    }
}

impl<'t, W: Linked> Chains<'t, W> {
    fn bucket(&self, key: c_int) -> &Cell<Chain<'t, W>> {
        &self.0[key as usize % BUCKETS]
    }

    /// The members with this key, among others.
    pub fn near(&self, key: c_int) -> Chain<'t, W> {
        self.bucket(key).get()
    }

    pub fn iter(&self) -> impl Iterator<Item = Handle<'t, W>> {
        self.0.iter().flat_map(|chain| chain.get().iter())
    }

    pub fn add(&self, key: c_int, watcher: Handle<'t, W>) {
        let mut chain = self.near(key);
        chain.add(watcher);
        self.bucket(key).set(chain);
    }

    pub fn remove(&self, key: c_int, watcher: Handle<'t, W>) -> bool {
        let mut chain = self.near(key);
        let found = chain.remove(watcher);
        self.bucket(key).set(chain);
        found
    }

    pub fn reset(&self) {
        self.0.iter().for_each(|chain| chain.set(Chain::default()));
    }

    pub fn check_invariants(&self, most: usize) -> usize {
        self.0.iter().map(|chain| chain.get().check_invariants(most)).sum()
    }
}
