//! `event_base_loop`: wait, collect what is ready, run the most urgent queue.

use core::ffi::c_int;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::config::Limits;
use super::layout::Kind;
use super::{Base, Deferred, Event, State, Task, Timeout, Turn, What, debug};
use crate::engine::lock;
use crate::engine::lock::Guard;
use crate::engine::time::{Instant, Span};
use crate::mem::Shared;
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

flags! {
    /// What the loop is asked to do after the running callback. Signal handlers set these too.
    pub(super) struct Requests: u8 {
        const BREAK = 1;
        const POLL_AGAIN = 2;
        /// Queue the callback that ends the loop.
        const EXIT = 4;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ended {
    AsAsked,
    NothingLeft,
}

impl Shared<Base> {
    pub fn run(&self, mode: Mode) -> Result<Ended> {
        let guard = self.lock.acquire();
        if self.looping.get().is_some() {
            drop(guard);
            warn!("event_base_loop: reentrant invocation; a base runs one loop at a time");
            return Err(Errno(libc::EBUSY));
        }
        self.looping.set(Some(lock::thread_id()));
        self.exited.store(false, Relaxed);
        self.take_request(Requests::BREAK);
        self.signals.get().into_iter().for_each(|signals| signals.claim());

        let outcome = self.iterate(mode, &guard);

        self.clock.forget();
        self.looping.set(None);
        self.timers.trim(|| self.timer_headroom());
        drop(guard);
        outcome.inspect_err(|error| warn!("event_base_loop: cannot wait for events: {error}"))
    }

    #[inline(always)]
    fn iterate(&self, mode: Mode, guard: &Guard<'_>) -> Result<Ended> {
        loop {
            if self.got_exit() || self.got_break() {
                return Ok(Ended::AsAsked);
            }
            self.queue_requested_exit();
            self.take_request(Requests::POLL_AGAIN);
            if self.added.get() == 0 && self.active.get() == 0 && !mode.intersects(Mode::NO_EXIT_ON_EMPTY) {
                return Ok(Ended::NothingLeft);
            }
            self.iteration.set(self.iteration.get().wrapping_add(1));
            self.deferred_this_iteration.set(0);
            self.promote_later();
            self.activate_presumed();

            self.poll(mode, guard)?;
            self.expire_timers();
            if self.signals_have_arrived() {
                self.activate_arrived_signals();
            }
            self.queue_requested_exit();

            let ready = self.active.get() as u32;
            self.turns.ready.set(ready);
            if let Some(priority) = self.queues.most_urgent() {
                self.run_queue(priority, guard);
                while self.turns.round_is_wanted() && self.begin_round(mode) {
                    self.run_queue(priority, guard);
                }
            }
            let ran = ready > self.turns.spurious.get();
            let done = if ran { Mode::ONCE } else { Mode::NONBLOCK };
            if mode.intersects(done) && self.active.get() == 0 && (ran || !self.turns.any_presumed()) {
                return Ok(Ended::AsAsked);
            }
        }
    }

    /// Runs the queue of `priority` until it is empty, a limit is reached, or something more urgent comes up.
    #[inline(never)]
    fn run_queue(&self, priority: u8, guard: &Guard<'_>) {
        let limits =
            if usize::from(priority) >= self.limits.from_priority { self.limits } else { Limits::NONE };
        let until = limits.time.map(|time| self.clock.refresh() + time);
        let mut allowed = limits.callbacks;
        let queue = self.queues.at(priority);
        self.running_priority.set(priority);
        while let Some(task) = queue.get().first() {
            self.dequeue(task, queue);
            self.run_task(task, guard);
            allowed = allowed.saturating_sub(1);
            if !self.requests().is_empty() && self.must_leave_queue()
                || allowed == 0
                || until.is_some_and(|until| self.clock.refresh() >= until)
            {
                break;
            }
        }
        self.running_priority.set(0);
    }

    #[cold]
    fn must_leave_queue(&self) -> bool {
        self.queue_requested_exit();
        self.requests().intersects(Requests::BREAK | Requests::POLL_AGAIN)
    }

    /// The exit takes its turn like any callback of the middle priority.
    #[inline]
    pub(super) fn queue_requested_exit(&self) {
        if self.take_request(Requests::EXIT)
            && let Some(task) =
                Deferred::load(self, |base| &base.exit, |base, _| base.exited.store(true, Relaxed))
        {
            task.priority.set(self.default_priority());
            if task.priority.get() < self.running_priority.get() {
                self.request(Requests::POLL_AGAIN);
            }
            self.enqueue(task);
        }
    }

    /// Ends the loop after `delay`, once the callbacks that are active by then have run. With no delay this
    /// takes no lock and no memory, and so works in a signal handler.
    pub fn exit(&self, delay: Option<Timeout>) -> Result<()> {
        match delay.filter(|delay| !delay.is_zero()) {
            Some(delay) => self.exit_after(delay),
            None => {
                self.request(Requests::EXIT);
                self.wake();
                Ok(())
            }
        }
    }
}

impl Base {
    #[inline(always)]
    pub(super) fn requests(&self) -> Requests {
        Requests(self.requests.load(SeqCst))
    }

    #[cold]
    pub(super) fn request(&self, request: Requests) {
        self.requests.fetch_or(request.0, SeqCst);
    }

    #[inline(always)]
    fn take_request(&self, request: Requests) -> bool {
        self.requests().intersects(request)
            && Requests(self.requests.fetch_and(!request.0, SeqCst)).intersects(request)
    }

    /// Ends the loop after the running callback. Works in a signal handler.
    pub fn break_loop(&self) {
        self.request(Requests::BREAK);
        self.wake();
    }

    /// Has the loop poll again after the running callback.
    pub fn continue_loop(&self) {
        self.request(Requests::POLL_AGAIN);
        self.wake();
    }

    pub fn got_break(&self) -> bool {
        self.requests().intersects(Requests::BREAK)
    }

    pub fn got_exit(&self) -> bool {
        self.exited.load(Relaxed)
    }

    /// Waits until the next deadline if nothing is active, and activates the events of ready descriptors.
    #[inline(always)]
    fn poll(&self, mode: Mode, guard: &Guard<'_>) -> Result<()> {
        self.clock.forget();
        self.timers.trim(|| self.timer_headroom());
        self.io.flush(|fd, error| guard.unlocked(|| warn!("cannot watch descriptor {fd}: {error}")));

        let now = if self.timers.is_empty() { Instant::default() } else { Instant::now() };
        let wake_at = self.timers.next_wake(now);
        let mut timeout = Some(Span::ZERO);
        if self.active.get() == 0 && !mode.intersects(Mode::NONBLOCK) && !self.turns.any_presumed() {
            self.wake_at.set(wake_at);
            // Whoever makes a request looks at `asleep` afterwards, so one of the two sees the other.
            self.asleep.store(true, SeqCst);
            let has_work = self.added.get() > 0 || mode.intersects(Mode::NO_EXIT_ON_EMPTY);
            if has_work && self.requests().is_empty() && !self.signals_have_arrived() {
                timeout = wake_at.wait_from(now);
            }
        }
        let outcome =
            self.io.wait(timeout, guard, |_, watchers, ready| self.descriptor_ready(watchers, ready));
        self.asleep.store(false, Relaxed);
        outcome
    }

    #[inline(always)]
    fn expire_timers(&self) {
        if probe::is_on() { self.expire::<true>() } else { self.expire::<false>() }
    }

    #[inline(never)]
    fn expire<const PROFILED: bool>(&self) {
        let now = self.clock.refresh();
        self.polled_at.set(now);
        // An active queue is a linked list, so each event is told whom to load for the callbacks to come.
        let mut recent = [None::<Event>; LOOK_AHEAD];
        let mut turn = 0;
        while let Some(event) = self.timers.pop_due(now) {
            if PROFILED {
                probe::timer_expired(event.as_ptr().addr(), (now - Instant(event.deadline.get())).0);
            }
            event.set_follower(event);
            if let Some(earlier) = recent[turn].replace(event) {
                earlier.set_follower(event);
            }
            turn = (turn + 1) % LOOK_AHEAD;
            self.vacate(event.task(), State::ARMED);
            // Programs test for `EV_TIMEOUT` alone. The next poll finds a ready descriptor again.
            if event.is(State::ACTIVE) {
                self.deactivate(event.task());
            }
            if event.is(State::INSERTED) {
                // One that repeats is inserted again before its callback, which then costs no system call.
                let repeats = event.what.get() & (What::PERSIST | What::EDGE) == What::PERSIST
                    && event.interval.get() != 0;
                if repeats { self.park(event) } else { self.withdraw(event) }
            }
            debug::note_deleted(event);
            self.activate_once(event, What::TIMEOUT);
        }
    }

    /// Runs a task that has left its queue. The callback may free it, so it is not touched afterwards.
    #[inline(always)]
    fn run_task(&self, task: Task, guard: &Guard<'_>) {
        match task.event() {
            Some(event) if event.kind() == Kind::Event && !event.what.get().intersects(What::SIGNAL) => {
                self.run_event(event, guard)
            }
            Some(event) => self.run_unusual_event(event, guard),
            None => {
                let call = task.unload();
                guard.unlocked(|| call(Turn::Loop));
            }
        }
        self.running.set(None);
        if self.waiters.get() > 0 {
            self.awaited_callbacks.set(self.awaited_callbacks.get().wrapping_add(1));
            self.callback_done.broadcast();
        }
    }

    #[inline(always)]
    fn run_event(&self, event: Event, guard: &Guard<'_>) {
        let (callback, fd, result) = (event.callback(), event.fd.get(), event.result.get());
        if result.intersects(What::TIMEOUT) {
            event.prefetch_follower();
        }
        let mut failure = None;
        if !event.what.get().intersects(What::PERSIST) {
            self.stop_waiting(event);
        } else if event.interval.get() != 0 {
            failure = self.repeat(event).err();
        }
        self.running.set(Some(event.task()));
        guard.unlocked(|| callback.call(event.as_ptr().addr(), fd, result));
        if let Some(error) = failure {
            self.report_lost_event(error, guard);
        }
    }

    #[cold]
    fn report_lost_event(&self, error: Errno, guard: &Guard<'_>) {
        self.running.set(None);
        guard.unlocked(|| warn!("a persistent event could not be added again: {error}"));
    }

    #[inline(never)]
    fn run_unusual_event(&self, event: Event, guard: &Guard<'_>) {
        match event.kind() {
            Kind::Finalizer | Kind::FreeingFinalizer => {
                debug::note_teardown(event);
                guard.unlocked(|| event.run_finalizer());
            }
            Kind::Once => {
                self.exited.fetch_or(Self::is_exit_timer(event), Relaxed);
                self.run_event(event, guard);
                self.running.set(None);
                event.dispose();
            }
            _ => self.run_signal_event(event, guard),
        }
    }

    /// Calls back once for each arrival, until the event is deleted or the loop is broken.
    fn run_signal_event(&self, event: Event, guard: &Guard<'_>) {
        let (callback, signal, result) = (event.callback(), event.fd.get(), event.result.get());
        if !event.what.get().intersects(What::PERSIST) {
            self.stop_waiting(event);
        }
        self.running.set(Some(event.task()));
        self.signal_calls.set(event.calls.take());
        while let Some(left) = self.signal_calls.get().checked_sub(1) {
            self.signal_calls.set(left);
            guard.unlocked(|| callback.call(event.as_ptr().addr(), signal, result));
            if self.got_break() {
                break;
            }
        }
    }
}
