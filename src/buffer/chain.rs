//! A buffer's chunks, and the edits to them. Each edit allocates first, so that it fails whole.

use core::cell::Cell;

use super::layout::chunk::{Chunk, ChunkMut, ChunkRef, Ring};
use super::{Error, Result};

/// No buffer grows past this, so that every position fits `ssize_t` with space to spare. With 32 bits, a file that
/// is only sent may be longer than that.
pub(super) const LONGEST: usize =
    if usize::BITS == 32 { usize::MAX - (1 << 20) } else { isize::MAX as usize / 2 };
/// Chunks made for small additions double up to this capacity.
const DOUBLING_LIMIT: usize = 16_000;

#[derive(Default)]
pub(super) struct Chain {
    /// The bytes. No chunk here is empty.
    pub data: Ring,
    /// Empty chunks that were reserved for what comes next. The first may instead be a placeholder:
    /// a reference of no length, whose cleanup is still owed.
    pub spare: Ring,
}

impl Chain {
    pub const fn new() -> Self {
        Self { data: Ring::new(), spare: Ring::new() }
    }

    /// The chunks that appended bytes would go to, in order.
    pub fn rooms(&self) -> impl Iterator<Item = ChunkRef<'_>> {
        self.data.back().into_iter().chain(self.spare.iter()).filter(|chunk| chunk.room() > 0)
    }

    #[inline]
    pub fn last_room(&self) -> usize {
        self.data.back().map_or(0, ChunkRef::room)
    }

    /// The room in the first spare chunk.
    #[inline]
    pub fn spare_room(&self) -> usize {
        self.spare.front().map_or(0, ChunkRef::room)
    }

    /// Shows `look` as much of the first extent as can go without a chunk being emptied or shrunk, and drops
    /// as many bytes as it says that it took.
    #[inline(always)]
    pub fn take_from_first<R>(
        &mut self,
        len: &Cell<usize>,
        look: impl FnOnce(&[u8]) -> Option<(usize, R)>,
    ) -> Option<R> {
        let mut first = self.data.front_mut()?;
        let bytes = first.view().bytes().split_last()?.1;
        let spare = len.get().checked_sub(too_few_for(first.view()) + 1)?;
        let (taken, result) = look(&bytes[..bytes.len().min(spare)])?;
        first.consume(taken);
        len.set(len.get() - taken);
        Some(result)
    }

    #[inline(always)]
    pub fn copy_out(&self, position: usize, target: &mut [u8]) -> Result<usize> {
        let first = self.data.front().and_then(|first| first.bytes().get(position..)?.get(..target.len()));
        let Some(bytes) = first else { return self.gather(position, target) };
        target.copy_from_slice(bytes);
        Ok(bytes.len())
    }

    fn gather(&self, position: usize, target: &mut [u8]) -> Result<usize> {
        let (chunks, mut skip) = self.data.seek(position);
        let mut copied = 0;
        for chunk in chunks {
            let count = (chunk.len() - skip).min(target.len() - copied);
            chunk.copy_to(core::mem::take(&mut skip), &mut target[copied..][..count])?;
            copied += count;
            if copied == target.len() {
                break;
            }
        }
        Ok(copied)
    }
}

/// A chain being changed.
pub(super) struct Edit<'a> {
    pub chain: &'a mut Chain,
    pub len: &'a Cell<usize>,
    /// Chunks to free once the buffer is whole again, since freeing calls the program.
    pub released: &'a mut Ring,
}

