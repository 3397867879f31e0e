//! Locks and conditions, made by the callbacks that the program chose. Until it chooses, they do nothing.

pub mod callbacks;
pub mod debugging;
pub mod pthreads;

use core::ffi::c_void;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ptr::{self, NonNull};

use callbacks::{CONDITIONS, LOCKS};

use crate::mem::NoMemory;

type Handle = NonNull<c_void>;

/// A recursive lock, or none.
#[derive(Default)]
#[repr(transparent)]
pub struct Lock(Option<Handle>);

impl Lock {
    pub const fn none() -> Self {
        Self(None)
    }

    /// No lock, for one who must lend a reference.
    pub const fn absent() -> &'static Self {
        const { &Self(None) }
    }

    /// A real lock if threads are enabled, else none.
    pub fn new() -> Result<Self, NoMemory> {
        if debugging::is_on() { debugging::allocate() } else { LOCKS.allocate() }.map(Self)
    }

    /// A lock that someone else owns and frees.
    ///
    /// # Safety
    /// `lock` is null or came from the lock callbacks, and outlives the result.
    pub unsafe fn foreign(lock: *mut c_void) -> ManuallyDrop<Self> {
        ManuallyDrop::new(Self(NonNull::new(lock)))
    }

    pub fn as_ptr(&self) -> *mut c_void {
        self.0.map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    #[inline]
    pub fn is_real(&self) -> bool {
        self.0.is_some()
    }

    #[inline]
    pub fn acquire(&self) -> Guard<'_> {
        let guard = Guard(self.0, PhantomData);
        guard.enter();
        guard
    }

    /// Undoes an [`Lock::acquire`] whose guard was forgotten, for the program's own unlock calls.
    ///
    /// # Safety
    /// This thread holds the lock, and no guard stands for that hold.
    pub unsafe fn release(&self) {
        drop(Guard(self.0, PhantomData));
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let Some(lock) = self.0 else { return };
        // SAFETY: the lock is ours, and no guard borrows it.
        unsafe { if debugging::is_on() { debugging::free(lock) } else { LOCKS.free(lock) } }
    }
}

/// Holds a lock until it is dropped.
#[must_use]
pub struct Guard<'a>(Option<Handle>, PhantomData<&'a Lock>);

impl Guard<'_> {
    /// Runs `work`, such as a callback or a wait, with this hold given up.
    #[inline(always)]
    pub fn unlocked<R>(&mut self, work: impl FnOnce() -> R) -> R {
        self.leave();
        let result = work();
        self.enter();
        result
    }

    #[inline]
    pub fn is_real(&self) -> bool {
        self.0.is_some()
    }

    #[inline(always)]
    fn enter(&self) {
        if let Some(lock) = self.0 {
            // SAFETY: the guard borrows the lock.
            unsafe { if debugging::is_on() { debugging::lock(lock) } else { LOCKS.lock(lock) } }
        }
    }

    #[inline(always)]
    fn leave(&self) {
        if let Some(lock) = self.0 {
            // SAFETY: the guard borrows the lock, and holds it.
            unsafe { if debugging::is_on() { debugging::unlock(lock) } else { LOCKS.unlock(lock) } }
        }
    }
}

impl Drop for Guard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.leave();
    }
}

/// A condition variable, or none.
#[derive(Default)]
pub struct Condition(Option<Handle>);

impl Condition {
    /// A real condition if the program chose condition callbacks, else none.
    pub fn new() -> Result<Self, NoMemory> {
        CONDITIONS.allocate().map(Self)
    }

    /// Sleeps with `guard` given up. May wake for no reason. A second hold of this thread's would stay.
    pub fn wait(&self, guard: &mut Guard<'_>) {
        match (self.0, guard.0) {
            (Some(condition), Some(lock)) => {
                // SAFETY: both are live, and the lock is held.
                debugging::while_released(lock, || unsafe { CONDITIONS.wait(condition, lock) });
            }
            _ => guard.unlocked(crate::sys::process::yield_now),
        }
    }

    pub fn broadcast(&self) {
        if let Some(condition) = self.0 {
            // SAFETY: the condition is ours.
            unsafe { CONDITIONS.broadcast(condition) }
        }
    }
}

impl Drop for Condition {
    fn drop(&mut self) {
        if let Some(condition) = self.0 {
            // SAFETY: the condition is ours, and nobody waits on it.
            unsafe { CONDITIONS.free(condition) }
        }
    }
}

/// Identifies the calling thread, in the program's terms.
#[inline]
pub fn thread_id() -> core::ffi::c_ulong {
    // SAFETY: the program installed the callback for this call.
    callbacks::THREAD_ID.get().map_or_else(crate::sys::process::thread_id, |id| unsafe { id() })
}
