//! Takes signals in turn, with no handlers.

use std::{mem, ptr, thread};

use libc::{c_int, sigset_t};

use crate::clock::{self, SECOND};

/// Signals that we wait for. They stay blocked, so that a second Ctrl-C cannot cut a report short.
pub struct Signals {
    taken: sigset_t,
    pub inherited: sigset_t,
}

pub struct Signal {
    pub number: c_int,
    /// As from a terminal.
    pub is_from_kernel: bool,
}

impl Signals {
    pub fn take(numbers: impl IntoIterator<Item = c_int>) -> Self {
        // SAFETY: a set of zeroes is empty, and both sets are writable.
        unsafe {
            let mut signals = Self { taken: mem::zeroed(), inherited: mem::zeroed() };
            for number in numbers {
                libc::sigaddset(&mut signals.taken, number);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &signals.taken, &mut signals.inherited);
            signals
        }
    }

    /// Those with which a user ends a command.
    pub fn stops() -> Self {
        Self::take([libc::SIGINT, libc::SIGTERM])
    }

    /// The next signal, or `None` after `wait` nanoseconds.
    pub fn next(&self, wait: u64) -> Option<Signal> {
        let deadline = clock::now().saturating_add(wait);
        loop {
            let left = deadline.saturating_sub(clock::now());
            // SAFETY: both structs hold only numbers, and `info` is writable.
            let (number, info) = unsafe {
                let (mut timeout, mut info): (libc::timespec, libc::siginfo_t) = mem::zeroed();
                (timeout.tv_sec, timeout.tv_nsec) = ((left / SECOND) as _, (left % SECOND) as _);
                (libc::sigtimedwait(&self.taken, &mut info, &timeout), info)
            };
            if number > 0 {
                return Some(Signal { number, is_from_kernel: info.si_code == libc::SI_KERNEL });
            }
            if clock::now() >= deadline {
                return None;
            }
        }
    }
}

/// Starts a thread that takes no signal, so that all are left for the first.
pub fn spawn_deaf(work: impl FnOnce() + Send + 'static) {
    let before = Signals::take(1..32).inherited;
    thread::spawn(work);
    // SAFETY: the set is readable.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut()) };
}
