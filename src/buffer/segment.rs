//! Ranges of files, which buffers send with `sendfile`, map, or read.

use core::cell::{Cell, OnceCell};
use core::ffi::c_uint;

use super::chunk::Chunk;
use super::{Buffer, Error, Flags, Result};
use crate::mem::{Shared, Vec};
use crate::raw::buffer::SegmentCleanup;
use crate::raw::lock::Lock;
use crate::sys::transfer::Mapping;
use crate::sys::{Errno, Fd, OwnedFd};

crate::flags! {
    pub struct SegmentFlags: c_uint {
        const CLOSE_ON_FREE = 0x01;
        const DISABLE_MMAP = 0x02;
        const DISABLE_SENDFILE = 0x04;
        const DISABLE_LOCKING = 0x08;
    }
}

enum Contents {
    Mapped(Mapping),
    Read(Vec<u8>),
}

pub struct Segment {
    file: Fd,
    offset: i64,
    len: usize,
    flags: SegmentFlags,
    /// Set once the segment is sure to be the one to close the file.
    owned: Cell<Option<OwnedFd>>,
    /// Guards the loading of `contents`, which buffers in several threads may want at once.
    lock: Lock,
    contents: OnceCell<Contents>,
    cleanup: Cell<Option<SegmentCleanup<Self>>>,
}

impl Segment {
    /// The `len` bytes of `file` from `offset`; with no `len`, the rest of it.
    pub fn new(file: Fd, offset: i64, len: Option<i64>, flags: SegmentFlags) -> Result<Shared<Self>> {
        let len = match len {
            Some(len) => len,
            None => file.size()?.bytes.saturating_sub(offset),
        };
        if offset < 0 || offset.checked_add(len).is_none() {
            return Err(Error::Invalid);
        }
        let segment = Shared::new(Self {
            file,
            offset,
            len: usize::try_from(len).map_err(|_| Error::Invalid)?,
            flags,
            owned: Cell::new(None),
            lock: if flags.any(SegmentFlags::DISABLE_LOCKING) { Lock::none() } else { Lock::new()? },
            contents: OnceCell::new(),
            cleanup: Cell::new(None),
        })?;
        if flags.any(SegmentFlags::DISABLE_SENDFILE) {
            segment.bytes()?;
        }
        if flags.any(SegmentFlags::CLOSE_ON_FREE) {
            segment.own_file();
        }
        Ok(segment)
    }

    fn own_file(&self) {
        self.owned.set(Some(OwnedFd::adopt(self.file)));
    }

    pub fn set_cleanup(&self, cleanup: Option<SegmentCleanup<Self>>) {
        self.cleanup.set(cleanup);
    }

    /// The bytes, which are brought into memory once, and stay where they are.
    pub(super) fn bytes(&self) -> Result<&[u8], Errno> {
        let _guard = self.lock.acquire();
        let contents = match self.contents.get() {
            Some(contents) => contents,
            None => {
                let loaded = self.load()?;
                self.contents.get_or_init(|| loaded)
            }
        };
        Ok(match contents {
            Contents::Mapped(mapping) => mapping.bytes(),
            Contents::Read(bytes) => bytes,
        })
    }

    fn load(&self) -> Result<Contents, Errno> {
        // A mapping may reach past the end of its file, but touching it there kills the process.
        let size = self.file.size()?;
        let is_inside = !size.is_regular || self.offset + self.len as i64 <= size.bytes;
        if is_inside
            && !self.flags.any(SegmentFlags::DISABLE_MMAP)
            && let Ok(mapping) = Mapping::new(self.file, self.offset, self.len)
        {
            return Ok(Contents::Mapped(mapping));
        }
        // Files under /proc have bytes but no size, so those are tried.
        if !is_inside && size.bytes > 0 {
            return Err(Errno::INVAL);
        }
        let mut bytes = Vec::new();
        bytes.resize(self.len, 0)?;
        let mut filled = 0;
        while filled < self.len {
            match self.file.read_at(&mut bytes[filled..], self.offset + filled as i64) {
                Ok(0) => return Err(Errno::INVAL),
                Ok(count) => filled += count,
                Err(Errno::INTR) => {}
                Err(errno) => return Err(errno),
            }
        }
        Ok(Contents::Read(bytes))
    }

    pub(super) fn send(&self, target: Fd, offset: usize, count: usize) -> Result<usize, Errno> {
        target.send_file(self.file, self.offset + offset as i64, count)
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        self.contents.take();
        self.owned.take();
        if let Some(cleanup) = self.cleanup.take() {
            cleanup.call(self, self.flags.0.cast_signed());
        }
    }
}

impl Buffer {
    /// Appends the `len` bytes of `segment` from `offset`; with no `len`, the rest of it.
    pub fn add_segment(&self, segment: &Shared<Segment>, offset: usize, len: Option<usize>) -> Result<()> {
        let available = segment.len.checked_sub(offset).ok_or(Error::Invalid)?;
        let len = Some(len.unwrap_or(available)).filter(|&len| len <= available).ok_or(Error::Invalid)?;
        self.edit(Flags::FROZEN_BACK, |edit| {
            edit.check_growth(len)?;
            let chunk = Chunk::in_file(segment, offset + len, len)?;
            if self.has(Flags::DRAINS_TO_FD) && !segment.flags.any(SegmentFlags::DISABLE_SENDFILE) {
                self.set(Flags::FILES, true);
            } else {
                chunk.view().load()?;
            }
            edit.push(chunk);
            Ok(())
        })
    }

    /// Appends a range of `file`, and on success closes it once those bytes have gone.
    pub fn add_file(&self, file: Fd, offset: i64, len: Option<i64>) -> Result<()> {
        let segment = Segment::new(file, offset, len, SegmentFlags::NONE)?;
        self.add_segment(&segment, 0, None)?;
        segment.own_file();
        Ok(())
    }
}
