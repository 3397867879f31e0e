//! Ends a loop's wait from another thread or a signal handler.

use core::sync::atomic::{AtomicI32, Ordering::Relaxed};

use crate::sys::{Errno, Fd, OwnedFd, Result, fd, process};

/// An eventfd that the poller watches.
pub struct Waker(AtomicI32);

impl Waker {
    pub const fn closed() -> Self {
        Self(AtomicI32::new(Fd::NONE.0))
    }

    #[inline]
    pub fn fd(&self) -> Fd {
        Fd(self.0.load(Relaxed))
    }

    /// Safe from any thread and in a signal handler. Leaves `errno` alone.
    pub fn wake(&self) {
        let _ = Errno::preserved(|| fd::eventfd_increment(self.fd()));
    }

    /// The loop's lock is held, so its thread must not end here.
    pub(super) fn drain(&self) {
        let _ = process::without_cancellation(|| self.fd().read(&mut [0; 8]));
    }

    pub(super) fn open(&self) -> Result<()> {
        self.0.store(fd::eventfd()?.release().0, Relaxed);
        Ok(())
    }

    pub(super) fn close(&self) {
        let fd = Fd(self.0.swap(Fd::NONE.0, Relaxed));
        if fd != Fd::NONE {
            drop(OwnedFd::adopt(fd));
        }
    }
}

impl Drop for Waker {
    fn drop(&mut self) {
        self.close();
    }
}
