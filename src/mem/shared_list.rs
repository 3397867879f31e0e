//! Intrusive lists that own their members, for the library's own objects.

#[cfg(test)]
mod tests;

use core::cell::Cell;

use super::cell::cloned;
use super::{Shared, Weak};

/// An object with a place in one list at a time.
pub trait Member: Sized {
    fn link(&self) -> &Link<Self>;
}

pub struct Link<T> {
    next: Cell<Option<Shared<T>>>,
    prev: Cell<Weak<T>>,
}

impl<T> Link<T> {
    pub fn next(&self) -> Option<Shared<T>> {
        cloned(&self.next)
    }
}

impl<T> Default for Link<T> {
    fn default() -> Self {
        Self { next: Cell::new(None), prev: Cell::default() }
    }
}

/// Every operation takes constant time, and none allocates.
pub struct SharedList<T: Member> {
    first: Cell<Option<Shared<T>>>,
    last: Cell<Weak<T>>,
    len: Cell<usize>,
}

impl<T: Member> SharedList<T> {
    pub const fn new() -> Self {
        Self { first: Cell::new(None), last: Cell::new(Weak::new()), len: Cell::new(0) }
    }

    pub fn len(&self) -> usize {
        self.len.get()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn first(&self) -> Option<Shared<T>> {
        cloned(&self.first)
    }

    /// Looks one member ahead, so the one just returned may be removed. Removing the next ends the walk there.
    pub fn iter(&self) -> impl Iterator<Item = Shared<T>> + use<T> {
        core::iter::successors(self.first(), |member| member.link().next())
    }

    /// Appends `member`, which is in no list.
    pub fn push_back(&self, member: Shared<T>) {
        let last = self.last.replace(member.downgrade());
        let before = last.upgrade();
        member.link().prev.set(last);
        before.as_ref().map_or(&self.first, |before| &before.link().next).set(Some(member));
        self.len.set(self.len() + 1);
    }

    pub fn pop_front(&self) -> Option<Shared<T>> {
        let first = self.first()?;
        self.remove(&first);
        Some(first)
    }

    /// Unlinks `member`, which is in this list or in none. Returns whether it was in.
    pub fn remove(&self, member: &Shared<T>) -> bool {
        let prev = member.link().prev.take();
        let before = prev.upgrade();
        if before.is_none() && self.first().as_ref() != Some(member) {
            return false;
        }
        let next = member.link().next.take();
        next.as_ref().map_or(&self.last, |next| &next.link().prev).set(prev);
        before.as_ref().map_or(&self.first, |before| &before.link().next).set(next);
        self.len.set(self.len() - 1);
        true
    }
}

impl<T: Member> Default for SharedList<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// One by one, since dropping the chain would recurse.
impl<T: Member> Drop for SharedList<T> {
    fn drop(&mut self) {
        while self.pop_front().is_some() {}
    }
}
