//! The descriptor table: what is wanted of each descriptor, what the kernel has been told, and the wait.
//!
//! A change reaches the kernel at once ([`Io::watch`]), just before the next wait ([`Io::watch_later`]), or
//! only when the old registration gets in the way ([`Io::relax`]).

mod epoll;
mod poll;
mod select;
mod trials;

use core::cell::Cell;

use epoll::Epoll;
use poll::Poll;
use select::Select;
use trials::Trials;

use super::lock::Guard;
use super::time::Span;
use super::waker::Waker;
use crate::flags;
use crate::mem::CellVec;
use crate::probe::Monitor;
use crate::sys::{Errno, Fd, Result};

flags! {
    pub struct Interest: u8 {
        const READ = 1;
        const WRITE = 2;
        /// The peer has shut its sending side.
        const CLOSED = 4;
        /// Report changes only. Only epoll can.
        const EDGE = 8;
    }
}

flags! {
    /// What the kernel reported. The first three match [`Interest`]; the others come unasked.
    pub struct Ready: u8 {
        const READ = 1;
        const WRITE = 2;
        const CLOSED = 4;
        const HANGUP = 16;
        const ERROR = 32;
        /// The descriptor is not open. Only poll reports this.
        const INVALID = 64;
    }
}

flags! {
    struct Notes: u8 {
        /// In the list of changes.
        const QUEUED = 1;
        /// The number may stand for another file than the one that was registered.
        const DISTRUSTED = 2;
        /// It was closed while registered, so epoll may still report that file through a duplicate.
        const ORPHANED = 4;
        /// Nothing is wanted any more, so a queued change need not be made.
        const ABANDONED = 8;
        /// Its write interest has had a trial.
        const TRIED = 16;
    }
}

/// A table this long is only made for a descriptor that is open, and not for a wild number.
const PLAUSIBLE_DESCRIPTORS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Epoll,
    Poll,
    Select,
}

flags! {
    /// How epoll is used. The other backends have no choices.
    pub struct Options: u8 {
        /// Waits are not rounded up to milliseconds.
        const PRECISE = 1;
        /// [`Io::put_off_removal`] may agree.
        const LAZY_REMOVAL = 2;
        /// Queued write interest gets a [trial](trials) first.
        const TRY_WRITES = 4;
    }
}

/// Lets other threads in while the loop waits.
pub trait Unlock {
    fn during<R>(&mut self, wait: impl FnOnce() -> R) -> R;
}

impl Unlock for Guard<'_> {
    #[inline]
    fn during<R>(&mut self, wait: impl FnOnce() -> R) -> R {
        self.unlocked(wait)
    }
}

/// What the kernel knows of a descriptor.
#[derive(Clone, Copy, Default)]
struct Registration {
    interest: Interest,
    notes: Notes,
    wanted: Interest,
    /// epoll's generation, or poll's index.
    tag: u32,
}

#[derive(Clone, Copy, Default)]
struct Entry<W> {
    watchers: W,
    kernel: Registration,
}

enum Poller {
    Epoll(Epoll),
    Poll(Poll),
    Select(Select),
}

/// `W` is the loop's own record of a descriptor's watchers.
///
/// Only [`Io::make_room`] allocates, and the other calls need a descriptor that has been through it.
pub struct Io<W: Copy> {
    table: CellVec<Entry<W>>,
    changes: CellVec<Fd>,
    poller: Poller,
    waker: Waker,
    /// epoll reported a file that can no longer be unregistered.
    has_orphan: Cell<bool>,
    replaced: Cell<bool>,
    trials: Trials,
    pub monitor: Monitor,
}

impl<W: Copy + Default> Io<W> {
    pub fn new(backend: Backend, options: Options) -> Result<Self> {
        let poller = match backend {
            Backend::Epoll => Poller::Epoll(Epoll::new(options)),
            Backend::Poll => Poller::Poll(Poll::default()),
            Backend::Select => Poller::Select(Select::default()),
        };
        let (table, changes) = (CellVec::new(), CellVec::new());
        let (has_orphan, replaced) = (Cell::new(false), Cell::new(false));
        let (waker, monitor) = (Waker::closed(), Monitor::default());
        let io =
            Self { table, changes, poller, waker, has_orphan, replaced, trials: Trials::default(), monitor };
        if backend == Backend::Epoll && options.intersects(Options::TRY_WRITES) {
            io.trials.enable()?;
        }
        io.open()?;
        Ok(io)
    }

