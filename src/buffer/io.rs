//! Reading from and writing to descriptors, one system call at a time.

use core::num::NonZeroU32;

use super::access::Access;
use super::chain::Edit;
use super::layout::chunk::{Chunk, ChunkMut, ChunkRef};
use super::{Buffer, Error, Flags, Result};
use crate::sys::transfer::Calls;
use crate::sys::{Errno, Fd};

/// The most that Linux moves in one call; it also fits an `int`.
const LARGEST_TRANSFER: usize = 0x7fff_f000;

/// The most that one read brings, unless the program asks a stream for more. Programs count on it.
pub const READ_SIZE: usize = 4096;
/// The most that a program can ask for.
pub const LARGEST_READ: usize = 256 << 10;

impl Buffer {
    /// The limit on one read that the program has set. The caller holds the lock.
    #[inline]
    pub fn chosen_max_read(&self) -> Option<usize> {
        Some(self.extras.get()?.max_read.get()?.get() as usize)
    }

    pub fn max_read(&self) -> usize {
        self.locked(|| self.chosen_max_read()).unwrap_or(READ_SIZE)
    }

    /// Zero restores the default.
    pub fn set_max_read(&self, most: usize) -> Result<()> {
        let most = i32::try_from(most).map_err(|_| Error::Invalid)?;
        self.locked(|| self.extras().map(|extras| extras.max_read.set(NonZeroU32::new(most.cast_unsigned()))))
    }

    /// Appends what one read of at most `most` bytes gives; 0 is the end of input.
    pub fn read_from(&self, fd: Fd, most: usize) -> Result<usize, Errno> {
        let most = most.min(self.max_read()).min(LARGEST_READ);
        Ok(self.edit(Flags::FROZEN_BACK, |edit| read_once(edit, fd, most, Calls::File))?)
    }

    /// [`Self::read_from`] for the buffer's owner, whom a frozen end does not stop.
    pub fn fill_from(&self, fd: Fd, most: usize, calls: Calls) -> Result<usize, Errno> {
        Ok(self.edit(Flags::NONE, |edit| read_once(edit, fd, most, calls))?)
    }

    /// Makes one write of at most `most` bytes, and drains what went.
    pub fn write_to(&self, fd: Fd, most: usize) -> Result<usize, Errno> {
        let written =
            self.edit(Flags::FROZEN_FRONT, |edit| match write_and_drain(edit, fd, most, Calls::Socket) {
                Err(Error::System(errno)) if Calls::Socket.refused(errno) => {
                    write_and_drain(edit, fd, most, Calls::File)
                }
                outcome => outcome,
            });
        Ok(written?.0)
    }

    /// [`Self::write_to`] for the buffer's owner, whom a frozen end does not stop, and who need not be told.
    /// Also says whether the kernel took all that it was offered.
    pub fn flush_to(&self, fd: Fd, most: usize, calls: Calls) -> Result<(usize, bool), Errno> {
        let access = Access::new(self, Flags::GUARDED - Flags::NOTIFY_OWNER);
        Ok(self.edit_during(access, Flags::NONE, |edit| write_and_drain(edit, fd, most, calls))?)
    }
}

#[inline(always)]
fn write_and_drain(edit: &mut Edit, fd: Fd, most: usize, calls: Calls) -> Result<(usize, bool)> {
    edit.load_for_writing(most)?;
    let (written, offered) = write_once(edit, fd, most.min(edit.len()).min(LARGEST_TRANSFER), calls)?;
    edit.drain(written);
    Ok((written, written == offered))
}

/// Returns the bytes read. Memory comes first: bytes once read cannot be put back.
#[inline(always)]
fn read_once(edit: &mut Edit, fd: Fd, wanted: usize, calls: Calls) -> Result<usize> {
    if wanted == 0 {
        return Ok(0);
    }
    edit.check_growth(wanted)?;
    let enough = (wanted / 4).max(READ_SIZE).min(wanted);
    let read = |mut chunk: ChunkMut| {
        let offered = chunk.view().room().min(wanted);
        Ok(chunk.fill(|room| fd.read_uninit(&mut room[..offered], calls))?)
    };
    edit.release_placeholder();
    if edit.chain.last_room().max(edit.chain.spare_room()) >= enough {
        edit.make_contiguous_room(enough)?;
        return edit.write_into_room(enough, read).ok_or(Error::Invalid)?;
    }

    let mut chunk = Chunk::exactly(wanted.max(Chunk::SMALLEST))?;
    let result = read(chunk.edit());
    edit.push_or_copy(chunk);
    result
}

/// Returns the bytes written and the bytes offered.
#[inline(always)]
fn write_once(edit: &Edit, fd: Fd, count: usize, calls: Calls) -> Result<(usize, usize), Errno> {
    let Some(first) = edit.chain.data.front().filter(|_| count > 0) else { return Ok((0, 0)) };
    match first.bytes().get(..count) {
        Some(bytes) => Ok((fd.write_with(bytes, calls)?, count)),
        None => write_file_or_parts(edit, first, fd, count, calls),
    }
}

#[inline(never)]
fn write_file_or_parts(
    edit: &Edit,
    first: ChunkRef,
    fd: Fd,
    count: usize,
    calls: Calls,
) -> Result<(usize, usize), Errno> {
    if let Some((segment, offset)) = first.file() {
        let count = count.min(first.len());
        return Ok((segment.send(fd, offset, count)?, count));
    }
    let mut left = count;
    // A chunk that is still in its file shows no bytes, and so ends the batch.
    let parts = edit.chain.data.iter().map(ChunkRef::bytes).map_while(|bytes| {
        let part = &bytes[..bytes.len().min(left)];
        left -= part.len();
        (!part.is_empty()).then_some(part)
    });
    fd.write_parts(parts, calls)
}
