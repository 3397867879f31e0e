//! The events on each descriptor, and what the kernel's reports mean for them.

use super::config::Flags;
use super::{EventRef, Loop, State, What, debug};
use crate::engine::io::{Backend, Interest, Ready};
use crate::mem::list::List;
use crate::sys::{Errno, Fd, Result};

/// The conditions that are counted, with the engine's name for each.
const CONDITIONS: [(What, Interest); 3] =
    [(What::READ, Interest::READ), (What::WRITE, Interest::WRITE), (What::CLOSED, Interest::CLOSED)];

/// The events on one descriptor, newest first, and how many wait for each of [`CONDITIONS`].
#[derive(Clone, Copy, Default)]
pub(super) struct Watchers<'t> {
    events: List<EventRef<'t>>,
    counts: [u16; CONDITIONS.len()],
}

impl Watchers<'_> {
    #[inline(always)]
    fn counted(mut self, what: What, step: i16) -> Option<Self> {
        for (count, (condition, _)) in self.counts.iter_mut().zip(CONDITIONS) {
            *count = count.checked_add_signed(step * i16::from(what.intersects(condition)))?;
        }
        Some(self)
    }

    /// What to ask of the kernel after a change by an event that waits for `what`. A descriptor has one
    /// trigger mode, which is that of the last event to change its conditions.
    #[inline(always)]
    fn interest(self, before: Interest, what: What) -> Interest {
        let each = self.counts.iter().zip(CONDITIONS).map(|(&count, (_, interest))| interest.when(count > 0));
        let conditions = each.fold(Interest::NONE, Interest::union);
        if conditions == before - Interest::EDGE {
            return before;
        }
        conditions | Interest::EDGE.when(what.intersects(What::EDGE) && !conditions.is_empty())
    }
}

impl<'t> Loop<'t> {
    /// Allocates what [`Loop::insert`] will need.
    #[inline(always)]
    pub(super) fn prepare_insertion(&self, event: EventRef<'t>) -> Result<()> {
        match event.fd.get() {
            _ if self.is_closed() => Err(Errno::CANCELED),
            _ if !event.what.get().intersects(What::IO) => self.prepare_signals(),
            Fd(..0) => Ok(()),
            fd => self.io.make_room(fd),
        }
    }

    /// Links `event` to its descriptor or signal. A failure changes nothing.
    #[inline(never)]
    pub(super) fn insert(&self, event: EventRef<'t>) -> Result<()> {
        let (fd, what) = (event.fd.get(), event.what.get());
        if event.is_parked() && event.watched_fd() != fd {
            self.withdraw(event);
        }
        if !what.intersects(What::IO) {
            self.insert_signal(event)?;
        } else if fd.0 < 0 {
            self.idle.update(|idle| idle.with_front(event));
        } else {
            self.insert_descriptor(event, fd, what)?;
        }
        event.set_watched(what);
        event.set_watched_fd(fd);
        event.set_parked(false);
        self.occupy(event.task(), State::INSERTED);
        Ok(())
    }

    #[inline(always)]
    fn insert_descriptor(&self, event: EventRef<'t>, fd: Fd, what: What) -> Result<()> {
        let mut watchers = self.io.watchers(fd).counted(what, 1).ok_or(Errno(libc::ENOSPC))?;
        if debug::is_on()
            && watchers.events.first().is_some_and(|other| other.watched() & What::EDGE != what & What::EDGE)
        {
            return Err(Errno::INVAL);
        }
        // Only the event that left a registration behind knows that the file is still the same.
        if self.io.has_stale_interest(fd) && !event.is_parked() {
            self.io.distrust(fd);
        }
        self.tell_kernel(fd, watchers.interest(self.io.wanted(fd), what))?;
        self.end_rounds();
        watchers.events.push_front(event);
        self.io.set_watchers(fd, watchers);
        Ok(())
    }

    #[inline(always)]
    fn tell_kernel(&self, fd: Fd, interest: Interest) -> Result<()> {
        let batched = self.flags.intersects(Flags::CHANGELIST);
        if batched {
            self.io.watch_later(fd, interest);
        } else {
            self.io.watch(fd, interest)?;
        }
        // Only epoll notices a change during a wait.
        if batched || self.io.backend() != Backend::Epoll {
            self.wake();
        }
        Ok(())
    }

