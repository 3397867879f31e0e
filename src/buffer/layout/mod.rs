//! What a program lends to a buffer: memory, callbacks and a lock.

pub(super) mod chunk;

use core::ffi::{c_int, c_void};
use core::mem::ManuallyDrop;
use core::slice;

use crate::engine::call::enter;
use crate::engine::lock::Lock;

/// How a buffer's length changed; `struct evbuffer_cb_info` in C.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Change {
    pub before: usize,
    pub added: usize,
    pub removed: usize,
}

impl Change {
    /// The change that led to the length `now`.
    pub fn ending_at(now: usize, added: usize, removed: usize) -> Self {
        Self { before: now.wrapping_add(removed).wrapping_sub(added), added, removed }
    }
}

/// Memory of the program's, whose cleanup function runs on drop.
pub struct Reference {
    data: *const c_void,
    len: usize,
    cleanup: Option<unsafe extern "C" fn(*const c_void, usize, *mut c_void)>,
    argument: *mut c_void,
}

impl Reference {
    /// # Safety
    /// `data` is readable for `len` bytes, which do not change, until `cleanup` is called with `argument`.
    pub unsafe fn new(
        data: *const c_void,
        len: usize,
        cleanup: Option<unsafe extern "C" fn(*const c_void, usize, *mut c_void)>,
        argument: *mut c_void,
    ) -> Self {
        Self { data, len, cleanup, argument }
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the promise of `new`; only empty data can be null.
        if self.len == 0 { &[] } else { unsafe { slice::from_raw_parts(self.data.cast(), self.len) } }
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        if let Some(cleanup) = self.cleanup {
            // SAFETY: the promise of `new`.
            enter(cleanup as usize, || unsafe { cleanup(self.data, self.len, self.argument) })
        }
    }
}

/// The two forms of a change callback. `B` is the buffer's type.
pub enum ChangeFunction<B> {
    Info(unsafe extern "C" fn(*mut B, *const Change, *mut c_void)),
    Lengths(unsafe extern "C" fn(*mut B, usize, usize, *mut c_void)),
}

impl<B> Clone for ChangeFunction<B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B> Copy for ChangeFunction<B> {}

/// A program's function that hears of the changes to one buffer.
pub struct ChangeCallback<B> {
    function: ChangeFunction<B>,
    buffer: *mut B,
    argument: *mut c_void,
}

impl<B> ChangeCallback<B> {
    /// # Safety
    /// `function` may be called with `buffer` and `argument` for as long as the callback is kept.
    pub unsafe fn new(function: ChangeFunction<B>, buffer: *mut B, argument: *mut c_void) -> Self {
        Self { function, buffer, argument }
    }

    pub fn address(self) -> usize {
        match self.function {
            ChangeFunction::Info(function) => function as usize,
            ChangeFunction::Lengths(function) => function as usize,
        }
    }

    pub fn argument(self) -> *mut c_void {
        self.argument
    }

    pub fn call(self, change: Change) {
        let after = change.before.wrapping_add(change.added).wrapping_sub(change.removed);
        match self.function {
            ChangeFunction::Info(function) => {
                // SAFETY: the promise of `new`.
                enter(function as usize, || unsafe { function(self.buffer, &change, self.argument) })
            }
            // SAFETY: as above.
            ChangeFunction::Lengths(function) => enter(function as usize, || unsafe {
                function(self.buffer, change.before, after, self.argument)
            }),
        }
    }
}

impl<B> Clone for ChangeCallback<B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B> Copy for ChangeCallback<B> {}

/// A program's function that hears of the end of a file segment `S`.
pub struct SegmentCleanup<S> {
    function: unsafe extern "C" fn(*const S, c_int, *mut c_void),
    argument: *mut c_void,
}

impl<S> SegmentCleanup<S> {
    /// # Safety
    /// `function` may be called once with a segment and `argument`.
    pub unsafe fn new(
        function: unsafe extern "C" fn(*const S, c_int, *mut c_void),
        argument: *mut c_void,
    ) -> Self {
        Self { function, argument }
    }

    pub fn call(self, segment: &S, flags: c_int) {
        // SAFETY: the promise of `new`.
        enter(self.function as usize, || unsafe { (self.function)(segment, flags, self.argument) })
    }
}

/// A buffer's own lock, or one that the program keeps.
pub enum BufferLock {
    Own(Lock),
    Lent(ManuallyDrop<Lock>),
}

impl BufferLock {
    pub fn get(&self) -> &Lock {
        match self {
            Self::Own(lock) => lock,
            Self::Lent(lock) => lock,
        }
    }
}
