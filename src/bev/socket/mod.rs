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
use crate::raw::shared_list::cloned;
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

    /// Makes the write that waits in the loop's queue now. For the end of a read callback: what the reply
    /// was made of is freed while it is still in the cache, before the next connection needs as much.
    #[inline]
    pub fn write_if_due(&self) {
        let _guard = self.guard();
        let (Kind::Socket(socket), Some(base)) = (&self.kind, cloned(&self.fields.base)) else { return };
        let watch = self.watch(Side::Write);
        let due = !watch.is_added() && Socket::is_write_pending(self);
        if due && socket.wrote_in.get() != base.iteration() && !base.got_break() {
            watch.delete();
            socket.write(self);
        }
    }

    pub(super) fn iteration(&self) -> u32 {
        cloned(&self.fields.base).map_or(0, |base| base.iteration())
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
                bev.notify_read_of(count);
            }
            Err(errno) if errno.is_retriable() => {}
            Err(errno) => fail(bev, Side::Read, errno),
        }
    }

    fn write(&self, bev: &Bev) {
        let watch = bev.watch(Side::Write);
        self.wrote_in.set(bev.iteration());
        if !bev.output().is_empty() {
            let Some(mut allowed) = bev.allowance(Side::Write) else { return };
            if allowed == usize::MAX && !self.is_nonblocking(bev) {
                // A blocking write returns only when all of it has gone.
                allowed = DEFAULT_SINGLE;
            }
            match bev.output().flush_to_checked(watch.fd(), allowed) {
                Ok((0, _)) => return bev.give_up(Side::Write, What::EOF),
                Ok((count, whole)) => {
                    self.had_room.set(whole);
                    bev.spend(Side::Write, count);
                }
                Err(errno) if errno.is_retriable() => return self.wait_for_room(bev),
                Err(errno) => return fail(bev, Side::Write, errno),
            }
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

    fn wait_for_room(&self, bev: &Bev) {
        self.had_room.set(false);
        if bev.is_flowing(Side::Write) && !bev.watch(Side::Write).is_added() {
            bev.report_shortage(Side::Write, bev.arm(Side::Write));
        }
    }

    fn start_writing(&self, bev: &Bev) -> Result<()> {
        let watch = bev.watch(Side::Write);
        // With nothing to write, the callback says "writable", as programs expect after their own `connect`.
        let will_tell = self.had_room.get() || !bev.output().is_empty();
        if watch.is_added() || self.connecting.get() || !will_tell || !self.is_nonblocking(bev) {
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
        if bev.is_flowing(Side::Write) && !Self::is_write_pending(bev) {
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
        bev.input().unfreeze(End::Back);
        bev.output().unfreeze(End::Front);
        if fd.0 >= 0 { bev.enable(bev.enabled() & Ways::BOTH) } else { Ok(()) }
    }

    fn finalize(&self, bev: &Bev) {
        let fd = bev.fd();
        if bev.options().any(Options::CLOSE_ON_FREE) && fd.0 >= 0 {
            drop(OwnedFd::adopt(fd));
        }
    }
}
