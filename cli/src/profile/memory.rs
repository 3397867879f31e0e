//! Makes the memory that the profiled processes record into.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Arc;
use std::{io, process};

use crate::probe::Recording;
use crate::probe::layout::{MAGIC, SharedRecording};
use crate::process::Memory;

/// A memfd: it needs no disk and no cleaning up, and its seals keep a process from shrinking it under
/// the others. Only the pages in use take memory.
pub fn create() -> io::Result<Recording> {
    let checked = |result| if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) };
    // SAFETY: the name is a C string.
    let fd = checked(unsafe {
        libc::syscall(libc::SYS_memfd_create, c"eventide-profile".as_ptr(), libc::MFD_ALLOW_SEALING) as i32
    })?;
    // SAFETY: the descriptor is new.
    let file = unsafe { File::from_raw_fd(fd) };
    file.set_len(size_of::<SharedRecording>() as u64)?;
    let seals = libc::F_SEAL_SHRINK | libc::F_SEAL_GROW | libc::F_SEAL_SEAL;
    // SAFETY: F_ADD_SEALS takes a number.
    checked(unsafe { libc::fcntl(fd, libc::F_ADD_SEALS, seals) })?;
    let memory = Arc::new(Memory(file));
    memory.write(0, MAGIC)?;
    Ok(Recording { memory, address: 0, shape: SharedRecording::SHAPE, anchor: (0, Vec::new()) })
}

/// Two ways in for a program that a wrapper starts: our descriptor serves if the wrapper closed its
/// own, and the inherited one serves if it changed user.
pub fn paths(recording: &Recording) -> String {
    let fd = recording.memory.0.as_raw_fd();
    format!("/proc/{}/fd/{fd}:/proc/self/fd/{fd}", process::id())
}
