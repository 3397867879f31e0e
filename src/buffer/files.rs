//! Bytes that are still in a file. They are read a window at a time, and never mapped: touching a mapping
//! of a file that has been shortened ends the process.

use super::chain::{Chain, Edit};
use super::layout::chunk::{Chunk, ChunkRef};
use super::segment::{Segment, WINDOW};
use super::{Buffer, Error, Flags, Result, SegmentFlags};
use crate::mem::Shared;
use crate::sys::Fd;

/// The longest extent of a file that the program is shown, unless it pulls up more.
pub(super) const LONGEST_EXTENT: usize = 1 << 20;
/// One write takes no more chunks than this, so looking further would be wasted.
const WRITE_CHUNKS: usize = 128;

impl Chain {
    /// If byte `position` is still in a file, loads it and up to `most - 1` that follow it in its chunk.
    pub fn load(&mut self, position: usize, most: usize) -> Result<()> {
        let (mut chunks, skip) = self.data.seek(position);
        let Some(chunk) = chunks.next().filter(|chunk| chunk.file().is_some()) else { return Ok(()) };
        if most < chunk.len() - skip {
            self.data.divide_file(position + most)?;
        }
        self.data.divide_file(position)?;
        Ok(self.data.seek(position).0.next().map_or(Ok(()), ChunkRef::load)?)
    }

    /// Makes sure that the first `count` bytes are in memory.
    #[inline]
    pub fn load_front(&mut self, count: usize) -> Result<()> {
        if self.data.front().is_some_and(|first| first.bytes().len() >= count) {
            return Ok(());
        }
        self.load_until(count, |_| false)
    }

    /// The bytes in memory that a write of `most` would take before it met a file that has to be read.
    #[inline]
    fn bytes_before_window(&self, most: usize) -> Option<usize> {
        let mut loaded = 0;
        let next = self.data.iter().take(WRITE_CHUNKS).find(|chunk| {
            loaded += chunk.bytes().len();
            loaded >= most || chunk.file().is_some()
        })?;
        (loaded < most && !next.awaits_sendfile()).then_some(loaded)
    }

    fn load_until(&mut self, count: usize, stop: impl Fn(ChunkRef) -> bool) -> Result<()> {
        let mut position = 0;
        while position < count {
            let (mut chunks, skip) = self.data.seek(position);
            position -= skip;
            let in_file = chunks.find(|chunk| {
                position += chunk.bytes().len();
                position >= count || chunk.file().is_some()
            });
            if position >= count || in_file.is_none_or(&stop) {
                break;
            }
            // The file may still be growing, and have only the bytes that are needed.
            let needed = count - position;
            self.load(position, needed.max(WINDOW)).or_else(|_| self.load(position, needed))?;
        }
        Ok(())
    }
}

impl Edit<'_> {
    /// Loads the next part of a file that is not to go by `sendfile`, for a write of at most `most` bytes.
    #[inline(always)]
    pub fn load_for_writing(&mut self, most: usize) -> Result<()> {
        let count = most.min(self.len()).min(WINDOW);
        if self.chain.bytes_before_window(count).is_some() {
            self.chain.load_until(count, |chunk| chunk.awaits_sendfile())?;
        }
        Ok(())
    }
}

impl Buffer {
    /// Appends the `len` bytes of `segment` from `offset`; with no `len`, the rest of it.
    pub fn add_segment(&self, segment: &Shared<Segment>, offset: usize, len: Option<usize>) -> Result<()> {
        let available = segment.len().checked_sub(offset).ok_or(Error::Invalid)?;
        let len = Some(len.unwrap_or(available)).filter(|&len| len <= available).ok_or(Error::Invalid)?;
        self.add_range(segment, offset, len, false)
    }

    fn add_range(&self, segment: &Shared<Segment>, offset: usize, len: usize, read_now: bool) -> Result<()> {
        self.edit(Flags::FROZEN_BACK, |edit| {
            edit.check_growth(len)?;
            let by_sendfile = self.has(Flags::DRAINS_TO_FD) && segment.allows_sendfile();
            let chunk = Chunk::in_file(segment, offset + len, len, by_sendfile)?;
            if !by_sendfile {
                segment.secure()?;
                if read_now || segment.snapshot().is_some() {
                    // A failure comes again when the bytes are needed.
                    let _ = chunk.view().load();
                }
            }
            edit.push(chunk);
            Ok(())
        })
    }

    /// Appends a range of `file`, and on success closes it once those bytes have gone.
    pub fn add_file(&self, file: Fd, offset: i64, len: Option<i64>) -> Result<()> {
        let segment = Segment::new(file, offset, len, SegmentFlags::CLOSE_ON_FREE)?;
        self.add_range(&segment, 0, segment.len(), segment.len() <= WINDOW)
            .inspect_err(|_| segment.disown_file())
    }

    /// Writes at most `most` bytes, and drains what went. A file that is read in windows takes a write
    /// for each, for as long as they go whole, since programs expect one call to fill a blocking descriptor.
    pub fn write_windows_to(&self, fd: Fd, most: usize) -> Result<usize> {
        let mut total = 0;
        loop {
            let prepared = self.edit(Flags::FROZEN_FRONT, |edit| {
                edit.load_for_writing(most - total)?;
                Ok(edit.chain.bytes_before_window(most - total))
            });
            match prepared.and_then(|window| Ok((window, self.write_to(fd, most - total)?))) {
                Ok((window, count)) if window == Some(count) && count > 0 => total += count,
                Ok((_, count)) => return Ok(total + count),
                Err(_) if total > 0 => return Ok(total),
                Err(error) => return Err(error),
            }
        }
    }
}
