//! How events begin and end: assignment, once-events, freeing and finalizing.

use super::layout::{Finalizer, OnEvent};
use super::{Base, Event, State, Timeout, What, debug};
use crate::sys::{Errno, Fd, Result};
use crate::warn;

/// Marks the once-event of a delayed `event_base_loopexit`. A program's own never has this flag.
pub(super) const EXIT_TIMER: What = What::FINALIZE;

impl Event {
    /// Completes an event that was just initialised.
    #[inline]
    pub fn assign(&self) -> Result<()> {
        if self.what.get().intersects(What::SIGNAL) && self.what.get().intersects(What::IO) {
            warn!("event_assign: EV_SIGNAL is not compatible with EV_READ, EV_WRITE or EV_CLOSED");
            return Err(Errno::INVAL);
        }
        Ok(debug::note_initialized(self)?)
    }

    /// Deletes the event for good, so that its memory can go. Its running callback cannot add it again.
    pub fn retire(&self, wait: bool) {
        self.locked(|locked| {
            let (base, event) = locked.get();
            base.unlink(event);
            event.mark(State::FINALIZING);
            if wait {
                locked.await_callback();
            }
        });
        debug::note_teardown(self);
    }

    /// Deletes the event, and queues `finalizer` in place of its callback.
    pub fn finalize(&self, finalizer: Finalizer) -> Result<()> {
        self.locked_for("event_finalize", |locked| {
            let (base, event) = locked.get();
            base.unlink(event);
            event.set_finalizer(finalizer);
            base.activate(event, What::FINALIZE);
            event.mark(State::FINALIZING);
            base.wake();
        })
    }
}

impl Base {
    /// Calls `callback` once, when `fd` is ready for `what` or `timeout` has passed.
    pub fn once(
        &self,
        fd: Fd,
        what: What,
        callback: Option<OnEvent>,
        timeout: Option<Timeout>,
    ) -> Result<()> {
        if what.intersects(What::SIGNAL | What::PERSIST) || !what.intersects(What::IO | What::TIMEOUT) {
            Err(Errno::INVAL)
        } else if what.intersects(What::IO) {
            self.add_once(fd, what & What::IO, callback, |base, event| base.add(event, timeout))
        } else {
            self.add_once(Fd::NONE, What::NONE, callback, |base, event| {
                if timeout.is_some_and(|timeout| !timeout.is_zero()) {
                    return base.add(event, timeout);
                }
                base.activate(event, What::TIMEOUT);
                base.wake();
                Ok(())
            })
        }
    }

    /// Ends the loop after `delay`, once the callbacks that are active by then have run. With no delay this
    /// takes no lock and no memory, and so works in a signal handler.
    pub fn exit(&self, delay: Option<Timeout>) -> Result<()> {
        if delay.is_some_and(|delay| !delay.is_zero()) {
            return self.add_once(Fd::NONE, EXIT_TIMER, None, |base, event| base.add(event, delay));
        }
        self.request_exit();
        Ok(())
    }
}
