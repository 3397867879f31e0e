//! The usual `event_add`, `event_del` and `event_active`: on a loop without a lock, outside debug mode.
//!
//! Each either does all that the full call would, or leaves the event alone and falls back on that call.
//! They call nothing else, so they save no registers; with many timers, that lets the processor wait for the
//! cache misses of several calls at once.

use core::sync::atomic::Ordering::Relaxed;

use libc::timeval;

use super::{Base, Event, State, Timeout, Wait, What, debug};
use crate::engine::time::{Instant, Span};
use crate::engine::timers::Timers;
use crate::sys::Result;

impl Event {
    /// The base, if there is no other thread to think of and no record to keep.
    #[inline(always)]
    fn private_base(&self) -> Option<&Base> {
        if debug::is_on() { None } else { self.base().filter(|base| !base.lock.is_real()) }
    }

    /// Makes the event pending. With a timeout it also fires after that delay. A failure changes nothing.
    #[inline(always)]
    #[expect(clippy::should_implement_trait, reason = "named after event_add")]
    pub fn add(self, timeout: Option<&timeval>) -> Result<()> {
        if let Some(base) = self.private_base()
            && let Some(time) = timeout
            && let Some(delay) = Timeout::from(time).plain()
            && self.lacks_only_a_timeout()
            && let Some(now) = base.clock.cached_stamp()
        {
            // Neither number is near the limit.
            let deadline = Instant(now.0.wrapping_add(delay.0));
            if !Timers::try_push_back(self, deadline) {
                return self.add_until(time, deadline, delay, base);
            }
            self.set_interval(delay);
            return Ok(());
        }
        self.add_in_full(timeout)
    }

    /// Whether the event is idle, and already waits for its descriptor or signal if it has one.
    #[inline(always)]
    fn lacks_only_a_timeout(self) -> bool {
        let state = self.state.get() | State::ARMED;
        if self.what.get().any(What::WATCHABLE) {
            state == State::INITIALIZED | State::ARMED | State::INSERTED
        } else {
            state == State::INITIALIZED | State::ARMED
        }
    }

    #[inline(never)]
    fn add_until(self, timeout: &timeval, deadline: Instant, delay: Span, base: &Base) -> Result<()> {
        if self.is(State::ARMED)
            || !base.timers.has_room(base.timer_headroom())
            || !base.timers.try_insert(self, deadline)
        {
            return self.add_in_full(Some(timeout));
        }
        self.mark(State::ARMED);
        base.added.raise(true);
        self.set_interval(delay);
        Ok(())
    }

    /// Makes the event neither pending nor active.
    #[inline(always)]
    pub fn delete(self, wait: Wait) -> Result<()> {
        if let Some(base) = self.private_base()
            && self.state.get() == State::INITIALIZED | State::ARMED
            && !self.what.get().any(What::WATCHABLE)
            && !base.asleep.load(Relaxed)
            && base.timers.try_remove(self)
        {
            self.state.set(State::INITIALIZED);
            base.added.lower(true);
            return Ok(());
        }
        self.delete_in_full(wait)
    }

    /// Has the callback run with `what`, whether or not the event is pending. A signal's runs `calls` times.
    #[inline(always)]
    pub fn activate(self, what: What, calls: u32) {
        if let Some(base) = self.private_base()
            && !self.is(State::QUEUED | State::FINALIZING)
            && self.priority.get() >= base.running_priority.get()
            && !base.asleep.load(Relaxed)
            && !base.is_closed()
        {
            self.result.set(what);
            self.calls.set(calls);
            return base.enqueue(self.task());
        }
        self.activate_in_full(what, calls);
    }
}
