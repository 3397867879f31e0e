//! Looking at a buffer's bytes, and taking them from its front.

use super::access::Visit;
use super::chunk::ChunkRef;
use super::{Buffer, Error, Flags, Result};

impl Buffer {
    /// The length of the first extent.
    pub fn contiguous_len(&self) -> usize {
        self.locked(|| self.chain.try_borrow().map_or(0, |chain| chain.data.front().map_or(0, ChunkRef::len)))
    }

    /// Drops the first `count` bytes, or all if there are fewer.
    pub fn drain(&self, count: usize) -> Result<()> {
        let take = |bytes: &[u8]| (count <= bytes.len()).then_some((count, ()));
        if self.shortcut(Flags::FROZEN_FRONT, |chain| chain.nibble(&self.len, take)).is_some() {
            return Ok(());
        }
        self.edit(Flags::NONE, |edit| {
            if edit.len() > 0 {
                self.refuse(Flags::FROZEN_FRONT)?;
                edit.drain(count);
            }
            Ok(())
        })
    }

    /// Drops every byte, frozen or not.
    pub fn clear(&self) {
        self.try_clear();
    }

    /// [`Self::clear`], which fails only inside an allocation hook of another call on this buffer.
    pub fn try_clear(&self) -> bool {
        let cleared = self.edit(Flags::NONE, |edit| {
            edit.drain(usize::MAX);
            Ok(())
        });
        cleared.is_ok()
    }

    /// Moves bytes from the front into `target`, and returns their number.
    #[inline]
    pub fn remove(&self, target: &mut [u8]) -> Result<usize> {
        let whole = self.shortcut(Flags::FROZEN_FRONT, |chain| {
            let bytes = chain.data.front()?.bytes();
            // The chunk that leaves is freed outside, since that may call the program.
            let is_all = bytes.len() == self.len.get() && chain.spare.back().is_none();
            target.get_mut(..bytes.len()).filter(|_| is_all)?.copy_from_slice(bytes);
            Some((self.len.take(), chain.data.pop_front()))
        });
        whole.map_or_else(|| self.remove_slowly(target), |(count, _chunk)| Ok(count))
    }

    #[inline(never)]
    fn remove_slowly(&self, target: &mut [u8]) -> Result<usize> {
        self.edit(Flags::NONE, |edit| {
            if edit.len() == 0 || target.is_empty() {
                return Ok(0);
            }
            self.refuse(Flags::FROZEN_FRONT)?;
            self.load_files(edit.chain)?;
            let count = edit.chain.copy_out(0, target);
            edit.drain(count);
            Ok(count)
        })
    }

    /// Copies bytes from `position` on into `target`, and returns their number.
    pub fn copy_out(&self, position: usize, target: &mut [u8]) -> Result<usize> {
        self.view(|chain| {
            if position >= self.len.get() || target.is_empty() {
                return Ok(0);
            }
            self.refuse(Flags::FROZEN_FRONT)?;
            Ok(chain.copy_out(position, target))
        })?
    }

    /// Shows `look` the first extent, which is empty only if the buffer is.
    #[inline]
    pub fn with_front<R>(&self, look: impl FnOnce(&[u8]) -> R) -> Result<R> {
        self.view(|chain| look(chain.data.front().map_or(&[], ChunkRef::bytes)))
    }

    /// Shows `look` the bytes from `position` on, an extent at a time.
    pub fn with_extents<R>(
        &self,
        position: usize,
        look: impl FnOnce(&mut dyn Iterator<Item = &[u8]>) -> R,
    ) -> Result<R> {
        self.view(|chain| look(&mut chain.extents(position)))
    }

    /// Makes the first `count` bytes contiguous, and shows them to `look`.
    pub fn with_contiguous<R>(&self, count: usize, look: impl FnOnce(&[u8]) -> R) -> Result<R> {
        let visit = Visit::new(self, Flags::LOCKED);
        let _guard = visit.acquire();
        if count > self.len.get() {
            return Err(Error::Invalid);
        }
        // The cleanup of a chunk that is merged away may free the buffer, and then its bytes.
        let mut owner = None;
        if count > self.contiguous_len() {
            owner = self.owner.hold();
            self.edit(Flags::NONE, |edit| {
                self.load_files(edit.chain)?;
                edit.pull_up(count)
            })?;
        }
        let result = self.with_front(|front| front.get(..count).map(look));
        drop(owner);
        result?.ok_or(Error::Invalid)
    }
}
