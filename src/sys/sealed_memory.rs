//! Memory that another process shares through a sealed memfd.

use core::ffi::{CStr, c_void};
use core::{mem, ptr};

use super::{Errno, OwnedFd, Result, check, large_files};

pub struct SealedMemory {
    start: *mut c_void,
    size: usize,
}

impl SealedMemory {
    /// Maps the file at `path` for reading and writing, if it has `size` bytes and cannot shrink.
    /// No descriptor stays open.
    pub fn open(path: &CStr, size: usize) -> Result<Self> {
        let has_size = |stat: &dyn Fn(*mut large_files::stat) -> i32| {
            // SAFETY: the struct holds only numbers.
            let mut status: large_files::stat = unsafe { mem::zeroed() };
            check(stat(&mut status))?;
            if usize::try_from(status.st_size) == Ok(size) { Ok(()) } else { Err(Errno::INVAL) }
        };
        // A stale path under /proc may lead to a device or a pipe, which opening would disturb.
        // SAFETY: `path` is a C string, and `status` is writable.
        has_size(&|status| unsafe { large_files::stat(path.as_ptr(), status) })?;
        // SAFETY: `path` is a C string.
        let file = OwnedFd::from_result(unsafe {
            large_files::open(path.as_ptr(), libc::O_RDWR | libc::O_CLOEXEC)
        })?;
        let fd = file.fd().0;
        // SAFETY: F_GET_SEALS takes no argument.
        if check(unsafe { libc::fcntl(fd, libc::F_GET_SEALS) })? & libc::F_SEAL_SHRINK == 0 {
            return Err(Errno::INVAL);
        }
        // SAFETY: `status` is writable.
        has_size(&|status| unsafe { large_files::fstat(fd, status) })?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel chooses a free address.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, access, libc::MAP_SHARED, fd, 0) };
        if start == libc::MAP_FAILED { Err(Errno::last()) } else { Ok(Self { start, size }) }
    }

    /// Aligned to a page, and valid until drop.
    pub fn as_ptr(&self) -> *mut c_void {
        self.start
    }
}

impl Drop for SealedMemory {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours.
        unsafe { libc::munmap(self.start, self.size) };
    }
}
