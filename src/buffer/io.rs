//! Reading from and writing to descriptors, one system call at a time.

use super::access::Visit;
use super::chain::Edit;
use super::chunk::{Chunk, ChunkMut, ChunkRef};
use super::{Buffer, Error, Flags, Result};
use crate::sys::{Errno, Fd};

/// The most that Linux moves in one call; it also fits an `int`.
const LARGEST_TRANSFER: usize = 0x7fff_f000;

/// How much the next read asks for, as a power of two. It follows the traffic, which saves asking
/// the kernel how much is waiting.
#[derive(Clone, Copy)]
pub(super) struct ReadSize(u8);

impl ReadSize {
    /// What the reference reads, and so the largest datagram that programs expect whole.
    pub const SMALLEST: Self = Self(12);
    const LARGEST: Self = Self(18);

    fn bytes(self) -> usize {
        1 << self.0
    }

    fn holding(count: usize) -> Self {
        let count = count.clamp(Self::SMALLEST.bytes(), Self::LARGEST.bytes());
        Self(count.next_power_of_two().ilog2() as u8)
    }

    fn after(self, offered: usize, count: usize) -> Self {
        if count == offered && count >= self.bytes() / 2 {
            Self((self.0 + 2).min(Self::LARGEST.0))
        } else if is_sparse(count, self.bytes()) {
            Self((self.0 - 1).max(Self::SMALLEST.0))
        } else {
            self
        }
    }
}

/// Whether `count` bytes are too few to keep a chunk of `capacity` for.
fn is_sparse(count: usize, capacity: usize) -> bool {
    count <= capacity / 16
}

impl Buffer {
    /// Appends what one read of at most `most` bytes gives; 0 is the end of input.
    pub fn read_from(&self, fd: Fd, most: usize) -> Result<usize, Errno> {
        self.read(fd, most, Flags::FROZEN_BACK)
    }

    /// [`Self::read_from`] for the buffer's owner, whom a frozen end does not stop.
    pub fn fill_from(&self, fd: Fd, most: usize) -> Result<usize, Errno> {
        self.read(fd, most, Flags::NONE)
    }

    /// Has the next read ask for `count` bytes, whatever the traffic has been.
    pub fn expect_read_of(&self, count: usize) {
        self.locked(|| self.read_size.set(ReadSize::holding(count)));
    }

    fn read(&self, fd: Fd, most: usize, frozen: Flags) -> Result<usize, Errno> {
        let result = self.edit(frozen, |edit| {
            let size = self.read_size.get();
            let (offered, count) = read_once(edit, fd, most.min(size.bytes()))?;
            self.read_size.set(size.after(offered, count));
            Ok(count)
        });
        Ok(result?)
    }

    /// Makes one write of at most `most` bytes, and drains what went.
    pub fn write_to(&self, fd: Fd, most: usize) -> Result<usize, Errno> {
        Ok(self.edit(Flags::FROZEN_FRONT, |edit| write_and_drain(edit, fd, most))?.0)
    }

    /// [`Self::write_to`] for the buffer's owner, whom a frozen end does not stop, and who need not be told.
    /// Also says whether the kernel took all that it was offered.
    pub fn flush_to(&self, fd: Fd, most: usize) -> Result<(usize, bool), Errno> {
        let visit = Visit::new(self, Flags::GUARDED - Flags::NOTIFY_OWNER);
        Ok(self.edit_during(visit, Flags::NONE, |edit| write_and_drain(edit, fd, most))?)
    }
}

#[inline(always)]
fn write_and_drain(edit: &mut Edit, fd: Fd, most: usize) -> Result<(usize, bool)> {
    let (written, offered) = write_once(edit, fd, most.min(edit.len()).min(LARGEST_TRANSFER))?;
    edit.drain(written);
    Ok((written, written == offered))
}

/// Returns the bytes asked for and the bytes read. Memory comes first: bytes once read cannot be put back.
fn read_once(edit: &mut Edit, fd: Fd, wanted: usize) -> Result<(usize, usize)> {
    if wanted == 0 {
        return Ok((0, 0));
    }
    edit.check_growth(wanted)?;
    let enough = (wanted / 4).max(ReadSize::SMALLEST.bytes()).min(wanted);
    let read = |mut chunk: ChunkMut| {
        let offered = chunk.view().room().min(wanted);
        Ok((offered, chunk.fill(|room| fd.read_uninit(&mut room[..offered]))?))
    };
    edit.release_placeholder();
    if edit.chain.last_room().max(edit.chain.spare_room()) >= enough {
        edit.make_contiguous_room(enough)?;
        return edit.write_into_room(enough, read).ok_or(Error::Invalid)?;
    }

    let mut chunk = Chunk::exactly(wanted.max(Chunk::SMALLEST))?;
    let result = read(chunk.edit());
    let bytes = chunk.view().bytes();
    // A few bytes move to a small chunk, or a peer that drips them would tie up a large one for each.
    let fits = bytes.len() <= edit.chain.last_room();
    if is_sparse(bytes.len(), wanted.max(ReadSize::SMALLEST.bytes()))
        && (fits || wanted > Chunk::SMALLEST)
        && edit.append(bytes).is_ok()
    {
        edit.released.push_back(chunk);
    } else {
        edit.push(chunk);
    }
    result
}

/// Returns the bytes written and the bytes offered.
#[inline(always)]
fn write_once(edit: &Edit, fd: Fd, count: usize) -> Result<(usize, usize), Errno> {
    let Some(first) = edit.chain.data.front().filter(|_| count > 0) else { return Ok((0, 0)) };
    match first.bytes().get(..count) {
        Some(bytes) => Ok((fd.write(bytes)?, count)),
        None => write_file_or_parts(edit, first, fd, count),
    }
}

#[inline(never)]
fn write_file_or_parts(edit: &Edit, first: ChunkRef, fd: Fd, count: usize) -> Result<(usize, usize), Errno> {
    if let Some((segment, offset)) = first.file() {
        let count = count.min(first.len());
        return Ok((segment.send(fd, offset, count)?, count));
    }
    let mut left = count;
    // A chunk that is still in its file shows no bytes, and so ends the batch.
    fd.write_parts(edit.chain.data.iter().map(ChunkRef::bytes).map_while(|bytes| {
        let part = &bytes[..bytes.len().min(left)];
        left -= part.len();
        (!part.is_empty()).then_some(part)
    }))
}
