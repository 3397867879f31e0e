//! The tables of threading callbacks.

use core::ffi::{c_int, c_uint, c_ulong, c_void};
use core::ptr::{self, NonNull};

use libc::timeval;

use super::Handle;
use crate::mem::NoMemory;
use crate::sys::hook::Hook;

const RECURSIVE: c_uint = 1;

pub type Allocate = unsafe extern "C" fn(c_uint) -> *mut c_void;
pub type FreeLock = unsafe extern "C" fn(*mut c_void, c_uint);
pub type Switch = unsafe extern "C" fn(c_uint, *mut c_void) -> c_int;
pub type FreeCondition = unsafe extern "C" fn(*mut c_void);
pub type Signal = unsafe extern "C" fn(*mut c_void, c_int) -> c_int;
pub type Wait = unsafe extern "C" fn(*mut c_void, *mut c_void, *const timeval) -> c_int;

pub static THREAD_ID: Hook<unsafe extern "C" fn() -> c_ulong> = Hook::unset();
pub static LOCKS: Locks = Locks(Table::unset());
pub static CONDITIONS: Conditions = Conditions(Table::unset());

/// The program tried to swap one set of callbacks for another, under objects that the first may have made.
pub struct AlreadyChosen;

/// Four callbacks, of which the first makes the objects that the others work on.
struct Table<B, C, D>(Hook<Allocate>, Hook<B>, Hook<C>, Hook<D>);

impl<B: Copy + PartialEq, C: Copy + PartialEq, D: Copy + PartialEq> Table<B, C, D> {
    const fn unset() -> Self {
        Self(Hook::unset(), Hook::unset(), Hook::unset(), Hook::unset())
    }

    fn get(&self) -> Option<(Allocate, B, C, D)> {
        Some((self.0.get()?, self.1.get()?, self.2.get()?, self.3.get()?))
    }

    /// # Safety
    /// The callbacks behave as `event2/thread.h` says.
    unsafe fn choose(&self, table: Option<(Allocate, B, C, D)>) -> Result<(), AlreadyChosen> {
        if table.is_some() && self.get().is_some() && self.get() != table {
            return Err(AlreadyChosen);
        }
        // SAFETY: the caller's promise.
        unsafe {
            self.3.set(table.map(|table| table.3));
            self.2.set(table.map(|table| table.2));
            self.1.set(table.map(|table| table.1));
            self.0.set(table.map(|table| table.0));
        }
        Ok(())
    }

    fn allocate(&self, kind: c_uint) -> Result<Option<Handle>, NoMemory> {
        // SAFETY: the program installed the callback for this call.
        self.0.get().map(|allocate| NonNull::new(unsafe { allocate(kind) }).ok_or(NoMemory)).transpose()
    }
}

pub struct Locks(Table<FreeLock, Switch, Switch>);

impl Locks {
    /// Installs (allocate, free, lock, unlock), or with `None` turns locking off.
    ///
    /// # Safety
    /// The callbacks behave as `event2/thread.h` says.
    pub unsafe fn choose(
        &self,
        table: Option<(Allocate, FreeLock, Switch, Switch)>,
    ) -> Result<(), AlreadyChosen> {
        // SAFETY: the caller's promise.
        unsafe { self.0.choose(table) }
    }

    pub fn are_chosen(&self) -> bool {
        self.0.0.get().is_some()
    }

    pub(super) fn allocate(&self) -> Result<Option<Handle>, NoMemory> {
        self.0.allocate(RECURSIVE)
    }

    /// # Safety
    /// `lock` is live and unheld, and is not used again.
    pub(super) unsafe fn free(&self, lock: Handle) {
        if let Some(free) = self.0.1.get() {
            // SAFETY: the caller's promise.
            unsafe { free(lock.as_ptr(), RECURSIVE) }
        }
    }

    /// # Safety
    /// `lock` is live.
    #[inline]
    pub(super) unsafe fn lock(&self, lock: Handle) {
        if let Some(take) = self.0.2.get() {
            // SAFETY: the caller's promise.
            unsafe { take(0, lock.as_ptr()) };
        }
    }

    /// # Safety
    /// `lock` is live and held by this thread.
    #[inline]
    pub(super) unsafe fn unlock(&self, lock: Handle) {
        if let Some(unlock) = self.0.3.get() {
            // SAFETY: the caller's promise.
            unsafe { unlock(0, lock.as_ptr()) };
        }
    }
}

pub struct Conditions(Table<FreeCondition, Signal, Wait>);

impl Conditions {
    /// Installs (allocate, free, signal, wait), or with `None` turns conditions off.
    ///
    /// # Safety
    /// The callbacks behave as `event2/thread.h` says.
    pub unsafe fn choose(
        &self,
        table: Option<(Allocate, FreeCondition, Signal, Wait)>,
    ) -> Result<(), AlreadyChosen> {
        // SAFETY: the caller's promise.
        unsafe { self.0.choose(table) }
    }

    pub fn are_chosen(&self) -> bool {
        self.0.0.get().is_some()
    }

    pub(super) fn allocate(&self) -> Result<Option<Handle>, NoMemory> {
        self.0.allocate(0)
    }

    /// # Safety
    /// `condition` is live, has no waiters, and is not used again.
    pub(super) unsafe fn free(&self, condition: Handle) {
        if let Some(free) = self.0.1.get() {
            // SAFETY: the caller's promise.
            unsafe { free(condition.as_ptr()) }
        }
    }

    /// # Safety
    /// `condition` is live.
    pub(super) unsafe fn broadcast(&self, condition: Handle) {
        if let Some(signal) = self.0.2.get() {
            // SAFETY: the caller's promise.
            unsafe { signal(condition.as_ptr(), 1) };
        }
    }

    /// # Safety
    /// Both are live, and this thread holds `lock`.
    pub(super) unsafe fn wait(&self, condition: Handle, lock: Handle) {
        if let Some(wait) = self.0.3.get() {
            // SAFETY: the caller's promise; a null timeout is none.
            unsafe { wait(condition.as_ptr(), lock.as_ptr(), ptr::null()) };
        }
    }
}
