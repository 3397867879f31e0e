//! libev's watchers, which the program owns, and the calls that libev's loop makes into the program.

mod access;
mod emulated;
mod hooks;
mod parts;
mod structs;

use core::ffi::{CStr, c_int, c_void};
use core::marker::PhantomData;
use core::ops::Deref;
use core::ptr::{self, NonNull};

pub use access::{Base, Dispatcher};
pub use emulated::{EventCallback, event};
pub use hooks::{LoopHook, SYSERR_HOOK, report_system_error, set_allocator};
pub use parts::{Composite, LastStep, Once, Onces, Reply};
pub use structs::*;

use crate::engine::call;
use crate::mem::prefetch;

/// A `W` of the program's, for as long as no callback can run and free it.
#[repr(transparent)]
pub struct Handle<'t, W>(NonNull<W>, PhantomData<&'t ()>);

impl<'t, W> Clone for Handle<'t, W> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'t, W> Copy for Handle<'t, W> {}

impl<'t, W> PartialEq for Handle<'t, W> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<'t, W> Deref for Handle<'t, W> {
    type Target = W;
    #[inline]
    fn deref(&self) -> &W {
        // SAFETY: the promise of `from_ptr`; every field that changes is a cell.
        unsafe { self.0.as_ref() }
    }
}

impl<'t, W> Handle<'t, W> {
    /// # Safety
    /// `pointer` leads to a struct set up by its header's macros or functions. It
    /// stays in place for `'t`, and afterwards while it is active or pending.
    #[inline]
    pub unsafe fn from_ptr(pointer: *mut W) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { NonNull::new_unchecked(pointer) }, PhantomData)
    }

    #[inline]
    pub fn load_soon(self) {
        // A 48-byte watcher often straddles two cache lines.
        prefetch(self.0.as_ptr());
        prefetch(self.0.as_ptr().wrapping_byte_add(size_of::<W>() - 1));
    }
}

impl<'t, W: Kind> Handle<'t, W> {
    #[inline]
    pub fn address(self) -> usize {
        self.0.addr().get()
    }

    #[inline]
    pub fn base(self) -> Handle<'t, ev_watcher> {
        Handle(self.0.cast(), PhantomData)
    }

    #[inline]
    pub fn is_active(self) -> bool {
        self.base().active.get() != 0
    }

    #[inline]
    pub fn is_pending(self) -> bool {
        self.base().pending.get() != 0
    }

    /// Makes a watcher of memory that may hold anything.
    pub fn reset(self, priority: c_int) -> Self {
        let base = self.base();
        base.active.set(0);
        base.pending.set(0);
        base.priority.set(priority);
        self
    }
}

impl<'t> Handle<'t, ev_watcher> {
    pub fn has_callback(self) -> bool {
        self.cb.get().is_some()
    }

    /// # Safety
    /// The callback accepts `owner`. No watcher that is borrowed now is used afterwards.
    #[inline]
    pub unsafe fn invoke(self, owner: *const Base, events: c_int) {
        let Some(function) = self.cb.get() else { return };
        // SAFETY: a watcher's callback takes its loop and the watcher itself.
        call::enter_for(self.address(), function as usize, || unsafe {
            function(owner.cast::<c_void>(), self.0.as_ptr(), events);
        });
    }
}

impl<'t, W: Linked> Handle<'t, W> {
    #[inline]
    fn link(&self) -> &ev_watcher_list {
        // SAFETY: `Linked` promises the layout.
        unsafe { self.0.cast().as_ref() }
    }

    /// The next in its chain. Only an active watcher is in one.
    #[inline]
    pub fn next(self) -> Option<Self> {
        NonNull::new(self.link().next.get()).map(|next| Self(next.cast(), PhantomData))
    }

    #[inline]
    pub fn set_next(self, next: Option<Self>) {
        self.link().next.set(next.map_or(ptr::null_mut(), |next| next.0.as_ptr().cast()));
    }
}

impl<'t> Handle<'t, ev_periodic> {
    pub fn has_rescheduler(self) -> bool {
        self.reschedule_cb.get().is_some()
    }

    /// The time that the program's function picks, if it has one. That function may not stop the watcher.
    pub fn ask_next_time(self, now: f64) -> Option<f64> {
        // SAFETY: the function takes its watcher.
        self.reschedule_cb.get().map(|function| unsafe { function(self.0.as_ptr(), now) })
    }
}

impl<'t> Handle<'t, ev_stat> {
    pub fn path(&self) -> &CStr {
        let path = self.path.get();
        // SAFETY: the program keeps the string for as long as it uses the watcher.
        if path.is_null() { c"" } else { unsafe { CStr::from_ptr(path) } }
    }
}
