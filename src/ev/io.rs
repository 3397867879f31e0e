//! `ev_io`, and the descriptors that the loop opens for itself.

use core::cell::Cell;

use super::failure::{require, system_error};
use super::layout::{ev_io, report_system_error};
use super::sets::Chain;
use super::{Dispatcher, Events, Io, Loop};
use crate::engine::io::{Interest, Ready};
use crate::engine::time::Span;
use crate::sys::{Errno, Fd, OwnedFd, Result, clock};

/// A descriptor that the loop opens when it first needs it.
#[derive(Default)]
pub struct OwnFd(Cell<Option<Fd>>);

impl OwnFd {
    pub fn get(&self) -> Option<Fd> {
        self.0.get()
    }

    pub fn close(&self) {
        drop(self.0.take().map(OwnedFd::adopt));
    }
}

impl Drop for OwnFd {
    fn drop(&mut self) {
        self.close();
    }
}

/// libev and the engine use the same two bits.
#[inline]
fn interest_of(watchers: Chain<'_, ev_io>) -> Interest {
    Interest((watchers.iter().fold(0, |all, watcher| all | watcher.events.get()) & Events::IO.0) as u8)
}

impl<'t> Loop<'t> {
    pub fn start_io(&self, watcher: Io<'t>) {
        if !watcher.is_active() && self.try_start_io(watcher).is_err() {
            self.feed_error(watcher.base(), Events::IO);
        }
    }

    #[inline]
    pub(super) fn try_start_io(&self, watcher: Io<'t>) -> Result<()> {
        let (fd, events) = (Fd(watcher.fd.get()), Events(watcher.events.get()));
        require(fd.0 >= 0, "an ev_io was started with a negative descriptor");
        require(
            (Events::IO | Events::FD_WAS_SET).contains(events),
            "an ev_io was started with unknown events",
        );
        self.try_start(watcher.base(), || {
            self.descriptors.make_room(fd)?;
            if events.intersects(Events::FD_WAS_SET) {
                watcher.events.set((events & Events::IO).0);
                self.descriptors.distrust(fd);
                self.forget_always_ready(fd);
            }
            let mut watchers = self.descriptors.watchers(fd);
            watchers.add(watcher);
            self.descriptors.set_watchers(fd, watchers);
            self.descriptors.watch_later(fd, interest_of(watchers));
            Ok(())
        })
    }

    pub fn stop_io(&self, watcher: Io<'t>) {
        self.stop(watcher.base(), || {
            let fd = Fd(watcher.fd.get());
            let mut watchers = self.descriptors.watchers(fd);
            require(
                watchers.remove(watcher),
                "an ev_io was changed while active, or stopped in another loop",
            );
            self.descriptors.set_watchers(fd, watchers);
            match interest_of(watchers) {
                // The program closed its descriptor first, and the loop has been given the number.
                _ if self.is_own(fd) => {}
                Interest::NONE => {
                    self.descriptors.abandon(fd);
                    self.forget_always_ready(fd);
                }
                wanted => self.descriptors.watch_later(fd, wanted),
            }
            true
        });
    }

    #[inline]
    fn forget_always_ready(&self, fd: Fd) {
        if let Some(index) = self.always_ready.iter().position(|other| other == fd) {
            self.always_ready.swap_remove(index);
        }
    }

    #[inline]
    fn feed_chain(&self, watchers: Chain<'t, ev_io>, ready: Events) {
        for watcher in watchers.iter() {
            let events = ready & Events(watcher.events.get());
            if !events.is_empty() {
                self.pending.feed(watcher.base(), events);
            }
        }
    }

    pub fn feed_fd(&self, fd: Fd, ready: Events) {
        self.feed_chain(self.descriptors.watchers(fd), ready);
    }

    /// Stops the watchers of a descriptor that cannot be watched, and tells them.
    #[cold]
    fn give_up(&self, fd: Fd) {
        if self.is_own(fd) {
            system_error(c"cannot watch a descriptor of the loop's own", Errno::last());
            return self.descriptors.watch_later(fd, self.descriptors.wanted(fd));
        }
        while let Some(watcher) = self.descriptors.watchers(fd).first() {
            self.stop_io(watcher);
            self.feed_error(watcher.base(), Events::IO);
        }
    }

