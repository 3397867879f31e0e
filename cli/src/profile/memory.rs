//! Makes the memory that the profiled processes record into.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::Ordering::Relaxed;
use std::{io, process};

use memmap2::MmapRaw;

use super::layout::{MAGIC, Recording};

/// A memfd: it needs no disk and no cleaning up, and its seals keep a process from shrinking it under
/// the others. Only the pages in use take memory.
pub struct Memory {
    file: File,
    map: MmapRaw,
}

impl Memory {
    pub fn create() -> io::Result<Self> {
        let checked = |result| if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) };
        // SAFETY: the name is a C string.
        let fd =
            checked(unsafe { libc::memfd_create(c"eventide-profile".as_ptr(), libc::MFD_ALLOW_SEALING) })?;
        // SAFETY: the descriptor is new.
        let file = unsafe { File::from_raw_fd(fd) };
        file.set_len(size_of::<Recording>() as u64)?;
        let seals = libc::F_SEAL_SHRINK | libc::F_SEAL_GROW | libc::F_SEAL_SEAL;
        // SAFETY: F_ADD_SEALS takes a number.
        checked(unsafe { libc::fcntl(fd, libc::F_ADD_SEALS, seals) })?;
        let memory = Self { map: MmapRaw::map_raw(&file)?, file };
        memory.recording().magic.store(MAGIC, Relaxed);
        Ok(memory)
    }

    pub fn recording(&self) -> &Recording {
        // SAFETY: the mapping is large and aligned enough, and any bytes are a valid `Recording` of atomics.
        unsafe { &*self.map.as_ptr().cast() }
    }

    /// Two ways in for a program that a wrapper starts: our descriptor serves if the wrapper closed its
    /// own, and the inherited one serves if it changed user.
    pub fn paths(&self) -> String {
        let fd = self.file.as_raw_fd();
        format!("/proc/{}/fd/{fd}:/proc/self/fd/{fd}", process::id())
    }
}