    fn open(&self) -> Result<()> {
        if let Poller::Epoll(epoll) = &self.poller {
            epoll.open()?;
        }
        self.waker.open()?;
        self.make_room(self.waker.watched())?;
        // With epoll every write is a new edge, so an eventfd never has to be read.
        self.watch(self.waker.watched(), Interest::READ | Interest::EDGE)
    }

    /// Gives a forked child kernel objects of its own, without touching the parent's. The registrations are
    /// queued for the next [`Io::flush`].
    pub fn reopen(&self) -> Result<()> {
        if let Poller::Epoll(epoll) = &self.poller {
            epoll.close();
            self.forget_registrations();
        }
        if self.waker.watched() != Fd::NONE && self.covers(self.waker.watched()) {
            self.watch(self.waker.watched(), Interest::NONE)?;
        }
        self.waker.close();
        self.open()
    }

    /// Closes the kernel objects and frees the tables.
    pub fn close(&self) {
        self.monitor.close();
        self.waker.close();
        self.table.reset();
        self.changes.reset();
        self.trials.disable();
        match &self.poller {
            Poller::Epoll(epoll) => epoll.close(),
            Poller::Poll(poll) => poll.close(),
            Poller::Select(select) => select.close(),
        }
    }

    pub fn backend(&self) -> Backend {
        match self.poller {
            Poller::Epoll(_) => Backend::Epoll,
            Poller::Poll(_) => Backend::Poll,
            Poller::Select(_) => Backend::Select,
        }
    }

    /// A descriptor that is readable while a wait would report something. Only epoll has one. It could
    /// not tell of a trial, so there are none from now on.
    pub fn backend_fd(&self) -> Option<Fd> {
        self.trials.disable();
        if let Poller::Epoll(epoll) = &self.poller { Some(epoll.fd()) } else { None }
    }

    /// Whether [`Io::backend_fd`] has become another file, perhaps under the same number, since the last call.
    pub fn take_replaced(&self) -> bool {
        self.replaced.take()
    }

    #[inline]
    pub fn waker(&self) -> &Waker {
        &self.waker
    }

    #[inline]
    pub fn covers(&self, fd: Fd) -> bool {
        (fd.0 as usize) < self.table.len()
    }

    #[inline]
    pub fn make_room(&self, fd: Fd) -> Result<()> {
        if self.covers(fd) { Ok(()) } else { self.grow(fd) }
    }

    #[cold]
    fn grow(&self, fd: Fd) -> Result<()> {
        let index =
            fd.index().filter(|&index| index < PLAUSIBLE_DESCRIPTORS || fd.is_open()).ok_or(Errno::BADF)?;
        let len = (index + 1).next_multiple_of(64);
        self.changes.reserve(len.saturating_sub(self.changes.len()))?;
        match &self.poller {
            Poller::Epoll(_) => {}
            Poller::Poll(poll) => poll.make_room(len)?,
            Poller::Select(select) => select.make_room(len)?,
        }
        Ok(self.table.grow_to(len, Entry::default())?)
    }

    /// The watchers of any descriptor.
    #[inline]
    pub fn watchers(&self, fd: Fd) -> W {
        self.table.get(fd.0 as usize).unwrap_or_default().watchers
    }

    #[inline]
    pub fn set_watchers(&self, fd: Fd, watchers: W) {
        self.table.update(fd.0 as usize, |entry| entry.watchers = watchers);
    }

    /// Every descriptor in the table, with its watchers.
    pub fn iter(&self) -> impl Iterator<Item = (Fd, W)> {
        (0..).map(Fd).zip(self.table.iter().map(|entry| entry.watchers))
    }

    #[inline]
    pub fn wanted(&self, fd: Fd) -> Interest {
        self.table.at(fd.0 as usize).kernel.wanted
    }

    /// Whether the kernel still watches `fd` for something that is no longer wanted.
    #[inline]
    pub fn has_stale_interest(&self, fd: Fd) -> bool {
        let kernel = self.table.at(fd.0 as usize).kernel;
        !kernel.wanted.contains(kernel.interest)
    }

    #[inline]
    fn change<R>(&self, fd: Fd, change: impl FnOnce(&mut Registration) -> R) -> R {
        self.table.update(fd.0 as usize, |entry| change(&mut entry.kernel))
    }

    /// Says that `fd` may have been closed and opened again, so the next change is made even if it is none.
    #[inline]
    pub fn distrust(&self, fd: Fd) {
        self.change(fd, |kernel| kernel.notes |= Notes::DISTRUSTED);
    }

