//! What a program lends to a buffer: memory and a lock.

pub(super) mod chunk;
mod home;

use core::ffi::c_void;
use core::mem::ManuallyDrop;
use core::slice;

pub use home::{Duplex, Held, Home};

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
