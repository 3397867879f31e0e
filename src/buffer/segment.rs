//! Ranges of files, which buffers send with `sendfile` or read.

use core::cell::{Cell, OnceCell};
use core::ffi::{c_int, c_uint};

use super::{Error, Result};
use crate::engine::call::Callback;
use crate::engine::lock::Lock;
use crate::mem::{Shared, Vec};
use crate::sys::{Errno, Fd, OwnedFd};

/// How much of a file is read ahead for the library's own use.
pub(super) const WINDOW: usize = 64 << 10;

type Cleanup = Callback<fn(*const Segment, c_int)>;

crate::flags! {
    pub struct SegmentFlags: c_uint {
        const CLOSE_ON_FREE = 0x01;
        const DISABLE_MMAP = 0x02;
        const DISABLE_SENDFILE = 0x04;
        const DISABLE_LOCKING = 0x08;
    }
}

/// Where the bytes are read from, even if the program closes its descriptor.
enum Contents {
    OwnFile,
    Duplicate(OwnedFd),
    Copy(Vec<u8>),
}

pub struct Segment {
    file: Fd,
    offset: i64,
    len: usize,
    flags: SegmentFlags,
    /// Set once the segment is sure to be the one to close the file.
    owned: Cell<Option<OwnedFd>>,
    /// Guards the setting of `contents`, which buffers in several threads may want at once.
    lock: Lock,
    contents: OnceCell<Contents>,
    cleanup: Cell<Option<Cleanup>>,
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
            lock: if flags.intersects(SegmentFlags::DISABLE_LOCKING) { Lock::none() } else { Lock::new()? },
            contents: OnceCell::new(),
            cleanup: Cell::new(None),
        })?;
        if flags.intersects(SegmentFlags::DISABLE_SENDFILE) {
            segment.secure()?;
        }
        if flags.intersects(SegmentFlags::CLOSE_ON_FREE) {
            segment.owned.set(Some(OwnedFd::adopt(file)));
        }
        Ok(segment)
    }

    /// Leaves the descriptor to the program after all.
    pub(super) fn disown_file(&self) {
        self.owned.take().map(OwnedFd::release);
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn allows_sendfile(&self) -> bool {
        !self.flags.intersects(SegmentFlags::DISABLE_SENDFILE)
    }

    pub fn set_cleanup(&self, cleanup: Option<Cleanup>) {
        self.cleanup.set(cleanup);
    }

    /// Makes the bytes independent of a descriptor that stays the program's. The reference maps or reads
    /// the file at this point, so programs may close theirs afterwards.
    pub(super) fn secure(&self) -> Result<(), Errno> {
        let _guard = self.lock.acquire();
        if self.contents.get().is_none() {
            let _ = self.contents.set(self.choose_contents()?);
        }
        Ok(())
    }

    fn choose_contents(&self) -> Result<Contents, Errno> {
        let snapshot =
            || filled(self.len, |bytes| read_exactly(self.file, self.offset, bytes)).map(Contents::Copy);
        if self.flags.intersects(SegmentFlags::DISABLE_MMAP) {
            return snapshot();
        }
        // Refuses a directory, a pipe, or a file that is open only for writing.
        if let Some(errno) =
            self.file.read_at(&mut [0], self.offset).err().filter(|&errno| errno != Errno::INTR)
        {
            return Err(errno);
        }
        let is_own = self.flags.intersects(SegmentFlags::CLOSE_ON_FREE);
        // A program may keep more small segments than it may have descriptors. Files under /proc have no
        // size, and give other bytes at each read.
        if self.len <= WINDOW
            && (!is_own || self.file.size()?.bytes == 0)
            && let Ok(copy) = snapshot()
        {
            return Ok(copy);
        }
        if is_own {
            Ok(Contents::OwnFile)
        } else {
            self.file.duplicate().map(Contents::Duplicate).or_else(|_| snapshot())
        }
    }

    fn contents(&self) -> Option<&Contents> {
        let _guard = self.lock.acquire();
        self.contents.get()
    }

    /// All of the bytes, if they are in memory. They stay where they are.
    pub(super) fn snapshot(&self) -> Option<&[u8]> {
        if let Contents::Copy(bytes) = self.contents()? { Some(bytes) } else { None }
    }

    /// Fills `target` with the bytes from `offset`. A file that ends before that is `EIO`.
    pub(super) fn read(&self, offset: usize, target: &mut [u8]) -> Result<(), Errno> {
        let file = match self.contents() {
            Some(Contents::Copy(bytes)) => {
                target.copy_from_slice(bytes.get(offset..offset + target.len()).ok_or(Errno::INVAL)?);
                return Ok(());
            }
            Some(Contents::Duplicate(file)) => file.fd(),
            Some(Contents::OwnFile) | None => self.file,
        };
        read_exactly(file, self.offset + offset as i64, target)
    }

    /// The `len` bytes from `offset`.
    pub(super) fn copy(&self, offset: usize, len: usize) -> Result<Vec<u8>, Errno> {
        filled(len, |bytes| self.read(offset, bytes))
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

fn filled(len: usize, fill: impl FnOnce(&mut [u8]) -> Result<(), Errno>) -> Result<Vec<u8>, Errno> {
    let mut bytes = Vec::with_capacity(len)?;
    bytes.resize(len, 0)?;
    fill(&mut bytes).map(|()| bytes)
}

fn read_exactly(file: Fd, offset: i64, target: &mut [u8]) -> Result<(), Errno> {
    let mut done = 0;
    while done < target.len() {
        match file.read_at(&mut target[done..], offset + done as i64) {
            Ok(0) => return Err(Errno(libc::EIO)),
            Ok(count) => done += count,
            Err(Errno::INTR) => {}
            Err(errno) => return Err(errno),
        }
    }
    Ok(())
}
