//! A vector whose growth can fail.

#[cfg(test)]
mod tests;

use core::alloc::Layout;
use core::fmt;
use core::ops::{Deref, DerefMut, RangeBounds};
use core::ptr::NonNull;

use super::{NoMemory, alloc};

/// A failed call leaves the vector as it was.
#[derive(Debug, PartialEq, Eq)]
pub struct Vec<T>(alloc::vec::Vec<T>);

impl<T> Vec<T> {
    pub const fn new() -> Self {
        Self(alloc::vec::Vec::new())
    }

    #[inline]
    pub fn with_capacity(capacity: usize) -> Result<Self, NoMemory> {
        let layout = Layout::array::<T>(capacity).map_err(|_| NoMemory)?;
        if layout.size() == 0 {
            return Ok(Self::new());
        }
        // SAFETY: the size is not zero, and the block is the global allocator's, for `capacity` items.
        unsafe {
            let block = NonNull::new(alloc::alloc::alloc(layout)).ok_or(NoMemory)?;
            Ok(Self(alloc::vec::Vec::from_raw_parts(block.as_ptr().cast(), 0, capacity)))
        }
    }

    pub fn capacity(&self) -> usize {
        self.0.capacity()
    }

    /// Makes room for `more` items, so that adding them cannot fail.
    #[inline]
    pub fn reserve(&mut self, more: usize) -> Result<(), NoMemory> {
        self.0.try_reserve(more).map_err(|_| NoMemory)
    }

    #[inline]
    pub fn push(&mut self, item: T) -> Result<(), NoMemory> {
        self.reserve(1)?;
        self.0.push(item);
        Ok(())
    }

    pub fn insert(&mut self, index: usize, item: T) -> Result<(), NoMemory> {
        self.reserve(1)?;
        self.0.insert(index, item);
        Ok(())
    }

    pub fn pop(&mut self) -> Option<T> {
        self.0.pop()
    }

    pub fn remove(&mut self, index: usize) -> T {
        self.0.remove(index)
    }

    pub fn swap_remove(&mut self, index: usize) -> T {
        self.0.swap_remove(index)
    }

    pub fn drain(&mut self, range: impl RangeBounds<usize>) -> impl Iterator<Item = T> {
        self.0.drain(range)
    }

    pub fn retain(&mut self, keep: impl FnMut(&T) -> bool) {
        self.0.retain(keep);
    }

    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl<T: Copy> Vec<T> {
    pub fn from_slice(items: &[T]) -> Result<Self, NoMemory> {
        let mut vec = Self::with_capacity(items.len())?;
        vec.0.extend_from_slice(items);
        Ok(vec)
    }

    #[inline(always)]
    pub fn extend_from_slice(&mut self, items: &[T]) -> Result<(), NoMemory> {
        self.reserve(items.len())?;
        // SAFETY: there is room for the items, which cannot lie in it.
        unsafe {
            self.0.as_mut_ptr().add(self.len()).copy_from_nonoverlapping(items.as_ptr(), items.len());
            self.0.set_len(self.len() + items.len());
        }
        Ok(())
    }

    pub fn resize(&mut self, len: usize, fill: T) -> Result<(), NoMemory> {
        self.reserve(len.saturating_sub(self.len()))?;
        self.0.resize(len, fill);
        Ok(())
    }
}

impl Vec<u8> {
    /// Adds a terminator, and gives the block to the program to free.
    #[inline]
    pub fn into_c_string(mut self) -> Result<*mut core::ffi::c_char, NoMemory> {
        self.push(0)?;
        Ok(core::mem::ManuallyDrop::new(self).0.as_mut_ptr().cast())
    }
}

impl<T> Default for Vec<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Deref for Vec<T> {
    type Target = [T];
    #[inline]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for Vec<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T> IntoIterator for Vec<T> {
    type Item = T;
    type IntoIter = alloc::vec::IntoIter<T>;
    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a, T> IntoIterator for &'a Vec<T> {
    type Item = &'a T;
    type IntoIter = core::slice::Iter<'a, T>;
    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl fmt::Write for Vec<u8> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.extend_from_slice(text.as_bytes()).map_err(|_| fmt::Error)
    }
}
