//! The attributes of files, and notice of their changes.

use core::ffi::{CStr, c_int};
use core::mem::{self, offset_of};

use libc::inotify_event;

use super::{Fd, OwnedFd, Result, check, large_files};

/// The attributes of `path` itself, even if it is a symbolic link. All are zero if there are none.
pub fn attributes(path: &CStr) -> libc::stat {
    // SAFETY: the struct holds only numbers.
    let none: libc::stat = unsafe { mem::zeroed() };
    let mut found = none;
    // SAFETY: `path` is a C string, and `found` is writable.
    if check(unsafe { libc::lstat(path.as_ptr(), &mut found) }).is_err() {
        return none;
    }
    found.st_nlink = found.st_nlink.max(1);
    found
}

/// Whether every change to `path` passes through this kernel, so that inotify reports it.
pub fn sees_all_changes(path: &CStr) -> bool {
    // ext2 to ext4, XFS, Btrfs, F2FS, JFS, ReiserFS, tmpfs and ramfs, as statfs(2) lists them.
    const LOCAL: [u32; 8] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0xf2f5_2010, 0x3153_464a, 0x5265_4973, 0x0102_1994, 0x8584_58f6];
    // SAFETY: the struct holds only numbers.
    let mut system: large_files::statfs = unsafe { mem::zeroed() };
    // SAFETY: `path` is a C string, and `system` is writable.
    check(unsafe { large_files::statfs(path.as_ptr(), &mut system) }).is_ok()
        && LOCAL.contains(&(system.f_type as u32))
}

pub fn create() -> Result<OwnedFd> {
    let flags = libc::IN_CLOEXEC | libc::IN_NONBLOCK;
    // SAFETY: no memory is involved.
    unsafe { OwnedFd::with_flags(flags, |flags| libc::inotify_init1(flags), || libc::inotify_init()) }
}

/// Adds `mask` to the watch of the file at `path`, and returns its number. A file has one watch.
pub fn watch(inotify: Fd, path: &CStr, mask: u32) -> Result<c_int> {
    // SAFETY: `path` is a C string.
    check(unsafe { libc::inotify_add_watch(inotify.0, path.as_ptr(), mask | libc::IN_MASK_ADD) })
}

/// The kernel may have dropped the watch already, with its file.
pub fn unwatch(inotify: Fd, watch: c_int) {
    // SAFETY: no memory is involved.
    unsafe { libc::inotify_rm_watch(inotify.0, watch) };
}

/// Reads some events, and passes on the watch of each. That is -1 if the kernel's queue overflowed.
pub fn read_events(inotify: Fd, mut each: impl FnMut(c_int)) {
    let mut bytes = [0u8; 4096];
    let filled = inotify.read(&mut bytes).unwrap_or(0);
    let mut rest = &bytes[..filled];
    let word = |bytes: &[u8], at: usize| Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?));
    while let Some(name_length) = word(rest, offset_of!(inotify_event, len)) {
        each(word(rest, offset_of!(inotify_event, wd)).unwrap_or(u32::MAX) as c_int);
        rest = rest.get(size_of::<inotify_event>() + name_length as usize..).unwrap_or_default();
    }
}
