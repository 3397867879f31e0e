//! Ends a loop's wait from another thread or a signal handler.

use core::sync::atomic::AtomicI32;
use core::sync::atomic::Ordering::Relaxed;

use crate::sys::{Errno, Fd, OwnedFd, Result, fd, process};

/// An eventfd that the poller watches, or a pipe on a host that has none.
pub struct Waker {
    written: AtomicI32,
    /// The same descriptor, unless it is a pipe.
    watched: AtomicI32,
}

impl Waker {
    pub const fn closed() -> Self {
        Self { written: AtomicI32::new(Fd::NONE.0), watched: AtomicI32::new(Fd::NONE.0) }
    }

    /// Where a wake-up is written.
    #[inline]
    pub fn fd(&self) -> Fd {
        Fd(self.written.load(Relaxed))
    }

    #[inline]
    pub fn watched(&self) -> Fd {
        Fd(self.watched.load(Relaxed))
    }

    pub fn ends(&self) -> [Fd; 2] {
        [self.watched(), self.fd()]
    }

    pub(super) fn is_pipe(&self) -> bool {
        self.watched() != self.fd()
    }

    /// Safe from any thread and in a signal handler. Leaves `errno` alone.
    pub fn wake(&self) {
        let _ = Errno::preserved(|| fd::eventfd_increment(self.fd()));
    }

    /// The loop's lock is held, so its thread must not end here.
    pub(super) fn drain(&self) {
        let mut room = [0; 256];
        process::without_cancellation(|| while self.watched().read(&mut room) == Ok(room.len()) {});
    }

    pub(super) fn open(&self) -> Result<()> {
        let [watched, written] = match fd::eventfd() {
            Err(error) if error.is_unsupported() => fd::pipe()?.map(OwnedFd::release),
            counter => [counter?.release(); 2],
        };
        self.watched.store(watched.0, Relaxed);
        self.written.store(written.0, Relaxed);
        Ok(())
    }

    /// The written end goes first, since a pipe with no reader raises `SIGPIPE`.
    pub(super) fn close(&self) {
        let [written, watched] = [&self.written, &self.watched].map(|end| Fd(end.swap(Fd::NONE.0, Relaxed)));
        if written != Fd::NONE {
            drop(OwnedFd::adopt(written));
        }
        if watched != written {
            drop(OwnedFd::adopt(watched));
        }
    }
}

impl Drop for Waker {
    fn drop(&mut self) {
        self.close();
    }
}
