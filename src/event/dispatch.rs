//! `event_base_loop`: wait, collect what is ready, run the most urgent queue.

use core::ffi::c_int;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::config::Limits;
use super::layout::{Call, Kind};
use super::lifetime::EXIT_TIMER;
use super::requests::Requests;
use super::{Dispatcher, EventRef, Loop, State, TaskRef, Turn, What, debug};
use crate::engine::lock;
use crate::engine::time::{Instant, Span};
use crate::sys::{Errno, Result};
use crate::{flags, probe, warn};

/// How many callbacks before its own an event that timed out is loaded into the cache.
const LOOK_AHEAD: usize = 8;

flags! {
    /// The `EVLOOP_*` flags.
    pub struct Mode: c_int {
        const ONCE = 1;
        const NONBLOCK = 2;
        const NO_EXIT_ON_EMPTY = 4;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ended {
    AsAsked,
    NothingLeft,
}

impl Dispatcher<'_> {
    pub fn run(mut self, mode: Mode) -> Result<Ended> {
        let base = self.get();
        if base.looping.get().is_some() {
            drop(self);
            warn!("event_base_loop: reentrant invocation; a base runs one loop at a time");
            return Err(Errno(libc::EBUSY));
        }
        base.looping.set(Some(lock::thread_id()));
        base.exited.store(false, Relaxed);
        base.take_request(Requests::BREAK);
        base.signals.get().into_iter().for_each(|signals| signals.claim());
        base.turns.runs_once.set(mode.intersects(Mode::ONCE));
        base.io.monitor.enter();

        let outcome = self.iterate(mode);

        let base = self.get();
        base.clock.forget();
        base.looping.set(None);
        base.timers.trim(|| base.timer_headroom());
        let slow = base.io.monitor.leave();
        drop(self);
        slow.inspect(|slow| slow.log());
        outcome.inspect_err(|error| warn!("event_base_loop: cannot wait for events: {error}"))
    }

    #[inline(always)]
    fn iterate(&mut self, mode: Mode) -> Result<Ended> {
        loop {
            if let Some(ended) = self.get().begin_iteration(mode) {
                return Ok(ended);
            }
            let now = if self.get().phases.are_watched() {
                self.poll_watched(mode)
            } else {
                self.end_iteration();
                self.poll(mode)
            }?;

            let ready = self.get().activate_what_is_due(now);
            if let Some(priority) = self.get().queues.most_urgent() {
                self.run_queue(priority);
                while self.get().turns.round_is_wanted() && self.get().begin_round() {
                    self.run_queue(priority);
                }
                if self.get().turns.any_presumed() && self.get().begin_quiet_turns() {
                    self.run_queue(priority);
                }
            }
            let base = self.get();
            let ran = ready > base.turns.spurious.get();
            let done = if ran { Mode::ONCE } else { Mode::NONBLOCK };
            if mode.intersects(done) && base.active.get() == 0 && (ran || !base.turns.any_presumed()) {
                return Ok(Ended::AsAsked);
            }
        }
    }

    #[inline(always)]
    pub(super) fn end_iteration(&mut self) {
        let base = self.get();
        if let Some(slow) = base.io.monitor.end_iteration(base.added.get(), base.timers.len()) {
            self.unlocked(|| slow.log());
        }
    }

    /// Returns the time at which the poll ended.
    #[inline(always)]
    pub(super) fn poll(&mut self, mode: Mode) -> Result<Instant> {
        self.flush_changes(|fd, error| warn!("cannot watch descriptor {fd}: {error}"));
        let outcome = self.wait(self.get().prepare_to_wait(mode));
        let base = self.get();
        base.asleep.store(false, Relaxed);
        outcome?;
        let now = base.clock.refresh();
        base.io.monitor.wake(now.0);
        Ok(now)
    }

    /// Runs the queue of `priority` until it is empty, a limit is reached, or something more urgent comes up.
    #[inline(never)]
    fn run_queue(&mut self, priority: u8) {
        let base = self.get();
        let limits =
            if usize::from(priority) >= base.limits.from_priority { base.limits } else { Limits::NONE };
        let until = limits.time.map(|time| base.clock.refresh() + time);
        let mut allowed = limits.callbacks;
        base.running_priority.set(priority);
        while let Some(task) = self.get().queues.at(priority).get().first() {
            if task.event().is_some_and(|event| {
                event.kind() == Kind::Event && !event.what.get().intersects(What::SIGNAL)
            }) {
                self.run_event(priority);
            } else {
                self.run_unusual_task(priority);
            }
            let base = self.get();
            base.end_callback();
            allowed = allowed.saturating_sub(1);
            if !base.requests().is_empty() && base.must_leave_queue()
                || allowed == 0
                || until.is_some_and(|until| base.clock.refresh() >= until)
            {
                break;
            }
        }
        self.get().running_priority.set(0);
    }

    #[inline(always)]
    fn run_event(&mut self, priority: u8) {
        let mut failure = None;
        self.call(|base| {
            let queue = base.queues.at(priority);
            let event = queue.get().first()?.event()?;
            let call = event.call();
            base.dequeue(event.task(), queue);
            failure = base.begin_callback(event).err();
            Some(call)
        });
        if let Some(error) = failure {
            self.report_lost_event(error);
        }
    }

    #[cold]
    fn report_lost_event(&mut self, error: Errno) {
        self.get().running.set(0);
        self.unlocked(|| warn!("a persistent event could not be added again: {error}"));
    }

    #[inline(never)]
    fn run_unusual_task(&mut self, priority: u8) {
        self.finish(Turn::Loop, |base| base.take_unusual_task(priority));
        // A signal's callback runs once for each arrival, until its event is deleted or the loop is broken.
        while self.call(|base| base.next_signal_call()) && !self.get().got_break() {}
        self.get().signal_calls.set(0);
    }
}

impl<'t> Loop<'t> {
    /// Returns how the loop has ended, if it has.
    #[inline(always)]
    fn begin_iteration(&'t self, mode: Mode) -> Option<Ended> {
        if self.got_exit() || self.got_break() {
            return Some(Ended::AsAsked);
        }
        self.queue_requested_exit();
        self.take_request(Requests::POLL_AGAIN);
        if self.added.get() == 0 && self.active.get() == 0 && !mode.intersects(Mode::NO_EXIT_ON_EMPTY) {
            return Some(Ended::NothingLeft);
        }
        self.iteration.set(self.iteration.get().wrapping_add(1));
        self.deferred_this_iteration.set(0);
        self.promote_later();
        self.activate_presumed();
        self.clock.forget();
        self.timers.trim(|| self.timer_headroom());
        None
    }

    /// How long to wait: until the next deadline if nothing is active.
    #[inline(always)]
    fn prepare_to_wait(&self, mode: Mode) -> Option<Span> {
        let now = if self.timers.is_empty() { Instant::default() } else { Instant::now() };
        let wake_at = self.timers.next_wake(now);
        if self.active.get() == 0 && !mode.intersects(Mode::NONBLOCK) && !self.turns.any_presumed() {
            self.wake_at.set(wake_at);
            // Whoever makes a request looks at `asleep` afterwards, so one of the two sees the other.
            self.asleep.store(true, SeqCst);
            let has_work = self.added.get() > 0 || mode.intersects(Mode::NO_EXIT_ON_EMPTY);
            if has_work && self.requests().is_empty() && !self.signals_have_arrived() {
                return wake_at.wait_from(now);
            }
        }
        Some(Span::ZERO)
    }

    /// Adds timers, signals and an exit to what the poll found. Returns how many tasks are active.
    #[inline(always)]
    fn activate_what_is_due(&'t self, now: Instant) -> u32 {
        self.expire_timers(now);
        if self.signals_have_arrived() {
            self.activate_arrived_signals();
        }
        self.queue_requested_exit();
        self.turns.ready.set(self.active.get() as u32);
        self.turns.ready.get()
    }

    #[inline(always)]
    fn expire_timers(&self, now: Instant) {
        self.polled_at.set(now);
        if self.timers.may_be_due(now) {
            if probe::is_on() { self.expire::<true>(now) } else { self.expire::<false>(now) }
        }
    }

    #[inline(never)]
    fn expire<const PROFILED: bool>(&self, now: Instant) {
        // An active queue is a linked list, so each event is told whom to load for the callbacks to come.
        let mut recent = [None::<EventRef<'t>>; LOOK_AHEAD];
        let mut turn = 0;
        while let Some(event) = self.timers.pop_due(now) {
            if PROFILED {
                probe::timer_expired(event.address(), (now - Instant(event.deadline.get().0)).0);
            }
            event.set_follower(&event);
            if let Some(earlier) = recent[turn].replace(event) {
                earlier.set_follower(&event);
            }
            turn = (turn + 1) % LOOK_AHEAD;
            self.vacate(event.task(), State::ARMED);
            // Programs test for `EV_TIMEOUT` alone. The next poll finds a ready descriptor again.
            if event.is(State::ACTIVE) {
                self.deactivate(event.task());
            }
            if event.is(State::INSERTED) {
                // One that repeats is inserted again before its callback, which then costs no system call.
                let repeats =
                    event.what.get() & (What::PERSIST | What::EDGE) == What::PERSIST && event.interval() != 0;
                if repeats { self.park(event) } else { self.withdraw(event) }
            }
            debug::note_deleted(&event);
            self.activate_once(event, What::TIMEOUT);
        }
    }

    /// Does to an event that has left its queue what is due before its callback.
    #[inline(always)]
    fn begin_callback(&self, event: EventRef<'t>) -> Result<()> {
        if event.result.get().intersects(What::TIMEOUT) {
            event.prefetch_follower();
        }
        self.running.set(event.address());
        if !event.what.get().intersects(What::PERSIST) {
            self.stop_waiting(event);
        } else if event.interval() != 0 {
            return self.repeat(event);
        }
        Ok(())
    }

    #[inline(always)]
    fn end_callback(&self) {
        self.running.set(0);
        if self.waiters.get() > 0 {
            self.awaited_callbacks.set(self.awaited_callbacks.get().wrapping_add(1));
            self.callback_done.broadcast();
        }
    }

    /// Takes the first task of a queue, which is anything but a plain event.
    fn take_unusual_task(&self, priority: u8) -> Option<TaskRef<'t>> {
        let queue = self.queues.at(priority);
        let task = queue.get().first()?;
        self.dequeue(task, queue);
        match (task.kind(), task.event()) {
            (Kind::Exit, _) => self.exited.store(true, Relaxed),
            (_, None) => {}
            (Kind::Finalizer | Kind::FreeingFinalizer, Some(event)) => debug::note_teardown(&event),
            (kind, Some(event)) => {
                if kind == Kind::Once {
                    self.exited.fetch_or(event.what.get() == EXIT_TIMER, Relaxed);
                } else {
                    self.signal_call.set(Some(event.call()));
                    self.signal_calls.set(event.calls());
                    event.set_calls(0);
                }
                if !event.what.get().intersects(What::PERSIST) {
                    self.stop_waiting(event);
                }
                self.running.set(event.address());
            }
        }
        Some(task)
    }

    fn next_signal_call(&self) -> Option<Call<'t>> {
        self.signal_calls.set(self.signal_calls.get().checked_sub(1)?);
        self.signal_call.get()
    }
}
