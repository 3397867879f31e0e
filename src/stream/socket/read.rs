//! Reading a descriptor: one read for each read callback.

use super::{Socket, fail};
use crate::buffer::{LARGEST_READ, READ_SIZE};
use crate::mem::hooks;
use crate::stream::{Bev, Side, Trigger, What};
use crate::sys::Errno;
use crate::sys::transfer::{Calls, Medium};

/// One read where the library itself takes the bytes.
const BULK_READ: usize = 64 << 10;

impl Bev {
    /// Turns large reads on or off, for a reader inside the library that shows the program no piece.
    pub fn read_in_bulk(&self, on: bool) {
        let _guard = self.guard();
        self.reads_in_bulk.set(on);
    }

    #[inline]
    fn read_size(&self) -> usize {
        let usual = if self.reads_in_bulk.get() { BULK_READ } else { READ_SIZE };
        let chosen = self.chosen_single(Side::Read).or_else(|| self.input().chosen_max_read());
        chosen.map_or(usual, |chosen| chosen.min(LARGEST_READ))
    }
}

impl Socket {
    /// A `round` does not report an end, which has to follow the writes that the next iteration makes.
    pub(super) fn read(&self, bev: &Bev, round: bool) {
        if self.read_error.get() != 0 {
            return fail(bev, Side::Read, Errno(self.read_error.take().into()));
        }
        let room = bev.input_room().unwrap_or(usize::MAX);
        if room == 0 {
            return bev.apply_high_watermark();
        }
        let Some(allowed) = bev.allowance(Side::Read) else { return };
        let (size, calls) = (bev.read_size(), self.calls());
        match bev.input().fill_from(bev.watch(Side::Read).fd(), size.min(room).min(allowed), calls) {
            Ok(0) if round => {}
            Ok(0) => bev.give_up(Side::Read, What::EOF),
            Ok(count) => {
                self.is_socket.set(calls != Calls::File);
                bev.spend(Side::Read, count);
                bev.notify(Side::Read, Trigger::NONE);
                if count == size {
                    self.ask_for_round(bev);
                }
            }
            Err(errno) if errno.is_retriable() => {}
            Err(errno) if calls.refused(errno) => {
                self.medium.set(Some(Medium::File));
                self.read(bev, round);
            }
            Err(errno) if round && errno != Errno::NOMEM => self.read_error.set(errno.0 as u8),
            Err(errno) => fail(bev, Side::Read, errno),
        }
    }

    /// Any other descriptor could block, or give its end only once.
    #[inline(never)]
    fn ask_for_round(&self, bev: &Bev) {
        if bev.is_flowing(Side::Read)
            && bev.watch(Side::Read).is_added()
            && matches!(self.medium(bev), Medium::Tcp | Medium::OtherStream)
        {
            hooks::expect_churn();
            bev.watch(Side::Read).ask_for_round();
        }
    }
}
