//! The calls that need no loop.

use core::ffi::{c_char, c_int, c_long, c_uint, c_void};

use super::ev_tstamp;
use crate::ev::{self, Flags, layout};

/// Returns the major number of the libev that this library stands in for: 4.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_version_major() -> c_int {
    4
}

/// Returns the minor number of the libev that this library stands in for: 33.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_version_minor() -> c_int {
    33
}

/// Returns the `EVBACKEND_*` bits of the backends that exist: epoll, poll and select.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_supported_backends() -> c_uint {
    Flags::SUPPORTED.0
}

/// Returns the backends that a loop chooses from when its flags name none.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_recommended_backends() -> c_uint {
    Flags::SUPPORTED.0
}

/// Returns the backends whose loops an `ev_embed` can watch: epoll.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_embeddable_backends() -> c_uint {
    Flags::EPOLL.0
}

/// Returns the wall clock, in seconds since the epoch.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_time() -> ev_tstamp {
    ev::wall_time()
}

/// Sleeps for `delay` seconds, or until a signal is handled.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_sleep(delay: ev_tstamp) {
    ev::sleep(delay);
}

/// Takes all of the library's memory from `cb`, which works like `realloc` and frees when `size` is 0.
///
/// # Safety
/// `cb` aligns to 8 bytes, and accepts the blocks that are live.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_set_allocator(
    cb: Option<unsafe extern "C" fn(ptr: *mut c_void, size: c_long) -> *mut c_void>,
) {
    // SAFETY: the caller's promise.
    unsafe { layout::set_allocator(cb) }
}

/// Has `cb` called, with `errno` set, when a system call that a loop depends on fails. The loop tries again
/// once it returns. Without one, the library prints the message and aborts.
///
/// # Safety
/// `cb` stays callable, from any thread that runs a loop.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_set_syserr_cb(cb: Option<unsafe extern "C" fn(msg: *const c_char)>) {
    // SAFETY: the caller's promise.
    unsafe { layout::SYSERR_HOOK.set(cb) }
}

/// Acts as if `signum` had arrived. Safe in any thread and in a signal handler.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_feed_signal(signum: c_int) {
    ev::feed_signal(signum);
}
