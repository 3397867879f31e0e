//! Making, locking and freezing buffers.

use core::ffi::{c_int, c_void};

use super::buffer;
use crate::buffer::layout::BufferLock;
use crate::buffer::{Buffer as evbuffer, End};
use crate::engine::lock::Lock;
use crate::mem::{Const, Live, Shared};
use crate::sys::convert::{or_null, status};

const DRAINS_TO_FD: u64 = 1;

fn end(at_front: c_int) -> End {
    if at_front != 0 { End::Front } else { End::Back }
}

/// Returns a new, empty buffer, or null if memory is short.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_new() -> *mut evbuffer {
    or_null(evbuffer::shared().map(Shared::into_raw))
}

/// Frees `buf` and its contents. If a deferred callback is due, that runs first.
///
/// # Safety
/// `buf` came from `evbuffer_new`, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_free(buf: *mut evbuffer) {
    if !buf.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Shared::from_raw(buf) });
    }
}

/// Makes `buf` safe to use from several threads, with `lock`, or with a lock of its own if that is null.
/// Its callbacks then run with the lock held.
///
/// Returns 0, or -1 if it has a lock already or threads are not enabled.
///
/// # Safety
/// `buf` is a live buffer. `lock` is null, or a recursive lock from the lock callbacks that outlives the
/// buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_enable_locking(buf: *mut evbuffer, lock: *mut c_void) -> c_int {
    // SAFETY: the caller's promise.
    let (buf, lent) = unsafe { (buffer(buf), Lock::foreign(lock)) };
    let lock = if lent.is_real() { Ok(BufferLock::Lent(lent)) } else { Lock::new().map(BufferLock::Own) };
    lock.map_or(-1, |lock| status(buf.enable_locking(lock)))
}

/// Takes the buffer's lock, if it has one, so that several calls are one step to other threads.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_lock(buf: Live<evbuffer>) {
    buf.with_lock(|lock| core::mem::forget(lock.acquire()));
}

/// Undoes one `evbuffer_lock`.
///
/// # Safety
/// `buf` is a live buffer that this thread locked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_unlock(buf: *mut evbuffer) {
    // SAFETY: the caller's promise.
    unsafe { buffer(buf).with_lock(|lock| lock.release()) }
}

/// Turns on the `EVBUFFER_FLAG_*` bits in `flags`. Returns 0.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_set_flags(buf: Live<evbuffer>, flags: u64) -> c_int {
    if flags & DRAINS_TO_FD != 0 {
        buf.set_drains_to_fd(true);
    }
    0
}

/// Turns off the `EVBUFFER_FLAG_*` bits in `flags`. Returns 0.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_clear_flags(buf: Live<evbuffer>, flags: u64) -> c_int {
    if flags & DRAINS_TO_FD != 0 {
        buf.set_drains_to_fd(false);
    }
    0
}

/// Returns the number of bytes in `buf`.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_get_length(buf: Live<Const<evbuffer>>) -> usize {
    buf.len()
}

/// Returns the length of the first extent: what `evbuffer_pullup` can give without copying.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_get_contiguous_space(buf: Live<Const<evbuffer>>) -> usize {
    buf.contiguous_len()
}

/// Makes calls fail that would change one end of `buf`: the front if `at_front` is not zero, else the back.
/// Returns 0.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_freeze(buf: Live<evbuffer>, at_front: c_int) -> c_int {
    buf.freeze(end(at_front));
    0
}

/// Undoes `evbuffer_freeze` for one end. Returns 0.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_unfreeze(buf: Live<evbuffer>, at_front: c_int) -> c_int {
    buf.unfreeze(end(at_front));
    0
}
