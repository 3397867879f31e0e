//! Streams over a descriptor.
//!
//! A write is tried before the kernel is asked for room, and a disabled read watch is only parked. So an
//! exchange costs one read and one write, and leaves the poller's set alone.

mod connect;

use core::cell::Cell;

pub use connect::Lookup;
pub(super) use connect::Resolution;

use super::rate::DEFAULT_SINGLE;
use super::transport::{Kind, Transport};
use super::{Bev, Options, Side, Trigger, Ways, What};
use crate::buffer::End;
use crate::event::{self, Base};
use crate::mem::Shared;
use crate::sys::{Errno, Fd, OwnedFd, Result};

#[derive(Default)]
pub(super) struct Socket {
    /// The loop's iteration at the last write.
    wrote_in: Cell<u32>,
    /// Learnt at the first write.
    nonblocking: Cell<Option<bool>>,
    /// The last write went out whole.
    had_room: Cell<bool>,
    connecting: Cell<bool>,
    reading: Cell<Reading>,
}

/// Whether a read callback runs. What it writes is seen to when it returns.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Reading {
    #[default]
    No,
    Yes,
    Replied,
}

/// `fd` may be [`Fd::NONE`] until the stream connects, and `base` absent until it is enabled.
pub fn new(base: Option<&Shared<Base>>, fd: Fd, options: Options) -> Result<Bev> {
    let bev = Bev::create(base, options, Kind::Socket(Socket::default()), None)?;
    bev.watch_descriptor(fd);
    bev.input().freeze(End::Back);
    bev.output().freeze(End::Front);
    bev.output().set_drains_to_fd(true);
    Ok(bev)
}

impl Bev {
    /// Deletes both watches, and points them at `fd`.
    pub(super) fn watch_descriptor(&self, fd: Fd) {
        for side in Side::BOTH {
            self.watch(side).retarget(fd, side.readiness() | event::What::PERSIST | event::What::FINALIZE);
        }
    }

    /// Closes the descriptor of the watches, if there is one and it is the stream's to close.
    pub(super) fn close_owned_descriptor(&self) {
        let fd = self.watch(Side::Read).fd();
        if self.options().any(Options::CLOSE_ON_FREE) && fd.0 >= 0 {
            drop(OwnedFd::adopt(fd));
        }
    }

    /// Makes the write that waits in the loop's queue now, with its callback. For the end of a read callback.
    #[inline]
    pub fn write_if_due(&self) {
        let _guard = self.guard();
        if let Kind::Socket(socket) = &self.kind
            && (socket.reading.get() == Reading::Replied || Socket::is_write_pending(self))
            && socket.may_write_now(self)
        {
            socket.reading.take();
            self.watch(Side::Write).delete();
            socket.write(self);
        }
    }

    #[inline]
    pub(super) fn iteration(&self) -> u32 {
        self.watch(Side::Write).event().base().map_or(0, Base::iteration)
    }
}

impl Socket {
    fn read(&self, bev: &Bev) {
        // An end of file must not overtake the callbacks for the data before it.
        if bev.repay_read_callback(Trigger::NONE) {
            return;
        }
        let room = bev.input_room().unwrap_or(usize::MAX);
        if room == 0 {
            return bev.heed_high_watermark();
        }
        let Some(allowed) = bev.allowance(Side::Read) else { return };
        if let Some(size) = bev.chosen_single(Side::Read) {
            bev.input().expect_read_of(size);
        }
        match bev.input().fill_from(bev.watch(Side::Read).fd(), room.min(allowed)) {
            Ok(0) => bev.give_up(Side::Read, What::EOF),
            Ok(count) => {
                bev.spend(Side::Read, count);
                self.reading.set(Reading::Yes);
                bev.notify_read_of(count);
                if self.reading.take() == Reading::Replied {
                    self.reply(bev);
                }
            }
            Err(errno) if errno.is_retriable() => {}
            Err(errno) => fail(bev, Side::Read, errno),
        }
    }

    /// Sends what a read callback wrote, so that it is freed while still in the cache, before the next
    /// connection needs as much. The write callback keeps its place behind whatever else is active.
    #[inline]
    fn reply(&self, bev: &Bev) {
        if bev.output().is_empty() || !self.may_write_now(bev) {
            self.output_grew(bev);
        } else if self.transmit(bev)
            && bev.is_flowing(Side::Write)
            && (Self::has_write_callback(bev) || !bev.output().is_empty())
        {
            bev.watch(Side::Write).activate(event::What::WRITE);
        }
    }

    #[inline]
    fn may_write_now(&self, bev: &Bev) -> bool {
        let watch = bev.watch(Side::Write);
        let is_in_time = |base: &Base| self.wrote_in.get() != base.iteration() && !base.got_break();
        bev.is_flowing(Side::Write)
            && !watch.is_added()
            && watch.event().base().is_some_and(is_in_time)
            && !self.must_ask_for_room(bev)
    }

    /// The write watch's turn.
    fn write(&self, bev: &Bev) {
        if self.must_ask_for_room(bev) && !bev.watch(Side::Write).is_added() {
            return self.wait_for_room(bev);
        }
        if bev.output().is_empty() {
            if Self::has_write_callback(bev) {
                self.wrote_in.set(bev.iteration());
            }
        } else if self.wrote_in.get() != bev.iteration() && !self.transmit(bev) {
            return;
        }
        if bev.output().is_empty() {
            self.stop(bev, Side::Write);
        } else if self.had_room.get() {
            self.output_grew(bev);
        } else {
            self.wait_for_room(bev);
        }
        bev.notify(Side::Write, Trigger::NONE);
    }

