//! `event2/event_compat.h`: the calls of libevent 1.4, which work on one current base.

use core::ffi::{c_char, c_int, c_short, c_void};
use core::ptr;

use libc::timeval;

use super::bases::{event_base_new, event_base_priority_init};
use super::current::{current_base, current_base_ptr, set_current_base};
use super::events::event_assign;
use super::running::{event_base_loop, event_base_loopbreak, event_base_loopexit, event_base_once};
use crate::event::Base as event_base;
use crate::event::layout::declared::event;
use crate::sys::log::{Exit, fatal};

/// Makes a new base, and makes it the current one. Failure is a fatal error.
#[unsafe(no_mangle)]
pub extern "C" fn event_init() -> *mut event_base {
    let base = event_base_new();
    if base.is_null() {
        fatal(Exit::Failure, format_args!("event_init: Unable to construct event_base"));
    }
    // SAFETY: the base is new, and `event_base_free` forgets it.
    unsafe { set_current_base(base) };
    base
}

/// `event_base_dispatch` on the current base.
///
/// # Safety
/// The current base is not freed during the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_dispatch() -> c_int {
    // SAFETY: the caller's promise.
    unsafe { event_loop(0) }
}

/// `event_base_loop` on the current base.
///
/// # Safety
/// The current base is not freed during the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_loop(flags: c_int) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { event_base_loop(current_base_ptr(), flags) }
}

/// `event_base_loopexit` on the current base.
///
/// # Safety
/// `tv` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_loopexit(tv: *const timeval) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { event_base_loopexit(current_base_ptr(), tv) }
}

/// `event_base_loopbreak` on the current base.
#[unsafe(no_mangle)]
pub extern "C" fn event_loopbreak() -> c_int {
    // SAFETY: the current base is null or live.
    unsafe { event_base_loopbreak(current_base_ptr()) }
}

/// `event_base_once` on the current base.
///
/// # Safety
/// `callback` accepts `arg` until it runs. `tv` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_once(
    fd: c_int,
    events: c_short,
    callback: Option<unsafe extern "C" fn(c_int, c_short, *mut c_void)>,
    arg: *mut c_void,
    tv: *const timeval,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { event_base_once(current_base_ptr(), fd, events, callback, arg, tv) }
}

/// `event_base_get_method` of the current base, or null if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn event_get_method() -> *const c_char {
    current_base().map_or(ptr::null(), |base| base.method_name().as_ptr())
}

/// `event_base_priority_init` on the current base.
#[unsafe(no_mangle)]
pub extern "C" fn event_priority_init(npriorities: c_int) -> c_int {
    // SAFETY: the current base is null or live.
    unsafe { event_base_priority_init(current_base_ptr(), npriorities) }
}

/// `event_assign` on the current base. If there is none, give the event one with `event_base_set`.
///
/// # Safety
/// As for `event_assign`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_set(
    ev: *mut event,
    fd: c_int,
    events: c_short,
    callback: Option<unsafe extern "C" fn(c_int, c_short, *mut c_void)>,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    unsafe { event_assign(ev, ptr::null_mut(), fd, events, callback, arg) };
}
