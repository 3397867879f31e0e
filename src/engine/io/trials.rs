//! Trying new write interest with one `poll` for all descriptors, in place of two `epoll_ctl` for each.
//!
//! A program that has something to send starts a write watcher, is told at once that there is room, writes,
//! and stops the watcher. Only interest that outlasts its trial, or fails it, is registered.

use core::cell::Cell;

use libc::{POLLOUT, pollfd};

use crate::mem::cell::lend;
use crate::mem::{NoMemory, Vec};
use crate::sys::{self, Fd};

/// The most descriptors that are tried in one iteration.
const ROOM: usize = 256;

/// With no room, which is the default, nothing is tried.
#[derive(Default)]
pub struct Trials {
    list: Cell<Vec<pollfd>>,
    any_passed: Cell<bool>,
}

impl Trials {
    pub fn enable(&self) -> Result<(), NoMemory> {
        Vec::with_capacity(ROOM).map(|room| self.list.set(room))
    }

    pub fn disable(&self) {
        self.list.take();
    }

    /// Returns whether `fd` will be tried.
    pub fn add(&self, fd: Fd) -> bool {
        let trial = pollfd { fd: fd.0, events: POLLOUT, revents: 0 };
        lend(&self.list, |trials| trials.len() < trials.capacity() && trials.push(trial).is_ok())
    }

    /// Keeps the descriptors that have room and nothing else to report, and passes the others to `failed`.
    pub fn run(&self, mut failed: impl FnMut(Fd)) {
        let mut trials = self.list.take();
        let is_refused =
            !trials.is_empty() && sys::poll::poll(&mut trials, 0).is_err_and(|error| error.is_unsupported());
        trials.iter().filter(|trial| trial.revents != POLLOUT).for_each(|trial| failed(Fd(trial.fd)));
        trials.retain(|trial| trial.revents == POLLOUT);
        if !is_refused {
            self.any_passed.set(!trials.is_empty());
            self.list.set(trials);
        }
    }

    #[inline]
    pub fn any_passed(&self) -> bool {
        self.any_passed.get()
    }

    #[inline(never)]
    pub fn take_passed(&self, mut each: impl FnMut(Fd)) {
        self.any_passed.set(false);
        lend(&self.list, |trials| trials.drain(..).for_each(|trial| each(Fd(trial.fd))));
    }
}
