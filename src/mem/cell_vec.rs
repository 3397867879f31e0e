//! A vector that can be used through a shared reference.

#[cfg(test)]
mod tests;

use core::cell::Cell;
use core::ptr;

use super::{NoMemory, hooks};

/// Items are only ever copied in and out, so nothing dangles when a callback, or the program's allocator
/// itself, calls back in and changes the vector. An index past the end panics, as with a slice.
pub struct CellVec<T: Copy> {
    items: Cell<*mut T>,
    len: Cell<usize>,
    capacity: Cell<usize>,
}

impl<T: Copy> CellVec<T> {
    pub const fn new() -> Self {
        const { assert!(align_of::<T>() <= hooks::ALIGNMENT) };
        Self { items: Cell::new(ptr::null_mut()), len: Cell::new(0), capacity: Cell::new(0) }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len.get()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.capacity.get()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<T> {
        // SAFETY: items below `len` are initialised.
        (index < self.len()).then(|| unsafe { self.items.get().add(index).read() })
    }

    #[inline]
    #[track_caller]
    pub fn at(&self, index: usize) -> T {
        self.get(index).expect("index out of range")
    }

    /// The `N` items from `index` on, if there are that many.
    #[inline]
    pub fn window<const N: usize>(&self, index: usize) -> Option<[T; N]> {
        // SAFETY: items below `len` are initialised.
        (index.checked_add(N)? <= self.len())
            .then(|| unsafe { self.items.get().add(index).cast::<[T; N]>().read() })
    }

    #[inline]
    #[track_caller]
    pub fn set(&self, index: usize, item: T) {
        assert!(index < self.len(), "index out of range");
        // SAFETY: the index is within the block.
        unsafe { self.items.get().add(index).write(item) }
    }

    /// Changes the item at `index` through a copy.
    #[inline(always)]
    #[track_caller]
    pub fn update<R>(&self, index: usize, change: impl FnOnce(&mut T) -> R) -> R {
        let mut item = self.at(index);
        let result = change(&mut item);
        self.set(index, item);
        result
    }

    #[inline]
    pub fn prefetch(&self, index: usize) {
        super::prefetch(self.items.get().wrapping_add(index));
    }

    /// Visits each index in turn, as the vector is at that moment.
    pub fn iter(&self) -> impl Iterator<Item = T> {
        (0..).map_while(|index| self.get(index))
    }

    #[inline]
    pub fn push(&self, item: T) -> Result<(), NoMemory> {
        self.reserve(1)?;
        self.push_reserved(item);
        Ok(())
    }

    /// Appends to room that was reserved before. Never allocates.
    #[inline]
    #[track_caller]
    pub fn push_reserved(&self, item: T) {
        let len = self.len();
        assert!(len < self.capacity(), "no room was reserved");
        // SAFETY: the index is within the block.
        unsafe { self.items.get().add(len).write(item) };
        self.len.set(len + 1);
    }

    #[inline]
    pub fn pop(&self) -> Option<T> {
        let item = self.get(self.len().wrapping_sub(1))?;
        self.len.set(self.len() - 1);
        Some(item)
    }

    /// Removes the item at `index`; the last one takes its place.
    pub fn swap_remove(&self, index: usize) -> T {
        let item = self.at(index);
        self.set(index, self.at(self.len() - 1));
        self.pop();
        item
    }

    #[inline]
    pub fn truncate(&self, len: usize) {
        self.len.set(self.len().min(len));
    }

    /// Appends copies of `fill` until there are at least `len` items.
    pub fn grow_to(&self, len: usize, fill: T) -> Result<(), NoMemory> {
        self.reserve(len.saturating_sub(self.len()))?;
        while self.len() < len {
            self.push(fill)?;
        }
        Ok(())
    }

    /// Makes room for `more` items, at least doubling the block if it has to grow.
    #[inline]
    pub fn reserve(&self, more: usize) -> Result<(), NoMemory> {
        while self.capacity() - self.len() < more {
            self.reallocate(self.len().saturating_add(more).max(self.capacity() * 2).max(4))?;
        }
        Ok(())
    }

    /// Moves to a block for exactly `capacity` items, unless there are more than that, or the program's
    /// allocator has meanwhile made more room for a purpose of its own.
    #[cold]
    pub fn reallocate(&self, capacity: usize) -> Result<(), NoMemory> {
        let size = capacity.checked_mul(size_of::<T>()).ok_or(NoMemory)?;
        if capacity < self.len() {
            return Ok(());
        }
        if !hooks::are_set() {
            // SAFETY: the block is ours, and libc's realloc does not call back in.
            self.items.set(unsafe { hooks::realloc(self.items.get().cast(), size) }?.as_ptr().cast());
            self.capacity.set(capacity);
            return Ok(());
        }
        // The program's allocator may use this vector, so it stays whole during both calls.
        let before = self.capacity();
        let mut spare = hooks::malloc(size)?.as_ptr().cast::<T>();
        if self.len() <= capacity && self.capacity() <= before.max(capacity) {
            // SAFETY: the new block is distinct, with room for `len` items.
            unsafe { spare.copy_from_nonoverlapping(self.items.get(), self.len()) };
            spare = self.items.replace(spare);
            self.capacity.set(capacity);
        }
        // SAFETY: nothing refers to the block that is left over.
        unsafe { hooks::free(spare.cast()) };
        Ok(())
    }

    /// Sorts in place. The items are out of the vector's reach meanwhile, so no comparison can disturb them.
    pub fn sort(&self)
    where
        T: Ord,
    {
        let taken = Self::new();
        taken.swap(self);
        if !taken.is_empty() {
            // SAFETY: items below `len` are initialised, and nothing else can name `taken`.
            unsafe { core::slice::from_raw_parts_mut(taken.items.get(), taken.len()) }.sort_unstable();
        }
        self.swap(&taken);
    }

    /// Exchanges the contents of two vectors.
    pub fn swap(&self, other: &Self) {
        self.items.swap(&other.items);
        self.len.swap(&other.len);
        self.capacity.swap(&other.capacity);
    }

    /// Empties the vector and frees its block.
    pub fn reset(&self) {
        self.swap(&Self::new());
    }
}

impl<T: Copy> Default for CellVec<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Copy> Drop for CellVec<T> {
    fn drop(&mut self) {
        // SAFETY: the block is ours, or null.
        unsafe { hooks::free(self.items.get().cast()) }
    }
}
