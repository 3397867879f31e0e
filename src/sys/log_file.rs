//! Places for lines that must outlast a daemon's standard error: a file, and the system log.

use core::ffi::CStr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicI32, AtomicU8, AtomicU64};
use core::{fmt, mem};

use super::log::Line;
use super::{Errno, Fd, OwnedFd, Result, check, large_files, modules, process};

/// The descriptor keeps out of the low numbers, which programs count on.
const FIRST_DESCRIPTOR: i32 = 100;
const LONGEST_PATH: usize = 1024;

/// A file that is opened early, so that it can be written after the program has changed its user or root.
pub struct LogFile {
    fd: AtomicI32,
    identity: [AtomicU64; 2],
    /// Absolute, and ended by a zero.
    path: [AtomicU8; LONGEST_PATH],
}

impl LogFile {
    pub const fn unset() -> Self {
        let (identity, path) = ([const { AtomicU64::new(0) }; _], [const { AtomicU8::new(0) }; _]);
        Self { fd: AtomicI32::new(-1), identity, path }
    }

    pub fn open(&self, path: &[u8]) -> Result<()> {
        let mut terminated = [0; LONGEST_PATH];
        let room = terminated[..LONGEST_PATH - 1].get_mut(..path.len());
        room.ok_or(Errno(libc::ENAMETOOLONG))?.copy_from_slice(path);
        let path = CStr::from_bytes_until_nul(&terminated).unwrap_or_default();
        let file = open_to_append(path)?;
        // SAFETY: the call takes a number.
        let moved = unsafe { libc::fcntl(file.fd().0, libc::F_DUPFD_CLOEXEC, FIRST_DESCRIPTOR) };
        let file = OwnedFd::from_result(moved).unwrap_or(file);
        self.identity.iter().zip(identity(file.fd())?).for_each(|(word, value)| word.store(value, Relaxed));
        self.fd.store(file.release().0, Relaxed);
        let keep = |path: &CStr| {
            let places = self.path[..LONGEST_PATH - 1].iter();
            places.zip(path.to_bytes()).for_each(|(place, &byte)| place.store(byte, Relaxed));
        };
        modules::with_real_path(path, |real| (real.count_bytes() < LONGEST_PATH).then(|| keep(real)));
        Ok(())
    }

    /// Daemons close every descriptor and use the numbers again, so the file is first recognised. If it is
    /// not, or has been deleted, its path is opened for this line alone.
    pub fn append(&self, text: fmt::Arguments<'_>) -> Result<()> {
        let fd = Fd(self.fd.load(Relaxed));
        fd.index().ok_or(Errno::BADF)?;
        let line: Line = Line::new(format_args!("{text}\n"));
        let write = |fd: Fd| fd.write(line.as_c_str().to_bytes()).map(drop);
        process::without_cancellation(|| {
            if identity(fd) == Ok(self.identity.each_ref().map(|word| word.load(Relaxed))) {
                return write(fd);
            }
            let path: [u8; LONGEST_PATH] = core::array::from_fn(|index| self.path[index].load(Relaxed));
            write(open_to_append(CStr::from_bytes_until_nul(&path).unwrap_or_default())?.fd())
        })
    }
}

fn open_to_append(path: &CStr) -> Result<OwnedFd> {
    let flags =
        libc::O_WRONLY | libc::O_APPEND | libc::O_CREAT | libc::O_CLOEXEC | libc::O_NOCTTY | libc::O_NONBLOCK;
    // SAFETY: `path` is a C string, and `O_CREAT` takes a mode.
    OwnedFd::from_result(unsafe { large_files::open(path.as_ptr(), flags, 0o644) })
}

/// The device and inode of a file that still has a name.
fn identity(fd: Fd) -> Result<[u64; 2]> {
    // SAFETY: the struct holds only numbers.
    let mut status: large_files::stat = unsafe { mem::zeroed() };
    // SAFETY: `status` is writable.
    check(unsafe { large_files::fstat(fd.0, &mut status) })?;
    if status.st_nlink == 0 { Err(Errno(libc::ENOENT)) } else { Ok([status.st_dev as _, status.st_ino as _]) }
}

/// A warning, under the name and facility that the program has chosen.
pub fn syslog(text: fmt::Arguments<'_>) {
    let line: Line = Line::new(text);
    // SAFETY: the format takes one C string.
    unsafe { libc::syslog(libc::LOG_WARNING, c"%s".as_ptr(), line.as_c_str().as_ptr()) };
}
