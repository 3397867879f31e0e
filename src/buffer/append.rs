//! Adding bytes: by copy, by reference, and by writing straight into reserved room.

use core::mem::MaybeUninit;

use super::chain::Edit;
use super::layout::Reference;
use super::layout::chunk::{Chunk, ChunkMut, ChunkRef, Ring};
use super::{Buffer, Error, Flags, Result};

impl Buffer {
    /// Appends a copy of `bytes`.
    #[inline]
    pub fn add(&self, bytes: &[u8]) -> Result<()> {
        let added = self.shortcut(Flags::FROZEN_BACK, |chain| {
            let mut last = chain.data.back_mut().filter(|last| bytes.len() <= last.view().room())?;
            self.len.set(self.len.get() + bytes.len());
            last.append(bytes);
            Some(())
        });
        added.map_or_else(|| self.add_slowly(bytes), Ok)
    }

    #[inline(never)]
    fn add_slowly(&self, bytes: &[u8]) -> Result<()> {
        self.edit(Flags::FROZEN_BACK, |edit| edit.append(bytes))
    }

    /// Appends copies of all of `parts`, or of none.
    pub fn add_all(&self, parts: &[&[u8]]) -> Result<()> {
        self.add_each(parts.iter().copied()).map(drop)
    }

    /// Appends copies of all of `parts`, or of none, and returns their length.
    pub fn add_each<'a>(&self, parts: impl Iterator<Item = &'a [u8]> + Clone) -> Result<usize> {
        let total = parts.clone().fold(0, |total: usize, part| total.saturating_add(part.len()));
        self.edit(Flags::FROZEN_BACK, |edit| {
            edit.make_room(total)?;
            parts.for_each(|part| edit.put(part));
            Ok(total)
        })
    }

    /// [`Self::add_each`], but the program's callbacks hear of each part.
    pub fn add_in_turn<'a>(&self, parts: impl Iterator<Item = &'a [u8]> + Clone) -> Result<usize> {
        if !self.has(Flags::CALLBACKS) {
            return self.add_each(parts);
        }
        let total = parts.clone().fold(0, |total: usize, part| total.saturating_add(part.len()));
        self.held(|this| {
            this.edit(Flags::FROZEN_BACK, |edit| edit.make_room(total))?;
            Ok(parts.map_while(|part| this.add(part).ok().map(|()| part.len())).sum())
        })
    }

    /// Appends the part of the room that `write` says it filled. If the room is too small, `write`
    /// fails with the size it needs, and is called again.
    pub fn add_sized(
        &self,
        mut write: impl FnMut(&mut [MaybeUninit<u8>]) -> Result<&[u8], Option<usize>>,
    ) -> Result<usize> {
        self.edit(Flags::FROZEN_BACK, |edit| {
            let mut needed = 1;
            loop {
                edit.make_contiguous_room(needed)?;
                match edit.write_into_room(needed, |mut chunk| chunk.fill(&mut write)) {
                    Some(Ok(count)) => return Ok(count),
                    Some(Err(Some(size))) if size > needed => needed = size,
                    _ => return Err(Error::Invalid),
                }
            }
        })
    }

    /// Finds room for `count` bytes, and appends the part of it that `write` says it filled.
    pub fn add_exactly(
        &self,
        count: usize,
        write: impl FnOnce(&mut [MaybeUninit<u8>]) -> Option<&[u8]>,
    ) -> Result<usize> {
        self.edit(Flags::FROZEN_BACK, |edit| {
            edit.check_growth(count)?;
            let fill =
                |mut chunk: ChunkMut| chunk.fill(|room| write(&mut room[..count]).ok_or(Error::Invalid));
            if edit.chain.last_room() >= count.max(1) {
                return edit.write_into_room(count, fill).ok_or(Error::Invalid)?;
            }
            let mut chunk = Chunk::exactly(count.max(Chunk::SMALLEST))?;
            let filled = fill(chunk.edit());
            edit.push_or_copy(chunk);
            filled
        })
    }

    /// Appends the program's own memory. `reference` is called only if this succeeds.
    pub fn add_reference(
        &self,
        skipped: usize,
        len: usize,
        reference: impl FnOnce() -> Reference,
    ) -> Result<()> {
        self.edit(Flags::FROZEN_BACK, |edit| {
            edit.check_growth(len)?;
            let mut chunk = Chunk::referring(reference)?;
            chunk.edit().consume(skipped);
            edit.push(chunk);
            Ok(())
        })
    }

    /// Puts a copy of `bytes` in front.
    pub fn prepend(&self, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.edit(Flags::FROZEN_FRONT, |edit| edit.prepend(bytes))
    }

    /// Makes sure that the next `count` bytes can be added without allocating.
    pub fn expand(&self, count: usize) -> Result<()> {
        self.edit(Flags::NONE, |edit| {
            edit.make_contiguous_room(count)?;
            // A drain must not take the room away again.
            edit.chain.rooms().for_each(ChunkRef::lend);
            Ok(())
        })
    }

    /// Finds room for `count` bytes in at most `most` extents, passes each to `found`, and returns
    /// their number.
    pub fn reserve(&self, count: usize, most: usize, mut found: impl FnMut(*mut u8, usize)) -> Result<usize> {
        self.edit(Flags::FROZEN_BACK, |edit| {
            if most == 1 {
                edit.make_contiguous_room(count.max(1))?;
                let chunk = edit.chain.rooms().find(|chunk| chunk.room() >= count).ok_or(Error::Invalid)?;
                chunk.lend();
                found(chunk.room_start(), chunk.room());
                return Ok(1);
            }
            make_scattered_room(edit, count, most)?;
            let (mut total, mut extents) = (0, 0);
            for chunk in edit.chain.rooms().take(most) {
                if total >= count {
                    break;
                }
                chunk.lend();
                found(chunk.room_start(), chunk.room());
                total += chunk.room();
                extents += 1;
            }
            Ok(extents)
        })
    }

    /// Appends bytes that were written into the extents from [`Self::reserve`].
    pub fn commit<'a>(&self, written: impl Iterator<Item = &'a [u8]> + Clone) -> Result<()> {
        self.edit(Flags::FROZEN_BACK, |edit| {
            let Some(first) = written.clone().next() else { return Ok(()) };
            let in_last = edit.chain.data.back().is_some_and(|last| last.room() > 0 && last.holds(first));
            let mut rooms = edit.chain.rooms().skip(usize::from(!in_last && edit.chain.last_room() > 0));
            if !written.clone().all(|part| rooms.next().is_some_and(|chunk| chunk.holds(part))) {
                return Err(Error::Invalid);
            }
            drop(rooms);
            edit.release_placeholder();
            let mut unused = Ring::new();
            for (index, part) in written.enumerate() {
                if index == 0 && in_last {
                    edit.write_into_room(0, |mut last| last.commit(part));
                } else if let Some(mut chunk) = edit.chain.spare.pop_front() {
                    chunk.edit().commit(part);
                    if part.is_empty() { unused.push_back(chunk) } else { edit.push(chunk) }
                }
            }
            edit.chain.spare.prepend(unused);
            Ok(())
        })
    }
}

/// Makes sure that the first `most` rooms hold `count` bytes.
fn make_scattered_room(edit: &mut Edit, count: usize, most: usize) -> Result<()> {
    if most == 0 {
        return Err(Error::Invalid);
    }
    if edit.chain.rooms().count() < most {
        return edit.make_room(count);
    }
    edit.check_growth(count)?;
    if edit.chain.rooms().take(most).map(ChunkRef::room).sum::<usize>() < count {
        let chunk = edit.next_chunk(count - edit.chain.last_room())?;
        edit.release_spares();
        edit.chain.spare.push_back(chunk);
    }
    Ok(())
}
