//! The events on each signal.

use core::cell::Cell;
use core::ffi::c_int;

use super::{EventRef, Loop, State, What};
use crate::engine::signals::{Afterwards, AtFork, Inbox, Signal};
use crate::mem::Box;
use crate::mem::list::List;
use crate::sys::{Errno, Fd, Result};

/// Made when the first signal event is added.
pub(super) struct Signals<'t> {
    inbox: Inbox,
    /// Newest first.
    events: [Cell<List<EventRef<'t>>>; Signal::COUNT],
}

impl Signals<'_> {
    /// After a fork: takes a new waker, and the handlers back from whatever the child did to them.
    pub fn reopen(&self, waker: Fd) {
        self.inbox.set_wake(waker);
        for signal in self.inbox.subscriptions() {
            // It took a handler before.
            let _ = self.inbox.subscribe(signal);
        }
    }

    /// A signal that several bases watch goes to the last one that added a signal event or began its loop.
    pub fn claim(&self) {
        self.inbox.claim();
    }

    /// Lets go of the waker, which is about to be closed.
    pub fn close(&self) {
        self.inbox.set_wake(Fd::NONE);
    }
}

impl<'t> Loop<'t> {
    #[cold]
    pub(super) fn prepare_signals(&self) -> Result<()> {
        if self.signals.get().is_none() {
            let inbox = Inbox::new(self.io.waker().fd(), AtFork::Forget)?;
            let _ =
                self.signals.set(Box::new(Signals { inbox, events: [const { Cell::new(List::EMPTY) }; _] })?);
        }
        Ok(())
    }

    pub(super) fn inbox(&self) -> Option<&Inbox> {
        self.signals.get().map(|signals| &signals.inbox)
    }

    fn signal_list(&self, number: c_int) -> Option<(&Inbox, Signal, &Cell<List<EventRef<'t>>>)> {
        let (signals, signal) = (self.signals.get()?, Signal::new(number)?);
        Some((&signals.inbox, signal, &signals.events[signal.index()]))
    }

    #[cold]
    pub(super) fn insert_signal(&self, event: EventRef<'t>) -> Result<()> {
        let (inbox, signal, events) = self.signal_list(event.fd.get().0).ok_or(Errno::INVAL)?;
        if events.get().is_empty() {
            inbox.subscribe(signal)?;
            self.update_signalfd(inbox);
        }
        inbox.claim();
        events.update(|events| events.with_front(event));
        Ok(())
    }

    #[cold]
    pub(super) fn remove_signal(&self, event: EventRef<'t>) {
        if let Some((inbox, signal, events)) = self.signal_list(event.watched_fd().0) {
            events.update(|events| events.without(event));
            if events.get().is_empty() {
                inbox.unsubscribe(signal, Afterwards::Previous);
                self.update_signalfd(inbox);
            }
        }
    }

    pub(super) fn signal_events(&self) -> impl Iterator<Item = EventRef<'t>> {
        self.signals
            .get()
            .into_iter()
            .flat_map(|signals| &signals.events)
            .flat_map(|events| events.get().iter())
    }

    #[inline]
    pub(super) fn signals_have_arrived(&self) -> bool {
        self.signals.get().is_some_and(|signals| signals.inbox.has_arrivals())
    }

    #[cold]
    pub(super) fn activate_arrived_signals(&self) {
        for (signal, count) in
            self.signals.get().into_iter().flat_map(|signals| signals.inbox.take_arrivals())
        {
            for event in
                self.signal_list(signal.number()).into_iter().flat_map(|(.., events)| events.get().iter())
            {
                let due = if event.is(State::ACTIVE) { event.calls() } else { 0 };
                event.set_calls(due.saturating_add(count));
                self.activate(event, What::SIGNAL);
            }
        }
    }

    /// Activates the events on signal `number`, as if it had arrived.
    pub fn activate_signal(&self, number: c_int) {
        for event in self.signal_list(number).into_iter().flat_map(|(.., events)| events.get().iter()) {
            self.activate_once(event, What::SIGNAL);
        }
        self.wake();
    }
}
