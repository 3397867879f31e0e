//! `event_add` and `event_del`.

use libc::timeval;

use super::{Base, Event, State, Timeout, What, debug};
use crate::engine::lock::Guard;
use crate::engine::time::{Instant, Span};
use crate::engine::timers::{Slot, Timer};
use crate::sys::{Errno, Result};
use crate::warn;

/// Whether deleting an event waits for its callback to end in another thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Always,
    Never,
    /// Unless the event has `EV_FINALIZE`.
    ByDefault,
}

impl Timer for Event {
    #[inline(always)]
    fn deadline(self) -> Instant {
        Instant(self.deadline.get())
    }

    #[inline(always)]
    fn set_deadline(self, deadline: Instant) {
        self.deadline.set(deadline.0);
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
        self.prefetch_timer();
    }
}

impl Event {
    /// The base, for the C function `caller` to work on.
    #[inline(always)]
    pub(super) fn base_for(&self, caller: &'static str) -> Result<&Base> {
        #[cold]
        fn no_base(caller: &str) -> Errno {
            warn!("{caller}: event has no event_base set.");
            Errno::INVAL
        }
        debug::require_initialized(*self, caller);
        self.base().ok_or_else(|| no_base(caller))
    }

    /// [`Event::add`] in any state.
    #[inline(never)]
    pub(super) fn add_in_full(self, timeout: Option<&timeval>) -> Result<()> {
        let timeout = timeout.map(Timeout::from);
        let base = self.base_for("event_add")?;
        let guard = base.lock.acquire();
        let (fd, outcome) = (self.fd.get(), base.add(self, timeout, &guard));
        drop(guard);
        outcome.inspect_err(|&error| {
            if !matches!(error, Errno::NOMEM | Errno::CANCELED) {
                warn!("event_add: cannot watch descriptor or signal {fd}: {error}");
            }
            error.set();
        })
    }

    /// [`Event::delete`] in any state.
    #[inline(never)]
    pub(super) fn delete_in_full(self, wait: Wait) -> Result<()> {
        let base = self.base_for("event_del")?;
        let guard = base.lock.acquire();
        if self.is(State::FINALIZING) {
            return Ok(());
        }
        base.unlink(self);
        if wait == Wait::Always || wait == Wait::ByDefault && !self.what.get().intersects(What::FINALIZE) {
            base.await_callback(self, &guard);
        }
        Ok(())
    }

    /// Cancels the timeout alone.
    pub fn remove_timer(self) -> Result<()> {
        let base = self.base_for("event_remove_timer")?;
        let _guard = base.lock.acquire();
        if self.is(State::ARMED) {
            base.disarm(self);
            self.interval.set(0);
        }
        Ok(())
    }
}

impl Base {
    /// Room for one more timer, and for each active event to arm its own again without allocating.
    #[inline(always)]
    pub(super) fn timer_headroom(&self) -> usize {
        1 + self.active.get()
    }

    /// Everything that can fail comes first: memory, then the kernel, and only then the timeout.
    #[inline(always)]
    pub(super) fn add(&self, event: Event, timeout: Option<Timeout>, guard: &Guard<'_>) -> Result<()> {
        let what = event.what.get();
        if what.intersects(What::SIGNAL) {
            self.await_callback(event, guard);
        }
        if what.intersects(What::WATCHABLE) && !event.is(State::INSERTED) {
            self.prepare_insertion(event)?;
        }
        if timeout.is_some() && !event.is(State::ARMED) {
            self.timers.reserve(self.timer_headroom())?;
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
            event.interval.set(delay.0);
            self.arm(event, self.stamp() + delay);
        }
        debug::note_added(event);
        Ok(())
    }

    /// Sets the deadline, in room that was reserved.
    #[inline(always)]
    fn arm(&self, event: Event, deadline: Instant) {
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
    pub(super) fn disarm(&self, event: Event) {
        self.timers.remove(event);
        self.vacate(event.task(), State::ARMED);
    }

    /// Adds a persistent event again before its callback. After a timeout the interval counts from the old
    /// deadline, so that it does not drift; after anything else, or once it has fallen behind, from now.
    #[inline(always)]
    pub(super) fn repeat(&self, event: Event) -> Result<()> {
        let interval = Span(event.interval.get());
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
        debug::note_added(event);
        Ok(())
    }

    /// Takes `event` out of every list. Losing its last timer does not wake the loop: another thread may
    /// delete a timer and add it again, and count on the loop to go on.
    #[inline(always)]
    pub(super) fn unlink(&self, event: Event) {
        let was_inserted = event.is(State::INSERTED);
        self.deactivate(event.task());
        self.stop_waiting(event);
        if self.running.get() == Some(event.task()) {
            self.signal_calls.set(0);
        }
        if was_inserted {
            self.wake_if_idle();
        }
    }

    /// Takes `event` off its timer, and its descriptor or signal.
    #[inline(always)]
    pub(super) fn stop_waiting(&self, event: Event) {
        if event.is(State::ARMED) {
            self.disarm(event);
        }
        if event.is(State::INSERTED) || event.parked.get() {
            self.withdraw(event);
        }
        debug::note_deleted(event);
    }

    /// A loop with nothing left to wait for has to notice.
    #[inline(always)]
    pub(super) fn wake_if_idle(&self) {
        if self.added.get() == 0 {
            self.wake();
        }
    }

    /// If another thread is in the callback of `event`, waits for that call to end. Returns whether it waited.
    #[inline(always)]
    pub(super) fn await_callback(&self, event: Event, guard: &Guard<'_>) -> bool {
        let must_wait = self.running.get() == Some(event.task()) && self.runs_elsewhere();
        if must_wait {
            self.await_running_callback(guard);
        }
        must_wait
    }

    #[cold]
    fn await_running_callback(&self, guard: &Guard<'_>) {
        let before = self.awaited_callbacks.get();
        self.waiters.set(self.waiters.get() + 1);
        while self.awaited_callbacks.get() == before {
            self.callback_done.wait(guard);
        }
        self.waiters.set(self.waiters.get() - 1);
    }
}
