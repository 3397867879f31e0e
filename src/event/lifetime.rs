//! How events begin and end: assignment, once-events, freeing and finalizing.

use super::layout::embedded::Release;
use super::{Base, Callback, Event, State, Timeout, What, debug};
use crate::mem::Shared;
use crate::sys::{Errno, Fd, Result};
use crate::warn;

/// Marks the once-event of a delayed `event_base_loopexit`. A program's own never has this flag.
const EXIT_TIMER: What = What::FINALIZE;

impl Event {
    /// Completes an event that was just initialised.
    #[inline]
    pub fn assign(self, base: Option<&Shared<Base>>) -> Result<()> {
        if let Some(base) = base {
            self.join(base);
        }
        if self.what.get().intersects(What::SIGNAL) && self.what.get().intersects(What::IO) {
            warn!("event_assign: EV_SIGNAL is not compatible with EV_READ, EV_WRITE or EV_CLOSED");
            return Err(Errno::INVAL);
        }
        Ok(debug::note_initialized(self)?)
    }

    #[inline]
    fn join(self, base: &Shared<Base>) {
        self.set_base(base);
        self.priority.set(base.default_priority());
    }

    /// Fails unless the event is initialised, and neither pending nor active.
    pub fn move_to(self, base: &Shared<Base>) -> Result<()> {
        if self.state.get() != State::INITIALIZED {
            return Err(Errno::INVAL);
        }
        debug::require_initialized(self, "event_base_set");
        self.join(base);
        Ok(())
    }

    /// Deletes the event for good, so that its memory can go. Its running callback cannot add it again.
    pub fn retire(self, wait: bool) {
        if let Some(base) = self.base() {
            let guard = base.lock.acquire();
            base.unlink(self);
            self.mark(State::FINALIZING);
            if wait {
                base.await_callback(self, &guard);
            }
        }
        debug::note_teardown(self);
    }

    /// Deletes the event, has `install` swap its callback for a finalizer, and queues that.
    pub fn finalize(self, install: impl FnOnce()) -> Result<()> {
        let base = self.base_for("event_finalize")?;
        let _guard = base.lock.acquire();
        base.unlink(self);
        install();
        base.activate(self, What::FINALIZE);
        self.mark(State::FINALIZING);
        base.wake();
        Ok(())
    }
}

impl Release for Base {
    fn release(event: Event) {
        event.retire(true);
    }
}

impl Shared<Base> {
    /// Calls `callback` once, when `fd` is ready for `what` or `timeout` has passed.
    pub fn once(&self, fd: Fd, what: What, callback: Callback, timeout: Option<Timeout>) -> Result<()> {
        if what.intersects(What::SIGNAL | What::PERSIST) || !what.intersects(What::IO | What::TIMEOUT) {
            Err(Errno::INVAL)
        } else if what.intersects(What::IO) {
            self.add_once(Event::once(fd, what & What::IO, callback)?, timeout)
        } else {
            self.add_once(
                Event::once(Fd::NONE, What::NONE, callback)?,
                timeout.filter(|timeout| !timeout.is_zero()),
            )
        }
    }

    pub(super) fn exit_after(&self, delay: Timeout) -> Result<()> {
        self.add_once(Event::once(Fd::NONE, EXIT_TIMER, Callback::NONE)?, Some(delay))
    }

    /// An event that waits for nothing becomes active at once.
    fn add_once(&self, event: Event, timeout: Option<Timeout>) -> Result<()> {
        event.join(self);
        let guard = self.lock.acquire();
        if timeout.is_none() && !event.what.get().intersects(What::IO) {
            self.activate(event, What::TIMEOUT);
            self.wake();
            return Ok(());
        }
        self.add(event, timeout, &guard).inspect_err(|_| event.dispose())
    }
}

impl Base {
    pub(super) fn is_exit_timer(once: Event) -> bool {
        once.what.get() == EXIT_TIMER
    }
}
