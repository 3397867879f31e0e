//! The functions that a program installs in libev: per loop, and for the process.

use core::ffi::{CStr, c_char, c_long, c_void};
use core::ptr;

use super::Base;
use crate::mem::hooks;
use crate::sys::hook::Hook;

/// A function of the program that takes a loop.
#[derive(Clone, Copy)]
pub struct LoopHook(unsafe extern "C" fn(*mut Base));

impl LoopHook {
    /// # Safety
    /// `function` may be called with the loop in which it is stored.
    pub unsafe fn new(function: Option<unsafe extern "C" fn(*mut Base)>) -> Option<Self> {
        function.map(Self)
    }

    /// # Safety
    /// `owner` is that loop. No watcher that is borrowed now is used afterwards.
    pub(super) unsafe fn call(self, owner: *mut Base) {
        // SAFETY: the promise of `new`.
        unsafe { self.0(owner) }
    }
}

pub static SYSERR_HOOK: Hook<unsafe extern "C" fn(*const c_char)> = Hook::unset();

/// Tells the program's hook of a failed system call. Returns false if it has none.
pub fn report_system_error(message: &CStr) -> bool {
    // SAFETY: the hook takes a C string.
    SYSERR_HOOK.get().map(|hook| unsafe { hook(message.as_ptr()) }).is_some()
}

type Allocator = unsafe extern "C" fn(*mut c_void, c_long) -> *mut c_void;

static ALLOCATOR: Hook<Allocator> = Hook::unset();

/// Sends all allocation through one function that works like `realloc`; `None` goes back to libc.
///
/// # Safety
/// It does, frees a block when asked for no bytes, and accepts every block that is live.
pub unsafe fn set_allocator(allocator: Option<Allocator>) {
    unsafe extern "C" fn resize(block: *mut c_void, size: usize) -> *mut c_void {
        match (ALLOCATOR.get(), c_long::try_from(size)) {
            // SAFETY: `block` is null or live, as for `realloc`.
            (Some(allocator), Ok(size)) => unsafe { allocator(block, size) },
            _ => ptr::null_mut(),
        }
    }
    unsafe extern "C" fn allocate(size: usize) -> *mut c_void {
        // SAFETY: null asks for a new block.
        unsafe { resize(ptr::null_mut(), size) }
    }
    unsafe extern "C" fn free(block: *mut c_void) {
        // SAFETY: `block` is live, as for `free`.
        unsafe { resize(block, 0) };
    }

    // SAFETY: given the caller's promise, the three behave like libc's.
    unsafe {
        if allocator.is_some() {
            ALLOCATOR.set(allocator);
            hooks::set(Some(allocate), Some(resize), Some(free));
        } else {
            hooks::set(None, None, None);
        }
    }
}