    /// Tells the kernel now. On failure the same is wanted as before.
    #[inline]
    pub fn watch(&self, fd: Fd, wanted: Interest) -> Result<()> {
        self.change(fd, |kernel| {
            if kernel.interest != wanted || kernel.notes.intersects(Notes::DISTRUSTED) {
                self.register(fd, kernel, wanted)?;
            }
            kernel.wanted = wanted;
            Ok(())
        })
    }

    fn register(&self, fd: Fd, kernel: &mut Registration, interest: Interest) -> Result<()> {
        match &self.poller {
            Poller::Epoll(epoll) => epoll.register(fd, kernel, interest)?,
            Poller::Poll(poll) => {
                if let Some(moved) = poll.register(fd, kernel, interest) {
                    self.change(moved, |other| other.tag = kernel.tag);
                }
            }
            Poller::Select(select) => select.register(fd, interest),
        }
        kernel.interest = interest;
        kernel.notes -= Notes::DISTRUSTED;
        Ok(())
    }

    /// Tells the kernel at the next [`Io::flush`].
    #[inline]
    pub fn watch_later(&self, fd: Fd, wanted: Interest) {
        self.change(fd, |kernel| {
            kernel.wanted = wanted;
            kernel.notes -= Notes::ABANDONED | Notes::TRIED.when(!wanted.intersects(Interest::WRITE));
            if !kernel.notes.intersects(Notes::QUEUED) {
                kernel.notes |= Notes::QUEUED;
                self.changes.push_reserved(fd);
            }
        });
    }

    /// Wants less than before, but spends no system call on it until the rest is reported.
    #[inline]
    pub fn relax(&self, fd: Fd, wanted: Interest) {
        match self.poller {
            Poller::Epoll(_) => self.change(fd, |kernel| {
                kernel.wanted = wanted;
                kernel.notes |= Notes::ABANDONED.when(wanted.is_empty());
            }),
            // These cannot fail, and cost nothing.
            _ => drop(self.watch(fd, wanted)),
        }
    }

    /// Returns whether the kernel need not be told now that nothing is wanted of `fd` any more.
    ///
    /// A descriptor that is closed or added again then costs a call less. One that is closed while a duplicate
    /// lives on costs a new epoll set, but only once: removals are not put off after that.
    #[inline]
    pub fn put_off_removal(&self, fd: Fd) -> bool {
        let kernel = self.table.at(fd.0 as usize).kernel;
        let may_wait = matches!(&self.poller, Poller::Epoll(epoll) if epoll.has_spare())
            && kernel.wanted.is_empty()
            // Adding again has to report an edge again.
            && !kernel.interest.intersects(Interest::EDGE);
        if may_wait && kernel.interest.intersects(Interest::WRITE) {
            // The next wait would most likely report it.
            self.watch_later(fd, Interest::NONE);
        }
        may_wait
    }

