//! libev's imitation of libevent 1.4.
//!
//! libevent's own functions have these names in this crate. So each carries the prefix `libev_`, which
//! build.rs takes off in the header and the link takes off in the library.

use core::ffi::{c_char, c_int, c_short, c_void};
use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use libc::timeval;
use names::event_callback_fn;

use super::loops::{ev_default_loop, ev_default_loop_ptr, ev_loop_destroy, ev_loop_new, ev_run};
use super::open;
use crate::ev::emulation::{Event, seconds};
use crate::ev::layout::{Reply, event};
use crate::ev::{Base as event_base, Events};
use crate::sys::Fd;
use crate::sys::convert::{status, store};

/// The template declares these.
/// cbindgen:ignore
mod names {
    pub type event_callback_fn = Option<crate::ev::layout::EventCallback>;
}

/// The base that `event_init` made last.
static CURRENT: AtomicPtr<event_base> = AtomicPtr::new(ptr::null_mut());

/// Returns libev's version: "4.33".
#[unsafe(no_mangle)]
pub extern "C" fn libev_event_get_version() -> *const c_char {
    c"4.33".as_ptr()
}

/// Returns "libev".
#[unsafe(no_mangle)]
pub extern "C" fn libev_event_get_method() -> *const c_char {
    c"libev".as_ptr()
}

/// Returns "libev".
#[unsafe(no_mangle)]
pub extern "C" fn libev_event_base_get_method(_base: *const event_base) -> *const c_char {
    libev_event_get_method()
}

/// Makes a base the current one, and returns it: the default loop at first, a new loop after that.
#[unsafe(no_mangle)]
pub extern "C" fn libev_event_init() -> *mut c_void {
    let base = if CURRENT.load(Relaxed).is_null() { ev_default_loop(0) } else { ev_loop_new(0) };
    CURRENT.store(base, Relaxed);
    base.cast()
}

/// Makes a new loop. Returns null if it cannot.
#[unsafe(no_mangle)]
pub extern "C" fn libev_event_base_new() -> *mut event_base {
    ev_loop_new(0)
}

/// Destroys a base, unless it is the default loop.
///
/// # Safety
/// `base` is null or live, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_base_free(base: *mut event_base) {
    if base != ev_default_loop_ptr.load(Relaxed) {
        let _ = CURRENT.compare_exchange(base, ptr::null_mut(), Relaxed, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { ev_loop_destroy(base) }
    }
}

/// Runs the loop as `ev_run` does. Returns 1 if no event is left, 0 if some are, and -1 without a base.
///
/// # Safety
/// `base` is null or live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_base_loop(base: *mut event_base, flags: c_int) -> c_int {
    // SAFETY: the caller's promise.
    if base.is_null() { -1 } else { c_int::from(unsafe { ev_run(base, flags) } == 0) }
}

/// `event_base_loop` with no flags.
///
/// # Safety
/// `base` is null or live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_base_dispatch(base: *mut event_base) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { libev_event_base_loop(base, 0) }
}

/// Breaks the loop after `tv`, or in its next iteration if that is null. Returns 0, or -1 on failure.
///
/// # Safety
/// `base` is null or live. `tv` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_base_loopexit(base: *mut event_base, tv: *mut timeval) -> c_int {
    // SAFETY: the caller's promise.
    let (base, tv) = unsafe { (base.as_ref().map(|base| open(base)), tv.as_ref()) };
    base.map_or(-1, |base| status(base.once(Fd::NONE, Events::NONE, tv.map_or(0.0, seconds), None)))
}

/// Calls `cb` once, when `fd` is ready for `events` or `tv` has passed. Returns 0, or -1 on failure.
///
/// # Safety
/// `base` is null or live. `tv` is null or readable. `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_base_once(
    base: *mut event_base,
    fd: c_int,
    events: c_short,
    cb: event_callback_fn,
    arg: *mut c_void,
    tv: *mut timeval,
) -> c_int {
    // SAFETY: the caller's promise.
    let (base, reply, tv) = unsafe {
        (base.as_ref().map(|base| open(base)), cb.map(|cb| Reply::emulated(cb, fd, arg)), tv.as_ref())
    };
    let (Some(base), Some(reply)) = (base, reply) else { return -1 };
    status(base.emulated_once(Fd(fd), Events(events.into()), tv.map(seconds), reply))
}

