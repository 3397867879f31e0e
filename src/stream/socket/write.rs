//! Writing a descriptor: only when every callback of the iteration that made the output has run.

use super::{Socket, fail};
use crate::event;
use crate::stream::rate::DEFAULT_SINGLE;
use crate::stream::{Bev, Side, Trigger, What};
use crate::sys::Result;
use crate::sys::transfer::Medium;

/// The most that one write offers a stream socket. Backlogs share this much in an iteration.
const LARGEST_WRITE: usize = 512 << 10;
/// A socket that was filled to the brim is called writable only once much of it has gone. So a write is
/// tried this many times during the timeout, to learn whether the peer takes anything at all.
const LOOKS_PER_TIMEOUT: u8 = 8;

impl Bev {
    /// Says that the owner will not call the program when it hears of the write that is about to be enabled.
    #[inline]
    pub fn expect_quiet_write(&self) {
        let _guard = self.guard();
        self.next_write_is_quiet.set(true);
    }
}

impl Socket {
    /// Also restarts the timeout.
    pub(super) fn start_writing(&self, bev: &Bev) -> Result<()> {
        let is_quiet = bev.next_write_is_quiet.take() || !bev.fields.has_data_callback(Side::Write as usize);
        let watch = bev.watch(Side::Write);
        if watch.is_added() || watch.fd().0 < 0 || self.needs_poll(bev) {
            return self.await_room(bev);
        }
        watch.presume(event::What::WRITE, is_quiet && !self.has_backlog.get());
        Ok(())
    }

    /// The write watch's turn.
    pub(super) fn write(&self, bev: &Bev) {
        let presumed = !bev.watch(Side::Write).is_added();
        if presumed && self.needs_poll(bev) || !bev.output().is_empty() && !self.transmit(bev) {
            return self.wait_instead(bev, presumed);
        }
        self.after_write(bev);
    }

    /// The timeout, or one part of it, has passed with no word of room.
    pub(super) fn on_write_timer(&self, bev: &Bev) {
        if !self.looks_for_room(bev) || !bev.is_flowing(Side::Write) {
            return bev.time_out(Side::Write);
        }
        if !bev.output().is_empty() && self.transmit(bev) {
            return self.after_write(bev);
        }
        if self.idle_looks.replace(self.idle_looks.get() + 1) + 1 < LOOKS_PER_TIMEOUT {
            bev.watch(Side::Write).note_spurious_turn();
        } else if bev.is_flowing(Side::Write) {
            bev.time_out(Side::Write);
        }
    }

    /// Adds the write watch, and restarts its timeout.
    pub(super) fn await_room(&self, bev: &Bev) -> Result<()> {
        self.idle_looks.set(0);
        match bev.timeout(Side::Write).filter(|_| self.looks_for_room(bev)) {
            Some(timeout) => bev.watch(Side::Write).add_part(timeout, LOOKS_PER_TIMEOUT),
            None => bev.arm(Side::Write),
        }
    }

    /// Rounds of reading stop while the next write can still take all the output. Otherwise a relay would
    /// build a backlog, and hear of the input's end, that it would not have with a poll before each read.
    #[inline]
    pub(super) fn write_between_rounds(&self, bev: &Bev) {
        let waiting = bev.output().len();
        if waiting > DEFAULT_SINGLE / 2 && waiting > self.write_size(bev) / 2 {
            bev.watch(Side::Write).end_rounds();
        }
    }

    /// Makes one write, and returns whether any bytes went. A failure has been reported.
    fn transmit(&self, bev: &Bev) -> bool {
        let Some(mut allowed) = bev.allowance(Side::Write) else { return false };
        if allowed.min(bev.output().len()) > DEFAULT_SINGLE {
            allowed = allowed.min(self.write_size(bev));
        }
        let calls = self.calls();
        match bev.output().flush_to(bev.watch(Side::Write).fd(), allowed, calls) {
            Ok((0, _)) => bev.give_up(Side::Write, What::EOF),
            Ok((count, whole)) => {
                self.had_room.set(whole);
                self.idle_looks.set(0);
                bev.spend(Side::Write, count);
                return true;
            }
            Err(errno) if errno.is_retriable() => self.had_room.set(false),
            Err(errno) if calls.refused(errno) => self.medium.set(Some(Medium::File)),
            Err(errno) => fail(bev, Side::Write, errno),
        }
        false
    }

    fn after_write(&self, bev: &Bev) {
        let watch = bev.watch(Side::Write);
        self.has_backlog.set(!bev.output().is_empty());
        if !self.has_backlog.get() {
            if !self.connecting.get() {
                watch.delete();
            }
        } else {
            watch.end_rounds();
            if bev.is_flowing(Side::Write) && !watch.is_added() {
                let started =
                    if self.had_room.get() { self.start_writing(bev) } else { self.await_room(bev) };
                bev.report_shortage(Side::Write, started);
            }
        }
        bev.notify(Side::Write, Trigger::NONE);
    }

    /// Nothing was written. If the stream still flows, the poll decides when to try again.
    fn wait_instead(&self, bev: &Bev, presumed: bool) {
        if presumed && bev.is_flowing(Side::Write) && !bev.watch(Side::Write).is_pending() {
            bev.watch(Side::Write).note_spurious_turn();
            bev.report_shortage(Side::Write, self.await_room(bev));
        }
    }

    /// The most for one write, where there is more than the default limit to send.
    #[inline(never)]
    fn write_size(&self, bev: &Bev) -> usize {
        if let Some(chosen) = bev.chosen_single(Side::Write) {
            return chosen;
        }
        match self.medium(bev) {
            Medium::Packets | Medium::File => DEFAULT_SINGLE,
            // A Unix socket gains room a whole write at a time, which a slow reader must manage in time.
            Medium::OtherStream if bev.timeout(Side::Write).is_some() => DEFAULT_SINGLE,
            _ if self.has_backlog.get() => {
                (LARGEST_WRITE / bev.watch(Side::Write).crowd()).max(DEFAULT_SINGLE)
            }
            _ => LARGEST_WRITE,
        }
    }

    #[inline]
    fn needs_poll(&self, bev: &Bev) -> bool {
        if self.connecting.get() {
            true
        } else if bev.output().is_empty() {
            // After their own `connect`, programs wait for the write callback or the timeout.
            (bev.fields.has_data_callback(Side::Write as usize) || bev.timeout(Side::Write).is_some())
                && !(self.had_room.get() && self.never_blocks(bev))
        } else {
            !self.never_blocks(bev)
        }
    }

    /// Only a socket can be written without blocking whatever its mode, which others may change.
    #[inline]
    fn never_blocks(&self, bev: &Bev) -> bool {
        match self.medium.get() {
            None if self.is_socket.get() => true,
            _ => self.medium(bev) != Medium::File,
        }
    }

    fn looks_for_room(&self, bev: &Bev) -> bool {
        !self.connecting.get() && bev.watch(Side::Write).fd().0 >= 0 && self.never_blocks(bev)
    }
}
