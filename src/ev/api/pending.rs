//! Events that wait for their callbacks.

use core::ffi::{c_int, c_uint, c_void};

use super::{ev_loop, ev_tstamp, open};
use crate::ev::layout::Reply;
use crate::ev::{Dispatcher, Events, Watcher};
use crate::mem::Live;
use crate::sys::Fd;

/// Makes any watcher pending with `revents`, whether it is active or not.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_feed_event(l: *mut ev_loop, w: *mut c_void, revents: c_int) {
    // SAFETY: the caller's promise.
    unsafe { open(l).feed_by_request(Watcher::from_ptr(w.cast()), Events(revents)) }
}

/// Acts as if the poll had found `fd` ready for `revents`.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_feed_fd_event(l: Live<ev_loop>, fd: c_int, revents: c_int) {
    l.open().feed_fd(Fd(fd), Events(revents));
}

/// Makes the loop's watchers of `signum` pending. Not for signal handlers: see `ev_feed_signal`.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_feed_signal_event(l: Live<ev_loop>, signum: c_int) {
    l.open().feed_signal_watchers(signum);
}

/// Withdraws a watcher's pending events, and returns them. Returns 0 if it was not pending.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_clear_pending(l: *mut ev_loop, w: *mut c_void) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { open(l).clear_pending(Watcher::from_ptr(w.cast())) }.0
}

/// Returns the length of the pending queues: 0 once `ev_invoke_pending` has nothing to do.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_pending_count(l: Live<ev_loop>) -> c_uint {
    l.open().pending_count() as c_uint
}

/// Calls the pending watchers: the highest priority first, and within one the last to become pending.
///
/// # Safety
/// `l` is a live loop.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_invoke_pending(l: *mut ev_loop) {
    // SAFETY: the caller's promise.
    unsafe { Dispatcher::new(l) }.as_mut().map(Dispatcher::invoke_pending);
}

/// Calls the watcher's callback at once, with these arguments.
///
/// # Safety
/// `w` is initialised, and its callback accepts `l`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_invoke(l: *mut ev_loop, w: *mut c_void, revents: c_int) {
    // SAFETY: the caller's promise.
    unsafe { Watcher::from_ptr(w.cast()).invoke(l, revents) }
}

/// Calls `cb` once, when `fd` is ready for `events` or `timeout` has passed. A negative `fd` or `timeout`
/// leaves that half out. For lack of memory, it calls `cb` with `EV_ERROR` before returning.
///
/// # Safety
/// `l` is a live loop, and `cb` may be called with `arg`.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_once(
    l: *mut ev_loop,
    fd: c_int,
    events: c_int,
    timeout: ev_tstamp,
    cb: Option<unsafe extern "C" fn(revents: c_int, arg: *mut c_void)>,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    let (l, reply) = unsafe { (open(l), cb.map(|cb| Reply::native(cb, arg))) };
    if let Some(reply) = reply
        && l.once(Fd(fd), Events(events), timeout, Some(reply)).is_err()
    {
        // SAFETY: this is the last step.
        unsafe { reply.call(Events::ERROR | Events::IO | Events::TIMER) }
    }
}
