//! `ev_signal` and `ev_child`, on the engine's signal hub.

use core::cell::{Cell, RefCell};
use core::ffi::c_int;

use super::failure::require;
use super::io::OwnFd;
use super::layout::{Handle, ev_child, ev_signal};
use super::pending::{LEVELS, MAX_PRIORITY, OwnWork};
use super::sets::Chains;
use super::{Events, Flags, Loop, Role, Signal, feed_signal};
use crate::engine::signals::{Afterwards, AtFork, Inbox, Signal as Number};
use crate::sys::{Errno, Fd, Result, process, signalfd};

type Child<'t> = Handle<'t, ev_child>;

#[derive(Default)]
pub(super) struct Signals<'t> {
    /// By signal number.
    pub watchers: Chains<'t, ev_signal>,
    /// By process id, which is 0 for any child.
    pub children: Chains<'t, ev_child>,
    /// Under `EVFLAG_SIGNALFD`. What it reads goes through the hub like any other arrival.
    pub signalfd: OwnFd,
    inbox: RefCell<Option<Inbox>>,
    /// The signals that have left the inbox and are yet to reach their watchers.
    arrived: Cell<u64>,
}

impl<'t> Signals<'t> {
    fn with_inbox<R>(&self, work: impl FnOnce(&Inbox) -> R) -> Option<R> {
        self.inbox.borrow().as_ref().map(work)
    }

    /// Empties the inbox, and returns whether a signal waits for its watchers.
    pub fn have_news(&self) -> bool {
        self.with_inbox(|inbox| {
            if inbox.has_arrivals() {
                let all = |bits, (signal, _): (Number, u32)| bits | 1 << signal.index();
                self.arrived.set(inbox.take_arrivals().fold(self.arrived.get(), all));
            }
        });
        self.arrived.get() != 0
    }

    pub fn set_wake(&self, wake: Fd) {
        self.with_inbox(|inbox| inbox.set_wake(wake));
    }
}

impl<'t> Loop<'t> {
    pub fn start_signal(&self, watcher: Signal<'t>) {
        if !watcher.is_active() {
            self.report(watcher.base(), self.try_start_signal(watcher));
        }
    }

    pub(super) fn try_start_signal(&self, watcher: Signal<'t>) -> Result<()> {
        let number = watcher.signum.get();
        require(Number::new(number).is_some(), "an ev_signal was started with a number that is no signal");
        self.try_start(watcher.base(), || {
            if !self.listens_for(number) {
                self.subscribe(number)?;
            }
            self.signals.watchers.add(number, watcher);
            Ok(())
        })
    }

    pub fn stop_signal(&self, watcher: Signal<'t>) {
        let number = || watcher.signum.get();
        if self.stop(watcher.base(), || self.signals.watchers.remove(number(), watcher))
            && !self.listens_for(number())
        {
            self.unsubscribe(number());
        }
    }

    fn reaps(&self, number: c_int) -> bool {
        number == libc::SIGCHLD && self.role == Role::Default
    }

    fn listens_for(&self, number: c_int) -> bool {
        self.reaps(number) || self.signals.watchers.near(number).first().is_some()
    }

    pub(super) fn subscribe(&self, number: c_int) -> Result<()> {
        let signal = Number::new(number).ok_or(Errno::INVAL)?;
        if self.signals.inbox.borrow().is_none() {
            let inbox = Inbox::new(self.descriptors.waker().fd(), AtFork::Keep)?;
            // The program's allocator may have subscribed meanwhile.
            if self.signals.inbox.borrow().is_none() {
                self.signals.inbox.replace(Some(inbox));
            }
        }
        // A signal that takes no handler can still be fed.
        self.signals.with_inbox(|inbox| inbox.subscribe(signal).unwrap_or_else(|_| inbox.listen(signal)));
        if self.flags.intersects(Flags::SIGNALFD) && self.update_signalfd().is_ok() {
            self.set_blocked(number, true);
        } else if self.flags.intersects(Flags::NO_SIGMASK) {
            // The reference does this, against its manual, and a program that inherits a mask depends on it.
            signalfd::set_blocked(number, false);
        }
        Ok(())
    }

