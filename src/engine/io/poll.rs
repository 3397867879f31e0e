//! The poll backend.

use core::cell::Cell;

use libc::pollfd;

use super::{Interest, Ready, Registration, Unlock};
use crate::engine::time::Span;
use crate::mem::{CellVec, NoMemory, Vec};
use crate::sys::{self, Fd, Result};

#[derive(Default)]
pub struct Poll {
    /// Dense: a registration's tag is its index here.
    watched: CellVec<pollfd>,
    /// The kernel works on a copy, since other threads may change `watched` during the wait.
    copy: Cell<Vec<pollfd>>,
    /// The copy is out of date, so a descriptor in it may have been closed with every right.
    changed: Cell<bool>,
}

impl Poll {
    pub fn make_room(&self, descriptors: usize) -> core::result::Result<(), NoMemory> {
        self.watched.reserve(descriptors.saturating_sub(self.watched.len()))?;
        let mut copy = self.copy.take();
        let outcome = copy.reserve(descriptors.saturating_sub(copy.len()));
        self.copy.set(copy);
        outcome
    }

    pub fn close(&self) {
        self.watched.reset();
        self.copy.take();
    }

    /// Returns the descriptor that moved into the place of `fd`, if one did.
    pub fn register(&self, fd: Fd, kernel: &mut Registration, interest: Interest) -> Option<Fd> {
        let bit = |flag, bit| if interest.intersects(flag) { bit } else { 0 };
        let events = bit(Interest::READ, libc::POLLIN)
            | bit(Interest::WRITE, libc::POLLOUT)
            | bit(Interest::CLOSED, libc::POLLRDHUP);
        let entry = pollfd { fd: fd.0, events, revents: 0 };
        self.changed.set(true);
        match (kernel.interest.is_empty(), interest.is_empty()) {
            (true, true) => {}
            (true, false) => {
                kernel.tag = self.watched.len() as u32;
                self.watched.push_reserved(entry);
            }
            (false, false) => self.watched.set(kernel.tag as usize, entry),
            (false, true) => {
                self.watched.swap_remove(kernel.tag as usize);
                return self.watched.get(kernel.tag as usize).map(|moved| Fd(moved.fd));
            }
        }
        None
    }

    pub fn wait(
        &self,
        timeout: Option<Span>,
        unlock: &mut impl Unlock,
        mut ready: impl FnMut(Fd, Ready),
    ) -> Result<()> {
        let mut copy = self.copy.take();
        copy.clear();
        self.watched.iter().try_for_each(|entry| copy.push(entry))?;
        self.changed.set(false);
        let outcome = unlock.during(|| sys::poll::poll(&mut copy, timeout.map_or(-1, Span::to_wait_millis)));
        let ignored = if self.changed.get() { libc::POLLNVAL } else { 0 };
        for entry in copy.iter().filter(|entry| entry.revents & !ignored != 0).take(outcome.unwrap_or(0)) {
            let bit = |bit, flag: Ready| flag.when(entry.revents & bit != 0);
            let found = bit(libc::POLLIN, Ready::READ)
                | bit(libc::POLLOUT, Ready::WRITE)
                | bit(libc::POLLRDHUP, Ready::CLOSED)
                | bit(libc::POLLHUP, Ready::HANGUP)
                | bit(libc::POLLERR, Ready::ERROR)
                | bit(libc::POLLNVAL, Ready::INVALID);
            ready(Fd(entry.fd), found);
        }
        super::keep_larger(&self.copy, copy);
        outcome.map(drop)
    }
}
