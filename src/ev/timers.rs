//! `ev_timer`, in the engine's timer queue.

use core::ffi::c_int;

use super::clock::{due_by, instant, span};
use super::failure::require;
use super::{Events, Loop, Periodic, Timer};
use crate::engine::time::Instant;
use crate::engine::timers::{self, Slot};
use crate::probe;
use crate::sys::Result;

/// `at` is the only copy of the deadline. It is written in seconds before the queue is told, so there is
/// nothing left for `set_deadline` to do.
macro_rules! queued_by_at {
    ($($handle:ty),*) => {$(
        impl timers::Timer for $handle {
            #[inline(always)]
            fn deadline(self) -> Instant {
                instant(self.at.get())
            }

            #[inline(always)]
            fn set_deadline(self, _: Instant) {}

            #[inline(always)]
            fn slot(self) -> Slot {
                Slot(self.base().active.get() as u32)
            }

            #[inline(always)]
            fn set_slot(self, slot: Slot) {
                self.base().active.set(slot.0 as c_int);
            }

            #[inline(always)]
            fn prefetch(self) {
                self.load_soon();
            }
        }
    )*};
}

queued_by_at!(Timer<'_>, Periodic<'_>);

impl<'t> Loop<'t> {
    #[inline]
    pub fn start_timer(&self, timer: Timer<'t>) {
        if !timer.is_active() {
            self.report(timer.base(), self.try_start_timer(timer));
        }
    }

    #[inline(always)]
    pub(super) fn try_start_timer(&self, timer: Timer<'t>) -> Result<()> {
        require(timer.repeat.get() >= 0.0, "an ev_timer was started with a negative repeat");
        self.try_start(
            timer.base(),
            #[inline(always)]
            || {
                self.timers.reserve(1)?;
                let at = timer.at.get() + self.clock.steady();
                timer.at.set(at);
                self.timers.insert(timer, instant(at));
                Ok(())
            },
        )
    }

    #[inline]
    pub fn stop_timer(&self, timer: Timer<'t>) {
        self.stop(timer.base(), || {
            self.timers.remove(timer);
            timer.at.set(timer.at.get() - self.clock.steady());
            true
        });
    }

    /// The common case is a later deadline for a timer in a far bucket, which the queue need not hear of.
    #[inline(always)]
    pub fn restart_timer(&self, timer: Timer<'t>) {
        let repeat = timer.repeat.get();
        let at = self.clock.steady() + repeat;
        if timers::Timer::slot(timer).is_far() && !timer.is_pending() && repeat > 0.0 && at >= timer.at.get()
        {
            timer.at.set(at);
        } else {
            self.restart_timer_in_full(timer);
        }
    }

    #[inline(never)]
    fn restart_timer_in_full(&self, timer: Timer<'t>) {
        match timer.repeat.get() {
            0.0 => self.stop_timer(timer),
            repeat => _ = self.report(timer.base(), self.try_move_timer(timer, repeat)),
        }
    }

    /// Makes the timer due after `delay`, and not pending. That cannot fail if it is active.
    #[inline]
    pub(super) fn try_move_timer(&self, timer: Timer<'t>, delay: f64) -> Result<()> {
        if timer.is_active() {
            self.timers.remove(timer);
            timer.at.set(self.clock.steady() + delay);
            self.timers.insert(timer, instant(timer.at.get()));
        } else {
            timer.at.set(delay);
            self.try_start_timer(timer)?;
        }
        self.pending.withdraw(timer.base());
        Ok(())
    }

    pub fn timer_remaining(&self, timer: Timer<'t>) -> f64 {
        timer.at.get() - if timer.is_active() { self.clock.steady() } else { 0.0 }
    }

    pub(super) fn feed_due_timers<const PROFILED: bool>(&self) {
        let now = self.clock.steady();
        let due = due_by(now);
        self.pending.feed_in_order(Events::TIMER, || {
            let timer = self.timers.pop_due(due)?;
            if PROFILED {
                probe::timer_expired(timer.address(), span(now - timer.at.get()).0);
            }
            let repeat = timer.repeat.get();
            if repeat == 0.0 {
                timer.at.set(timer.at.get() - now);
                self.active.set(self.active.get() - 1);
            } else {
                require(repeat > 0.0, "an ev_timer expired with a negative repeat");
                // One that has fallen behind fires in the next iteration, and goes on from there.
                timer.at.set((timer.at.get() + repeat).max(now));
                self.timers.insert(timer, instant(timer.at.get()));
            }
            Some(timer.base())
        });
    }
}
