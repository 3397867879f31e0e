//! `ev_run`: the steps of an iteration, in the order that libev's manual gives.

use core::ffi::{c_int, c_uint};

use super::clock::{due_by, instant, sleep, span};
use super::failure::retry_forever;
use super::layout::ev_watcher;
use super::pending::{Entry, OwnWork};
use super::sets::WatcherArray;
use super::{Break, Events, Flags, Loop, Run};
use crate::engine::time::Span;
use crate::probe;
use crate::sys::{Fd, process};

/// How often a loop with periodics looks at the wall clock, if nothing tells it when that is set.
const CLOCK_CHECK: Span = Span::from_secs(60);

impl Loop {
    /// Returns the number of references left.
    pub fn run(&self, how: Run) -> c_int {
        self.depth.set(self.depth.get().wrapping_add(1));
        self.breaking.set(Break::None);
        self.descriptors.monitor.enter();
        self.dispatch();
        while self.prepare() {
            self.collect(!how.intersects(Run::NO_WAIT));
            self.dispatch();
            self.trim();
            if how.intersects(Run::NO_WAIT | Run::ONCE)
                || self.references() == 0
                || self.breaking.get() != Break::None
            {
                break;
            }
        }
        if self.breaking.get() == Break::Innermost {
            self.breaking.set(Break::None);
        }
        self.descriptors.monitor.leave().inspect(|slow| slow.log());
        self.depth.set(self.depth.get().wrapping_sub(1));
        self.references()
    }

    /// Runs what comes before the poll. Returns whether to go on to it.
    fn prepare(&self) -> bool {
        if self.flags.intersects(Flags::FORK_CHECK) && self.process.get() != process::id() {
            self.process.set(process::id());
            self.note_fork();
        }
        if self.forked.get() {
            self.run_phase(&self.phases.fork, Events::FORK);
        }
        self.run_phase(&self.phases.prepare, Events::PREPARE);
        self.breaking.get() == Break::None && !self.is_closed()
    }

    pub(super) fn run_phase(&self, watchers: &WatcherArray<ev_watcher>, events: Events) {
        if !watchers.is_empty() {
            self.feed_all(watchers, events);
            self.dispatch();
        }
    }

    /// Polls, and makes pending whatever has happened. What is fed last is called first.
    fn collect(&self, may_sleep: bool) {
        if self.forked.get() {
            self.renew_kernel_state();
        }
        self.iteration.set(self.iteration.get().wrapping_add(1));
        let (last_poll, left_over) = (self.clock.steady(), self.pending.len());
        loop {
            self.flush_changes();
            let (monitor, timers) = (&self.descriptors.monitor, self.timers.len() + self.periodics.len());
            monitor.end_iteration(self.active.get(), timers).inspect(|slow| slow.log());
            let end = self.wait(may_sleep && self.pending.len() <= left_over, last_poll);
            self.update_time();
            monitor.wake(self.clock.monotonic().0);
            if self.has_news() {
                self.delivery_is_due.set(true);
                self.pending.add_own_work(OwnWork::Deliver);
            }
            if !self.timers.is_empty() {
                if probe::is_on() { self.feed_due_timers::<true>() } else { self.feed_due_timers::<false>() }
            }
            if !self.periodics.is_empty() {
                if probe::is_on() {
                    self.feed_due_periodics::<true>()
                } else {
                    self.feed_due_periodics::<false>()
                }
            }
            // The timer queue also asks to be woken for work of its own, which the program must not notice.
            let slept_out = end.is_some_and(|end| self.clock.steady() >= end);
            if !slept_out || self.pending.len() > 0 || self.breaking.get() != Break::None {
                break;
            }
        }
        self.feed_idle();
        self.feed_all(&self.phases.check, Events::CHECK);
    }

