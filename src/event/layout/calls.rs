//! Running a task. The loop picks it inside a closure, so that no event is borrowed when the program runs.

use core::ffi::{c_int, c_short, c_void};
use core::marker::PhantomData;
use core::ptr;

use super::{Base, Dispatcher, Event, EventFn, EventRef, FinalizerFn, Function, Kind, State, TaskRef, What};
use crate::engine::call::{Callback, enter, enter_for};
use crate::event::Loop;
use crate::mem::AnyShared;
use crate::sys::{Fd, Result};

pub type OnEvent = Callback<fn(c_int, c_short)>;

/// Why a task runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    Loop,
    /// The base is being freed, and takes no more events.
    BaseFreed,
}

/// An event's callback, with all that it is to be told.
#[derive(Clone, Copy)]
pub struct Call<'t> {
    callback: (Option<EventFn>, *mut c_void),
    event: usize,
    fd: Fd,
    result: What,
    loan: PhantomData<&'t ()>,
}

impl<'t> EventRef<'t> {
    #[inline(always)]
    pub fn call(self) -> Call<'t> {
        let (fd, result) = (self.fd.get(), self.result.get());
        Call { callback: self.callback(), event: self.address(), fd, result, loan: PhantomData }
    }

    /// Swaps the callback for `finalizer`.
    pub(in crate::event) fn set_finalizer(self, finalizer: Finalizer) {
        self.set_kind(finalizer.kind);
        self.function.set(Function { finalizer: finalizer.function });
    }
}

/// The program's last word on an event.
pub struct Finalizer {
    function: Option<FinalizerFn>,
    kind: Kind,
}

impl Finalizer {
    /// # Safety
    /// `function` may be called once, with the event that gets it and that event's argument. If `free`, that
    /// event came from [`Event::allocate`], and its owner gives it up.
    pub unsafe fn new(function: Option<FinalizerFn>, free: bool) -> Self {
        Self { function, kind: if free { Kind::FreeingFinalizer } else { Kind::Finalizer } }
    }
}

impl Dispatcher<'_> {
    /// Makes the call that `pick` gives, with the lock given up. Returns whether there was one.
    #[inline(always)]
    pub fn call(&mut self, pick: impl for<'t> FnOnce(&'t Loop<'t>) -> Option<Call<'t>>) -> bool {
        let Some(Call { callback: (function, argument), event, fd, result, .. }) = pick(self.get()) else {
            return false;
        };
        if let Some(function) = function {
            // SAFETY: the promise of `Event::initialize`.
            let call = || unsafe { function(fd.0, result.0, argument) };
            self.unlocked(|| enter_for(event, function as usize, call));
        }
        true
    }

    /// Gives the task that `pick` took from its queue its only turn, and frees what is the loop's to free. A
    /// plain event gets none. Returns whether there was a task.
    pub(in crate::event) fn finish(
        &mut self,
        turn: Turn,
        pick: impl for<'t> FnOnce(&'t Loop<'t>) -> Option<TaskRef<'t>>,
    ) -> bool {
        let Some(task) = pick(self.get()) else { return false };
        let (kind, function, argument) = (task.kind(), task.function.get(), task.argument.get());
        let event = task.0.as_ptr().cast::<c_void>();
        match kind {
            Kind::Event | Kind::Exit => {}
            Kind::Deferred if argument.is_null() => {}
            Kind::Deferred => {
                task.argument.set(ptr::null_mut());
                // SAFETY: `Deferred::load` stored this function, and this count of its owner.
                let owner = unsafe { AnyShared::from_raw(argument) };
                // SAFETY: as above.
                self.unlocked(move || unsafe { (function.deferred)(turn as c_int, owner.address()) });
            }
            // SAFETY: the promises of `Finalizer::new`.
            Kind::Finalizer | Kind::FreeingFinalizer => self.unlocked(|| unsafe {
                function
                    .finalizer
                    .inspect(|&finalizer| enter(finalizer as usize, || finalizer(event, argument)));
                if kind == Kind::FreeingFinalizer {
                    Event::free(event);
                }
            }),
            // SAFETY: only `Base::add_once` makes this kind, and only this frees it.
            Kind::Once => unsafe {
                if turn == Turn::Loop {
                    self.call(|_| Some(EventRef::to(Event::from_ptr(event)).call()));
                }
                free_unless_pending(event);
            },
        }
        true
    }
}

/// # Safety
/// `event` was made by [`Base::add_once`], and is not borrowed. The caller holds the lock of its base.
unsafe fn free_unless_pending(event: *mut c_void) {
    // SAFETY: the caller's promise; an event that is not pending is in no list.
    unsafe {
        if !Event::from_ptr(event).is(State::PENDING) {
            Event::free(event);
        }
    }
}

impl Base {
    /// Makes an event that the loop frees after its callback, or at once if `add` does not leave it pending.
    pub(in crate::event) fn add_once(
        &self,
        fd: Fd,
        what: What,
        callback: Option<OnEvent>,
        add: impl for<'t> FnOnce(&'t Loop<'t>, EventRef<'t>) -> Result<()> + Send,
    ) -> Result<()> {
        let (block, (function, argument)) = (Event::allocate()?, callback.map(Callback::parts).unzip());
        // SAFETY: the memory is fresh, and the base frees it no later than itself.
        let event = unsafe {
            let event = Event::initialize(block, fd, what, function, argument.unwrap_or_default());
            event.join(self);
            event
        };
        event.set_kind(Kind::Once);
        event.mark_as_the_librarys();
        // Another thread's loop may free a pending event as soon as the lock is free.
        let outcome = event.locked(|locked| {
            let (base, event) = locked.get();
            (add(base, event), event.is(State::PENDING))
        });
        if let Some((_, false)) = outcome {
            // SAFETY: the event is in no list, and nothing else knows of it.
            unsafe { Event::free(block) };
        }
        outcome.map_or(Ok(()), |(outcome, _)| outcome)
    }
}
