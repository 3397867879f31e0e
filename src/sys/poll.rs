//! The calls that wait for descriptors: epoll, poll and select, and the timer that sharpens epoll.

use core::ffi::{c_int, c_ulong};
use core::mem::MaybeUninit;
use core::ptr;

use libc::{epoll_event, pollfd, timespec, timeval};

use super::{Errno, Fd, OwnedFd, Result, check};

pub fn epoll_create() -> Result<OwnedFd> {
    // SAFETY: no memory is involved.
    unsafe {
        OwnedFd::with_flags(libc::EPOLL_CLOEXEC, |flags| libc::epoll_create1(flags), || libc::epoll_create(1))
    }
}

pub fn epoll_ctl(epoll: Fd, operation: c_int, fd: Fd, events: u32, cookie: u64) -> Result<()> {
    let mut event = epoll_event { events, u64: cookie };
    // SAFETY: `event` is readable.
    check(unsafe { libc::epoll_ctl(epoll.0, operation, fd.0, &mut event) }).map(drop)
}

/// Returns the part of `room` that the kernel filled. A timeout of -1 is none.
#[inline]
pub fn epoll_wait(
    epoll: Fd,
    room: &mut [MaybeUninit<epoll_event>],
    timeout_ms: c_int,
) -> Result<&[epoll_event]> {
    let most = c_int::try_from(room.len()).unwrap_or(c_int::MAX);
    let events = room.as_mut_ptr().cast();
    // SAFETY: `room` is writable for `most` events.
    let count = check(unsafe { libc::epoll_wait(epoll.0, events, most, timeout_ms) })?;
    // SAFETY: the kernel wrote `count` events.
    Ok(unsafe { core::slice::from_raw_parts(events, count as usize) })
}

pub fn poll(fds: &mut [pollfd], timeout_ms: c_int) -> Result<usize> {
    // SAFETY: `fds` is writable for its length.
    check(unsafe { libc::poll(fds.as_mut_ptr(), fds.len() as libc::nfds_t, timeout_ms) })
        .map(|count| count as usize)
}

/// Waits on the descriptors below `limit`. The sets are bit arrays, and may be larger than `fd_set`.
pub fn select(
    limit: usize,
    read: &mut [c_ulong],
    write: &mut [c_ulong],
    mut timeout: Option<timeval>,
) -> Result<usize> {
    if limit.div_ceil(c_ulong::BITS as usize) > read.len().min(write.len()) {
        return Err(Errno::INVAL);
    }
    let limit = c_int::try_from(limit).map_err(|_| Errno::INVAL)?;
    let (read, write) = (read.as_mut_ptr().cast(), write.as_mut_ptr().cast());
    let timeout = timeout.as_mut().map_or(ptr::null_mut(), ptr::from_mut);
    // SAFETY: the kernel touches `limit` bits of each set, rounded up to a word, as checked above.
    check(unsafe { libc::select(limit, read, write, ptr::null_mut(), timeout) }).map(|count| count as usize)
}

pub fn timerfd_create() -> Result<OwnedFd> {
    let flags = libc::TFD_CLOEXEC | libc::TFD_NONBLOCK;
    // SAFETY: no memory is involved.
    OwnedFd::from_result(unsafe { libc::timerfd_create(libc::CLOCK_MONOTONIC, flags) })
}

/// Makes `timer` readable after `delay`, and not before. A zero delay disarms it.
pub fn timerfd_set(timer: Fd, delay: timespec) -> Result<()> {
    let setting = libc::itimerspec { it_interval: timespec { tv_sec: 0, tv_nsec: 0 }, it_value: delay };
    // SAFETY: `setting` is readable, and the old value may be null.
    check(unsafe { libc::timerfd_settime(timer.0, 0, &setting, ptr::null_mut()) }).map(drop)
}
