//! Calls from evhttp into the program, or into the library's own users of it.

use core::ffi::c_void;
use core::ptr;

use crate::engine::call::{enter, stateless};
use crate::mem::Shared;
use crate::probe as profile;

/// `void (*)(T *, void *)`.
pub type Function<T> = unsafe extern "C" fn(*mut T, *mut c_void);

/// A function that is told about a `T`, and its argument.
pub struct Callback<T> {
    pub(super) function: Function<T>,
    pub(super) argument: *mut c_void,
    /// Takes (true) or drops (false) a count of the argument, if that is a shared value.
    count: Option<unsafe fn(*mut c_void, bool)>,
}

impl<T> Callback<T> {
    /// # Safety
    /// `function` may be called with `argument` for as long as the result or a clone of it exists.
    pub unsafe fn from_c(function: Option<Function<T>>, argument: *mut c_void) -> Option<Self> {
        Some(Self { function: function?, argument, count: None })
    }

    /// A callback that keeps `owner` alive. `handler` captures nothing.
    pub fn bound<O: 'static, F>(owner: &Shared<O>, _handler: F) -> Self
    where
        F: Fn(&Shared<O>, Option<&Shared<T>>) + Copy + 'static,
    {
        unsafe extern "C" fn call<T, O, F>(subject: *mut T, owner: *mut c_void)
        where
            F: Fn(&Shared<O>, Option<&Shared<T>>) + Copy + 'static,
        {
            // SAFETY: `bound` was given an `F`, and the caller keeps the subject and the callback alive.
            unsafe {
                let subject = (!subject.is_null()).then(|| Shared::retain_raw(subject));
                stateless::<F>()(&Shared::retain_raw(owner.cast()), subject.as_ref());
            }
        }
        unsafe fn count<O>(owner: *mut c_void, take: bool) {
            // SAFETY: the callback holds a count, which it gives up only when it is dropped.
            unsafe {
                if take {
                    Shared::<O>::retain_raw(owner.cast()).into_raw();
                } else {
                    drop(Shared::<O>::from_raw(owner.cast()));
                }
            }
        }
        profile::exempt(call::<T, O, F> as *const () as usize);
        Self { function: call::<T, O, F>, argument: owner.clone().into_raw().cast(), count: Some(count::<O>) }
    }

    /// Tells the function about `subject`.
    #[inline]
    pub fn call(&self, subject: &Shared<T>) {
        self.call_with(Some(subject));
    }

    /// Only a request's completion is told about nothing.
    #[inline]
    pub(super) fn call_with(&self, subject: Option<&Shared<T>>) {
        let subject = subject.map_or(ptr::null_mut(), Shared::as_ptr);
        // SAFETY: the promise of `from_c`, or the count that `bound` took.
        enter(self.function as usize, || unsafe { (self.function)(subject, self.argument) });
    }
}

impl<T> Clone for Callback<T> {
    #[inline]
    fn clone(&self) -> Self {
        if let Some(count) = self.count {
            // SAFETY: `bound` paired the two.
            unsafe { count(self.argument, true) };
        }
        Self { ..*self }
    }
}

impl<T> Drop for Callback<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(count) = self.count {
            // SAFETY: `bound` paired the two, and this callback's count ends here.
            unsafe { count(self.argument, false) };
        }
    }
}

/// The function of `evhttp_set_bevcb`, which makes a stream `S` on a base `B`.
pub struct StreamMaker<B, S>(unsafe extern "C" fn(*mut B, *mut c_void) -> *mut S, *mut c_void);

impl<B, S> StreamMaker<B, S> {
    /// # Safety
    /// `function` may be called with `argument`, and returns null or a live shared `S`.
    pub unsafe fn new(
        function: unsafe extern "C" fn(*mut B, *mut c_void) -> *mut S,
        argument: *mut c_void,
    ) -> Self {
        Self(function, argument)
    }

    pub fn call(&self, base: Option<&Shared<B>>) -> Option<Shared<S>> {
        let base = base.map_or(ptr::null_mut(), Shared::as_ptr);
        // SAFETY: the promise of `new`.
        enter(self.0 as usize, || unsafe {
            let stream = self.0(base, self.1);
            (!stream.is_null()).then(|| Shared::retain_raw(stream))
        })
    }
}

impl<B, S> Clone for StreamMaker<B, S> {
    fn clone(&self) -> Self {
        Self(self.0, self.1)
    }
}