    /// Makes one write. Returns whether any bytes went; if not, it has seen to what follows.
    fn transmit(&self, bev: &Bev) -> bool {
        self.wrote_in.set(bev.iteration());
        let Some(mut allowed) = bev.allowance(Side::Write) else { return false };
        if allowed == usize::MAX && !self.is_nonblocking(bev) {
            // A blocking write returns only when all of it has gone.
            allowed = DEFAULT_SINGLE;
        }
        match bev.output().flush_to(bev.watch(Side::Write).fd(), allowed) {
            Ok((0, _)) => bev.give_up(Side::Write, What::EOF),
            Ok((count, whole)) => {
                self.had_room.set(whole);
                bev.spend(Side::Write, count);
                return true;
            }
            Err(errno) if errno.is_retriable() => self.wait_for_room(bev),
            Err(errno) => fail(bev, Side::Write, errno),
        }
        false
    }

    fn wait_for_room(&self, bev: &Bev) {
        self.had_room.set(false);
        if bev.is_flowing(Side::Write) && !bev.watch(Side::Write).is_added() {
            bev.report_shortage(Side::Write, bev.arm(Side::Write));
        }
    }

    fn start_writing(&self, bev: &Bev) -> Result<()> {
        let watch = bev.watch(Side::Write);
        if watch.is_added() || watch.fd().0 < 0 || self.must_ask_for_room(bev) {
            return bev.arm(Side::Write);
        }
        // One write in each iteration, so that a writer cannot starve the poll.
        if self.wrote_in.get() == bev.iteration() {
            watch.activate_later(event::What::WRITE);
        } else {
            watch.activate(event::What::WRITE);
        }
        Ok(())
    }

    #[inline]
    fn must_ask_for_room(&self, bev: &Bev) -> bool {
        if self.connecting.get() {
            true
        } else if bev.output().is_empty() {
            // The callback then says "writable", as programs expect after their own `connect`.
            Self::has_write_callback(bev) && !(self.had_room.get() && self.is_nonblocking(bev))
        } else {
            !self.is_nonblocking(bev)
        }
    }

    #[inline]
    fn has_write_callback(bev: &Bev) -> bool {
        bev.fields.data_callback(Side::Write as usize).is_some()
    }

    #[inline]
    fn is_nonblocking(&self, bev: &Bev) -> bool {
        self.nonblocking.get().unwrap_or_else(|| {
            let found = Errno::preserved(|| bev.watch(Side::Write).fd().is_nonblocking());
            self.nonblocking.set(Some(found));
            found
        })
    }

    fn is_write_pending(bev: &Bev) -> bool {
        !bev.watch(Side::Write).pending(event::What::WRITE).is_empty()
    }

    /// Runs `work` with a write that is due, but not waiting for room, taken out of the loop's queue.
    pub(super) fn without_due_write(&self, bev: &Bev, work: impl FnOnce() -> Result<()>) -> Result<()> {
        // The read callback may have been left for good, and the stream be moving to another base.
        if self.reading.take() == Reading::Replied {
            self.output_grew(bev);
        }
        if bev.watch(Side::Write).is_added() || !Self::is_write_pending(bev) {
            return work();
        }
        bev.watch(Side::Write).delete();
        work().and(self.start_writing(bev))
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
        match side {
            // A borrowed descriptor may be closed and reopened meanwhile, which the poller would not notice.
            Side::Read if bev.options().any(Options::CLOSE_ON_FREE | Options::STABLE_FD) => {
                bev.watch(side).park()
            }
            Side::Write if self.connecting.get() => {}
            _ => bev.watch(side).delete(),
        }
    }

    fn output_grew(&self, bev: &Bev) {
        if self.reading.get() != Reading::No {
            self.reading.set(Reading::Replied);
        } else if bev.is_flowing(Side::Write) && !Self::is_write_pending(bev) {
            bev.report_shortage(Side::Write, self.start_writing(bev));
        }
    }

    fn on_ready(&self, bev: &Bev, side: Side, what: event::What) {
        if what == event::What::TIMEOUT {
            return bev.time_out(side);
        }
        let was_connecting = self.connecting.get();
        if was_connecting && !self.finish_connecting(bev) {
            return;
        }
        if !bev.is_flowing(side) {
            // Another thread, or the callback just made, got in between.
            bev.watch(side).delete();
        } else if side == Side::Read {
            self.read(bev);
        } else if !was_connecting || !bev.output().is_empty() {
            self.write(bev);
        }
    }

    fn timeout_changed(&self, bev: &Bev, side: Side) -> Result<()> {
        let watch = bev.watch(side);
        if watch.is_added() && bev.timeout(side).is_some() {
            return bev.arm(side);
        }
        watch.remove_timer();
        Ok(())
    }

    fn set_fd(&self, bev: &Bev, fd: Fd) -> Result<()> {
        bev.cancel_lookup();
        bev.watch_descriptor(fd);
        self.nonblocking.set(None);
        self.had_room.set(false);
        self.connecting.set(self.connecting.get() && fd.0 >= 0);
        bev.input().unfreeze(End::Back);
        bev.output().unfreeze(End::Front);
        if fd.0 >= 0 { bev.enable(bev.enabled() & Ways::BOTH) } else { Ok(()) }
    }

    fn finalize(&self, bev: &Bev) {
        bev.close_owned_descriptor();
    }
}
