//! Events and deferred callbacks inside the library's own objects, with Rust handlers.
//!
//! Each is named by its owner and a function from the owner to the field. A reference that comes out of a
//! `Shared` that way cannot move while the owner lives, which is what the loop's lists need.

use core::cell::Cell;
use core::ffi::{c_int, c_short};

use super::{Base, Event, Function, Kind, State, Task, TaskRef, Turn, What};
use crate::engine::call::{Callback, Handler};
use crate::event::Loop;
use crate::mem::{AnyWeak, Shared};

/// An event in an object, which is deleted when it is dropped. Until it has a base, adding it fails and
/// everything else does nothing.
#[repr(C)]
pub struct Watch<K: Keeps = Keep>(Event, K);

/// Keeps a watch's base, and its callback's argument, allocated.
#[repr(C)]
pub struct Keep {
    base: Cell<Option<Shared<Base>>>,
    owner: Cell<AnyWeak>,
}

/// Where a watch puts its counts. Only this room makes watches, and so chooses.
pub trait Keeps {
    #[inline(always)]
    fn keep(&self) -> Option<&Keep> {
        None
    }
}

impl Keeps for () {}

impl Keeps for Keep {
    #[inline(always)]
    fn keep(&self) -> Option<&Keep> {
        Some(self)
    }
}

impl Watch {
    pub const fn new() -> Self {
        // SAFETY: the event may be all zeros, and both counts may be null.
        unsafe { core::mem::zeroed() }
    }
}

impl<K: Keeps> Watch<K> {
    #[inline]
    pub(in crate::event) fn event(&self) -> &Event {
        &self.0
    }

    /// Makes `handler` the callback of the watch that `field` finds in `owner`.
    pub(in crate::event) fn attach<O>(
        owner: &Shared<O>,
        field: fn(&O) -> &Self,
        handler: impl Fn(&Shared<O>, What) + Copy + 'static,
    ) -> &Self {
        let handler =
            Handler::<fn(c_int, c_short)>::new(owner, move |owner, _, what| handler(owner, What(what)));
        let (watch, (function, argument, link)) = (field(owner), handler.into_parts());
        watch.0.function.set(Function { event: Some(function) });
        watch.0.argument.set(argument);
        watch.1.keep().inspect(|keep| keep.owner.set(link));
        watch.0.mark_as_the_librarys();
        watch.0.mark(State::INITIALIZED);
        watch
    }

    /// Gives the watch a base, or none. It stays without one until it is attached, and while it is pending.
    pub(in crate::event) fn hold_base(&self, base: Option<&Shared<Base>>) {
        if self.0.is(State::INITIALIZED) && !self.0.is(State::PENDING) {
            self.0.base.set(base.map_or(core::ptr::null_mut(), Shared::as_ptr));
            self.1.keep().inspect(|keep| keep.base.set(base.cloned()));
        }
    }

    pub fn base(&self) -> Option<Shared<Base>> {
        // SAFETY: the watch holds its base, unless the program gave it another one, and keeps that alive.
        unsafe { Shared::try_retain_raw(self.0.base.get()) }
    }
}

impl Default for Watch {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Keeps> Drop for Watch<K> {
    fn drop(&mut self) {
        self.0.retire(true);
    }
}

/// A callback that can wait in an active queue. While it does, it keeps its owner alive.
#[repr(transparent)]
pub struct Deferred(Task);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduled {
    Queued,
    AlreadyQueued,
    /// The handler will not run.
    BaseClosed,
}

impl Deferred {
    pub const fn new() -> Self {
        Self(Task::new(Kind::Deferred))
    }

    /// Readies the callback that `field` finds in `owner` for one turn, and has `queue` give it a place.
    pub(in crate::event) fn load<O>(
        owner: &Shared<O>,
        field: fn(&O) -> &Self,
        base: &Base,
        handler: impl Fn(&Shared<O>, Turn) + Copy + 'static,
        queue: impl for<'t> FnOnce(&'t Loop<'t>, TaskRef<'t>) + Send,
    ) -> Scheduled {
        // SAFETY: it runs no callback.
        let dispatcher = unsafe { base.dispatcher() };
        let (base, task) = (dispatcher.get(), &field(owner).0);
        if base.is_closed() {
            return Scheduled::BaseClosed;
        } else if !task.argument.get().is_null() {
            return Scheduled::AlreadyQueued;
        }
        let relay = move |owner: &Shared<O>, turn| {
            handler(owner, if turn == Turn::Loop as c_int { Turn::Loop } else { Turn::BaseFreed });
        };
        // SAFETY: the count in `argument` keeps the owner until the call has ended.
        let (deferred, _) = unsafe { Callback::<fn(c_int)>::to(owner, relay) }.parts();
        task.function.set(Function { deferred });
        task.argument.set(owner.clone().erase().into_raw());
        queue(base, TaskRef::to(task));
        Scheduled::Queued
    }

    /// Has the loop run a handler that waits for `base` to be freed.
    pub fn run_soon(&self, base: &Base) {
        // SAFETY: it runs no callback.
        let dispatcher = unsafe { base.dispatcher() };
        if self.0.is(State::AT_CLOSE) {
            dispatcher.get().release_from_close(TaskRef::to(&self.0));
            dispatcher.get().wake();
        }
    }
}

impl Default for Deferred {
    fn default() -> Self {
        Self::new()
    }
}