impl Edit<'_> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len.get()
    }

    pub fn check_growth(&self, count: usize) -> Result<()> {
        if count <= LONGEST.saturating_sub(self.len()) { Ok(()) } else { Err(Error::NoMemory) }
    }

    #[inline]
    pub fn grew(&mut self, count: usize) {
        self.len.set(self.len() + count);
    }

    #[inline]
    pub fn release_spares(&mut self) {
        self.released.append(core::mem::take(&mut self.chain.spare));
    }

    pub fn release_placeholder(&mut self) {
        if self.chain.spare.front().is_some_and(|chunk| chunk.room() == 0)
            && let Some(placeholder) = self.chain.spare.pop_front()
        {
            self.released.push_back(placeholder);
        }
    }

    /// A chunk to follow the last one, with room for `count` bytes.
    pub fn next_chunk(&self, count: usize) -> Result<Chunk> {
        let last = self.chain.data.back().map_or(0, ChunkRef::capacity);
        Ok(Chunk::at_least(count.max(last.saturating_mul(2).min(DOUBLING_LIMIT)))?)
    }

    /// Makes sure that [`Self::put`] can take `count` bytes.
    pub fn make_room(&mut self, count: usize) -> Result<()> {
        self.check_growth(count)?;
        let room: usize = self.chain.rooms().map(ChunkRef::room).sum();
        if room < count {
            let chunk = self.next_chunk(count - room)?;
            self.chain.spare.push_back(chunk);
        }
        self.release_placeholder();
        Ok(())
    }

    /// Makes sure that the last chunk, or else the first spare one, has room for `count` bytes.
    pub fn make_contiguous_room(&mut self, count: usize) -> Result<()> {
        self.check_growth(count)?;
        self.release_placeholder();
        if self.chain.last_room().max(self.chain.spare_room()) < count {
            // A chunk that is left mostly empty is followed by one that the same requests will half fill.
            let wasted = |last: ChunkRef| last.room() > last.len().max(count / 2);
            let chunk =
                self.next_chunk(if self.chain.data.back().is_some_and(wasted) { 2 * count } else { count })?;
            self.release_spares();
            self.chain.spare.push_back(chunk);
        }
        Ok(())
    }

    /// Appends a copy of all of `bytes`, or of none.
    #[inline(always)]
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        if self.len() > 0 || self.chain.spare.back().is_some() || !(1..=LONGEST).contains(&bytes.len()) {
            return self.make_room(bytes.len()).map(|()| self.put(bytes));
        }
        let mut chunk = Chunk::at_least(bytes.len())?;
        chunk.edit().append(bytes);
        self.len.set(bytes.len());
        self.chain.data.push_back(chunk);
        Ok(())
    }

    /// Appends bytes for which room was made.
    pub fn put(&mut self, bytes: &[u8]) {
        let mut rest = self.chain.data.back_mut().map_or(bytes, |mut last| last.append(bytes));
        while !rest.is_empty()
            && let Some(mut chunk) = self.chain.spare.pop_front()
        {
            rest = chunk.edit().append(rest);
            self.chain.data.push_back(chunk);
        }
        self.grew(bytes.len() - rest.len());
    }

    /// Lets `write` append to the chunk that [`Self::make_contiguous_room`] prepared for `count` bytes.
    pub fn write_into_room<R>(&mut self, count: usize, write: impl FnOnce(ChunkMut) -> R) -> Option<R> {
        let before = self.chain.data.back().map_or(0, ChunkRef::len);
        if self.chain.last_room() >= count.max(1) {
            let result = write(self.chain.data.back_mut()?);
            self.grew(self.chain.data.back()?.len() - before);
            return Some(result);
        }
        let result = write(self.chain.spare.front_mut()?);
        if self.chain.spare.front()?.len() > 0 {
            let chunk = self.chain.spare.pop_front()?;
            self.push(chunk);
        }
        Some(result)
    }

    /// Appends a whole chunk.
    pub fn push(&mut self, chunk: Chunk) {
        self.release_placeholder();
        self.grew(chunk.view().len());
        if chunk.view().len() == 0 {
            self.chain.spare.push_front(chunk);
        } else {
            self.chain.data.push_back(chunk);
        }
    }

    pub fn prepend(&mut self, bytes: &[u8]) -> Result<()> {
        self.check_growth(bytes.len())?;
        let headroom = self.chain.data.front().map_or(0, ChunkRef::headroom);
        let excess = bytes.len().saturating_sub(headroom);
        let chunk = (excess > 0).then(|| Chunk::at_least(excess)).transpose()?;
        let rest = self.chain.data.front_mut().map_or(bytes, |mut first| first.prepend(bytes));
        if let Some(mut chunk) = chunk {
            chunk.edit().make_headroom();
            chunk.edit().prepend(rest);
            self.chain.data.push_front(chunk);
        }
        self.grew(bytes.len());
        Ok(())
    }

    /// Drops the first `count` bytes, or all if there are fewer.
    #[inline(always)]
    pub fn drain(&mut self, count: usize) {
        if count >= self.len() {
            let all = self.take_all();
            self.released.append(all);
        } else {
            self.drain_part(count);
        }
    }

    fn drain_part(&mut self, count: usize) {
        let (whole, taken) = self.take_whole_chunks(count);
        self.released.append(whole);
        if let Some(mut first) = self.chain.data.front_mut() {
            first.consume(count - taken);
            self.len.set(self.len.get() - (count - taken));
        }
        self.shrink();
    }

    /// Takes every byte out. An emptied buffer keeps no memory.
    #[inline]
    pub fn take_all(&mut self) -> Ring {
        self.release_spares();
        self.len.set(0);
        core::mem::take(&mut self.chain.data)
    }

    /// Takes out the chunks that lie wholly within the first `count` bytes, and says how long they are.
    #[inline]
    pub fn take_whole_chunks(&mut self, count: usize) -> (Ring, usize) {
        let (mut whole, mut taken) = (Ring::new(), 0);
        while self.chain.data.front().is_some_and(|first| first.len() <= count - taken)
            && let Some(chunk) = self.chain.data.pop_front()
        {
            taken += chunk.view().len();
            whole.push_back(chunk);
        }
        self.len.set(self.len() - taken);
        (whole, taken)
    }

    /// Makes the first `count` bytes, which are all there, contiguous.
    pub fn pull_up(&mut self, count: usize) -> Result<()> {
        self.chain.load_front(count)?;
        if self.chain.data.front().is_some_and(|first| first.len() >= count) {
            return Ok(());
        }
        let fits = self.chain.data.front().is_some_and(|first| first.len() + first.room() >= count);
        // Spare room, or a window that slides just under a block's size would be copied at every step.
        let roomy = count + count / 8;
        let target = if fits { self.chain.data.pop_front() } else { Some(Chunk::at_least(roomy)?) };
        let mut target = target.ok_or(Error::Invalid)?;
        while let missing @ 1.. = count.saturating_sub(target.view().len())
            && let Some(mut chunk) = self.chain.data.pop_front()
        {
            let moved = missing.min(chunk.view().len());
            target.edit().append(chunk.view().bytes().get(..moved).unwrap_or(&[]));
            chunk.edit().consume(moved);
            if chunk.view().len() == 0 {
                self.released.push_back(chunk);
            } else {
                self.chain.data.push_front(chunk);
            }
        }
        self.chain.data.push_front(target);
        Ok(())
    }
}

/// A buffer of this many bytes or fewer is not worth keeping `chunk` for.
#[inline(always)]
pub(super) fn too_few_for(chunk: ChunkRef) -> usize {
    let capacity = chunk.movable_capacity();
    if capacity > Chunk::SMALLEST { capacity / 8 } else { 0 }
}
