//! A function that sees each message on its way in or out.

use core::ffi::{c_int, c_void};

use crate::engine::call::enter;
use crate::http::layout::Held;
use crate::mem::Shared;

type Function<R, B> = unsafe extern "C" fn(*mut c_void, *mut R, *mut B, *mut c_void) -> c_int;

pub struct Hook<R, B>(Function<R, B>, *mut c_void);

impl<R, B> Hook<R, B> {
    /// # Safety
    /// `function` may be called with `argument` for as long as the result or a copy of it is in use.
    pub unsafe fn new(function: Function<R, B>, argument: *mut c_void) -> Self {
        Self(function, argument)
    }

    pub fn call<C>(self, context: &Shared<C>, request: &Shared<R>, body: &Held<B>) -> c_int {
        // SAFETY: the promise of `new`.
        enter(self.0 as usize, || unsafe {
            self.0(context.as_ptr().cast(), request.as_ptr(), body.as_ptr(), self.1)
        })
    }
}

impl<R, B> Copy for Hook<R, B> {}

impl<R, B> Clone for Hook<R, B> {
    fn clone(&self) -> Self {
        *self
    }
}
