//! A stream's state, and its life: made, shared, closed by its last user, and finalized by the loop.

use core::cell::{Cell, OnceCell};
use core::ffi::c_int;
use core::ptr;

use super::flow::{Pause, Removal};
use super::kind::Kind;
use super::layout::Fields;
use super::notify::Due;
use super::socket::Resolution;
use super::transport::Transport;
use super::watermark::Reminder;
use super::{Options, Side, Ways, rate};
use crate::buffer::{Buffer, Change, Duplex};
use crate::engine::lock::{Guard, Lock};
use crate::event::{self, Base, Deferred, Scheduled, Turn, Watch};
use crate::mem::cell::cloned;
use crate::mem::{Box, NoMemory, Shared};
use crate::probe::Work;
use crate::sys::{Errno, Fd, Result};
use crate::warn;

/// A handle that keeps a stream's memory. Only [`Bev::free`] and [`Bev::decref`] close it.
pub type Bev = Shared<Stream>;

/// A bufferevent with both its buffers, in one allocation.
#[repr(C)]
pub struct Stream {
    pub fields: Fields,
    /// Streams that call into each other share the lock of these, so there is no order to get wrong.
    buffers: Duplex,
    pub(super) kind: Kind,
    /// Stands for the pointers that the users hold.
    myself: Cell<Option<Bev>>,
    extra: OnceCell<Box<Extra>>,
    /// Runs deferred callbacks while the stream is open, and then finalizes it.
    deferred: Deferred,
    users: Cell<u32>,
    pub(super) counted_kib: [Cell<u32>; 2],
    pub(super) due: Due,
    pub(super) pauses: [Cell<Pause>; 2],
    pub(super) relays_write: Cell<bool>,
    pub(super) reads_in_bulk: Cell<bool>,
    pub(super) read_removal: Cell<Removal>,
    /// The write callback is the library's, and its next call will not reach the program.
    pub(super) next_write_is_quiet: Cell<bool>,
    /// A stream above told the program that this one's output was written.
    pub(super) owes_output: Cell<bool>,
    options: Cell<Options>,
    finalized: Cell<bool>,
}

const _: () = assert!(size_of::<Stream>() <= 648, "an idle connection costs this much");

/// What few streams need.
#[derive(Default)]
pub(super) struct Extra {
    pub limits: rate::Limits,
    pub reminder: OnceCell<Shared<Reminder>>,
    pub resolution: Cell<Option<Shared<Resolution>>>,
    pub dns_error: Cell<c_int>,
    /// What the last lookup found.
    pub looked_up: Cell<Option<core::net::SocketAddr>>,
}

impl Stream {
    #[inline]
    pub fn input(&self) -> &Buffer {
        &self.buffers[0]
    }

    #[inline]
    pub fn output(&self) -> &Buffer {
        &self.buffers[1]
    }

    pub fn options(&self) -> Options {
        self.options.get()
    }

    pub(super) fn own_descriptor(&self) {
        self.options.set(self.options() | Options::CLOSE_ON_FREE);
    }

    pub fn base(&self) -> Option<Shared<Base>> {
        let _guard = self.guard();
        cloned(&self.fields.base)
    }

    #[inline]
    pub fn guard(&self) -> Guard<'_> {
        self.lock().acquire()
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.users.get() == 0
    }

    #[inline]
    pub(super) fn watch(&self, side: Side) -> &event::StreamWatch {
        &self.fields.watches[side]
    }

    #[inline]
    pub(super) fn transport(&self) -> &dyn Transport {
        self.kind.transport()
    }

    #[inline]
    pub(super) fn extra(&self) -> Option<&Extra> {
        self.extra.get().map(|extra| &**extra)
    }

    pub(super) fn make_extra(&self) -> core::result::Result<&Extra, NoMemory> {
        if let Some(extra) = self.extra() {
            return Ok(extra);
        }
        let extra = Box::new(Extra::default())?;
        Ok(self.extra.get_or_init(|| extra))
    }

    #[inline]
    pub(super) fn lock(&self) -> &Lock {
        self.buffers.lock().map_or(Lock::absent(), |lock| lock)
    }

    #[inline]
    fn on_change(bev: &Bev, buffer: &Buffer, change: &Change) {
        if bev.is_closed() {
            return;
        }
        let side = if ptr::eq(buffer, bev.input()) { Side::Read } else { Side::Write };
        bev.count_change(side, *change);
        if side == Side::Read && bev.has_high_watermark() {
            bev.apply_high_watermark();
            bev.transport().input_changed(bev);
        } else if side == Side::Write && change.added > 0 {
            bev.transport().output_grew(bev);
        }
    }
}

