//! libev's loop. [`run`] has the steps of an iteration; each type of watcher has a file of its own.
//!
//! A loop has no lock. One thread uses it at a time, except for [`Loop::send_async`].

#[allow(unsafe_code, non_camel_case_types)]
pub mod api;
#[allow(unsafe_code)]
pub mod layout;

mod asyncs;
mod clock;
mod embed;
pub mod emulation;
mod failure;
mod io;
mod masks;
mod once;
mod pending;
mod periodics;
mod phases;
mod run;
mod sets;
mod signals;
mod stat;
mod timers;

use core::cell::Cell;
use core::ffi::{c_int, c_uint, c_void};

pub use clock::{sleep, wall_time};
use failure::require;
pub use layout::{Base, Dispatcher};
pub use masks::{Break, Events, Flags, Run};
use pending::{MIN_PRIORITY, Pending};
use sets::Chain;

use crate::engine::io::{Backend, Io as Descriptors, Options};
pub use crate::engine::signals::deliver as feed_signal;
use crate::engine::timers::Timers;
use crate::ev::layout::{Handle, LoopHook, Onces, ev_io, ev_periodic, ev_signal, ev_timer, ev_watcher};
use crate::mem::{CellVec, NoMemory};
use crate::sys::{Errno, Fd, Result, process};

pub type Watcher<'t> = Handle<'t, ev_watcher>;
type Io<'t> = Handle<'t, ev_io>;
type Timer<'t> = Handle<'t, ev_timer>;
type Periodic<'t> = Handle<'t, ev_periodic>;
type Signal<'t> = Handle<'t, ev_signal>;

/// Best first.
const BACKENDS: [(Flags, Backend); 3] =
    [(Flags::EPOLL, Backend::Epoll), (Flags::POLL, Backend::Poll), (Flags::SELECT, Backend::Select)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The loop that reaps children.
    Default,
    Plain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Life {
    Open,
    CleaningUp,
    /// Destroyed, and kept only by a call that has not returned.
    Closed,
}

/// What the program may set at any time.
#[derive(Default)]
pub struct Settings {
    pub io_collect: Cell<f64>,
    pub timeout_collect: Cell<f64>,
    pub user_data: Cell<*mut c_void>,
    pub invoke_pending: Cell<Option<LoopHook>>,
    pub release: Cell<Option<LoopHook>>,
    pub acquire: Cell<Option<LoopHook>>,
}

/// The inside of a loop, with the watchers that it holds.
pub struct Loop<'t> {
    pub settings: Settings,
    flags: Flags,
    role: Role,
    life: Cell<Life>,
    /// Active watchers. Each holds a reference, and `extra_references` corrects the sum.
    active: Cell<usize>,
    extra_references: Cell<c_int>,
    iteration: Cell<c_uint>,
    depth: Cell<c_uint>,
    breaking: Cell<Break>,
    process: Cell<libc::pid_t>,
    /// The kernel objects may be another process's too.
    forked: Cell<bool>,
    /// A `OwnWork::Deliver` is pending.
    delivery_is_due: Cell<bool>,
    clock: clock::Clock,
    pending: Pending<'t>,
    descriptors: Descriptors<Chain<'t, ev_io>>,
    /// Descriptors that epoll refuses because they never block, such as regular files.
    always_ready: CellVec<Fd>,
    timers: Timers<Timer<'t>>,
    periodics: Timers<Periodic<'t>>,
    clock_notice: io::OwnFd,
    phases: phases::Phases<'t>,
    asyncs: asyncs::Asyncs<'t>,
    signals: signals::Signals<'t>,
    files: stat::Files<'t>,
    onces: Onces,
}

impl<'t> Loop<'t> {
    /// `place` gives the loop its block, since it is too large to pass around on a small stack.
    #[inline(always)]
    fn create<T>(
        flags: Flags,
        role: Role,
        place: impl FnOnce(Self) -> core::result::Result<T, NoMemory>,
    ) -> Result<T> {
        let flags = flags.resolved();
        let mut backends = BACKENDS.iter().filter(|(bit, _)| flags.intersects(*bit));
        let descriptors =
            backends.find_map(|&(_, backend)| Descriptors::new(backend, Options::TRY_WRITES).ok());
        descriptors.iter().for_each(|descriptors| descriptors.monitor.mark_as_libev());
        let clock = clock::Clock::new();
        Ok(place(Self {
            settings: Settings::default(),
            flags,
            role,
            life: Cell::new(Life::Open),
            active: Cell::new(0),
            extra_references: Cell::new(0),
            iteration: Cell::new(0),
            depth: Cell::new(0),
            breaking: Cell::default(),
            process: Cell::new(process::id()),
            forked: Cell::new(false),
            delivery_is_due: Cell::new(false),
            pending: Pending::new()?,
            descriptors: descriptors.ok_or(Errno::INVAL)?,
            always_ready: CellVec::new(),
            timers: Timers::new(clock::instant(clock.steady())),
            periodics: Timers::new(clock::instant(clock.wall())),
            clock,
            clock_notice: io::OwnFd::default(),
            phases: Default::default(),
            asyncs: Default::default(),
            signals: Default::default(),
            files: Default::default(),
            onces: Onces::default(),
        })?)
    }

