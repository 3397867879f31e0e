//! Parameters of exported functions that carry the caller's promise in their type. Only C can make one.
//!
//! In the headers each is a plain pointer, and a pointer to `const` around [`Const`].

use core::marker::PhantomData;
use core::ops::Deref;
use core::ptr::NonNull;

use super::Shared;

pub type Const<T> = T;

/// A value that is live during the call.
#[repr(transparent)]
pub struct Live<'a, T>(NonNull<T>, PhantomData<&'a T>);

impl<T> Deref for Live<'_, T> {
    type Target = T;
    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the promise of the C caller.
        unsafe { self.0.as_ref() }
    }
}

/// A counted value that is live when the call begins.
#[repr(transparent)]
pub struct Counted<'a, T>(Live<'a, T>);

impl<T> Counted<'_, T> {
    /// A handle that lasts, whatever callbacks or other threads free.
    #[inline(always)]
    pub fn share(self) -> Shared<T> {
        // SAFETY: the promise of the C caller.
        unsafe { Shared::retain_raw(self.0.0.as_ptr()) }
    }
}
