//! The select backend. Its sets grow past `FD_SETSIZE`.

use core::cell::Cell;
use core::ffi::c_ulong;

use super::{Interest, Ready, Unlock};
use crate::engine::time::Span;
use crate::mem::{CellVec, NoMemory, Vec};
use crate::sys::{self, Errno, Fd, Result};

const BITS: usize = c_ulong::BITS as usize;

#[derive(Default)]
pub struct Select {
    /// A word of the read set beside the same word of the write set.
    watched: CellVec<(c_ulong, c_ulong)>,
    /// The read set and then the write set, for the kernel to overwrite.
    copy: Cell<Vec<c_ulong>>,
    /// The copy is out of date, so a descriptor in it may have been closed with every right.
    changed: Cell<bool>,
}

impl Select {
    pub fn make_room(&self, descriptors: usize) -> core::result::Result<(), NoMemory> {
        let words = descriptors.div_ceil(BITS);
        let mut copy = self.copy.take();
        let outcome = copy.reserve((words * 2).saturating_sub(copy.len()));
        self.copy.set(copy);
        outcome.and_then(|()| self.watched.grow_to(words, (0, 0)))
    }

    pub fn close(&self) {
        self.watched.reset();
        self.copy.take();
    }

    pub fn register(&self, fd: Fd, interest: Interest) {
        let (word, shift) = (fd.0 as usize / BITS, fd.0 as usize % BITS);
        let with =
            |bits: c_ulong, flag| bits & !(1 << shift) | c_ulong::from(interest.intersects(flag)) << shift;
        let (read, write) = self.watched.at(word);
        self.watched.set(word, (with(read, Interest::READ), with(write, Interest::WRITE)));
        self.changed.set(true);
    }

    pub fn wait(
        &self,
        timeout: Option<Span>,
        unlock: &mut impl Unlock,
        mut ready: impl FnMut(Fd, Ready),
    ) -> Result<()> {
        let words = self.watched.len();
        let mut copy = self.copy.take();
        copy.resize(words * 2, 0)?;
        let (read, write) = copy.split_at_mut(words);
        let mut limit = 0;
        for (index, sets) in self.watched.iter().enumerate().take(words) {
            (read[index], write[index]) = sets;
            if sets != (0, 0) {
                limit = (index + 1) * BITS - (sets.0 | sets.1).leading_zeros() as usize;
            }
        }
        self.changed.set(false);
        let outcome =
            unlock.during(|| sys::poll::select(limit, read, write, timeout.map(Span::to_wait_timeval)));
        let is_outdated = outcome == Err(Errno::BADF) && self.changed.get();
        // From the highest, as in libev, whose callbacks then run from the lowest. libevent has no fixed order.
        for (index, (&read, &write)) in read.iter().zip(&*write).enumerate().rev().filter(|_| outcome.is_ok())
        {
            let mut left = read | write;
            while left != 0 {
                let shift = left.ilog2() as usize;
                left ^= 1 << shift;
                let found =
                    Ready::READ.when(read >> shift & 1 != 0) | Ready::WRITE.when(write >> shift & 1 != 0);
                ready(Fd((index * BITS + shift) as i32), found);
            }
        }
        super::keep_larger(&self.copy, copy);
        if is_outdated { Ok(()) } else { outcome.map(drop) }
    }
}