    /// Unlinks `event` from its descriptor, but leaves the kernel watching, for an [`Loop::insert`] soon after.
    #[inline]
    pub(super) fn park(&self, event: EventRef<'t>) {
        let (fd, what) = (event.watched_fd(), event.watched());
        self.vacate(event.task(), State::INSERTED);
        if !what.intersects(What::IO) {
            self.remove_signal(event);
        } else if fd.0 < 0 {
            self.idle.update(|idle| idle.without(event));
        } else {
            let mut watchers = self.io.watchers(fd).counted(what, -1).unwrap_or_default();
            watchers.events.remove(event);
            self.io.set_watchers(fd, watchers);
            self.io.relax(fd, watchers.interest(self.io.wanted(fd), what));
            event.set_parked(true);
        }
    }

    /// Unlinks an inserted or parked `event`, and tells the kernel unless that can wait.
    #[inline(never)]
    pub(super) fn withdraw(&self, event: EventRef<'t>) {
        if event.is(State::INSERTED) {
            self.park(event);
        }
        let fd = event.watched_fd();
        if event.set_parked(false) && self.io.covers(fd) && !self.io.put_off_removal(fd) {
            self.drop_stale_interest(fd);
        }
    }

    pub(super) fn drop_stale_interest(&self, fd: Fd) {
        // This fails if the descriptor was closed first, which is allowed.
        let _ = Errno::preserved(|| self.tell_kernel(fd, self.io.wanted(fd)));
    }

    /// Makes idle events of those on `fd`, a number that the program closed and the loop has been given.
    /// Deleting them then leaves the loop's own registration alone.
    pub(super) fn evict(&self, fd: Fd) {
        while let Some(event) = self.io.watchers(fd).events.first() {
            let events = self.io.watchers(fd).events.without(event);
            self.io.set_watchers(fd, Watchers { events, ..Watchers::default() });
            event.set_watched_fd(Fd::NONE);
            self.idle.update(|idle| idle.with_front(event));
        }
    }

    /// Activates the events that wait for what the kernel reported.
    #[inline(always)]
    pub(super) fn descriptor_ready(&self, watchers: Watchers<'t>, ready: Ready) {
        let mut what = What::READ.when(ready.intersects(Ready::READ))
            | What::WRITE.when(ready.intersects(Ready::WRITE))
            | What::CLOSED.when(ready.intersects(Ready::CLOSED));
        let epoll = self.io.backend() == Backend::Epoll;
        let broken = ready.intersects(Ready::HANGUP | Ready::ERROR | Ready::INVALID);
        if broken {
            what = match epoll {
                false => what | What::READ | What::WRITE,
                true if ready.intersects(Ready::CLOSED) && !ready.intersects(Ready::ERROR) => what,
                true => What::READ | What::WRITE,
            };
        }
        for event in watchers.events.iter() {
            let wanted = event.watched();
            // The kernel repeats these reports whatever is asked for, so every event has to hear of them.
            let found = if broken && !wanted.intersects(what) { wanted & What::IO } else { wanted & what };
            if !found.is_empty() {
                self.activate(event, found | wanted & What::EDGE.when(epoll));
            }
        }
    }

    /// Activates the events on `fd` that wait for any of `what`. A timeout in `what` overrules the rest.
    pub fn activate_descriptor(&self, fd: Fd, what: What) {
        if what.intersects(What::TIMEOUT) {
            let timed = self.timers.iter().filter(|event| event.fd.get() == fd);
            timed.for_each(|event| self.activate_once(event, What::TIMEOUT));
        } else {
            for event in self.io.watchers(fd).events.iter() {
                let found = event.watched() & what & What::IO;
                if !found.is_empty() {
                    self.activate(event, found);
                }
            }
        }
        self.wake();
    }

    /// Every inserted event: by descriptor, then by signal.
    pub(super) fn inserted(&self) -> impl Iterator<Item = EventRef<'t>> {
        let by_descriptor = self.io.iter().flat_map(|(_, watchers)| watchers.events.iter());
        by_descriptor.chain(self.signal_events()).chain(self.idle.get().iter())
    }

    /// Empties every descriptor's and signal's list into `each`, without a word to the kernel.
    pub(super) fn take_inserted(&self, mut each: impl FnMut(EventRef<'t>)) {
        for (fd, watchers) in self.io.iter().filter(|(_, watchers)| !watchers.events.is_empty()) {
            self.io.set_watchers(fd, Watchers::default());
            self.io.relax(fd, Interest::NONE);
            watchers.events.iter().for_each(&mut each);
        }
        self.idle.take().iter().for_each(&mut each);
        while let Some(event) = self.signal_events().next() {
            self.remove_signal(event);
            each(event);
        }
    }
}
