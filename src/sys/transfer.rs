//! Moving bytes between memory, files and sockets.

use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::{ptr, slice};

use super::{Errno, Fd, Result, check, check_size};

/// How many parts one gathering write takes.
const MOST_PARTS: usize = 128;

impl Fd {
    /// Reads into memory that need not be initialised, and returns the part that now is.
    #[inline]
    pub fn read_uninit(self, into: &mut [MaybeUninit<u8>]) -> Result<&[u8]> {
        // SAFETY: `into` is writable for its length.
        let count = check_size(unsafe { libc::read(self.0, into.as_mut_ptr().cast(), into.len()) })?;
        // SAFETY: the kernel wrote that many bytes.
        Ok(unsafe { slice::from_raw_parts(into.as_ptr().cast(), count.min(into.len())) })
    }

    /// Reads at `offset`, leaving the file position alone.
    pub fn read_at(self, into: &mut [u8], offset: i64) -> Result<usize> {
        // SAFETY: `into` is writable for its length.
        check_size(unsafe { libc::pread(self.0, into.as_mut_ptr().cast(), into.len(), offset) })
    }

    /// Writes as many of `parts` as one call takes. Returns the bytes written, and the bytes offered.
    pub fn write_parts<'a>(self, parts: impl Iterator<Item = &'a [u8]>) -> Result<(usize, usize)> {
        let mut vectors = [MaybeUninit::<libc::iovec>::uninit(); MOST_PARTS];
        let (mut count, mut offered) = (0, 0);
        for (vector, part) in vectors.iter_mut().zip(parts) {
            vector.write(libc::iovec { iov_base: part.as_ptr().cast_mut().cast(), iov_len: part.len() });
            count += 1;
            offered += part.len();
        }
        // SAFETY: the first `count` vectors are initialised, and describe readable memory.
        let written = check_size(unsafe { libc::writev(self.0, vectors.as_ptr().cast(), count) })?;
        Ok((written, offered))
    }

    /// Sends up to `count` bytes of `file` from `offset`, without copying them through the process.
    pub fn send_file(self, file: Self, mut offset: i64, count: usize) -> Result<usize> {
        // SAFETY: `offset` is writable.
        check_size(unsafe { libc::sendfile(self.0, file.0, &mut offset, count) })
    }

    pub fn size(self) -> Result<FileSize> {
        let mut status = MaybeUninit::<libc::stat>::uninit();
        // SAFETY: fstat fills `status` when it succeeds.
        let status =
            unsafe { check(libc::fstat(self.0, status.as_mut_ptr())).map(|_| status.assume_init()) }?;
        Ok(FileSize { bytes: status.st_size, is_regular: status.st_mode & libc::S_IFMT == libc::S_IFREG })
    }
}

pub struct FileSize {
    pub bytes: i64,
    /// Devices have bytes, but report a size of zero.
    pub is_regular: bool,
}

/// A range of a file, mapped for reading.
pub struct Mapping {
    start: *mut c_void,
    len: usize,
    /// The bytes between the page boundary and the range.
    skipped: usize,
}

impl Mapping {
    /// The file must not shrink or change while it is mapped, which only its owner can see to.
    pub fn new(file: Fd, offset: i64, len: usize) -> Result<Self> {
        // SAFETY: no memory is involved.
        let skipped = offset.rem_euclid(unsafe { libc::sysconf(libc::_SC_PAGESIZE) });
        let len = len.checked_add(skipped as usize).ok_or(Errno::NOMEM)?;
        // SAFETY: the kernel chooses a free address.
        let start = unsafe {
            libc::mmap(ptr::null_mut(), len, libc::PROT_READ, libc::MAP_PRIVATE, file.0, offset - skipped)
        };
        if start == libc::MAP_FAILED {
            return Err(Errno::last());
        }
        Ok(Self { start, len, skipped: skipped as usize })
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range is mapped and readable until drop.
        unsafe { slice::from_raw_parts(self.start.cast::<u8>().add(self.skipped), self.len - self.skipped) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing borrows it.
        unsafe { libc::munmap(self.start, self.len) };
    }
}