    /// Wants nothing of a descriptor that is most likely about to be closed, which tells the kernel for free.
    /// If it is still unwanted at the next [`Io::flush`], its number is no longer trusted.
    #[inline]
    pub fn abandon(&self, fd: Fd) {
        self.watch_later(fd, Interest::NONE);
        self.relax(fd, Interest::NONE);
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    /// Makes the queued changes, in order. `refused` hears of each that fails, and may call back in.
    #[inline(always)]
    pub fn flush(&self, refused: impl FnMut(Fd, Errno)) {
        if !self.changes.is_empty() {
            self.make_changes(refused);
        }
    }

    #[inline(never)]
    fn make_changes(&self, mut refused: impl FnMut(Fd, Errno)) {
        let last = self.changes.len() - 1;
        for index in 0..self.changes.len() / 2 {
            let first = self.changes.at(index);
            self.changes.set(index, self.changes.update(last - index, |fd| core::mem::replace(fd, first)));
        }
        while let Some(fd) = self.changes.pop() {
            if self.change(fd, |kernel| self.is_due(fd, kernel)) {
                self.watch(fd, self.wanted(fd)).unwrap_or_else(|error| refused(fd, error));
            }
        }
        self.trials.run(|fd| self.watch(fd, self.wanted(fd)).unwrap_or_else(|error| refused(fd, error)));
    }

    /// Takes a change out of the queue, and returns whether the kernel has to hear of it now.
    #[inline]
    fn is_due(&self, fd: Fd, kernel: &mut Registration) -> bool {
        kernel.notes -= Notes::QUEUED;
        if kernel.notes.intersects(Notes::ABANDONED) && kernel.wanted.is_empty() {
            kernel.notes |= Notes::DISTRUSTED;
            return false;
        }
        let may_be_tried = kernel.interest == Interest::READ
            && kernel.wanted.intersects(Interest::WRITE)
            && !kernel.notes.intersects(Notes::DISTRUSTED | Notes::TRIED);
        !(may_be_tried && self.trials.add(fd))
    }

    /// Queues every wanted descriptor for an epoll set that is empty.
    fn forget_registrations(&self) {
        self.replaced.set(true);
        for (fd, _) in self.iter() {
            let wanted = self.change(fd, |kernel| {
                (kernel.interest, kernel.notes) = (Interest::NONE, kernel.notes & Notes::QUEUED);
                kernel.wanted
            });
            if !wanted.is_empty() {
                self.watch_later(fd, wanted);
            }
        }
    }

    /// Waits for at most `timeout`, or for ever, and passes each ready descriptor to `ready`. A signal or
    /// the waker ends the wait with nothing reported.
    #[inline(always)]
    pub fn wait(
        &self,
        timeout: Option<Span>,
        unlock: &mut impl Unlock,
        mut ready: impl FnMut(Fd, W, Ready),
    ) -> Result<()> {
        let any_passed = self.trials.any_passed();
        let timeout = if any_passed { Some(Span::ZERO) } else { timeout };
        let mut report = |fd: Fd, entry: Entry<W>, found: Ready| {
            if fd != self.waker.watched() {
                ready(fd, entry.watchers, found);
            } else if self.backend() != Backend::Epoll || self.waker.is_pipe() {
                self.waker.drain();
            }
        };
        let by_number = |fd: Fd, found| {
            self.table.get(fd.0 as usize).into_iter().for_each(|entry| report(fd, entry, found))
        };
        if timeout != Some(Span::ZERO) {
            self.monitor.sleep();
        }
        let outcome = match &self.poller {
            Poller::Poll(poll) => poll.wait(timeout, unlock, by_number),
            Poller::Select(select) => select.wait(timeout, unlock, by_number),
            Poller::Epoll(epoll) => epoll.wait(timeout, unlock, |fd, generation, found| {
                if let Some(entry) = self.current_entry(fd, generation, found) {
                    report(fd, entry, found);
                }
            }),
        };
        if any_passed {
            self.trials.take_passed(|fd| {
                // If it is still wanted at the next flush, it is registered.
                self.change(fd, |kernel| kernel.notes |= Notes::TRIED);
                self.watch_later(fd, self.wanted(fd));
                ready(fd, self.watchers(fd), Ready::WRITE);
            });
        }
        if self.has_orphan.take() {
            self.replace_epoll_set();
        }
        outcome.or_else(unless_interrupted)
    }

    /// The entry that an epoll report is about, unless the report is out of date.
    #[inline(always)]
    fn current_entry(&self, fd: Fd, generation: u32, found: Ready) -> Option<Entry<W>> {
        let entry = self.table.get(fd.0 as usize)?;
        let kernel = entry.kernel;
        if kernel.tag != generation {
            // Without that note, another thread merely unregistered it after the wait.
            self.has_orphan.set(self.has_orphan.get() || kernel.notes.intersects(Notes::ORPHANED));
            return None;
        }
        if kernel.interest != kernel.wanted
            && (kernel.wanted.is_empty() || !kernel.wanted.contains(Interest(found.0 & 7)))
        {
            self.watch_later(fd, kernel.wanted);
        }
        Some(entry)
    }

    /// The only way to be rid of a file that was closed while a duplicate stays open.
    #[cold]
    fn replace_epoll_set(&self) {
        if let Poller::Epoll(epoll) = &self.poller
            && epoll.renew().is_ok()
        {
            self.forget_registrations();
        }
    }
}

/// Inlined, the comparison is also made where there is no error to compare, which valgrind reports.
#[cold]
#[inline(never)]
fn unless_interrupted(error: Errno) -> Result<()> {
    if error == Errno::INTR { Ok(()) } else { Err(error) }
}

/// Puts a backend's working copy back after a wait, unless another thread made a larger one meanwhile.
fn keep_larger<T>(slot: &Cell<crate::mem::Vec<T>>, used: crate::mem::Vec<T>) {
    slot.set(core::cmp::max_by_key(slot.take(), used, |vec| vec.capacity()));
}
