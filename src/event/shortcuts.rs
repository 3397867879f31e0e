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

impl Event {
    /// The base, if the shortcuts apply. Until that is known, another thread may be changing the event.
    #[inline(always)]
    fn private_base(&self) -> Option<&Base> {
        self.base().filter(|base| base.clock.is_cached_privately())
    }

    /// Does what [`Event::add`] does, if that only moves a distant deadline later.
    #[inline(always)]
    pub fn try_push_back(self, timeout: Option<&timeval>) -> Option<()> {
        let (_, delay, deadline) = self.plan(State::ARMED, timeout)?;
        expect(Timers::try_push_back(self, deadline))?;
        self.interval.set(delay.0);
        Some(())
    }

    /// Makes the event pending. With a timeout it also fires after that delay. A failure changes nothing.
    #[inline(always)]
    #[expect(clippy::should_implement_trait, reason = "named after event_add")]
    pub fn add(self, timeout: Option<&timeval>) -> Result<()> {
        if self.try_arm(timeout).is_some() { Ok(()) } else { self.add_in_full(timeout) }
    }

    #[inline(always)]
    fn try_arm(self, timeout: Option<&timeval>) -> Option<()> {
        let (base, delay, deadline) = self.plan(State::NONE, timeout)?;
        expect(base.timers.has_room(base.timer_headroom()))?;
        expect(base.timers.try_insert(self, deadline))?;
        self.mark(State::ARMED);
        base.added.raise(true);
        self.interval.set(delay.0);
        Some(())
    }

    /// The base, delay and deadline for an event that is not active, is `armed` or not, and already waits for
    /// its descriptor or signal if it has one.
    #[inline(always)]
    fn plan(&self, armed: State, timeout: Option<&timeval>) -> Option<(&Base, Span, Instant)> {
        expect(self.private_base().is_some())?;
        let state = self.state.get();
        if self.what.get().any(What::WATCHABLE) {
            // Beside the system calls of such an event, a jump costs nothing.
            rarely();
            expect(state == State::INITIALIZED | State::INSERTED | armed)?;
        } else {
            expect(state == State::INITIALIZED | armed)?;
        }
        expect(timeout.is_some())?;
        let (base, timeout) = (self.base()?, Timeout::from(timeout?));
        expect(timeout.has_plain_seconds())?;
        expect(timeout.has_plain_microseconds())?;
        let delay = timeout.plain()?;
        // Neither number is near the limit.
        Some((base, delay, Instant(base.clock.next_stamp().0.wrapping_add(delay.0))))
    }

    /// Makes the event neither pending nor active.
    #[inline(always)]
    pub fn delete(self, wait: Wait) -> Result<()> {
        if let Some(base) = self.private_base()
            && self.state.get() == State::INITIALIZED | State::ARMED
            && !self.what.get().any(What::WATCHABLE)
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
