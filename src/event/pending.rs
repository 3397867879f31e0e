//! `event_add` and `event_del`.

use libc::timeval;

use super::layout::{Deadline, Locked};
use super::{Event, EventRef, Loop, State, Timeout, What, debug};
use crate::engine::time::{Instant, Span};
use crate::engine::timers::{Slot, Timer};
use crate::sys::{Errno, Result};
use crate::{mem, warn};

/// Whether deleting an event waits for its callback to end in another thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Always,
    Never,
    /// Unless the event has `EV_FINALIZE`.
    ByDefault,
}

impl Timer for EventRef<'_> {
    #[inline(always)]
    fn deadline(self) -> Instant {
        Instant(self.deadline.get().0)
    }

    #[inline(always)]
    fn set_deadline(self, deadline: Instant) {
        self.deadline.set(Deadline(deadline.0));
    }

    #[inline(always)]
    fn slot(self) -> Slot {
        Slot(self.slot.get())
    }

    #[inline(always)]
    fn set_slot(self, slot: Slot) {
        self.slot.set(slot.0);
    }

    #[inline(always)]
    fn prefetch(self) {
        self.prefetch_fields();
    }

    #[inline(always)]
    fn prefetch_position(self) {
        mem::prefetch(self.deadline.as_ptr());
        mem::prefetch(self.slot.as_ptr());
    }
}

impl Event {
    /// Runs `work` under the lock of the event's base, if it has one.
    #[inline(always)]
    pub(super) fn with_base<R>(
        &self,
        work: impl for<'t> FnOnce(&'t Loop<'t>, EventRef<'t>) -> R + Send,
    ) -> Option<R> {
        self.locked(|locked| {
            let (base, event) = locked.get();
            work(base, event)
        })
    }

    /// [`Event::locked`] for the C function `caller`.
    #[inline(always)]
    pub(super) fn locked_for<R>(
        &self,
        caller: &str,
        work: impl FnOnce(&mut Locked<'_>) -> R + Send,
    ) -> Result<R> {
        #[cold]
        fn no_base(caller: &str) -> Errno {
            warn!("{caller}: event has no event_base set.");
            Errno::INVAL
        }
        debug::require_initialized(self, caller);
        self.locked(work).ok_or_else(|| no_base(caller))
    }

    /// [`Event::add`] in any state.
    #[inline(never)]
    pub(super) fn add_in_full(&self, timeout: Option<&timeval>) -> Result<()> {
        let (fd, outcome) = self.locked_for("event_add", |locked| {
            if locked.get().1.what.get().intersects(What::SIGNAL) {
                locked.await_callback();
            }
            let (base, event) = locked.get();
            (event.fd.get(), base.add(event, timeout.map(Timeout::from)))
        })?;
        outcome.inspect_err(|&error| {
            if !matches!(error, Errno::NOMEM | Errno::CANCELED) {
                warn!("event_add: cannot watch descriptor or signal {fd}: {error}");
            }
            error.set();
        })
    }

    /// [`Event::delete`] in any state.
    #[inline(never)]
    pub(super) fn delete_in_full(&self, wait: Wait) -> Result<()> {
        self.locked_for("event_del", |locked| {
            let (base, event) = locked.get();
            if event.is(State::FINALIZING) {
                return;
            }
            base.unlink(event);
            if wait == Wait::Always || wait == Wait::ByDefault && !event.what.get().intersects(What::FINALIZE)
            {
                locked.await_callback();
            }
        })
    }

    /// Cancels the timeout alone.
    pub fn remove_timer(&self) -> Result<()> {
        self.locked_for("event_remove_timer", |locked| {
            let (base, event) = locked.get();
            if event.is(State::ARMED) {
                base.disarm(event);
                event.set_interval(0);
            }
        })
    }
}

impl<'t> Loop<'t> {
    /// Room for one more timer, and for each active event to arm its own again without allocating.
    #[inline(always)]
    pub(super) fn timer_headroom(&self) -> usize {
        1 + self.active.get()
    }

