//! Streams over a descriptor.
//!
//! A program sees what it would if each read and each write followed a poll. But a socket is presumed to
//! have room until a write falls short, and a full read may be followed by another round.

mod connect;
mod read;
mod write;

use core::cell::Cell;

pub use connect::Lookup;
pub(super) use connect::Resolution;

use super::transport::Transport;
use super::{Bev, Options, Side, Ways, What};
use crate::buffer::End;
use crate::event::{self, Base};
use crate::mem::Shared;
use crate::sys::transfer::{Calls, Medium};
use crate::sys::{Errno, Fd, OwnedFd, Result};

#[derive(Default)]
pub(super) struct Socket {
    /// Asked for when it first matters.
    medium: Cell<Option<Medium>>,
    /// `recv` has worked.
    is_socket: Cell<bool>,
    /// The last write went out whole.
    had_room: Cell<bool>,
    /// The last write left some of the output.
    has_backlog: Cell<bool>,
    /// How many looks in a row have found that the peer took nothing.
    idle_looks: Cell<u8>,
    connecting: Cell<bool>,
    /// An error that a round took from the socket, for the next poll to report. Or zero.
    read_error: Cell<u8>,
}

/// `fd` may be [`Fd::NONE`] until the stream connects, and `base` absent until it is enabled.
pub fn new(base: Option<&Shared<Base>>, fd: Fd, options: Options) -> Result<Bev> {
    let bev = Bev::create(base, options, Socket::default().into(), None)?;
    bev.watch_descriptor(fd);
    bev.input().freeze(End::Back);
    bev.output().freeze(End::Front);
    bev.output().set_drains_to_fd(true);
    Ok(bev)
}

impl Bev {
    /// Deletes both watches, and points them at `fd`, at the default priority.
    pub(super) fn watch_descriptor(&self, fd: Fd) {
        for side in Side::BOTH {
            self.watch(side).retarget(fd, side.readiness() | event::What::PERSIST | event::What::FINALIZE);
        }
    }

    /// Closes the descriptor of the watches, if there is one and it is the stream's to close.
    pub(super) fn close_owned_descriptor(&self) {
        let fd = self.watch(Side::Read).fd();
        if self.options().intersects(Options::CLOSE_ON_FREE) && fd.0 >= 0 {
            drop(OwnedFd::adopt(fd));
        }
    }
}

impl Socket {
    fn medium(&self, bev: &Bev) -> Medium {
        let medium = self.medium.get().unwrap_or_else(|| bev.watch(Side::Write).fd().medium());
        self.medium.set(Some(medium));
        medium
    }

    #[inline]
    pub(super) fn calls(&self) -> Calls {
        if self.medium.get() == Some(Medium::File) { Calls::File } else { Calls::SocketAtOnce }
    }
}

fn fail(bev: &Bev, side: Side, errno: Errno) {
    errno.set();
    bev.give_up(side, What::ERROR);
}

impl Transport for Socket {
    fn start(&self, bev: &Bev, side: Side) -> Result<()> {
        match side {
            Side::Read => bev.arm(side),
            Side::Write => self.start_writing(bev),
        }
    }

    fn stop(&self, bev: &Bev, side: Side) {
        if side == Side::Read || !self.connecting.get() {
            bev.unwatch(side);
        }
    }

    fn output_grew(&self, bev: &Bev) {
        if bev.is_flowing(Side::Write) && !bev.watch(Side::Write).is_pending() {
            bev.report_shortage(Side::Write, self.start_writing(bev));
        }
        self.write_between_rounds(bev);
    }

    fn on_ready(&self, bev: &Bev, side: Side, what: event::What) {
        if what == event::What::TIMEOUT {
            return if side == Side::Write { self.on_write_timer(bev) } else { bev.time_out(side) };
        }
        let was_connecting = self.connecting.get();
        if was_connecting && !self.finish_connecting(bev) {
            return;
        }
        if !bev.is_flowing(side) {
            // Another thread, or the callback just made, got in between.
            bev.watch(side).delete();
        } else if side == Side::Read {
            self.read(bev, what == event::What::ROUND);
        } else if !was_connecting || !bev.output().is_empty() {
            self.write(bev);
        }
    }

    fn timeout_changed(&self, bev: &Bev, side: Side) -> Result<()> {
        let watch = bev.watch(side);
        if watch.is_added() && bev.timeout(side).is_some() {
            return if side == Side::Write { self.await_room(bev) } else { bev.arm(side) };
        }
        watch.remove_timer();
        Ok(())
    }

    fn set_fd(&self, bev: &Bev, fd: Fd) -> Result<()> {
        bev.cancel_lookup();
        bev.watch_descriptor(fd);
        self.medium.take();
        self.read_error.take();
        [&self.is_socket, &self.had_room, &self.has_backlog].into_iter().for_each(|flag| flag.set(false));
        self.connecting.set(self.connecting.get() && fd.0 >= 0);
        bev.input().unfreeze(End::Back);
        bev.output().unfreeze(End::Front);
        if fd.0 >= 0 { bev.enable(bev.enabled() & Ways::BOTH) } else { Ok(()) }
    }

    fn finalize(&self, bev: &Bev) {
        bev.close_owned_descriptor();
    }
}
