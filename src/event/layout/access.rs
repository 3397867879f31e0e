//! The ways into a loop. Each lends a `Loop<'t>`, whose events all have the lifetime `'t` of that loan.
//!
//! Only a [`Dispatcher`] calls the program, and needs `&mut self` for it. A closure that is lent the loop in
//! any other way must be `Send`, which keeps it from capturing a dispatcher, or the owner of a watch.

use core::ffi::CStr;
use core::ptr;

use super::{Event, EventRef, TaskRef};
use crate::engine::lock::Guard;
use crate::engine::time::Span;
use crate::event::{Config, Features, Flags, Loop, signalfd};
use crate::mem::Shared;
use crate::mem::guess::Guess;
use crate::probe::Monitor;
use crate::sys::{Errno, Fd, Result};

/// The base whose timer queue grew last. Among many events, the one that a call names is seldom in the cache.
static BUSIEST: Guess = Guess::new();

/// `struct event_base`.
#[repr(transparent)]
pub struct Base(Loop<'static>);

impl Base {
    pub fn new(config: &Config) -> Result<Shared<Self>> {
        let base = Loop::create(config, |state| Shared::new(Self(state)))?;
        if base.0.flags.intersects(Flags::SIGNALFD) {
            base.0.signalfd.set(Some(signalfd::Reader::open(&base)?));
        }
        base.0.announce();
        Ok(base)
    }

    /// # Safety
    /// For `'t`, no callback of this base runs, and the caller holds the lock if there is one.
    #[inline(always)]
    unsafe fn open<'t>(&'t self) -> &'t Loop<'t> {
        // SAFETY: only a lifetime differs. The loop holds an event only while that is pending, and whoever made
        // it so keeps it in place until it has been deleted, or its callback runs.
        unsafe { &*ptr::from_ref(&self.0).cast() }
    }

    /// Runs `work` under the lock.
    #[inline(always)]
    pub fn locked<R>(&self, work: impl for<'t> FnOnce(&'t Loop<'t>) -> R + Send) -> R {
        let _guard = self.0.lock.acquire();
        // SAFETY: the lock is held, and `work` has no dispatcher.
        work(unsafe { self.open() })
    }

    /// Takes the lock, with the right to run callbacks.
    ///
    /// # Safety
    /// If the result is to run callbacks, the caller was called from C, and borrows no event that one could free.
    pub unsafe fn dispatcher(&self) -> Dispatcher<'_> {
        Dispatcher { base: self, guard: self.0.lock.acquire() }
    }
}

/// What needs no lock. The first five touch only atomics, for signal handlers.
impl Base {
    pub fn break_loop(&self) {
        self.0.break_loop();
    }

    pub fn continue_loop(&self) {
        self.0.continue_loop();
    }

    pub(in crate::event) fn request_exit(&self) {
        self.0.request_exit();
    }

    pub fn got_break(&self) -> bool {
        self.0.got_break()
    }

    pub fn got_exit(&self) -> bool {
        self.0.got_exit()
    }

    #[inline]
    pub fn default_priority(&self) -> u8 {
        self.0.default_priority()
    }

    pub fn method_name(&self) -> &'static CStr {
        self.0.method_name()
    }

    pub fn features(&self) -> Features {
        self.0.features()
    }

    pub fn monitor(&self) -> &Monitor {
        &self.0.io.monitor
    }
}

impl<'t> Loop<'t> {
    #[cold]
    pub(in crate::event) fn grow_timers(&self) -> Result<()> {
        BUSIEST.set(self);
        Ok(self.timers.reserve(self.timer_headroom())?)
    }

    pub(in crate::event) fn exit_task(&'t self) -> TaskRef<'t> {
        TaskRef::to(&self.exit)
    }
}

/// An event that the caller keeps alive, and the lock of its base.
pub struct Locked<'a> {
    event: &'a Event,
    base: &'a Base,
    guard: Guard<'a>,
}

impl Locked<'_> {
    #[inline(always)]
    pub fn get<'t>(&'t self) -> (&'t Loop<'t>, EventRef<'t>) {
        // SAFETY: the lock is held, and this is only lent to closures that have no dispatcher.
        (unsafe { self.base.open() }, EventRef::to(self.event))
    }

    /// Gives the lock up until a callback has ended, or for no reason.
    pub(in crate::event) fn wait(&mut self) {
        self.base.0.callback_done.wait(&mut self.guard);
    }
}

impl Event {
    #[inline(always)]
    fn base(&self) -> Option<&Base> {
        // SAFETY: the promise of `from_ptr` and `join`; a watch holds a count.
        unsafe { self.base.get().as_ref() }
    }

    /// Runs `work` under the lock of the event's base, if it has one.
    #[inline(always)]
    pub fn locked<R>(&self, work: impl FnOnce(&mut Locked<'_>) -> R + Send) -> Option<R> {
        let base = self.base()?;
        Some(work(&mut Locked { event: self, base, guard: base.0.lock.acquire() }))
    }

    /// Runs `work` if the event's loop has no lock and is running its callbacks, outside debug mode. Until
    /// that is known, another thread may be changing the event. A [`Guess`] at the base pays if `work` is long.
    #[inline(always)]
    pub(in crate::event) fn in_private_loop<const GUESS: bool, R>(
        &self,
        work: impl for<'t> FnOnce(&'t Loop<'t>, EventRef<'t>) -> Option<R> + Send,
    ) -> Option<R> {
        let base = if GUESS { BUSIEST.settle(self.base.get()) } else { self.base.get() };
        // SAFETY: as for `base`.
        let base = unsafe { base.as_ref() };
        let Some(base) = base.filter(|base| base.0.clock.is_cached_privately()) else {
            crate::sys::rarely();
            return None;
        };
        // SAFETY: there is no lock, and `work` has no dispatcher.
        work(unsafe { base.open() }, EventRef::to(self))
    }
}

/// The lock of a base, and the right to run its callbacks.
pub struct Dispatcher<'a> {
    base: &'a Base,
    guard: Guard<'a>,
}

impl Dispatcher<'_> {
    #[inline(always)]
    pub fn get<'t>(&'t self) -> &'t Loop<'t> {
        // SAFETY: the lock is held, and every call of the program ends this borrow first.
        unsafe { self.base.open() }
    }

    /// Runs `work`, which may call the program, with the lock given up.
    #[inline(always)]
    pub fn unlocked<R>(&mut self, work: impl FnOnce() -> R) -> R {
        self.guard.unlocked(work)
    }

    /// Tells the kernel what has changed. `refused` hears of each failure, with the lock given up.
    #[inline(always)]
    pub(in crate::event) fn flush_changes(&mut self, refused: fn(Fd, Errno)) {
        self.base.0.io.flush(|fd, error| self.guard.unlocked(|| refused(fd, error)));
    }

    /// Waits with the lock given up, and then activates the events of the ready descriptors.
    #[inline(always)]
    pub(in crate::event) fn wait(&mut self, timeout: Option<Span>) -> Result<()> {
        // The engine takes the watchers from its table only once it has the lock again.
        let state = &self.base.0;
        state.io.wait(
            timeout,
            &mut self.guard,
            #[inline(always)]
            |_, watchers, ready| state.descriptor_ready(watchers, ready),
        )
    }
}
