//! libev's watchers, which the program owns, and the calls that libev's loop makes into the program.

mod emulated;
mod hooks;
mod once;
mod structs;

use core::ffi::{CStr, c_int, c_void};
use core::marker::PhantomData;
use core::ops::Deref;
use core::ptr::{self, NonNull};

pub use emulated::{EventCallback, event};
pub use hooks::{LoopHook, SYSERR_HOOK, report_system_error, set_allocator};
pub use once::{Once, Reply};
pub use structs::*;

use crate::engine::call;
use crate::mem::{Shared, prefetch};
use crate::probe;

/// A `W` that belongs to loops of type `L`.
///
/// The program keeps a watcher in place while it is active or pending, so the loop may store the handle
/// for that long. Its callback may free it: nothing touches it after the call.
#[repr(transparent)]
pub struct Handle<W, L>(NonNull<W>, PhantomData<*const L>);

impl<W, L> Clone for Handle<W, L> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<W, L> Copy for Handle<W, L> {}

impl<W, L> PartialEq for Handle<W, L> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<W, L> Deref for Handle<W, L> {
    type Target = W;
    #[inline]
    fn deref(&self) -> &W {
        // SAFETY: the promise of `from_ptr`; every field that changes is a cell.
        unsafe { self.0.as_ref() }
    }
}

impl<W, L> Handle<W, L> {
    /// # Safety
    /// `pointer` leads to a struct set up by its header's macros or functions, for loops of type `L`. It
    /// stays in place during the call, and afterwards while it is active or pending.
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

    /// A watcher inside this struct, which will call `handler`.
    pub fn part<P: Kind>(self, field: fn(&W) -> &P, handler: PartHandler<W, L>) -> Handle<P, L> {
        let part = Handle(NonNull::from(field(&self)), PhantomData);
        probe::exempt(handler as usize);
        part.base().data.set(self.0.as_ptr().cast());
        // SAFETY: the signatures differ only in the types of two pointers. `invoke` passes an `L` and this
        // part, whose `data` is a `W`.
        part.base().cb.set(Some(unsafe { core::mem::transmute::<PartHandler<W, L>, Callback>(handler) }));
        part
    }
}

/// What a watcher that the library keeps inside a `W` calls.
pub type PartHandler<W, L> = extern "C" fn(&L, Part<W, L>, c_int);

/// A watcher that [`Handle::part`] set up.
#[repr(transparent)]
pub struct Part<W, L>(Handle<ev_watcher, L>, PhantomData<*const W>);

impl<W, L> Part<W, L> {
    pub fn whole(self) -> Handle<W, L> {
        // SAFETY: `part` stored the address of the struct around this watcher.
        unsafe { Handle::from_ptr(self.0.data.get().cast()) }
    }
}

impl<W: Kind, L> Handle<W, L> {
    #[inline]
    pub fn address(self) -> usize {
        self.0.addr().get()
    }

    #[inline]
    pub fn base(self) -> Handle<ev_watcher, L> {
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

impl<L> Handle<ev_watcher, L> {
    pub fn has_callback(self) -> bool {
        self.cb.get().is_some()
    }

    #[inline]
    pub fn invoke(self, owner: &L, events: c_int) {
        // SAFETY: `owner` is a live loop.
        unsafe { self.invoke_with(owner, events) }
    }

    /// # Safety
    /// The callback accepts `owner`.
    #[inline]
    pub unsafe fn invoke_with(self, owner: *const L, events: c_int) {
        let Some(function) = self.cb.get() else { return };
        // SAFETY: a watcher's callback takes its loop and the watcher itself.
        call::enter_for(self.address(), function as usize, || unsafe {
            function(owner.cast::<c_void>(), self.0.as_ptr(), events);
        });
    }
}

impl<W: Linked, L> Handle<W, L> {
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

impl<L> Handle<ev_periodic, L> {
    pub fn has_rescheduler(self) -> bool {
        self.reschedule_cb.get().is_some()
    }

    /// The time that the program's function picks, if it has one. That function may not stop the watcher.
    pub fn ask_next_time(self, now: f64) -> Option<f64> {
        // SAFETY: the function takes its watcher.
        self.reschedule_cb.get().map(|function| unsafe { function(self.0.as_ptr(), now) })
    }
}

impl<L> Handle<ev_stat, L> {
    pub fn path(&self) -> &CStr {
        let path = self.path.get();
        // SAFETY: the program keeps the string for as long as it uses the watcher.
        if path.is_null() { c"" } else { unsafe { CStr::from_ptr(path) } }
    }
}

impl<L> Handle<ev_embed, L> {
    pub fn other(self) -> Shared<L> {
        // SAFETY: the program keeps the inner loop for as long as it uses the watcher.
        unsafe { Shared::retain_raw(self.other.get().cast()) }
    }
}
