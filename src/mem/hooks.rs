//! The allocator: libc's, or the functions that the program installed.

use core::alloc::{GlobalAlloc, Layout};
use core::ffi::c_void;
use core::hint::black_box;
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use super::{NoMemory, Vec};
use crate::sys::Errno;
use crate::sys::hook::Hook;

pub type Malloc = unsafe extern "C" fn(usize) -> *mut c_void;
pub type Realloc = unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void;
pub type Free = unsafe extern "C" fn(*mut c_void);

/// The alignment that a program's allocator is trusted to give.
pub const ALIGNMENT: usize = 8;

static MALLOC: Hook<Malloc> = Hook::unset();
static REALLOC: Hook<Realloc> = Hook::unset();
static FREE: Hook<Free> = Hook::unset();

/// Replaces the allocator; `None` selects libc's function.
///
/// # Safety
/// The functions behave like libc's, and accept every block that is live.
pub unsafe fn set(malloc: Option<Malloc>, realloc: Option<Realloc>, free: Option<Free>) {
    // SAFETY: the caller's promise.
    unsafe {
        MALLOC.set(malloc);
        REALLOC.set(realloc);
        FREE.set(free);
    }
}

/// Whether allocating runs the program's code, which may call back in.
#[inline]
pub fn are_set() -> bool {
    MALLOC.get().is_some() || REALLOC.get().is_some() || FREE.get().is_some()
}

#[inline]
fn granted(block: *mut c_void) -> Result<NonNull<u8>, NoMemory> {
    NonNull::new(block.cast()).ok_or_else(|| {
        Errno::NOMEM.set();
        NoMemory
    })
}

/// An uninitialised block, exactly as the allocator returned it, so that the program may free it.
#[inline]
pub fn malloc(size: usize) -> Result<NonNull<u8>, NoMemory> {
    if size > isize::MAX as usize {
        return granted(ptr::null_mut());
    }
    // SAFETY: any size may be asked for.
    granted(unsafe { MALLOC.get().unwrap_or(libc::malloc)(size.max(1)) })
}

/// Resizes `block`, which stays valid if this fails.
///
/// # Safety
/// `block` is null or a live block of this allocator.
pub unsafe fn realloc(block: *mut u8, size: usize) -> Result<NonNull<u8>, NoMemory> {
    if block.is_null() {
        return malloc(size);
    }
    // SAFETY: the caller's promise; a size of zero would free the block.
    granted(unsafe { REALLOC.get().unwrap_or(libc::realloc)(block.cast(), size.max(1)) })
}

/// # Safety
/// `block` is null or a live block of this allocator, and is not used again.
#[inline]
pub unsafe fn free(block: *mut u8) {
    if !block.is_null() {
        // SAFETY: the caller's promise.
        unsafe { FREE.get().unwrap_or(libc::free)(block.cast()) }
    }
}

/// Says that up to a megabyte will be allocated and freed again and again.
///
/// glibc returns the top of its heap to the kernel once 128 KiB are free, and each round then pays for its
/// page faults anew. Freeing one larger block raises that limit to twice the block's size, unless the program
/// has set it: see `M_MMAP_THRESHOLD` in mallopt(3).
#[inline]
pub fn expect_churn() {
    static SAID: AtomicBool = AtomicBool::new(false);
    if !SAID.load(Relaxed) && !are_set() {
        SAID.store(true, Relaxed);
        drop(black_box(Vec::<u8>::with_capacity(512 << 10)));
    }
}

/// Says that blocks of `bytes` in all have just been freed.
///
/// glibc keeps what lies below any live block of its heap. One block of 32 MiB it would always have returned to
/// the kernel, so it is asked to do that for as much in pieces.
#[inline]
pub fn note_freed(bytes: usize) {
    if bytes >= 32 << 20 && !are_set() {
        #[cfg(target_env = "gnu")]
        // SAFETY: it has no precondition.
        Errno::preserved(|| unsafe { libc::malloc_trim(0) });
    }
}

/// Routes the `alloc` crate through the hooks.
pub struct Allocator;

// SAFETY: the hooks give blocks of the size asked for, and stricter alignments are refused.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() > ALIGNMENT {
            return ptr::null_mut();
        }
        malloc(layout.size()).map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the trait's contract is the same.
        unsafe { free(block) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, _: Layout, size: usize) -> *mut u8 {
        // SAFETY: the trait's contract is the same.
        unsafe { realloc(block, size) }.map_or(ptr::null_mut(), NonNull::as_ptr)
    }
}

#[cfg(panic = "abort")]
#[global_allocator]
static ALLOCATOR: Allocator = Allocator;
