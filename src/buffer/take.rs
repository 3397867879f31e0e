//! Looking at a buffer's bytes, and taking them from its front.

use super::access::Access;
use super::files::LONGEST_EXTENT;
use super::layout::chunk::ChunkRef;
use super::segment::WINDOW;
use super::{Buffer, Error, Flags, Result};

impl Buffer {
    /// The length of the first extent.
    pub fn contiguous_len(&self) -> usize {
        self.view(|chain| Ok(chain.data.front().map_or(0, |first| extent_len(first, 0)))).unwrap_or(0)
    }

    /// Drops the first `count` bytes, or all if there are fewer.
    pub fn drain(&self, count: usize) -> Result<()> {
        let take = |bytes: &[u8]| (count <= bytes.len()).then_some((count, ()));
        if self.shortcut(Flags::FROZEN_FRONT, |chain| chain.take_from_first(&self.len, take)).is_some() {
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
            if target.len() < WINDOW {
                edit.chain.load_front(target.len())?;
            }
            let count = edit.chain.copy_out(0, target)?;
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
            chain.copy_out(position, target)
        })
    }

    /// Shows `look` the first extent, which is empty only if the buffer is.
    #[inline]
    pub fn with_front<R>(&self, look: impl FnOnce(&[u8]) -> R) -> Result<R> {
        self.locked(|| {
            self.chain.try_borrow_mut().map_err(|_| Error::Busy)?.load_front(1)?;
            let chain = self.chain.try_borrow().map_err(|_| Error::Busy)?;
            Ok(look(chain.data.front().map_or(&[], ChunkRef::bytes)))
        })
    }

    /// Lends the program the first `shown` extents from `position`, and counts extents until there are `most`
    /// or they hold `len` bytes.
    pub fn peek(
        &self,
        mut position: usize,
        len: usize,
        (shown, most): (usize, usize),
        mut show: impl FnMut(usize, &[u8]),
    ) -> Result<usize> {
        let end = position.saturating_add(len.max(1));
        self.locked(|| {
            let mut chain = self.chain.try_borrow_mut().map_err(|_| Error::Busy)?;
            let mut count = 0;
            'seek: loop {
                let (chunks, mut skip) = chain.data.seek(position);
                for chunk in chunks {
                    while skip < chunk.len() {
                        if position >= end || count == most {
                            return Ok(count);
                        }
                        if count < shown && chunk.file().is_some() {
                            chain.load(position, LONGEST_EXTENT)?;
                            continue 'seek;
                        }
                        if count < shown {
                            chunk.lend();
                            show(count, &chunk.bytes()[skip..]);
                        }
                        let len = extent_len(chunk, skip);
                        (count, position, skip) = (count + 1, position + len, skip + len);
                    }
                    skip = 0;
                }
                return Ok(count);
            }
        })
    }

    /// Makes the first `count` bytes contiguous, and lends them to the program.
    pub fn pull_up(&self, count: usize) -> Result<*mut u8> {
        self.with_joined(count, |first| {
            first.lend();
            first.bytes().as_ptr().cast_mut()
        })
    }

    /// Makes the first `count` bytes contiguous, and shows them to `look`.
    pub fn with_contiguous<R>(&self, count: usize, look: impl FnOnce(&[u8]) -> R) -> Result<R> {
        if count == 0 {
            Ok(look(&[]))
        } else {
            self.with_joined(count, |first| look(&first.bytes()[..count]))
        }
    }

    fn with_joined<R>(&self, count: usize, look: impl FnOnce(ChunkRef) -> R) -> Result<R> {
        let access = Access::new(self, Flags::LOCKED);
        let _guard = access.acquire();
        if count > self.len.get() {
            return Err(Error::Invalid);
        }
        let is_joined = |first: &ChunkRef| first.bytes().len() >= count;
        // The cleanup of a chunk that is merged away may free the buffer, and then its bytes.
        let mut _owner = None;
        if self.view(|chain| Ok(chain.data.front().filter(is_joined).is_none()))? {
            _owner = self.hold();
            self.edit(Flags::NONE, |edit| edit.pull_up(count))?;
        }
        self.view(|chain| chain.data.front().filter(is_joined).map(look).ok_or(Error::Invalid))
    }
}

/// The length of the extent that the program sees from byte `skip` of `chunk`.
fn extent_len(chunk: ChunkRef, skip: usize) -> usize {
    let rest = chunk.len() - skip;
    if chunk.file().is_some() { rest.min(LONGEST_EXTENT) } else { rest }
}
