//! A queue of chunks in one word: a pointer to the last, whose `next` is the first.

use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;

use super::{Chunk, ChunkMut, ChunkRef, Header, Pin};
use crate::mem::{Box, NoMemory, Vec};

/// Chunks of a ring in order, each with the bytes between it and the end of the first chunk.
pub(super) type SeekHints = Vec<(NonNull<Header>, usize)>;

/// How many chunks a seek passes before it leaves a hint.
const STRIDE: usize = 16;

/// Owns its chunks. Only the first and the last can be changed, and only the first removed.
#[derive(Default)]
pub struct Ring {
    last: Option<NonNull<Header>>,
}

impl Ring {
    pub const fn new() -> Self {
        Self { last: None }
    }

    #[inline]
    pub fn back(&self) -> Option<ChunkRef<'_>> {
        Some(ChunkRef(self.last?, PhantomData))
    }

    #[inline]
    pub fn front(&self) -> Option<ChunkRef<'_>> {
        self.back().map(following)
    }

    #[inline]
    pub fn back_mut(&mut self) -> Option<ChunkMut<'_>> {
        self.back().map(ChunkMut)
    }

    #[inline]
    pub fn front_mut(&mut self) -> Option<ChunkMut<'_>> {
        self.front().map(ChunkMut)
    }

    #[inline]
    pub fn push_back(&mut self, chunk: Chunk) {
        self.append(chunk.into());
    }

    pub fn push_front(&mut self, chunk: Chunk) {
        self.prepend(chunk.into());
    }

    #[inline]
    pub fn pop_front(&mut self) -> Option<Chunk> {
        let last = self.back()?;
        let first = following(last);
        let (block, alone) = (first.0, first.0 == last.0);
        last.header().next.set(first.header().next.get());
        first.header().next.set(block);
        let _hints = first.header().hints.take();
        if alone {
            self.last = None;
        }
        Some(Chunk(Pin(block)))
    }

    /// Puts all of `other` after the last chunk.
    #[inline]
    pub fn append(&mut self, other: Self) {
        let (other, mut hints) = (ManuallyDrop::new(other), None);
        if let (Some(ours), Some(theirs)) = (self.back(), other.back()) {
            hints = following(theirs).header().hints.take();
            ours.header().next.swap(&theirs.header().next);
        }
        self.last = other.last.or(self.last);
        drop(hints);
    }

    /// Puts all of `other` before the first chunk.
    pub fn prepend(&mut self, other: Self) {
        let rest = core::mem::replace(self, other);
        self.append(rest);
    }

    #[inline]
    pub fn iter(&self) -> Chunks<'_> {
        Chunks { next: self.front(), last: self.last }
    }

    /// The chunks from the one that holds byte `position` on, and that byte's offset in it.
    ///
    /// The first chunk keeps hints on the stretch that was walked before, so that any number of cursors
    /// move through a long buffer in about linear time. They cannot dangle: no later chunk leaves the ring
    /// before the one that holds them, which then drops them.
    #[inline]
    pub fn seek(&self, position: usize) -> (Chunks<'_>, usize) {
        match self.front().filter(|first| position >= first.len()) {
            Some(first) => self.seek_after(first, position - first.len()),
            None => (self.iter(), position),
        }
    }

    fn seek_after(&self, first: ChunkRef<'_>, wanted: usize) -> (Chunks<'_>, usize) {
        let (mut chunks, mut passed, mut steps) = (self.iter(), 0, 0);
        chunks.next();
        let mut hints = first.header().hints.take();
        let known = hints.as_ref().map_or(&[][..], |hints| &hints[..]);
        let behind = known.partition_point(|&(_, gap)| gap <= wanted);
        let is_new_ground = behind == known.len();
        if let Some(&(chunk, gap)) = known[..behind].last() {
            (chunks.next, passed) = (Some(ChunkRef(chunk, PhantomData)), gap);
        }
        while let Some(chunk) = chunks.next.filter(|chunk| wanted - passed >= chunk.len()) {
            steps += 1;
            // Without memory for a hint, the next walk is only longer.
            if is_new_ground && steps % STRIDE == 0 {
                hints = hints.or_else(|| Box::new(Vec::new()).ok());
                let _ = hints.as_mut().map(|hints| hints.push((chunk.0, passed)));
            }
            passed += chunk.len();
            chunks.next();
        }
        first.header().hints.set(hints);
        (chunks, wanted - passed)
    }

    /// If byte `position` is still in a file, makes it the first of a chunk.
    pub fn divide_file(&mut self, position: usize) -> Result<(), NoMemory> {
        let (mut chunks, kept) = self.seek(position);
        let Some(chunk) = chunks.next().filter(|_| kept > 0) else { return Ok(()) };
        let Some(range) = chunk.unloaded() else { return Ok(()) };
        let moved = chunk.len() - kept;
        let rest =
            ManuallyDrop::new(Chunk::in_file(&range.segment, range.end.get(), moved, range.by_sendfile)?);
        range.end.set(range.end.get() - moved);
        chunk.header().len.set(kept);
        rest.view().header().next.set(chunk.header().next.replace(rest.0.0));
        let _hints = chunk.header().hints.take();
        if self.last == Some(chunk.0) {
            self.last = Some(rest.0.0);
        }
        Ok(())
    }
}

#[inline]
fn following(chunk: ChunkRef<'_>) -> ChunkRef<'_> {
    ChunkRef(chunk.header().next.get(), PhantomData)
}

impl From<Chunk> for Ring {
    /// A lone chunk is its own `next`.
    #[inline]
    fn from(chunk: Chunk) -> Self {
        Self { last: Some(ManuallyDrop::new(chunk).0.0) }
    }
}

impl Drop for Ring {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn free_chunks(ring: &mut Ring) {
            let mut freed = 0usize;
            while let Some(chunk) = ring.pop_front() {
                if !chunk.view().header().external {
                    freed = freed.wrapping_add(chunk.view().len());
                }
            }
            crate::mem::hooks::note_freed(freed);
        }
        if self.last.is_some() {
            free_chunks(self);
        }
    }
}

/// Chunks of a ring, in order.
#[derive(Clone)]
pub struct Chunks<'a> {
    next: Option<ChunkRef<'a>>,
    last: Option<NonNull<Header>>,
}

impl<'a> Iterator for Chunks<'a> {
    type Item = ChunkRef<'a>;

    #[inline]
    fn next(&mut self) -> Option<ChunkRef<'a>> {
        let chunk = self.next?;
        self.next = (Some(chunk.0) != self.last).then(|| following(chunk));
        Some(chunk)
    }
}
