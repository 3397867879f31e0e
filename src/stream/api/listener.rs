//! event2/listener.h.

use core::ffi::{c_int, c_uint, c_void};

use libc::sockaddr;

use super::base_or_current;
use crate::event::Base as event_base;
use crate::mem::{Live, Shared};
use crate::stream::layout::listener::{AcceptFn as evconnlistener_cb, ErrorFn as evconnlistener_errorcb};
use crate::stream::{ListenOptions, Listener as evconnlistener};
use crate::sys::address::SocketAddress;
use crate::sys::convert::{or_null, status};
use crate::sys::{Errno, Fd, OwnedFd, Result};

/// # Safety
/// The listener's callbacks may be called with `arg`.
unsafe fn set_callback(listener: &evconnlistener, cb: evconnlistener_cb, arg: *mut c_void) -> Result<()> {
    // SAFETY: the caller's promise.
    listener.set_callbacks(|callbacks| unsafe { callbacks.set_accept(cb, arg) })
}

fn handed_out(made: Result<Shared<evconnlistener>>) -> *mut evconnlistener {
    or_null(made.map(Shared::into_raw).map_err(Errno::set))
}

/// Accepts connections on `fd`, a bound, non-blocking socket, and hands each to `cb`. With a NULL `cb` it
/// waits for one. `flags` are `LEV_OPT_*`. `backlog` goes to `listen`: -1 is a default, and 0 means that
/// `fd` listens already.
///
/// Returns NULL on failure, with `errno` set and `fd` still open.
///
/// # Safety
/// `base` is a live base, or null for the current one. `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evconnlistener_new(
    base: *mut event_base,
    cb: evconnlistener_cb,
    arg: *mut c_void,
    flags: c_uint,
    backlog: c_int,
    fd: c_int,
) -> *mut evconnlistener {
    // SAFETY: the caller's promise.
    let base = unsafe { base_or_current(base) }.ok_or(Errno::INVAL);
    let made = base.and_then(|base| evconnlistener::new(&base, Fd(fd), ListenOptions(flags), backlog));
    // SAFETY: the caller's promise.
    handed_out(made.and_then(|listener| unsafe { set_callback(&listener, cb, arg) }.map(|()| listener)))
}

/// Like `evconnlistener_new`, on a new stream socket that is bound to `address` and has `SO_KEEPALIVE`.
/// `backlog` cannot be 0.
///
/// # Safety
/// As for `evconnlistener_new`. `address` is null or readable for `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evconnlistener_new_bind(
    base: *mut event_base,
    cb: evconnlistener_cb,
    arg: *mut c_void,
    flags: c_uint,
    backlog: c_int,
    address: *const sockaddr,
    size: c_int,
) -> *mut evconnlistener {
    // SAFETY: the caller's promise.
    let given = unsafe { base_or_current(base).zip(SocketAddress::from_raw(address, size as usize)) };
    handed_out(given.ok_or(Errno::INVAL).and_then(|(base, address)| {
        let listener = evconnlistener::bind(&base, &address, ListenOptions(flags), backlog)?;
        let socket = OwnedFd::adopt(listener.fd());
        // SAFETY: the caller's promise.
        unsafe { set_callback(&listener, cb, arg) }?;
        socket.release();
        Ok(listener)
    }))
}

/// Stops and frees `listener`, and with `LEV_OPT_CLOSE_ON_FREE` closes its socket.
///
/// # Safety
/// `listener` is a live listener.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evconnlistener_free(listener: *mut evconnlistener) {
    // SAFETY: the caller's promise.
    unsafe { Shared::from_raw(listener) }.free();
}

/// Starts accepting. Returns 0 or -1.
#[unsafe(no_mangle)]
pub extern "C" fn evconnlistener_enable(listener: Live<evconnlistener>) -> c_int {
    status(listener.enable())
}

/// Stops accepting; connections wait in the backlog. A callback that another thread is running may still
/// finish. Returns 0.
#[unsafe(no_mangle)]
pub extern "C" fn evconnlistener_disable(listener: Live<evconnlistener>) -> c_int {
    listener.disable();
    0
}

/// Returns the base that runs `listener`.
#[unsafe(no_mangle)]
pub extern "C" fn evconnlistener_get_base(listener: Live<evconnlistener>) -> *mut event_base {
    listener.base().as_ptr()
}

/// Returns the listening socket.
#[unsafe(no_mangle)]
pub extern "C" fn evconnlistener_get_fd(listener: Live<evconnlistener>) -> c_int {
    listener.fd().0
}

/// Replaces the accept callback, and the argument of both callbacks.
///
/// # Safety
/// `listener` is a live listener. The callbacks may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evconnlistener_set_cb(
    listener: *mut evconnlistener,
    cb: evconnlistener_cb,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    let _ = unsafe { set_callback(&*listener, cb, arg) };
}

/// Sets the callback for a failed `accept`. With none, the listener logs a warning and retries after a
/// delay.
///
/// # Safety
/// `listener` is a live listener. `errorcb` may be called with its argument.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evconnlistener_set_error_cb(
    listener: *mut evconnlistener,
    errorcb: evconnlistener_errorcb,
) {
    // SAFETY: the caller's promise.
    let _ = unsafe { (*listener).set_callbacks(|callbacks| callbacks.set_error(errorcb)) };
}