/// Does nothing, since all events have one priority. Returns 0.
#[unsafe(no_mangle)]
pub extern "C" fn libev_event_base_priority_init(_base: *mut event_base, _npri: c_int) -> c_int {
    0
}

/// Does nothing, since all events have one priority. Returns 0.
#[unsafe(no_mangle)]
pub extern "C" fn libev_event_priority_init(_npri: c_int) -> c_int {
    0
}

/// `event_base_loop` on the current base.
///
/// # Safety
/// No other thread uses the current base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_loop(flags: c_int) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { libev_event_base_loop(CURRENT.load(Relaxed), flags) }
}

/// `event_base_dispatch` on the current base.
///
/// # Safety
/// No other thread uses the current base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_dispatch() -> c_int {
    // SAFETY: the caller's promise.
    unsafe { libev_event_loop(0) }
}

/// `event_base_loopexit` on the current base.
///
/// # Safety
/// No other thread uses the current base. `tv` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_loopexit(tv: *mut timeval) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { libev_event_base_loopexit(CURRENT.load(Relaxed), tv) }
}

/// `event_base_once` on the current base.
///
/// # Safety
/// No other thread uses the current base. `tv` is null or readable. `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_once(
    fd: c_int,
    events: c_short,
    cb: event_callback_fn,
    arg: *mut c_void,
    tv: *mut timeval,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { libev_event_base_once(CURRENT.load(Relaxed), fd, events, cb, arg, tv) }
}

/// Sets up an event of the current base, for a descriptor or, with `EV_SIGNAL`, a signal number.
///
/// # Safety
/// `ev` is writable, and neither added nor active. `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_set(
    ev: *mut event,
    fd: c_int,
    events: c_short,
    cb: event_callback_fn,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    unsafe { Event::create(ev, CURRENT.load(Relaxed), cb, arg) }.describe(fd, events);
}

/// Moves an event that is not added to `base`. Returns 0.
///
/// # Safety
/// `ev` was set up by `event_set`. `base` lasts as long as it is used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_base_set(base: *mut event_base, ev: *mut event) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { Event::from_ptr(ev).set_base(base) };
    0
}

/// Starts waiting, with a timeout of `tv` or with none. A timeout deletes even a persistent event. Returns
/// 0, or -1 with `ev` unchanged.
///
/// # Safety
/// `ev` was set up by `event_set`, its base is live, and it stays in place while it is added or active.
/// `tv` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_add(ev: *mut event, tv: *mut timeval) -> c_int {
    // SAFETY: the caller's promise.
    let (ev, tv) = unsafe { (Event::from_ptr(ev), tv.as_ref()) };
    status(ev.arm(tv.map(seconds)))
}

/// Stops waiting, and withdraws a call that is due. Returns 0.
///
/// # Safety
/// `ev` was set up by `event_set`, its base is live, and it stays in place while it is added or active.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_del(ev: *mut event) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { Event::from_ptr(ev) }.delete();
    0
}

/// Has the callback run as if `res` had happened.
///
/// # Safety
/// `ev` was set up by `event_set`, its base is live, and it stays in place while it is added or active.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_active(ev: *mut event, res: c_int, _ncalls: c_short) {
    // SAFETY: the caller's promise.
    unsafe { Event::from_ptr(ev) }.activate(Events(res));
}

/// Returns those of `events` that `ev` waits for or is due for. If it has a timeout, `tv` gets the loop's
/// present time, as in libev.
///
/// # Safety
/// `ev` was set up by `event_set`, its base is live, and it stays in place while it is added or active.
/// `tv` is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_pending(ev: *mut event, events: c_short, tv: *mut timeval) -> c_int {
    // SAFETY: the caller's promise.
    let ev = unsafe { Event::from_ptr(ev) };
    if let Some(expiry) = ev.expiry() {
        // SAFETY: the caller's promise.
        unsafe { store(tv, expiry) };
    }
    (ev.awaited() & Events(events.into())).0
}

/// Stores `pri` in `ev_pri`, where it has no effect. Returns 0.
///
/// # Safety
/// `ev` was set up by `event_set`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_priority_set(ev: *mut event, pri: c_int) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { Event::from_ptr(ev) }.ev_pri.set(pri);
    0
}

/// Returns the event's callback.
///
/// # Safety
/// `ev` was set up by `event_set`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libev_event_get_callback(ev: *const event) -> event_callback_fn {
    // SAFETY: the caller's promise.
    unsafe { Event::from_ptr(ev.cast_mut()) }.callback()
}
