//! A queue of chunks in one word: a pointer to the last, whose `next` is the first.

use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;

use super::{Chunk, ChunkMut, ChunkRef, Header, Pin};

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
        first.header().bookmark.set(None);
        if alone {
            self.last = None;
        }
        Some(Chunk(Pin(block)))
    }

    /// Puts all of `other` after the last chunk.
    #[inline]
    pub fn append(&mut self, other: Self) {
        let other = ManuallyDrop::new(other);
        if let (Some(ours), Some(theirs)) = (self.back(), other.back()) {
            ours.header().next.swap(&theirs.header().next);
        }
        self.last = other.last.or(self.last);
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
    /// The first chunk remembers where the walk ended, as a chunk and the bytes between the two, so
    /// that moving forward through a long buffer takes linear time. The bookmark cannot dangle: no
    /// later chunk leaves the ring before the one that holds it, which then forgets it.
    #[inline]
    pub fn seek(&self, position: usize) -> (Chunks<'_>, usize) {
        let mut chunks = self.iter();
        let Some(first) = self.front().filter(|first| position >= first.len()) else {
            return (chunks, position);
        };
        chunks.next();
        let wanted = position - first.len();
        let mut passed = 0;
        if let Some((chunk, gap)) = first.header().bookmark.get().filter(|&(_, gap)| gap <= wanted) {
            (chunks.next, passed) = (Some(ChunkRef(chunk, PhantomData)), gap);
        }
        while let Some(chunk) = chunks.next {
            first.header().bookmark.set(Some((chunk.0, passed)));
            if wanted - passed < chunk.len() {
                break;
            }
            passed += chunk.len();
            chunks.next();
        }
        (chunks, wanted - passed)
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
            while ring.pop_front().is_some() {}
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