    /// Tells the kernel what has changed since the last poll.
    pub(super) fn flush_changes(&self) {
        self.descriptors.flush(|fd, error| {
            let known = || self.always_ready.iter().any(|other| other == fd);
            if !(error == Errno::PERM && (known() || self.always_ready.push(fd).is_ok())) {
                self.give_up(fd);
            }
        });
    }

    #[inline(always)]
    pub(super) fn descriptor_ready(&self, fd: Fd, watchers: Chain<'t, ev_io>, found: Ready) {
        if found.intersects(Ready::INVALID) {
            self.give_up(fd);
        } else if watchers.first().is_none() {
            self.read_own(fd);
        } else {
            let broken = Events::IO.when(found.intersects(Ready::HANGUP | Ready::ERROR));
            self.feed_chain(watchers, (Events(found.0.into()) & Events::IO) | broken);
        }
    }

    #[cold]
    fn recover(&self, error: Errno) {
        const MESSAGE: &core::ffi::CStr = c"cannot wait for descriptors";
        let watched = self.descriptors.iter().filter(|(_, watchers)| watchers.first().is_some());
        // select fails as a whole if one descriptor is closed.
        if error == Errno::BADF
            && watched.filter(|(fd, _)| !fd.is_open()).map(|(fd, _)| self.give_up(fd)).count() > 0
        {
            return;
        }
        error.set();
        if error != Errno::NOMEM {
            system_error(MESSAGE, error);
        } else if !report_system_error(MESSAGE) {
            clock::sleep(Span::from_millis(10).to_timespec());
        }
    }

    pub(super) fn own_fds(&self) -> [&OwnFd; 3] {
        [&self.clock_notice, &self.files.inotify, &self.signals.signalfd]
    }

    fn is_own(&self, fd: Fd) -> bool {
        self.descriptors.waker().ends().contains(&fd)
            || self.own_fds().iter().any(|own| own.get() == Some(fd))
    }

    /// Opens and watches the descriptor, unless it is open.
    pub(super) fn open_own(&self, own: &OwnFd, open: fn() -> Result<OwnedFd>) -> Result<Fd> {
        if let Some(fd) = own.get() {
            return Ok(fd);
        }
        let opened = open()?;
        self.descriptors.make_room(opened.fd())?;
        // The program's allocator may have started a watcher that needs it too.
        if let Some(fd) = own.get() {
            return Ok(fd);
        }
        let fd = opened.release();
        own.0.set(Some(fd));
        self.descriptors.distrust(fd);
        self.descriptors.watch_later(fd, Interest::READ);
        Ok(fd)
    }

    /// Returns whether it was open.
    pub(super) fn close_own(&self, own: &OwnFd) -> bool {
        let was_open = own.get().inspect(|&fd| self.descriptors.relax(fd, Interest::NONE)).is_some();
        own.close();
        was_open
    }

    #[cold]
    fn read_own(&self, fd: Fd) {
        if Some(fd) == self.clock_notice.get() {
            // Waking was all it had to do: the clocks are read next.
            let _ = fd.read(&mut [0; 8]);
        } else if Some(fd) == self.files.inotify.get() {
            self.read_inotify(fd);
        } else if Some(fd) == self.signals.signalfd.get() {
            self.read_signalfd(fd);
        }
    }

    /// Returns the number of watchers.
    pub(super) fn check_io_invariants(&self, most: usize) -> usize {
        let check = |(fd, watchers): (Fd, Chain<'t, ev_io>)| {
            let count = watchers.check_invariants(most);
            require(watchers.iter().all(|watcher| watcher.fd.get() == fd.0), "an active ev_io was changed");
            count
        };
        self.descriptors.iter().map(check).sum()
    }
}

impl Dispatcher {
    /// Waits, and feeds the watchers of the ready descriptors.
    #[inline(never)]
    pub(super) fn poll(&mut self, timeout: Option<Span>) {
        let outcome = self.wait_for_descriptors(timeout);
        let this = self.get();
        this.always_ready.iter().for_each(|fd| this.feed_fd(fd, Events::IO));
        if let Err(error) = outcome {
            this.recover(error);
        }
    }
}
