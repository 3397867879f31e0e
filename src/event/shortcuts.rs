//! The usual `event_add`, `event_del` and `event_active`: from a callback of a loop that has no lock,
//! outside debug mode.
//!
//! Each either does all that the full call would, or leaves the event alone and falls back on that call.
//! They call nothing else, so they save no registers; with many timers, that lets the processor wait for the
//! cache misses of several calls at once.

use libc::timeval;

use super::{Event, EventRef, Loop, State, Timeout, Wait, What};
use crate::engine::time::{Instant, Span};
use crate::engine::timers::Timers;
use crate::sys::{Result, rarely};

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
fn deadline(base: &Loop<'_>, plain_delay: Span) -> Instant {
    // Neither number is near the limit.
    Instant(base.clock.next_stamp().0.wrapping_add(plain_delay.0))
}

impl<'t> Loop<'t> {
    /// For an event that is not active, and already waits for its descriptor or signal if it has one.
    #[inline(always)]
    fn try_add(&self, event: EventRef<'t>, delay: Span) -> Option<()> {
        let waiting = State::INITIALIZED | State::INSERTED.when(event.what.get().intersects(What::WATCHABLE));
        if event.state.get() == waiting {
            return self.try_arm(event, delay);
        }
        expect(event.state.get() == waiting | State::ARMED)?;
        self.try_push_back(event, delay)
    }

    #[inline(always)]
    fn try_push_back(&self, event: EventRef<'t>, delay: Span) -> Option<()> {
        expect(Timers::try_push_back(event, deadline(self, delay)))?;
        event.set_interval(delay.0);
        Some(())
    }

    #[inline(always)]
    fn try_arm(&self, event: EventRef<'t>, delay: Span) -> Option<()> {
        expect(self.timers.has_room(self.timer_headroom()))?;
        expect(self.timers.try_insert(event, deadline(self, delay)))?;
        event.mark(State::ARMED);
        self.added.raise(true);
        event.set_interval(delay.0);
        Some(())
    }
}

impl Event {
    #[inline(always)]
    fn is_plain_armed_timer(&self) -> Option<()> {
        expect(self.state.get() == State::INITIALIZED | State::ARMED)?;
        expect(!self.what.get().intersects(What::WATCHABLE))
    }

    /// Does what [`Event::add`] does, if that only moves the distant deadline of a plain timer later.
    #[inline(always)]
    pub fn try_push_back_timer(&self, timeout: Option<&timeval>) -> Option<()> {
        self.in_private_loop::<false, _>(
            #[inline(always)]
            |base, event| {
                event.is_plain_armed_timer()?;
                base.try_push_back(event, plain_delay(timeout)?)
            },
        )
    }

    /// Makes the event pending. With a timeout it also fires after that delay. A failure changes nothing.
    #[inline(always)]
    pub fn add(&self, timeout: Option<&timeval>) -> Result<()> {
        let done = self.in_private_loop::<true, _>(
            #[inline(always)]
            |base, event| base.try_add(event, plain_delay(timeout)?),
        );
        if done.is_some() { Ok(()) } else { self.add_in_full(timeout) }
    }

    /// Whether deleting the event would find nothing to do, as far as can be told without a lock.
    #[inline(always)]
    pub(super) fn is_privately_idle(&self) -> bool {
        self.in_private_loop::<false, _>(|_, event| {
            Some(event.state.get() == State::INITIALIZED && !event.is_parked())
        }) == Some(true)
    }

    /// Makes the event neither pending nor active.
    #[inline(always)]
    pub fn delete(&self, wait: Wait) -> Result<()> {
        let done = self.in_private_loop::<true, _>(
            #[inline(always)]
            |base, event| {
                event.is_plain_armed_timer()?;
                expect(base.timers.try_remove(event))?;
                event.state.set(State::INITIALIZED);
                base.added.lower(true);
                Some(())
            },
        );
        if done.is_some() { Ok(()) } else { self.delete_in_full(wait) }
    }

    /// Has the callback run with `what`, whether or not the event is pending. A signal's runs `calls` times.
    #[inline(always)]
    pub fn activate(&self, what: What, calls: u32) {
        let done = self.in_private_loop::<false, _>(
            #[inline(always)]
            |base, event| {
                expect(event.state.get() - State::ARMED - State::INSERTED == State::INITIALIZED)?;
                expect(event.priority.get() >= base.running_priority.get())?;
                event.result.set(what);
                event.set_calls(calls);
                base.enqueue(event.task());
                Some(())
            },
        );
        if done.is_none() {
            self.activate_in_full(what, calls);
        }
    }
}