    fn adopt_children(&self) -> Result<()> {
        if self.role == Role::Default { self.subscribe(libc::SIGCHLD) } else { Ok(()) }
    }

    /// Frees all that the loop holds, without touching a watcher: the program may have freed them.
    /// Returns false if that was done before.
    fn close(&self) -> bool {
        if self.life.replace(Life::Closed) == Life::Closed {
            return false;
        }
        self.active.set(0);
        self.extra_references.set(0);
        self.close_signals();
        self.pending.reset();
        self.descriptors.close();
        self.always_ready.reset();
        self.timers.forget();
        self.periodics.forget();
        self.phases.arrays().for_each(sets::WatcherArray::reset);
        self.asyncs.watchers.reset();
        self.files.watchers.reset();
        self.own_fds().into_iter().for_each(io::OwnFd::close);
        true
    }

    fn is_closed(&self) -> bool {
        self.life.get() == Life::Closed
    }

    pub fn backend(&self) -> Flags {
        let found = BACKENDS.iter().find(|(_, backend)| *backend == self.descriptors.backend());
        found.map_or(Flags::NONE, |(bit, _)| *bit)
    }

    pub fn add_references(&self, count: c_int) {
        self.extra_references.set(self.extra_references.get().wrapping_add(count));
    }

    fn references(&self) -> c_int {
        self.extra_references.get().wrapping_add(self.active.get() as c_int)
    }

    /// Starts a stopped watcher. `enter` files it and sets its `active` field, or fails and does neither.
    #[inline(always)]
    fn try_start(&self, watcher: Watcher<'t>, enter: impl FnOnce() -> Result<()>) -> Result<()> {
        let level = pending::level(watcher);
        watcher.priority.set(level as c_int + MIN_PRIORITY);
        self.pending.reserve(level, self.active.get() + 1)?;
        enter()?;
        self.active.set(self.active.get() + 1);
        Ok(())
    }

    /// Tells a watcher that it could not start, if so. Returns whether it did start.
    #[inline(always)]
    fn report(&self, watcher: Watcher<'t>, started: Result<()>) -> bool {
        if started.is_err() {
            self.feed_error(watcher, Events::NONE);
        }
        started.is_ok()
    }

    #[cold]
    #[inline(never)]
    fn feed_error(&self, watcher: Watcher<'t>, with: Events) {
        self.pending.feed(watcher, Events::ERROR | with);
    }

    /// Withdraws the watcher's events, and has `leave` unfile it if it is active. Returns whether it did.
    #[inline(always)]
    fn stop(&self, watcher: Watcher<'t>, leave: impl FnOnce() -> bool) -> bool {
        self.pending.withdraw(watcher);
        let stopped = watcher.is_active() && leave();
        if stopped {
            self.active.set(self.active.get() - 1);
        }
        stopped
    }

    /// Feeds an event that no active watcher made room for.
    pub fn feed_by_request(&self, watcher: Watcher<'t>, events: Events) {
        // The room that is left may still do.
        let _ = self.pending.reserve(pending::level(watcher), self.active.get() + 1);
        self.pending.feed(watcher, events);
    }

    pub fn clear_pending(&self, watcher: Watcher<'t>) -> Events {
        self.pending.withdraw(watcher)
    }

    pub fn pending_count(&self) -> usize {
        self.pending.len()
    }

    /// Aborts if a watcher was overwritten or moved while the loop held it.
    pub fn check_invariants(&self) {
        let most = self.active.get();
        self.pending.check_invariants();
        self.timers.check_invariants();
        self.periodics.check_invariants();
        let found = self.timers.len()
            + self.periodics.len()
            + self.check_io_invariants(most)
            + self.phases.arrays().map(sets::WatcherArray::check_invariants).sum::<usize>()
            + self.asyncs.watchers.check_invariants()
            + self.signals.watchers.check_invariants(most)
            + self.signals.children.check_invariants(most)
            + self.files.watchers.check_invariants(most);
        // An embed watcher is counted, but only its parts are filed.
        require(found <= most, "the loop holds more watchers than were started");
    }
}

impl Dispatcher {
    /// Runs the cleanup watchers and closes the loop. Returns false if that was done before.
    pub fn destroy(&mut self) -> bool {
        if self.get().life.get() == Life::Open {
            self.get().life.set(Life::CleaningUp);
            self.run_phase(|phases| &phases.cleanup, Events::CLEANUP);
        }
        let closed = self.get().close();
        self.free_onces();
        closed
    }
}