    fn unsubscribe(&self, number: c_int) {
        let Some(signal) = Number::new(number) else { return };
        let has_signalfd = self.signals.signalfd.get().is_some();
        // While the handler is still there to take one that is queued.
        if has_signalfd {
            self.set_blocked(number, false);
        }
        self.signals.with_inbox(|inbox| inbox.unsubscribe(signal, Afterwards::Default));
        self.signals.arrived.set(self.signals.arrived.get() & !(1 << signal.index()));
        if has_signalfd {
            let _ = self.update_signalfd();
        }
    }

    fn set_blocked(&self, number: c_int, blocked: bool) {
        if !self.flags.intersects(Flags::NO_SIGMASK) {
            signalfd::set_blocked(number, blocked);
        }
    }

    pub(super) fn update_signalfd(&self) -> Result<()> {
        let fd = self.open_own(&self.signals.signalfd, signalfd::create)?;
        // Until the fork is dealt with, the descriptor and its mask are the parent's too.
        let subscriptions = self.signals.with_inbox(Inbox::subscriptions).filter(|_| !self.forked.get());
        subscriptions.map_or(Ok(()), |signals| signalfd::select(fd, signals.map(Number::number)))
    }

    pub(super) fn read_signalfd(&self, fd: Fd) {
        signalfd::read(fd, |number| feed_signal(number));
    }

    /// As libev's manual says, the handlers of watchers that were not stopped stay. They now do nothing.
    pub(super) fn close_signals(&self) {
        if self.role == Role::Default && self.signals.watchers.near(libc::SIGCHLD).first().is_none() {
            // A forked child may be starting afresh, so the signalfd is left as it is.
            self.forked.set(true);
            self.unsubscribe(libc::SIGCHLD);
        }
        if let Some(inbox) = self.signals.inbox.take() {
            inbox.subscriptions().for_each(|signal| inbox.unsubscribe(signal, Afterwards::Unchanged));
        }
        self.signals.watchers.reset();
        self.signals.children.reset();
    }

    pub(super) fn feed_arrived_signals(&self) {
        let mut arrived = self.signals.arrived.take();
        // From the highest, so that the lowest is called first.
        while let Some(index) = arrived.checked_ilog2() {
            arrived ^= 1 << index;
            self.feed_signal_watchers(index as c_int + 1);
        }
    }

    pub fn feed_signal_watchers(&self, number: c_int) {
        if Number::new(number).is_some() {
            let watchers = self.signals.watchers.near(number);
            watchers.iter().for_each(|watcher| self.pending.feed(watcher.base(), Events::SIGNAL));
        }
        if self.reaps(number) {
            self.pending.add_own_work(OwnWork::Reap);
        }
    }

    pub fn start_child(&self, watcher: Child<'t>) {
        require(self.role == Role::Default, "an ev_child was started outside the default loop");
        if !watcher.is_active() {
            let started = self.try_start(watcher.base(), || {
                self.pending.reserve(LEVELS - 1, self.active.get() + 1)?;
                self.signals.children.add(watcher.pid.get(), watcher);
                Ok(())
            });
            self.report(watcher.base(), started);
        }
    }

    pub fn stop_child(&self, watcher: Child<'t>) {
        self.stop(watcher.base(), || self.signals.children.remove(watcher.pid.get(), watcher));
    }

    /// A watcher holds one status, so its callback has to run before the next child is reaped. That is why
    /// child watchers get the priority of the loop's own work.
    pub(super) fn reap_child(&self) {
        let Some((pid, status)) = process::reap_child() else { return };
        self.pending.add_own_work(OwnWork::Reap);
        let ended = !libc::WIFSTOPPED(status) && !libc::WIFCONTINUED(status);
        for wanted in [pid, 0] {
            let matches =
                |watcher: &Child| watcher.pid.get() == wanted && (ended || watcher.flags.get() & 1 != 0);
            for watcher in self.signals.children.near(wanted).iter().filter(matches) {
                watcher.rpid.set(pid);
                watcher.rstatus.set(status);
                watcher.base().priority.set(MAX_PRIORITY);
                self.pending.withdraw(watcher.base());
                self.pending.feed(watcher.base(), Events::CHILD);
            }
        }
    }
}
