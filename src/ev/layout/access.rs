//! The ways into a loop. Each lends a `Loop<'t>`, whose watchers all have the lifetime `'t` of that loan.
//!
//! Only a [`Dispatcher`] runs callbacks, and needs `&mut self` for it, which ends the loan.

use core::ffi::c_int;
use core::ptr;

use super::{Handle, LoopHook, ev_embed, ev_watcher};
use crate::engine::io::Unlock;
use crate::engine::time::Span;
use crate::ev::{Events, Flags, Loop, Role};
use crate::mem::{Live, Shared};
use crate::sys::Result;

/// `struct ev_loop`.
#[repr(transparent)]
pub struct Base(pub(super) Loop<'static>);

impl Base {
    pub fn new(flags: Flags, role: Role) -> Result<Shared<Self>> {
        let base = Loop::create(flags, role, |state| Shared::new(Self(state)))?;
        base.0.adopt_children().map(|()| base)
    }

    /// # Safety
    /// `base` is live for `'t`, and none of its callbacks runs meanwhile.
    #[inline(always)]
    pub unsafe fn open<'t>(base: *const Self) -> &'t Loop<'t> {
        // SAFETY: only a lifetime differs. The loop holds a watcher only while that is active or pending, and
        // the program keeps it in place as long.
        unsafe { &*base.cast() }
    }
}

impl<'t> Live<'t, Base> {
    /// For a call that runs no callback: it has no other way to the loop, and so no dispatcher.
    #[inline(always)]
    pub fn open(self) -> &'t Loop<'t> {
        // SAFETY: the loop is live during the call.
        unsafe { Base::open(&*self) }
    }
}

/// A count of a loop, and the right to run its callbacks, which may destroy it.
pub struct Dispatcher(pub(super) Shared<Base>);

impl Dispatcher {
    /// # Safety
    /// `base` is null or live. The caller was called from C, and borrows no watcher.
    pub unsafe fn new(base: *const Base) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { Shared::try_retain_raw(base) }.map(Self)
    }

    #[inline(always)]
    pub fn get<'t>(&'t self) -> &'t Loop<'t> {
        // SAFETY: this count keeps the loop, and every callback ends this borrow first.
        unsafe { Base::open(self.0.as_ptr()) }
    }

    /// Runs the callback of the watcher that `pick` gives. Returns whether there was one.
    #[inline(always)]
    pub fn invoke(
        &mut self,
        pick: impl for<'t> FnOnce(&'t Loop<'t>) -> Option<(Handle<'t, ev_watcher>, Events)>,
    ) -> bool {
        let Some((watcher, events)) = pick(self.get()) else { return false };
        // SAFETY: nothing else is borrowed.
        unsafe { watcher.invoke(self.0.as_ptr(), events.0) };
        true
    }

    pub(in crate::ev) fn call_hook(&mut self, hook: LoopHook) {
        // SAFETY: nothing is borrowed.
        unsafe { hook.call(self.0.as_ptr()) }
    }

    /// Waits between the program's hooks, and then feeds the watchers of the ready descriptors.
    #[inline(always)]
    pub(in crate::ev) fn wait_for_descriptors(&mut self, timeout: Option<Span>) -> Result<()> {
        // The engine takes the watchers from its table only after the second hook.
        let state = &self.0.0;
        state.descriptors.wait(timeout, &mut Hooks(&self.0), |fd, watchers, found| {
            state.descriptor_ready(fd, watchers, found);
        })
    }

    /// Frees the watchers of `ev_once`, in a loop that has been closed.
    pub(in crate::ev) fn free_onces(&mut self) {
        while self.get().is_closed() && self.get().onces.0.pop_front().is_some() {}
    }
}

struct Hooks<'a>(&'a Base);

impl Unlock for Hooks<'_> {
    #[inline]
    fn during<R>(&mut self, wait: impl FnOnce() -> R) -> R {
        // SAFETY: only `wait_for_descriptors` gets here, with nothing borrowed.
        let call = |hook: &LoopHook| unsafe { hook.call(ptr::from_ref(self.0).cast_mut()) };
        self.0.0.settings.release.get().inspect(call);
        let outcome = wait();
        self.0.0.settings.acquire.get().inspect(call);
        outcome
    }
}

impl<'t> Handle<'t, ev_embed> {
    pub fn other(self) -> &'t Loop<'t> {
        // SAFETY: the program keeps the inner loop for as long as it uses the watcher.
        unsafe { Base::open(self.other.get().cast()) }
    }

    /// Runs the inner loop once, without waiting. Its callbacks may free the watcher.
    ///
    /// # Safety
    /// As for [`Dispatcher::new`].
    pub unsafe fn sweep(self) -> Option<c_int> {
        // SAFETY: the caller's promise.
        unsafe { Dispatcher::new(self.other.get().cast()) }
            .map(|mut inner| inner.run(crate::ev::Run::NO_WAIT))
    }
}