    /// Polls once. If that was allowed to sleep until some time, returns the time.
    fn wait(&self, may_sleep: bool, last_poll: f64) -> Option<f64> {
        let may_sleep =
            may_sleep && self.references() != 0 && self.always_ready.is_empty() && !self.phases.has_idle();
        if !may_sleep {
            // For its slice of the queue's work, which a loop that never sleeps needs too.
            self.timers.next_wake(instant(self.clock.steady()));
            self.poll(Some(Span::ZERO));
            return None;
        }
        let mut timeout = self.time_to_next_timer();
        let end = timeout.map(|timeout| self.clock.steady() + timeout.0 as f64 * 1e-9);
        if self.settings.io_collect.get() > 0.0 && !self.has_news() {
            self.update_time();
            let pause = span(last_poll + self.settings.io_collect.get() - self.clock.steady());
            let pause = pause.min(timeout.unwrap_or(pause)).max(Span::ZERO);
            self.descriptors.monitor.sleep();
            sleep(pause.0 as f64 * 1e-9);
            timeout = timeout.map(|timeout| Span(timeout.0 - pause.0));
        }
        self.asyncs.announce_sleep();
        self.poll(if self.has_news() { Some(Span::ZERO) } else { timeout });
        self.asyncs.end_sleep();
        end
    }

    fn time_to_next_timer(&self) -> Option<Span> {
        if self.timers.is_empty() && self.periodics.is_empty() {
            return None;
        }
        self.update_time();
        let (steady, wall) = (due_by(self.clock.steady()), due_by(self.now()));
        let waits = [
            self.timers.next_wake(steady).wait_from(steady),
            self.periodics.next_wake(wall).wait_from(wall),
            (!self.periodics.is_empty() && self.clock_notice.get().is_none()).then_some(CLOCK_CHECK),
        ];
        Some(waits.into_iter().flatten().min()?.max(span(self.settings.timeout_collect.get())))
    }

    /// Whether signals or sends have come whose delivery is not pending yet.
    fn has_news(&self) -> bool {
        (self.signals.have_news() || self.asyncs.has_news()) && !self.delivery_is_due.get()
    }

    fn dispatch(&self) {
        match self.settings.invoke_pending.get() {
            Some(hook) => hook.call(self),
            None => self.invoke_pending(),
        }
    }

    /// Keeps no state of its own, so a callback may run it again, or never return.
    pub fn invoke_pending(&self) {
        while let Some(entry) = self.pending.pop() {
            match entry {
                Entry::Call(watcher, events) => watcher.invoke(self, events.0),
                Entry::OwnWork(work) => self.do_own_work(work),
                Entry::Withdrawn => {}
            }
        }
    }

    #[inline(never)]
    fn do_own_work(&self, work: OwnWork) {
        match work {
            OwnWork::Deliver => {
                self.delivery_is_due.set(false);
                self.feed_arrived_signals();
                self.feed_sent_asyncs();
            }
            OwnWork::Reap => self.reap_child(),
        }
    }

    /// Gives memory back after a burst.
    fn trim(&self) {
        self.timers.trim(|| 0);
        self.periodics.trim(|| 0);
        self.pending.trim(self.active.get());
    }

    #[cold]
    fn renew_kernel_state(&self) {
        self.forked.set(false);
        self.signals.set_wake(Fd::NONE);
        retry_forever(c"cannot renew the loop after a fork", || self.descriptors.reopen());
        self.signals.set_wake(self.descriptors.waker().fd());
        if self.close_own(&self.signals.signalfd) {
            retry_forever(c"cannot renew the signalfd after a fork", || self.update_signalfd());
        }
        if self.close_own(&self.clock_notice) {
            self.open_clock_notice();
        }
        if self.close_own(&self.files.inotify) {
            self.renew_inotify();
        }
    }

    /// Leaves the process id alone: after a fork in a prepare watcher, only its check runs the fork watchers.
    pub fn note_fork(&self) {
        self.forked.set(true);
    }

    pub fn request_break(&self, how: Break) {
        self.breaking.set(how);
    }

    pub fn iteration(&self) -> c_uint {
        self.iteration.get()
    }

    pub fn depth(&self) -> c_uint {
        self.depth.get()
    }
}
