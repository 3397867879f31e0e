//! The calls whose meaning depends on the kind of stream.

use core::ffi::c_int;

use super::kind::Kind;
use super::{Bev, Flush, Side, UNSUPPORTED, Ways};
use crate::buffer;
use crate::event::Base;
use crate::mem::Shared;
use crate::sys::address::SocketAddress;
use crate::sys::{Errno, Fd, OwnedFd, Result};

impl Bev {
    #[inline]
    pub fn write(&self, bytes: &[u8]) -> buffer::Result<()> {
        self.output().add(bytes)
    }

    /// Writes up to `most` bytes of a socket's output now, as far as it has room. No callback follows.
    pub fn write_at_once(&self, most: usize) {
        let _guard = self.guard();
        if let Some(socket) = self.kind.socket().filter(|_| !self.is_closed()) {
            let _ = Errno::preserved(|| self.output().flush_to(self.fd(), most, socket.calls()));
        }
    }

    /// Returns whether any data was produced.
    pub fn flush(&self, ways: Ways, mode: Flush) -> Result<bool> {
        self.while_open(|| self.transport().flush(self, ways, mode))
    }

    pub fn fd(&self) -> Fd {
        let _guard = self.guard();
        self.transport().fd(self)
    }

    /// The old descriptor stays open.
    pub fn set_fd(&self, fd: Fd) -> Result<()> {
        self.while_open(|| self.transport().set_fd(self, fd))
    }

    /// Closes the old descriptor once the stream has let go of it.
    pub fn set_fd_and_close(&self, fd: Fd) -> Result<()> {
        self.while_open(|| {
            let old = self.fd();
            let outcome = self.set_fd(fd);
            if old.0 >= 0 && old != self.fd() {
                drop(OwnedFd::adopt(old));
            }
            outcome
        })
    }

    /// The peer of a connected socket, or else the address that the last lookup found.
    pub fn peer_address(&self) -> Option<SocketAddress> {
        let _guard = self.guard();
        self.fd().peer_address().ok().or_else(|| self.extra()?.looked_up.get().map(SocketAddress::from))
    }

    pub fn priority(&self) -> c_int {
        self.watch(Side::Read).priority().into()
    }

    pub fn set_priority(&self, priority: c_int) -> Result<()> {
        self.rearrange(|| self.fields.watches.iter().try_for_each(|watch| watch.set_priority(priority)))
    }

    pub fn set_base(&self, base: &Shared<Base>) -> Result<()> {
        self.rearrange(|| {
            if self.fields.watches.iter().any(|watch| watch.is_added()) {
                return Err(Errno(libc::EBUSY));
            }
            self.fields.watches.iter().for_each(|watch| watch.set_base(base));
            self.count_in_loop(-1);
            self.fields.base.set(Some(base.clone()));
            self.count_in_loop(1);
            Ok(())
        })
    }

    /// Runs a `change` of a socket's watches. A write that awaits its turn steps out meanwhile.
    fn rearrange(&self, change: impl FnOnce() -> Result<()>) -> Result<()> {
        self.while_open(|| {
            let (Kind::Socket(_), watch) = (&self.kind, self.watch(Side::Write)) else {
                return Err(UNSUPPORTED);
            };
            if watch.is_added() || !watch.is_pending() {
                return change();
            }
            watch.delete();
            change().and(self.transport().start(self, Side::Write))
        })
    }

    pub(super) fn while_open<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let _guard = self.guard();
        if self.is_closed() { Err(Errno::BADF) } else { work() }
    }
}
