//! The state of one loop, from its creation to its end.

use core::cell::{Cell, OnceCell};
use core::ffi::{CStr, c_ulong};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU8};

use super::active::Queues;
use super::clock::Clock;
use super::config::{Config, Features, Flags, Limits, Method};
use super::descriptors::Watchers;
use super::inspect::Gauge;
use super::layout::{Call, Kind, Task};
use super::phases::Phases;
use super::signals::Signals;
use super::timeout::CommonTimeouts;
use super::turns::Turns;
use super::{Base, Dispatcher, EventRef, State, TaskRef, Turn, debug, signalfd};
use crate::engine::io::{Backend, Io, Options};
use crate::engine::lock;
use crate::engine::lock::{Condition, Lock};
use crate::engine::time::Instant;
use crate::engine::timers::Timers;
use crate::mem::list::List;
use crate::mem::{Box, NoMemory, Shared};
use crate::sys::log::{Severity, Text, log};
use crate::sys::{Errno, Result, env};
use crate::warn;

/// Whether freeing a base runs the finalizers that wait in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Finalizers {
    Run,
    Skip,
}

/// The inside of a base, with the events that it holds. The atomics are for signal handlers and for threads that take no lock; `lock`
/// guards the rest. The order of the fields keeps those of the hot paths together.
#[repr(C)]
pub struct Loop<'t> {
    pub(super) clock: Clock,
    pub(super) lock: Lock,
    /// Places that events hold in the timer queue, the descriptor and signal lists, and the active queues.
    pub(super) added: Gauge,
    pub(super) active: Gauge,
    /// The loop waits, or is about to, with a timeout.
    pub(super) asleep: AtomicBool,
    /// The `Requests`.
    pub(super) requests: AtomicU8,
    pub(super) flags: Flags,
    /// The address of the event whose callback is running, or zero.
    pub(super) running: Cell<usize>,
    /// Its priority, or zero.
    pub(super) running_priority: Cell<u8>,
    /// Calls still due to the running signal event.
    pub(super) signal_calls: Cell<u32>,
    /// Threads that wait on `callback_done`, and the number of callbacks that ended while some did.
    pub(super) waiters: Cell<u32>,
    pub(super) awaited_callbacks: Cell<u32>,
    pub(super) timers: Timers<EventRef<'t>>,
    pub(super) io: Io<Watchers<'t>>,
    /// Inserted events with a negative descriptor, which wait for nothing but keep the loop running.
    pub(super) idle: Cell<List<EventRef<'t>>>,
    pub(super) signals: OnceCell<Box<Signals<'t>>>,
    pub(super) signal_call: Cell<Option<Call<'t>>>,
    /// The thread inside the loop.
    pub(super) looping: Cell<Option<c_ulong>>,
    /// When a sleeping loop wakes by itself.
    pub(super) wake_at: Cell<Instant>,
    pub(super) polled_at: Cell<Instant>,
    pub(super) iteration: Cell<u32>,
    pub(super) turns: Turns<'t>,
    pub(super) phases: Phases,
    /// Deferred callbacks that run when the base is freed, unless they are hastened.
    pub(super) at_close: Cell<List<TaskRef<'t>>>,
    pub(super) deferred_this_iteration: Cell<u32>,
    pub(super) exited: AtomicBool,
    pub(super) exit: Task,
    pub(super) callback_done: Condition,
    pub(super) limits: Limits,
    pub(super) common_timeouts: CommonTimeouts,
    pub(super) signalfd: Cell<Option<Shared<signalfd::Reader>>>,
    method: &'static Method,
    closed: Cell<bool>,
    pub(super) queues: Queues<'t>,
}

impl<'t> Loop<'t> {
    /// `place` gives the loop its block, since it is too large to pass around on a small stack.
    #[inline(always)]
    pub(super) fn create<T>(
        config: &Config,
        place: impl FnOnce(Self) -> core::result::Result<T, NoMemory>,
    ) -> Result<T> {
        debug::note_use();
        let mut flags = config.all_flags();
        let (method, io) = Self::open_backend(config, flags)?;
        if method.backend != Backend::Epoll {
            flags -= Flags::CHANGELIST;
        }
        let lock = if flags.intersects(Flags::NO_LOCK) { Lock::none() } else { Lock::new()? };
        Ok(place(Self {
            clock: Clock::new(!flags.intersects(Flags::NO_CACHE_TIME), !lock.is_real() && !debug::is_on()),
            callback_done: if lock.is_real() { Condition::new()? } else { Condition::default() },
            lock,
            added: Gauge::default(),
            active: Gauge::default(),
            asleep: AtomicBool::new(false),
            requests: AtomicU8::new(0),
            flags,
            running: Cell::new(0),
            signal_call: Cell::new(None),
            running_priority: Cell::new(0),
            signal_calls: Cell::new(0),
            waiters: Cell::new(0),
            awaited_callbacks: Cell::new(0),
            timers: Timers::new(Instant::now()),
            io,
            idle: Cell::default(),
            signals: OnceCell::new(),
            looping: Cell::new(None),
            wake_at: Cell::new(Instant::NEVER),
            polled_at: Cell::default(),
            iteration: Cell::new(0),
            turns: Turns::default(),
            phases: Phases::default(),
            at_close: Cell::default(),
            deferred_this_iteration: Cell::new(0),
            exited: AtomicBool::new(false),
            exit: Task::exit(),
            limits: config.limits,
            common_timeouts: CommonTimeouts::default(),
            signalfd: Cell::new(None),
            method,
            closed: Cell::new(false),
            queues: Queues::new(),
        })?)
    }

    pub(super) fn announce(&self) {
        if env::is_set(c"EVENT_SHOW_METHOD") {
            log(Severity::Message, format_args!("libevent using: {}", Text(self.method_name().to_bytes())));
        }
    }

