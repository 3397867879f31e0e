//! Keeping memory in step with the bytes held: the few bytes of a mostly empty chunk are copied.
//!
//! Programs go on using the addresses that they were given after a drain, a commit or a move, so a chunk that
//! was lent is left as it is.

use super::chain::{Edit, too_few_for};
use super::layout::chunk::{Chunk, ChunkRef, Ring};

/// Until a buffer has this many bytes, what is moved into it keeps its extents, which programs can count.
const BACKLOG: usize = 1024;
/// The same, in chunks.
const BACKLOG_CHUNKS: usize = 32;

#[inline(always)]
fn fits(chunk: ChunkRef, room: usize) -> bool {
    chunk.len() <= room && chunk.is_sparse()
}

impl Edit<'_> {
    /// Replaces a first chunk that is far too large for the whole buffer, if there is memory for that.
    #[inline]
    pub fn shrink(&mut self) {
        if let Some(first) = self.chain.data.front().filter(|&first| self.len() <= too_few_for(first))
            && let Ok(mut small) = Chunk::at_least(first.len())
        {
            small.edit().append(first.bytes());
            self.released.append(self.chain.data.pop_front().map(Ring::from).unwrap_or_default());
            self.chain.data.push_front(small);
        }
    }

    /// Appends a chunk that the library has just filled, or a copy of its bytes if they are few.
    #[inline(always)]
    pub fn push_or_copy(&mut self, chunk: Chunk) {
        let bytes = chunk.view().bytes();
        let are_few = bytes.len() <= too_few_for(chunk.view()).max(self.chain.last_room());
        if are_few && self.append(bytes).is_ok() {
            self.released.push_back(chunk);
        } else {
            self.push(chunk);
        }
    }

    /// Appends `chunks`, which hold `count` bytes. Behind a backlog, sparse ones are copied into the room
    /// that is there; the first that does not fit brings room for those to come.
    #[inline(always)]
    pub fn adopt(&mut self, mut chunks: Ring, count: usize) {
        if chunks.front().is_some_and(|first| fits(first, self.chain.last_room())) {
            self.absorb(&mut chunks);
        }
        self.chain.data.append(chunks);
        self.grew(count);
    }

    #[inline(never)]
    fn absorb(&mut self, chunks: &mut Ring) {
        if !self.has_backlog() {
            return;
        }
        while let Some(mut last) = self.chain.data.back_mut()
            && chunks.front().is_some_and(|first| fits(first, last.view().room()))
            && let Some(chunk) = chunks.pop_front()
        {
            last.append(chunk.view().bytes());
            self.released.push_back(chunk);
        }
    }

    fn has_backlog(&self) -> bool {
        self.len() >= BACKLOG || self.chain.data.iter().nth(BACKLOG_CHUNKS).is_some()
    }
}
