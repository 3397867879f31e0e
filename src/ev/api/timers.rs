//! The loop's time, and the watchers that wait for one.

use super::{ev_loop, ev_tstamp, open};
use crate::ev::layout::{Handle, ev_periodic, ev_timer};
use crate::mem::Live;

/// Returns the wall clock as it was after the last poll. Timers count from that moment.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_now(l: Live<ev_loop>) -> ev_tstamp {
    l.open().now()
}

/// Reads the clocks again for `ev_now`.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_now_update(l: Live<ev_loop>) {
    l.open().update_time();
}

/// Stops the timers' clock. The next call on this loop must be `ev_resume`.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_suspend(l: Live<ev_loop>) {
    l.open().update_time();
}

/// Lets timers go on from where `ev_suspend` stopped them. Periodics skip what they missed.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_resume(l: Live<ev_loop>) {
    l.open().resume();
}

/// Starts the timer, counting its delay from `ev_now`. Does nothing if it is active.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_timer_start(l: *mut ev_loop, w: *mut ev_timer) {
    // SAFETY: the caller's promise.
    unsafe { open(l).start_timer(Handle::from_ptr(w)) }
}

/// Stops the timer, and withdraws its pending events. What remained becomes its delay.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_timer_stop(l: *mut ev_loop, w: *mut ev_timer) {
    // SAFETY: the caller's promise.
    unsafe { open(l).stop_timer(Handle::from_ptr(w)) }
}

/// Withdraws the timer's pending events, and makes it due `repeat` from now; or stops it, if `repeat` is 0.
/// Moving an active timer later only writes to the watcher.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_timer_again(l: *mut ev_loop, w: *mut ev_timer) {
    // SAFETY: the caller's promise.
    unsafe { open(l).restart_timer(Handle::from_ptr(w)) }
}

/// Returns the seconds from `ev_now` until an active timer is due, or the delay of a stopped one.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_timer_remaining(l: *mut ev_loop, w: *mut ev_timer) -> ev_tstamp {
    // SAFETY: the caller's promise.
    unsafe { open(l).timer_remaining(Handle::from_ptr(w)) }
}

/// Works out the watcher's next time and starts it. Does nothing if it is active.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_periodic_start(l: *mut ev_loop, w: *mut ev_periodic) {
    // SAFETY: the caller's promise.
    unsafe { open(l).start_periodic(Handle::from_ptr(w)) }
}

/// Stops the watcher, and withdraws its pending events.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_periodic_stop(l: *mut ev_loop, w: *mut ev_periodic) {
    // SAFETY: the caller's promise.
    unsafe { open(l).stop_periodic(Handle::from_ptr(w)) }
}

/// Stops and starts the watcher, so that changed members take effect.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_periodic_again(l: *mut ev_loop, w: *mut ev_periodic) {
    // SAFETY: the caller's promise.
    unsafe { open(l).restart_periodic(Handle::from_ptr(w)) }
}