    fn open_backend(config: &Config, flags: Flags) -> Result<(&'static Method, Io<Watchers<'t>>)> {
        let precise = flags.intersects(Flags::PRECISE_TIMER) && !flags.intersects(Flags::NO_TIMERFD);
        let options =
            Options::PRECISE.when(precise) | Options::LAZY_REMOVAL.when(!flags.intersects(Flags::CHANGELIST));
        let mut failure = Errno::INVAL;
        for method in config.allowed_methods() {
            match Io::new(method.backend, options) {
                Ok(io) => return Ok((method, io)),
                // A slower backend is no answer to a shortage that will pass.
                Err(Errno::NOMEM) => return Err(Errno::NOMEM),
                Err(error) => failure = error,
            }
            warn!("cannot set up {}: {failure}", Text(method.name.to_bytes()));
        }
        warn!("event_base_new_with_config: no event mechanism available");
        Err(failure)
    }

    pub fn method_name(&self) -> &'static CStr {
        if self.flags.intersects(Flags::CHANGELIST) { c"epoll (with changelist)" } else { self.method.name }
    }

    pub fn features(&self) -> Features {
        self.method.features
    }

    /// Whether the program has freed the base. Only the library's own objects can still see it then.
    pub fn is_closed(&self) -> bool {
        self.closed.get()
    }

    /// Whether the loop runs in another thread than this one. Without a lock there is no other.
    #[inline]
    pub(super) fn runs_elsewhere(&self) -> bool {
        self.lock.is_real() && self.looping.get().is_some_and(|thread| thread != lock::thread_id())
    }

    /// Has a sleeping loop look at its state again.
    #[inline]
    pub(super) fn wake(&self) {
        if self.asleep.load(SeqCst) {
            self.interrupt_sleep();
        }
    }

    #[cold]
    fn interrupt_sleep(&self) {
        if self.asleep.swap(false, SeqCst) {
            self.io.waker().wake();
        }
    }

    fn reinit(&self) -> Result<()> {
        self.asleep.store(false, Relaxed);
        self.signals.get().into_iter().for_each(|signals| signals.close());
        let mut outcome = self.reopen_signalfd(self.inbox()).and(self.io.reopen());
        self.io.waker().ends().into_iter().for_each(|end| self.evict(end));
        self.signals.get().into_iter().for_each(|signals| signals.reopen(self.io.waker().fd()));
        self.io.flush(|_, error| outcome = Err(error));
        outcome
    }

    pub(super) fn release_from_close(&self, task: TaskRef<'t>) {
        self.at_close.update(|list| list.without(task));
        task.unmark(State::AT_CLOSE);
        self.enqueue(task);
    }

    /// Unlinks every event that waits, and queues what is still to have its last turn. The kernel is not told:
    /// after a fork its state is the parent's too. Returns whether anything is queued.
    fn forget_pending(&self) -> bool {
        let forget = |event: EventRef<'t>, place: State| {
            self.vacate(event.task(), place);
            debug::note_deleted(&event);
            if event.kind() == Kind::Once && !event.is(State::PENDING) {
                self.enqueue(event.task());
            }
        };
        self.timers.clear(|event| forget(event, State::ARMED));
        self.take_inserted(|event| forget(event, State::INSERTED));
        self.at_close.get().iter().for_each(|task| self.release_from_close(task));
        self.active.get() > 0 || self.turns.iter().next().is_some()
    }

    /// Takes the next task that has a last turn coming out of its queue, with all those before it.
    fn take_last_turn(&self, finalizers: Finalizers) -> Option<TaskRef<'t>> {
        core::iter::from_fn(|| self.take_any_active()).find(|task| match task.event() {
            Some(event)
                if matches!(event.kind(), Kind::Finalizer | Kind::FreeingFinalizer)
                    && finalizers == Finalizers::Run =>
            {
                debug::note_teardown(&event);
                true
            }
            Some(event) => {
                debug::note_deleted(&event);
                event.kind() == Kind::Once
            }
            None => true,
        })
    }

    /// Notes that `task` has entered the list that `place` stands for.
    #[inline(always)]
    pub(super) fn occupy(&self, task: TaskRef<'t>, place: State) {
        task.mark(place);
        self.added.raise(!task.is(State::BACKGROUND));
    }

    #[inline(always)]
    pub(super) fn vacate(&self, task: TaskRef<'t>, place: State) {
        task.unmark(place);
        self.added.lower(!task.is(State::BACKGROUND));
    }
}

impl Base {
    /// Whether other threads may use it.
    pub fn has_lock(&self) -> bool {
        self.locked(|base| base.lock.is_real())
    }

    /// Counts the loop's polls, wrapping round.
    pub fn iteration(&self) -> u32 {
        self.locked(|base| base.iteration.get())
    }

    /// Gives a forked child its own kernel objects.
    pub fn reinit(&self) -> Result<()> {
        self.locked(|base| base.reinit()).inspect_err(|error| warn!("event_reinit: {error}"))
    }
}

impl Dispatcher<'_> {
    /// Deletes every event, runs what waits to be finalized, and releases all but the base's own block.
    pub fn close(mut self, finalizers: Finalizers) {
        self.get().running.set(0);
        self.get().looping.set(None);
        self.get().clock.forget();
        // A finalizer may add events and finalize others.
        while self.get().forget_pending() {
            while self.finish(Turn::BaseFreed, |base| base.take_last_turn(finalizers)) {}
        }
        let base = self.get();
        base.closed.set(true);
        base.phases.clear();
        base.signals.get().into_iter().for_each(|signals| signals.close());
        base.io.close();
        // Its watch takes the lock as it goes.
        let reader = base.signalfd.take();
        self.unlocked(|| drop(reader));
    }
}
