//! The loop as the rest of the library uses it: events and deferred callbacks inside shared objects.
//!
//! Handlers capture nothing; each gets its owner, which stays alive for the call.

use core::ffi::c_int;

use super::layout::Keeps;
use super::{Base, Deferred, Event, Scheduled, State, Timeout, Turn, Wait, Watch, What};
use crate::engine::time::Span;
use crate::mem::Shared;
use crate::sys::{Fd, Result};

/// Callbacks deferred beyond this many in one iteration wait for the next, so they cannot starve the poll.
const DEFERRED_PER_ITERATION: u32 = 33;

impl<K: Keeps> Watch<K> {
    /// Deletes the watch that `field` finds in `owner`, and sets it up anew at the default priority.
    pub fn bind<O: 'static>(
        owner: &Shared<O>,
        field: fn(&O) -> &Self,
        base: Option<&Shared<Base>>,
        fd: Fd,
        what: What,
        handler: impl Fn(&Shared<O>, What) + Copy + 'static,
    ) {
        field(owner).retarget(fd, what);
        let watch = Self::attach(owner, field, handler);
        watch.hold_base(base);
        watch.event().priority.set(base.map_or(0, |base| base.default_priority()));
    }

    /// Deletes the watch and points it elsewhere, at the default priority.
    pub fn retarget(&self, fd: Fd, what: What) {
        self.delete();
        let event = self.event();
        event.fd.set(fd);
        event.what.set(what);
        event.set_interval(0);
        event.priority.set(event.with_base(|base, _| base.default_priority()).unwrap_or(0));
    }

    /// Deletes the watch and moves it to `base`, at the default priority. The old base may be running in
    /// another thread, so it is left to drop a parked registration by itself.
    pub fn set_base(&self, base: &Shared<Base>) {
        self.event().set_parked(false);
        if self.event().is(State::PENDING) {
            self.delete();
        }
        self.hold_base(Some(base));
        self.event().priority.set(base.default_priority());
    }

    /// Deletes the watch, and from then on it does not keep the loop running.
    pub fn set_background(&self) {
        self.delete();
        self.event().mark(State::BACKGROUND);
    }

    /// As `event_add`: without a timeout, one that is running goes on.
    #[inline]
    pub fn add(&self, timeout: Option<Timeout>) -> Result<()> {
        self.event().add(timeout.as_ref().map(Timeout::as_timeval))
    }

    /// [`Watch::add`] with one of so many equal `parts` of the timeout.
    pub fn add_part(&self, timeout: Timeout, parts: u8) -> Result<()> {
        let whole = self.event().with_base(|base, _| base.delay(timeout)).unwrap_or_default();
        self.add(Some(Timeout::from(Span(whole.0 / i64::from(parts) + 1))))
    }

    /// Never waits for a handler that runs in another thread.
    #[inline]
    pub fn delete(&self) {
        if !self.event().base_ptr().is_null() && !self.event().is_privately_idle() {
            let _ = self.event().delete(Wait::Never);
        }
    }

    /// Like [`Watch::delete`], and the descriptor leaves the kernel's set at once.
    #[inline]
    pub fn delete_at_once(&self) {
        if self.event().is_privately_idle() {
            return;
        }
        self.event().with_base(|base, event| {
            let fd = Some(event.watched_fd()).filter(|_| event.is(State::INSERTED) || event.is_parked());
            base.unlink(event);
            fd.filter(|&fd| base.io.covers(fd) && base.io.has_stale_interest(fd))
                .inspect(|&fd| base.drop_stale_interest(fd));
        });
    }

    /// Like [`Watch::delete`], but the kernel keeps watching until that is in the way, so that adding the
    /// watch again is free. The descriptor must stay the same file until then, or until a real delete.
    #[inline]
    pub fn park(&self) {
        self.event().with_base(|base, event| {
            if event.is(State::INSERTED) {
                base.park(event);
            }
            let parked = event.set_parked(false);
            base.unlink(event);
            event.set_parked(parked);
        });
    }

    /// Cancels the timeout, and a persistent watch's memory of it.
    pub fn remove_timer(&self) {
        self.event().with_base(|base, event| {
            event.set_interval(0);
            if event.is(State::ARMED) {
                base.disarm(event);
                base.wake_if_idle();
            }
        });
    }

    /// Has the handler run. Unlike `event_active`, this never leads to the watch being added.
    #[inline]
    pub fn activate(&self, what: What) {
        self.event().with_base(|_, event| {
            event.forget_old_interval();
            event.activate(what, 1);
        });
    }

    /// Activates the watch for after the next poll, unless it is active already.
    pub fn activate_later(&self, what: What) {
        self.event().with_base(|base, event| {
            event.forget_old_interval();
            event.result.set(event.result.get().when(event.is(State::QUEUED)) | what);
            if !event.is(State::QUEUED) && !base.is_closed() {
                base.enqueue_later(event.task());
                base.wake();
            }
        });
    }

    pub fn set_priority(&self, priority: c_int) -> Result<()> {
        self.event().set_priority(priority)
    }

    pub fn priority(&self) -> u8 {
        self.event().priority.get()
    }

    /// Which of `asked` the watch is pending or active for.
    pub fn pending(&self, asked: What) -> What {
        self.event().with_base(|_, event| event.awaited(asked)).unwrap_or_default()
    }

    /// Whether the watch waits for its descriptor or its timeout.
    #[inline]
    pub fn is_added(&self) -> bool {
        self.event().with_base(|_, event| event.is(State::INSERTED | State::ARMED)).unwrap_or(false)
    }

    /// Whether the watch waits for anything, or its handler is to run.
    #[inline]
    pub fn is_pending(&self) -> bool {
        self.event().with_base(|_, event| event.is(State::PENDING)).unwrap_or(false)
    }

    #[inline]
    pub fn fd(&self) -> Fd {
        self.event().fd.get()
    }
}

impl Event {
    /// The loop adds a persistent event again before its callback if it ever had a timeout.
    #[inline]
    pub(super) fn forget_old_interval(&self) {
        if !self.is(State::INSERTED | State::ARMED) {
            self.set_interval(0);
        }
    }
}

impl Deferred {
    /// Has `handler` run once: from the loop, or else when the base is freed.
    pub fn schedule<O: 'static>(
        owner: &Shared<O>,
        field: fn(&O) -> &Self,
        base: &Shared<Base>,
        priority: u8,
        handler: impl Fn(&Shared<O>, Turn) + Copy + 'static,
    ) -> Scheduled {
        Self::load(owner, field, base, handler, |base, task| {
            task.priority.set(priority);
            let so_far = base.deferred_this_iteration.get();
            if so_far < DEFERRED_PER_ITERATION {
                base.deferred_this_iteration.set(so_far + 1);
                base.enqueue(task);
            } else {
                base.enqueue_later(task);
            }
            base.wake();
        })
    }

    /// Has `handler` run when the base is freed, or after [`Deferred::run_soon`]. The base keeps `owner` until then.
    pub fn schedule_at_close<O: 'static>(
        owner: &Shared<O>,
        field: fn(&O) -> &Self,
        base: &Base,
        handler: impl Fn(&Shared<O>, Turn) + Copy + 'static,
    ) -> Scheduled {
        Self::load(owner, field, base, handler, |base, task| {
            task.mark(State::AT_CLOSE);
            base.at_close.update(|list| list.with_back(task));
        })
    }
}