impl Bev {
    /// A stream with one user, writing enabled, and timers for watches. It shares the lock of its
    /// underlying stream, or else of `sibling`.
    pub(super) fn create(
        base: Option<&Shared<Base>>,
        options: Options,
        kind: Kind,
        sibling: Option<&Bev>,
    ) -> Result<Self> {
        if options.intersects(Options::UNLOCK_CALLBACKS) && !options.intersects(Options::DEFER_CALLBACKS) {
            warn!("BEV_OPT_UNLOCK_CALLBACKS needs BEV_OPT_DEFER_CALLBACKS");
            return Err(Errno::INVAL);
        }
        let mut lock =
            kind.transport().underlying().or(sibling).and_then(|other| other.buffers.lock().cloned());
        if lock.is_none() && options.intersects(Options::THREADSAFE) {
            lock = Some(Shared::new(Some(Lock::new()?).filter(Lock::is_real).ok_or(Errno::INVAL)?)?);
        }
        let bev = Shared::new(Stream {
            fields: Fields::new(base.cloned()),
            buffers: Duplex::default(),
            kind,
            myself: Cell::new(None),
            extra: OnceCell::new(),
            deferred: Deferred::new(),
            users: Cell::new(1),
            counted_kib: Default::default(),
            due: Due::default(),
            pauses: Default::default(),
            relays_write: Cell::new(false),
            reads_in_bulk: Cell::new(false),
            read_removal: Cell::default(),
            next_write_is_quiet: Cell::new(false),
            owes_output: Cell::new(false),
            options: Cell::new(options),
            finalized: Cell::new(false),
        })?;
        Duplex::attach(&bev, |bev| &bev.buffers, Stream::on_change);
        bev.fields.buffers[0].set(bev.input());
        bev.fields.buffers[1].set(bev.output());
        let what = event::What::FINALIZE;
        Watch::bind(
            &bev,
            |bev| bev.watch(Side::Read),
            base,
            Fd::NONE,
            what,
            |bev: &Bev, what| {
                bev.on_ready(Side::Read, what);
            },
        );
        Watch::bind(
            &bev,
            |bev| bev.watch(Side::Write),
            base,
            Fd::NONE,
            what,
            |bev: &Bev, what| {
                bev.on_ready(Side::Write, what);
            },
        );
        if let Some(lock) = lock {
            bev.adopt_lock(&lock);
        }
        bev.fields.enabled.set(Ways::WRITE.0);
        bev.output().notify_owner(true);
        bev.count_in_loop(1);
        bev.myself.set(Some(bev.clone()));
        Ok(bev)
    }

    /// Makes the stream safe for threads from now on, if they are enabled.
    pub fn enable_locking(&self) -> Result<()> {
        if self.buffers.lock().is_none() {
            self.adopt_lock(&Shared::new(Some(Lock::new()?).filter(Lock::is_real).ok_or(Errno::INVAL)?)?);
        }
        Ok(())
    }

    /// Gives `lock` to this stream and to all that it calls into, unless they have one.
    fn adopt_lock(&self, lock: &Shared<Lock>) {
        if self.buffers.adopt_lock(lock)
            && let Some(other) = self.transport().underlying().cloned().or_else(|| self.partner())
        {
            other.adopt_lock(lock);
        }
    }

    #[inline(always)]
    fn on_ready(&self, side: Side, what: event::What) {
        let _work = Work::Io.begin();
        let _guard = self.guard();
        if !self.is_closed() {
            self.transport().on_ready(self, side, what);
        }
    }

    /// Silences the callbacks and gives up one use.
    pub fn free(&self) {
        let _guard = self.guard();
        self.fields.clear_callbacks();
        self.cancel_lookup();
        if self.is_told_of_write() {
            self.promise_output_below();
        }
        self.secure_owed_output();
        self.decref();
    }

    pub fn incref(&self) {
        let _guard = self.guard();
        if !self.is_closed() {
            self.users.set(self.users.get().saturating_add(1));
        }
    }

    /// Gives up one use, and returns whether it was the last.
    pub fn decref(&self) -> bool {
        let _guard = self.guard();
        if self.users.get() == 1 && self.lingers() {
            return true;
        }
        let users = self.users.replace(self.users.get().saturating_sub(1));
        if users == 1 {
            self.close();
        }
        users == 1
    }

    /// Stops everything. The descriptor and the buffers last until the loop's next turn, because programs
    /// go on using them in the callback that freed the stream.
    fn close(&self) {
        self.count_in_loop(-1);
        self.fields.clear_callbacks();
        self.fields.watches.iter().for_each(Watch::delete);
        self.cancel_lookup();
        self.cancel_reminder();
        self.drop_rate_limits();
        self.transport().close(self);
        if !self.schedule() {
            self.finalize();
        }
        self.myself.set(None);
    }

    /// Asks the loop for a turn. Returns false if there is no loop to ask.
    pub(super) fn schedule(&self) -> bool {
        let Some(base) = cloned(&self.fields.base) else { return false };
        let priority = self.watch(Side::Read).priority();
        let scheduled = Deferred::schedule(self, |bev| &bev.deferred, &base, priority, Self::take_turn);
        scheduled != Scheduled::BaseClosed
    }

    fn take_turn(&self, turn: Turn) {
        let mut guard = self.guard();
        if self.is_closed() {
            drop(guard);
            self.finalize();
        } else if turn == Turn::Loop {
            self.run_due_callbacks(&mut guard);
        }
    }

    fn finalize(&self) {
        if !self.finalized.replace(true) {
            // An allocation hook may have freed the stream while a watch was being added.
            self.fields.watches.iter().for_each(Watch::delete);
            self.transport().finalize(self);
            self.underlying().inspect(Bev::leave_from_above);
            [self.input(), self.output()].into_iter().for_each(Buffer::close);
        }
    }
}
