//! Events and deferred callbacks inside the library's own objects, with typed Rust handlers.
//!
//! Each is named by its owner and a function from the owner to the field. A reference that comes out of a
//! `Shared` that way cannot move while the owner lives, which is what the loop's lists need.

use core::ffi::{c_int, c_short, c_void};
use core::ptr::NonNull;

use super::{Event, Fields, Function, Header, Kind, LIBRARY_MARK, State, Task, Turn, What};
use crate::engine::call::{Handler, stateless};
use crate::mem::Shared;

/// A loop that can let go of an event.
pub trait Release: Sized {
    /// Takes `event` out of every list, and waits until no other thread is in its callback.
    fn release(event: Event<Self>);
}

/// A `struct event` that is deleted when it is dropped.
#[repr(transparent)]
pub struct Watch<B: Release>(Fields<B>);

impl<B: Release> Watch<B> {
    pub const fn new() -> Self {
        Self(Fields::zeroed())
    }

    /// A handle for the length of one call, or for the loop's lists.
    #[inline]
    pub(crate) fn event(&self) -> Event<B> {
        Event::at(NonNull::from(&self.0))
    }

    /// Makes `handler` the callback of the watch that `field` finds in `owner`.
    pub(crate) fn attach<O>(
        owner: &Shared<O>,
        field: fn(&O) -> &Self,
        handler: impl Fn(&Shared<O>, What) + Copy + 'static,
    ) -> &Self {
        let handler =
            Handler::<fn(c_int, c_short)>::new(owner, move |owner, _, what| handler(owner, What(what)));
        let (watch, (function, argument, link)) = (field(owner), handler.into_parts());
        watch.0.function.set(Function { event: Some(function) });
        watch.0.argument.set(argument);
        watch.0.owner.set(link);
        watch.0.maker.set(LIBRARY_MARK);
        watch.0.mark(State::INITIALIZED);
        watch
    }

    /// Gives the watch a base, or none. It stays without one until it is attached, and while it is pending.
    pub(crate) fn hold_base(&self, base: Option<&Shared<B>>) {
        if self.0.is(State::INITIALIZED) && !self.0.is(State::PENDING) {
            self.0.base.set(base.map_or(core::ptr::null_mut(), Shared::as_ptr));
            self.0.held_base.set(base.cloned());
        }
    }

    pub fn base(&self) -> Option<Shared<B>> {
        let base = self.0.base.get();
        // SAFETY: the watch holds its base, unless the program gave it another one, and keeps that alive.
        (!base.is_null()).then(|| unsafe { Shared::retain_raw(base) })
    }
}

impl<B: Release> Default for Watch<B> {
    fn default() -> Self {
        Self::new()
    }
}

impl<B: Release> Drop for Watch<B> {
    fn drop(&mut self) {
        B::release(self.event());
        self.0.held_base.take();
        self.0.owner.take();
    }
}

/// A callback that can wait in an active queue. While it does, it keeps its owner alive.
#[repr(transparent)]
pub struct Deferred<B>(Header<B>);

impl<B> Deferred<B> {
    pub const fn new() -> Self {
        Self(Header::new(Kind::Deferred))
    }

    pub(crate) fn task(&self) -> Task<B> {
        Task::at(NonNull::from(&self.0))
    }

    /// Readies the callback that `field` finds in `owner` for one turn, unless it is queued already.
    pub(crate) fn load<O: 'static, F>(
        owner: &Shared<O>,
        field: fn(&O) -> &Self,
        _handler: F,
    ) -> Option<Task<B>>
    where
        F: Fn(&Shared<O>, Turn) + Copy + 'static,
    {
        unsafe fn run<O, F: Fn(&Shared<O>, Turn) + Copy + 'static>(owner: *mut c_void, turn: Turn) {
            // SAFETY: `load` was given an `F`, and stored a count of the owner for this call.
            unsafe { stateless::<F>()(&Shared::from_raw(owner.cast()), turn) }
        }
        let header = &field(owner).0;
        if header.is(State::QUEUED | State::AT_CLOSE) {
            return None;
        }
        header.function.set(Function { deferred: run::<O, F> });
        header.argument.set(owner.clone().into_raw().cast());
        Some(Task::at(NonNull::from(header)))
    }
}

impl<B> Default for Deferred<B> {
    fn default() -> Self {
        Self::new()
    }
}

impl<B> Task<B> {
    /// Takes the call out of a deferred callback, which can then be queued again. Any other task gives none.
    #[inline]
    pub(crate) fn unload(self) -> impl FnOnce(Turn) {
        let owner = if self.kind() == Kind::Deferred { self.argument.take() } else { core::ptr::null_mut() };
        let function = self.function.get();
        move |turn| {
            if !owner.is_null() {
                // SAFETY: `load` stored this function with this count of its owner, which was taken just once.
                unsafe { (function.deferred)(owner, turn) }
            }
        }
    }
}
