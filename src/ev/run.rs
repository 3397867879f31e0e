//! `ev_run`: the steps of an iteration, in the order that libev's manual gives.

use core::ffi::{c_int, c_uint};

use super::clock::{due_by, instant, sleep, span};
use super::failure::retry_forever;
use super::layout::ev_watcher;
use super::pending::{Entry, OwnWork};
use super::phases::Phases;
use super::sets::WatcherArray;
use super::{Break, Dispatcher, Events, Flags, Loop, Run, Watcher};
use crate::engine::time::Span;
use crate::probe;
use crate::sys::{Fd, process};

/// How often a loop with periodics looks at the wall clock, if nothing tells it when that is set.
const CLOCK_CHECK: Span = Span::from_secs(60);

impl Dispatcher {
    /// Returns the number of references left.
    pub fn run(&mut self, how: Run) -> c_int {
        self.get().depth.update(|depth| depth.wrapping_add(1));
        self.get().breaking.set(Break::None);
        self.get().descriptors.monitor.enter();
        self.dispatch();
        while self.prepare() {
            self.collect(!how.intersects(Run::NO_WAIT));
            self.dispatch();
            let this = self.get();
            this.trim();
            if how.intersects(Run::NO_WAIT | Run::ONCE)
                || this.references() == 0
                || this.breaking.get() != Break::None
            {
                break;
            }
        }
        let this = self.get();
        if this.breaking.get() == Break::Innermost {
            this.breaking.set(Break::None);
        }
        this.descriptors.monitor.leave().inspect(|slow| slow.log());
        this.depth.update(|depth| depth.wrapping_sub(1));
        this.references()
    }

    /// Runs what comes before the poll. Returns whether to go on to it.
    fn prepare(&mut self) -> bool {
        let this = self.get();
        if this.flags.intersects(Flags::FORK_CHECK) && this.process.get() != process::id() {
            this.process.set(process::id());
            this.note_fork();
        }
        if this.forked.get() {
            self.run_phase(|phases| &phases.fork, Events::FORK);
        }
        self.run_phase(|phases| &phases.prepare, Events::PREPARE);
        self.get().breaking.get() == Break::None && !self.get().is_closed()
    }

    #[inline]
    pub(super) fn run_phase(
        &mut self,
        phase: for<'t> fn(&'t Phases<'t>) -> &'t WatcherArray<'t, ev_watcher>,
        events: Events,
    ) {
        let watchers = phase(&self.get().phases);
        if !watchers.is_empty() {
            self.get().feed_all(watchers, events);
            self.dispatch();
        }
    }

    /// Polls, and makes pending whatever has happened. What is fed last is called first.
    fn collect(&mut self, may_sleep: bool) {
        let this = self.get();
        if this.forked.get() {
            this.renew_kernel_state();
        }
        this.iteration.set(this.iteration.get().wrapping_add(1));
        let (last_poll, left_over) = (this.clock.steady(), this.pending.len());
        loop {
            let this = self.get();
            this.flush_changes();
            let timers = this.timers.len() + this.periodics.len();
            this.descriptors.monitor.end_iteration(this.active.get(), timers).inspect(|slow| slow.log());
            let end = self.wait(may_sleep && this.pending.len() <= left_over, last_poll);
            let this = self.get();
            this.feed_what_is_due();
            // The timer queue also asks to be woken for work of its own, which the program must not notice.
            let slept_out = end.is_some_and(|end| this.clock.steady() >= end);
            if !slept_out || this.pending.len() > 0 || this.breaking.get() != Break::None {
                this.feed_idle();
                return this.feed_all(&this.phases.check, Events::CHECK);
            }
        }
    }

    /// Polls once. If that was allowed to sleep until some time, returns the time.
    fn wait(&mut self, may_sleep: bool, last_poll: f64) -> Option<f64> {
        let this = self.get();
        if !may_sleep || this.references() == 0 || !this.always_ready.is_empty() || this.phases.has_idle() {
            // For its slice of the queue's work, which a loop that never sleeps needs too.
            this.timers.next_wake(instant(this.clock.steady()));
            self.poll(Some(Span::ZERO));
            return None;
        }
        let mut timeout = this.time_to_next_timer();
        let end = timeout.map(|timeout| this.clock.steady() + timeout.0 as f64 * 1e-9);
        if this.settings.io_collect.get() > 0.0 && !this.has_news() {
            this.update_time();
            let pause = span(last_poll + this.settings.io_collect.get() - this.clock.steady());
            let pause = pause.min(timeout.unwrap_or(pause)).max(Span::ZERO);
            this.descriptors.monitor.sleep();
            sleep(pause.0 as f64 * 1e-9);
            timeout = timeout.map(|timeout| Span(timeout.0 - pause.0));
        }
        this.asyncs.announce_sleep();
        self.poll(if this.has_news() { Some(Span::ZERO) } else { timeout });
        self.get().asyncs.end_sleep();
        end
    }

    fn dispatch(&mut self) {
        match self.get().settings.invoke_pending.get() {
            Some(hook) => self.call_hook(hook),
            None => self.invoke_pending(),
        }
    }

    /// Keeps no state of its own, so a callback may run it again, or never return.
    pub fn invoke_pending(&mut self) {
        while self.invoke(|this| this.next_call()) {}
    }
}

impl<'t> Loop<'t> {
    fn feed_what_is_due(&self) {
        self.update_time();
        self.descriptors.monitor.wake(self.clock.monotonic().0);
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

    /// Takes the next pending call, after the loop's own work that comes before it.
    #[inline(always)]
    pub fn next_call(&self) -> Option<(Watcher<'t>, Events)> {
        loop {
            match self.pending.pop()? {
                Entry::Call(watcher, events) => return Some((watcher, events)),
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
