//! The usual `event_add`, `event_del` and `event_active`: from a callback of a loop that has no lock,
//! outside debug mode.
//!
//! Each either does all that the full call would, or leaves the event alone and falls back on that call.
//! They call nothing else, so they save no registers; with many timers, that lets the processor wait for the
//! cache misses of several calls at once.

use libc::timeval;

use super::{Base, Event, State, Timeout, Wait, What};
use crate::engine::time::{Instant, Span};
use crate::engine::timers::Timers;
use crate::sys::Result;

/// Has the compiler lay out the code around it as rarely run.
#[cold]
#[inline(always)]
fn rarely() {}

/// `expect(condition)?` goes on if it holds, and is laid out for that.
#[inline(always)]
fn expect(condition: bool) -> Option<()> {
    if !condition {
        rarely();
        return None;
    }
    Some(())
}

#[inline(always)]
fn expect_some<T>(value: Option<T>) -> Option<T> {
    expect(value.is_some()).and(value)
}

#[inline(always)]
fn plain_delay(timeout: Option<&timeval>) -> Option<Span> {
    expect_some(Timeout::from(expect_some(timeout)?).plain())
}

#[inline(always)]
fn deadline(base: &Base, plain_delay: Span) -> Instant {
    // Neither number is near the limit.
    Instant(base.clock.next_stamp().0.wrapping_add(plain_delay.0))
}

impl Event {
    /// The base, if the shortcuts apply. Until that is known, another thread may be changing the event.
    #[inline(always)]
    fn private_base(&self) -> Option<&Base> {
        self.base().filter(|base| base.clock.is_cached_privately())
    }

    /// Does what [`Event::add`] does, if that only moves the distant deadline of a plain timer later.
    #[inline(always)]
    pub fn try_push_back_timer(self, timeout: Option<&timeval>) -> Option<()> {
        let base = expect_some(self.private_base())?;
        expect(self.state.get() == State::INITIALIZED | State::ARMED)?;
        expect(!self.what.get().intersects(What::WATCHABLE))?;
        self.try_push_back(base, plain_delay(timeout)?)
    }

    /// Makes the event pending. With a timeout it also fires after that delay. A failure changes nothing.
    #[inline(always)]
    #[expect(clippy::should_implement_trait, reason = "named after event_add")]
    pub fn add(self, timeout: Option<&timeval>) -> Result<()> {
        if self.try_add(timeout).is_some() { Ok(()) } else { self.add_in_full(timeout) }
    }

    /// For an event that is not active, and already waits for its descriptor or signal if it has one.
    #[inline(always)]
    fn try_add(self, timeout: Option<&timeval>) -> Option<()> {
        let (base, delay) = (expect_some(self.private_base())?, plain_delay(timeout)?);
        let waiting = State::INITIALIZED | State::INSERTED.when(self.what.get().intersects(What::WATCHABLE));
        if self.state.get() == waiting {
            return self.try_arm(base, delay);
        }
        expect(self.state.get() == waiting | State::ARMED)?;
        self.try_push_back(base, delay)
    }

    #[inline(always)]
    fn try_push_back(self, base: &Base, delay: Span) -> Option<()> {
        expect(Timers::try_push_back(self, deadline(base, delay)))?;
        self.interval.set(delay.0);
        Some(())
    }

    #[inline(always)]
    fn try_arm(self, base: &Base, delay: Span) -> Option<()> {
        expect(base.timers.has_room(base.timer_headroom()))?;
        expect(base.timers.try_insert(self, deadline(base, delay)))?;
        self.mark(State::ARMED);
        base.added.raise(true);
        self.interval.set(delay.0);
        Some(())
    }

    /// Whether deleting the event would find nothing to do, as far as can be told without a lock.
    #[inline(always)]
    pub(super) fn is_privately_idle(self) -> bool {
        self.private_base().is_some() && self.state.get() == State::INITIALIZED && !self.parked.get()
    }

    /// Makes the event neither pending nor active.
    #[inline(always)]
    pub fn delete(self, wait: Wait) -> Result<()> {
        if let Some(base) = self.private_base()
            && self.state.get() == State::INITIALIZED | State::ARMED
            && !self.what.get().intersects(What::WATCHABLE)
            && base.timers.try_remove(self)
        {
            self.state.set(State::INITIALIZED);
            base.added.lower(true);
            return Ok(());
        }
        rarely();
        self.delete_in_full(wait)
    }

    /// Has the callback run with `what`, whether or not the event is pending. A signal's runs `calls` times.
    #[inline(always)]
    pub fn activate(self, what: What, calls: u32) {
        if let Some(base) = self.private_base()
            && self.state.get() - State::ARMED - State::INSERTED == State::INITIALIZED
            && self.priority.get() >= base.running_priority.get()
        {
            self.result.set(what);
            self.calls.set(calls);
            return base.enqueue(self.task());
        }
        rarely();
        self.activate_in_full(what, calls);
    }
}
