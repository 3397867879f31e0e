//! Moving and sharing chunks between two buffers.

use core::ptr;

use super::access::Access;
use super::chain::Edit;
use super::layout::chunk::{Chunk, ChunkRef, Ring};
use super::{Buffer, End, Error, Flags, Result, frozen};

/// Whose callbacks hear of a move first. Programs can see the order, so it is the reference's.
#[derive(PartialEq)]
enum First {
    Source,
    Target,
}

impl Buffer {
    /// Moves all of `source` to the end of this buffer, without allocating.
    pub fn add_buffer(&self, source: &Self) -> Result<()> {
        self.take_all_of(source, End::Back)
    }

    /// Moves all of `source` to the front of this buffer, without allocating.
    pub fn prepend_buffer(&self, source: &Self) -> Result<()> {
        self.take_all_of(source, End::Front)
    }

    /// Appends a copy of `head` and then all of `source`, or neither. If both are small they end up in one
    /// chunk, which is one plain write.
    pub fn add_with_head(&self, head: &[u8], source: &Self) -> Result<()> {
        let moved = transfer(source, self, |from, to| {
            if from.len() > 0 {
                source.refuse(Flags::FROZEN_FRONT)?;
            }
            self.refuse(Flags::FROZEN_BACK)?;
            to.check_growth(from.len().saturating_add(head.len()))?;
            if from.chain.data.front_mut().is_some_and(|mut first| first.insert_in_front(head)) {
                to.grew(head.len());
            } else {
                to.make_room(head.len())?;
                to.put(head);
            }
            move_all(from, to, End::Back)?;
            Ok(First::Source)
        });
        moved.map(drop)
    }

    fn take_all_of(&self, source: &Self, end: End) -> Result<()> {
        let moved = transfer(source, self, |from, to| {
            if from.len() > 0 {
                source.refuse(Flags::FROZEN_FRONT)?;
                self.refuse(frozen(end))?;
                move_all(from, to, end)?;
            }
            Ok(First::Source)
        });
        moved.map(drop)
    }

    /// Moves up to `most` bytes to the end of `target`, and returns their number. Only a part of a
    /// chunk, and chunks that are mostly empty, are copied.
    pub fn move_to(&self, target: &Self, most: usize) -> Result<usize> {
        if most == 0 {
            return Ok(0);
        }
        transfer(self, target, |from, to| {
            self.refuse(Flags::FROZEN_FRONT)?;
            target.refuse(Flags::FROZEN_BACK)?;
            if most >= from.len() {
                move_all(from, to, End::Back)?;
                return Ok(First::Source);
            }
            move_some(from, to, most)?;
            Ok(First::Target)
        })
    }

    /// Like [`Self::move_to`], but copies the bytes, so that they share the chunks of `target`.
    pub fn pack_into(&self, target: &Self, most: usize) -> Result<usize> {
        transfer(self, target, |from, to| {
            self.refuse(Flags::FROZEN_FRONT)?;
            target.refuse(Flags::FROZEN_BACK)?;
            let count = most.min(from.len());
            from.chain.load_front(count)?;
            pack(from, to, count)?;
            Ok(First::Target)
        })
    }

    /// Appends the bytes of `source` without copying or removing them. Views of views are refused.
    pub fn add_buffer_reference(&self, source: &Self) -> Result<()> {
        if ptr::eq(self, source) && !self.is_empty() {
            return Err(Error::Invalid);
        }
        let shared = transfer(source, self, |from, to| {
            if from.len() > 0 {
                self.refuse(Flags::FROZEN_BACK)?;
                share_all(from, to)?;
            }
            Ok(First::Target)
        });
        shared.map(drop)
    }
}

/// [`Buffer::edit`] for two buffers. Returns how much `target` grew.
#[inline(always)]
fn transfer(
    source: &Buffer,
    target: &Buffer,
    change: impl FnOnce(&mut Edit, &mut Edit) -> Result<First>,
) -> Result<usize> {
    if ptr::eq(source, target) {
        return Ok(0);
    }
    let (giver, taker) = (Access::new(source, Flags::GUARDED), Access::new(target, Flags::GUARDED));
    // Taken in address order, so that two threads moving in opposite directions cannot deadlock.
    let address = |access: &Access| access.lock().map(|lock| lock.as_ptr());
    let (lower, higher) =
        if address(&giver) <= address(&taker) { (&giver, &taker) } else { (&taker, &giver) };
    let _guards = (lower.acquire(), higher.acquire());

    let before = (source.len.get(), target.len.get());
    let mut released = (Ring::new(), Ring::new());
    let first = source.open(&mut released.0, |from| target.open(&mut released.1, |to| change(from, to)))?;
    let after = (source.len.get(), target.len.get());
    drop(released);

    if first == First::Source {
        giver.report(before.0, after.0);
    }
    taker.report(before.1, after.1);
    if first == First::Target {
        giver.report(before.0, after.0);
    }
    Ok(after.1 - before.1)
}

#[inline(always)]
fn move_all(from: &mut Edit, to: &mut Edit, end: End) -> Result<()> {
    to.check_growth(from.len())?;
    let (count, chunks) = (from.len(), from.take_all());
    match end {
        End::Front => {
            to.chain.data.prepend(chunks);
            to.grew(count);
        }
        End::Back => to.adopt(chunks, count),
    }
    Ok(())
}

/// Moves the first `count` bytes, which are fewer than all.
fn move_some(from: &mut Edit, to: &mut Edit, count: usize) -> Result<()> {
    to.check_growth(count)?;
    from.chain.data.divide_file(count)?;
    let (mut part, mut are_sparse) = (count, true);
    let divided = from.chain.data.iter().find(|chunk| {
        let is_whole = chunk.len() <= part;
        if is_whole {
            part -= chunk.len();
            are_sparse &= chunk.is_sparse();
        }
        !is_whole
    });
    if are_sparse {
        return pack(from, to, count);
    }
    let mut copy = (part > 0).then(|| Chunk::at_least(part)).transpose()?;
    if let Some((copy, divided)) = copy.as_mut().zip(divided) {
        copy.edit().append(&divided.bytes()[..part]);
    }
    let (whole, taken) = from.take_whole_chunks(count);
    to.adopt(whole, taken);
    if let Some(copy) = copy {
        to.push(copy);
    }
    from.drain(part);
    Ok(())
}

/// Moves the first `count` bytes, which are in memory, by copying them.
fn pack(from: &mut Edit, to: &mut Edit, count: usize) -> Result<()> {
    to.make_room(count)?;
    let mut left = count;
    for bytes in from.chain.data.iter().map(ChunkRef::bytes) {
        let part = &bytes[..bytes.len().min(left)];
        to.put(part);
        left -= part.len();
        if left == 0 {
            break;
        }
    }
    from.drain(count);
    Ok(())
}

fn share_all(from: &Edit, to: &mut Edit) -> Result<()> {
    to.check_growth(from.len())?;
    if from.chain.data.iter().any(ChunkRef::is_view) {
        return Err(Error::Invalid);
    }
    let mut views = Ring::new();
    for chunk in from.chain.data.iter() {
        views.push_back(chunk.share()?);
    }
    to.chain.data.append(views);
    to.grew(from.len());
    Ok(())
}