    /// Everything that can fail comes first: memory, then the kernel, and only then the timeout.
    #[inline(always)]
    pub(super) fn add(&self, event: EventRef<'t>, timeout: Option<Timeout>) -> Result<()> {
        let what = event.what.get();
        if what.intersects(What::WATCHABLE) && !event.is(State::INSERTED) {
            self.prepare_insertion(event)?;
        }
        if timeout.is_some() && !event.is(State::ARMED) && !self.timers.has_room(self.timer_headroom()) {
            self.grow_timers()?;
        }
        if event.is(State::FINALIZING) || self.is_closed() {
            return Err(Errno::CANCELED);
        }

        // A new timeout overrules the one that made the event active. An edge would not be reported again.
        let result = event.result.get();
        let overruled = timeout.is_some() && event.is(State::ACTIVE) && result.intersects(What::TIMEOUT);
        let keeps_edge = result.intersects(What::EDGE) && what.intersects(What::PERSIST);
        // A one-shot event that stays active is deleted before its callback anyway.
        if what.intersects(What::WATCHABLE)
            && !event.is(State::INSERTED)
            && (!event.is(State::QUEUED) || overruled || what.intersects(What::PERSIST))
        {
            self.insert(event)?;
        }
        if let Some(timeout) = timeout {
            if overruled && keeps_edge {
                event.result.set(result - What::TIMEOUT);
            } else if overruled {
                self.deactivate(event.task());
            }
            let delay = self.delay(timeout);
            event.set_interval(delay.0);
            self.arm(event, self.stamp() + delay);
        }
        debug::note_added(&event);
        Ok(())
    }

    /// Sets the deadline, in room that was reserved.
    #[inline(always)]
    fn arm(&self, event: EventRef<'t>, deadline: Instant) {
        if event.is(State::ARMED) {
            self.timers.reschedule(event, deadline);
        } else {
            self.timers.insert(event, deadline);
            self.occupy(event.task(), State::ARMED);
        }
        if deadline < self.wake_at.get() {
            self.wake();
        }
    }

    #[inline(always)]
    pub(super) fn disarm(&self, event: EventRef<'t>) {
        self.timers.remove(event);
        self.vacate(event.task(), State::ARMED);
    }

    /// Adds a persistent event again before its callback. After a timeout the interval counts from the old
    /// deadline, so that it does not drift; after anything else, or once it has fallen behind, from now.
    #[inline(always)]
    pub(super) fn repeat(&self, event: EventRef<'t>) -> Result<()> {
        let interval = Span(event.interval());
        let now = self.clock.cached_stamp().unwrap_or_else(|| self.clock.fresh_stamp());
        let on_schedule = event.deadline() + interval;
        let timed_out = event.result.get().intersects(What::TIMEOUT) && on_schedule >= now;
        if !event.is(State::INSERTED) && event.what.get().intersects(What::WATCHABLE) {
            self.prepare_insertion(event)?;
            self.insert(event)?;
        }
        if !event.is(State::ARMED) {
            self.timers.reserve(1)?;
        }
        self.arm(event, if timed_out { on_schedule } else { now + interval });
        debug::note_added(&event);
        Ok(())
    }

    /// Takes `event` out of every list. Losing its last timer does not wake the loop: another thread may
    /// delete a timer and add it again, and count on the loop to go on.
    #[inline(always)]
    pub(super) fn unlink(&self, event: EventRef<'t>) {
        let was_inserted = event.is(State::INSERTED);
        self.deactivate(event.task());
        self.stop_waiting(event);
        if self.running.get() == event.address() {
            self.signal_calls.set(0);
        }
        if was_inserted {
            self.wake_if_idle();
        }
    }

    /// Takes `event` off its timer, and its descriptor or signal.
    #[inline(always)]
    pub(super) fn stop_waiting(&self, event: EventRef<'t>) {
        if event.is(State::ARMED) {
            self.disarm(event);
        }
        if event.is(State::INSERTED) || event.is_parked() {
            self.withdraw(event);
        }
        debug::note_deleted(&event);
    }

    /// A loop with nothing left to wait for has to notice.
    #[inline(always)]
    pub(super) fn wake_if_idle(&self) {
        if self.added.get() == 0 {
            self.wake();
        }
    }
}

impl Locked<'_> {
    /// If another thread is in the event's callback, waits for that call to end.
    #[inline(always)]
    pub(super) fn await_callback(&mut self) {
        let (base, event) = self.get();
        if base.running.get() == event.address() && base.runs_elsewhere() {
            self.await_running_callback();
        }
    }

    #[cold]
    fn await_running_callback(&mut self) {
        let before = self.get().0.awaited_callbacks.get();
        self.get().0.waiters.update(|waiters| waiters + 1);
        while self.get().0.awaited_callbacks.get() == before {
            self.wait();
        }
        self.get().0.waiters.update(|waiters| waiters - 1);
    }
}
