//! Running and stopping the loop, and feeding it.

use core::ffi::{c_int, c_short, c_void};

use libc::timeval;

use super::events::event_callback_fn;
use super::timeout;
use crate::engine::call::Callback;
use crate::event::{Base as event_base, Ended, Mode, What};
use crate::mem::Live;
use crate::sys::Fd;
use crate::sys::convert::status;

/// Runs the loop, as the `EVLOOP_*` flags say. Without flags it runs until no event is pending or it is told
/// to stop.
///
/// Returns 0 when it stopped as asked, 1 when no event was left, and -1 when the backend failed or the loop
/// of `base` was running already.
///
/// # Safety
/// `base` is live until the call returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_loop(base: *mut event_base, flags: c_int) -> c_int {
    // SAFETY: the caller's promise.
    match unsafe { base.as_ref().map(|base| base.dispatcher()) }.map(|dispatcher| dispatcher.run(Mode(flags)))
    {
        Some(Ok(Ended::AsAsked)) => 0,
        Some(Ok(Ended::NothingLeft)) => 1,
        _ => -1,
    }
}

/// `event_base_loop` without flags.
///
/// # Safety
/// As for `event_base_loop`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_dispatch(base: *mut event_base) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { event_base_loop(base, 0) }
}

/// Stops the loop after the delay `tv`, once the callbacks that are active by then have run. If no loop is
/// running, the next one stops. With a null `tv` this is safe in a signal handler and from any thread.
///
/// Returns 0 or -1.
///
/// # Safety
/// `base` is null or live. `tv` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_loopexit(base: *mut event_base, tv: *const timeval) -> c_int {
    // SAFETY: the caller's promise.
    let (base, delay) = unsafe { (base.as_ref(), timeout(tv)) };
    base.map_or(-1, |base| status(base.exit(delay)))
}

/// Stops a running loop right after the present callback. Safe in a signal handler and from any thread.
///
/// Returns 0, or -1 for a null `base`.
///
/// # Safety
/// `base` is null or live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_loopbreak(base: *mut event_base) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { base.as_ref() }.map(event_base::break_loop).ok_or(()))
}

/// Makes the loop poll for new events right after the present callback. Returns 0, or -1 for a null `base`.
///
/// # Safety
/// `base` is null or live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_loopcontinue(base: *mut event_base) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { base.as_ref() }.map(event_base::continue_loop).ok_or(()))
}

/// Returns whether `event_base_loopexit` took effect since the loop last started.
#[unsafe(no_mangle)]
pub extern "C" fn event_base_got_exit(base: Live<event_base>) -> c_int {
    base.got_exit().into()
}

/// Returns whether `event_base_loopbreak` was called since the loop last started.
#[unsafe(no_mangle)]
pub extern "C" fn event_base_got_break(base: Live<event_base>) -> c_int {
    base.got_break().into()
}

/// Calls `callback` once: when `fd` is ready for `events`, or after `tv`. With `EV_TIMEOUT` alone and no
/// delay, the call is queued at once. It cannot be cancelled, except by freeing the base.
///
/// Returns 0, or -1 on failure and for `EV_SIGNAL` or `EV_PERSIST`.
///
/// # Safety
/// `base` is null or live. `callback` accepts `arg` until it runs. `tv` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_once(
    base: *mut event_base,
    fd: c_int,
    events: c_short,
    callback: event_callback_fn,
    arg: *mut c_void,
    tv: *const timeval,
) -> c_int {
    // SAFETY: the caller's promise.
    let (base, callback, delay) = unsafe { (base.as_ref(), Callback::new(callback, arg), timeout(tv)) };
    base.map_or(-1, |base| status(base.once(Fd(fd), What(events), callback, delay)))
}

/// Activates the pending events on `fd` that wait for any of `events`. With `EV_TIMEOUT` among those, it
/// activates the events on `fd` that have a timeout instead.
#[unsafe(no_mangle)]
pub extern "C" fn event_base_active_by_fd(base: Live<event_base>, fd: c_int, events: c_short) {
    base.locked(|base| base.activate_descriptor(Fd(fd), What(events)));
}

/// Activates the pending events on the signal `sig`.
#[unsafe(no_mangle)]
pub extern "C" fn event_base_active_by_signal(base: Live<event_base>, sig: c_int) {
    base.locked(|base| base.activate_signal(sig));
}
