//! The epoll backend. Each registration's cookie holds the descriptor and a generation.

use core::cell::Cell;
use core::mem::MaybeUninit;

use libc::{EPOLL_CTL_ADD, EPOLL_CTL_DEL, EPOLL_CTL_MOD};

use super::{Interest, Notes, Options, Ready, Registration, Unlock};
use crate::engine::time::Span;
use crate::mem::Vec;
use crate::sys::poll::{epoll_create, epoll_ctl, epoll_wait, timerfd_create, timerfd_set};
use crate::sys::{Errno, Fd, OwnedFd, Result};

/// Reports taken in one wait. The kernel hands out the rest, in turn, at the next.
const BATCH: usize = 1024;

pub struct Epoll {
    set: Cell<Fd>,
    /// An empty set, to take over if a lazy removal leaves this one with a file that cannot be taken out. By
    /// then the program may have no descriptor left, or a sandbox that forbids making one.
    spare: Cell<Fd>,
    options: Options,
    /// Ends waits that are not a whole number of milliseconds, if they are to be precise and the host has such timers.
    timer: Cell<Fd>,
    /// Room for the reports. On the stack it would lie under every callback, and fill a small one.
    reports: Cell<Vec<MaybeUninit<libc::epoll_event>>>,
}

/// Stores `new` and closes what was there.
fn replace(slot: &Cell<Fd>, new: Fd) {
    let old = slot.replace(new);
    if old != Fd::NONE {
        drop(OwnedFd::adopt(old));
    }
}

impl Epoll {
    pub fn new(options: Options) -> Self {
        let [set, spare, timer] = [const { Cell::new(Fd::NONE) }; 3];
        Self { set, spare, options, timer, reports: Cell::default() }
    }

    pub fn open(&self) -> Result<()> {
        if self.options.intersects(Options::PRECISE) {
            match timerfd_create() {
                Err(error) if error.is_unsupported() => {}
                timer => replace(&self.timer, timer?.release()),
            }
        }
        self.reports.set(self.take_reports()?);
        self.renew()?;
        if self.options.intersects(Options::LAZY_REMOVAL) {
            // Without it, removals are made at once.
            replace(&self.spare, Errno::preserved(epoll_create).map_or(Fd::NONE, OwnedFd::release));
        }
        Ok(())
    }

    #[inline]
    pub fn has_spare(&self) -> bool {
        self.spare.get() != Fd::NONE
    }

    /// Allocates only at first, and after a wait that never returned.
    #[inline]
    fn take_reports(&self) -> Result<Vec<MaybeUninit<libc::epoll_event>>> {
        let mut reports = self.reports.take();
        if reports.is_empty() {
            reports.resize(BATCH, MaybeUninit::uninit())?;
        }
        Ok(reports)
    }

    /// Swaps the set for an empty one. On failure the old one stays.
    ///
    /// Unless the spare takes over, it keeps its number, because the lowest free one was just closed by a program that may `dup2` onto it.
    pub fn renew(&self) -> Result<()> {
        let is_spare = self.has_spare();
        let set = if is_spare { OwnedFd::adopt(self.spare.replace(Fd::NONE)) } else { epoll_create()? };
        if self.timer.get() != Fd::NONE {
            // This cookie names no descriptor of the table, so its reports are dropped.
            epoll_ctl(set.fd(), EPOLL_CTL_ADD, self.timer.get(), libc::EPOLLIN as u32, u64::MAX)?;
        }
        if is_spare || self.fd() == Fd::NONE || self.fd().take_over(set.fd()).is_err() {
            replace(&self.set, set.release());
        }
        Ok(())
    }

    pub fn close(&self) {
        replace(&self.set, Fd::NONE);
        replace(&self.spare, Fd::NONE);
        replace(&self.timer, Fd::NONE);
        self.reports.take();
    }

    pub fn fd(&self) -> Fd {
        self.set.get()
    }

    /// The kernel keys a registration by number and open file together, and drops it only when the file's
    /// last descriptor closes. So it can know more, or less, than `kernel` says.
    pub fn register(&self, fd: Fd, kernel: &mut Registration, interest: Interest) -> Result<()> {
        let bit = |flag, bit: i32| if interest.intersects(flag) { bit as u32 } else { 0 };
        let events = bit(Interest::READ, libc::EPOLLIN)
            | bit(Interest::WRITE, libc::EPOLLOUT)
            | bit(Interest::CLOSED, libc::EPOLLRDHUP)
            | bit(Interest::EDGE, libc::EPOLLET);
        let control = |operation, generation: u32| {
            epoll_ctl(self.fd(), operation, fd, events, u64::from(generation) << 32 | u64::from(fd.0 as u32))
        };

        // Only distrust leads here with no change. Adding settles it in one call either way.
        if interest == kernel.interest && !interest.is_empty() {
            match control(EPOLL_CTL_ADD, kernel.tag.wrapping_add(1)) {
                Ok(()) => {
                    kernel.tag = kernel.tag.wrapping_add(1);
                    kernel.notes |= Notes::ORPHANED;
                    return Ok(());
                }
                Err(Errno::EXIST) => return Ok(()),
                Err(_) => {}
            }
        }
        if !kernel.interest.is_empty() {
            match control(if interest.is_empty() { EPOLL_CTL_DEL } else { EPOLL_CTL_MOD }, kernel.tag) {
                Ok(()) if !interest.is_empty() => return Ok(()),
                Ok(()) => {}
                Err(error)
                    if !interest.is_empty() && !matches!(error, Errno::NOENT | Errno::BADF | Errno::PERM) =>
                {
                    return Err(error);
                }
                Err(_) => kernel.notes |= Notes::ORPHANED,
            }
            kernel.interest = Interest::NONE;
            kernel.tag = kernel.tag.wrapping_add(1);
        }
        if interest.is_empty() {
            return Ok(());
        }
        match control(EPOLL_CTL_ADD, kernel.tag) {
            Err(Errno::EXIST) => control(EPOLL_CTL_MOD, kernel.tag),
            outcome => outcome,
        }
    }

    #[inline(always)]
    pub fn wait(
        &self,
        timeout: Option<Span>,
        unlock: &mut impl Unlock,
        mut ready: impl FnMut(Fd, u32, Ready),
    ) -> Result<()> {
        let mut millis = timeout.map_or(-1, Span::to_wait_millis);
        if self.timer.get() != Fd::NONE
            && millis != 0
            && timerfd_set(self.timer.get(), timeout.unwrap_or_default().to_timespec()).is_ok()
        {
            millis = -1;
        }
        let mut reports = self.take_reports()?;
        let (set, room) = (self.fd(), &mut reports[..]);
        let reported = unlock.during(move || epoll_wait(set, room, millis));
        for event in reported.unwrap_or_default() {
            let (events, cookie) = (event.events, event.u64);
            let bit = |bit: i32, flag: Ready| flag.when(events & bit as u32 != 0);
            let found = bit(libc::EPOLLIN, Ready::READ)
                | bit(libc::EPOLLOUT, Ready::WRITE)
                | bit(libc::EPOLLRDHUP, Ready::CLOSED)
                | bit(libc::EPOLLHUP, Ready::HANGUP)
                | bit(libc::EPOLLERR, Ready::ERROR);
            ready(Fd(cookie as i32), (cookie >> 32) as u32, found);
        }
        let outcome = reported.map(drop);
        self.reports.set(reports);
        outcome
    }
}

impl Drop for Epoll {
    fn drop(&mut self) {
        self.close();
    }
}
