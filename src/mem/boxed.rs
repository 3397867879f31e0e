//! A box whose allocation can fail.

#[cfg(test)]
mod tests;

use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use super::{NoMemory, hooks};

/// Its address is exactly what the allocator returned.
#[repr(transparent)]
pub struct Box<T>(NonNull<T>, core::marker::PhantomData<T>);

impl<T> Box<T> {
    #[inline]
    pub fn new(value: T) -> Result<Self, NoMemory> {
        const { assert!(align_of::<T>() <= hooks::ALIGNMENT) };
        let block = hooks::malloc(size_of::<T>())?.cast::<T>();
        // SAFETY: the block is fresh, large enough and aligned.
        unsafe { block.write(value) };
        Ok(Self(block, core::marker::PhantomData))
    }

    pub fn into_raw(this: Self) -> *mut T {
        core::mem::ManuallyDrop::new(this).0.as_ptr()
    }

    /// # Safety
    /// `pointer` came from [`Box::into_raw`], and nothing else uses it any more.
    pub unsafe fn from_raw(pointer: *mut T) -> Self {
        // SAFETY: `into_raw` never returns null.
        Self(unsafe { NonNull::new_unchecked(pointer) }, core::marker::PhantomData)
    }
}

impl<T> Drop for Box<T> {
    fn drop(&mut self) {
        // SAFETY: the box owns the value and its block.
        unsafe {
            self.0.drop_in_place();
            hooks::free(self.0.as_ptr().cast());
        }
    }
}

impl<T> Deref for Box<T> {
    type Target = T;
    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the box owns the value.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for Box<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the box owns the value, and is borrowed exclusively.
        unsafe { self.0.as_mut() }
    }
}
