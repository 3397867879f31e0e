//! Starting and stopping the watchers that do not wait for a time.
//!
//! Starting an active watcher does nothing. One that cannot start for lack of memory stays stopped, and is
//! called with `EV_ERROR`.

use super::{ev_loop, open};
use crate::ev::layout::{
    Handle, ev_async, ev_check, ev_child, ev_cleanup, ev_embed, ev_fork, ev_idle, ev_io, ev_prepare,
    ev_signal, ev_stat,
};

/// Starts watching the descriptor. The kernel hears of it just before the next poll; if it is not open
/// then, the watcher stops and is called with `EV_ERROR`.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_io_start(l: *mut ev_loop, w: *mut ev_io) {
    // SAFETY: the caller's promise.
    unsafe { open(l).start_io(Handle::from_ptr(w)) }
}

/// Stops the watcher, and withdraws its pending events.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_io_stop(l: *mut ev_loop, w: *mut ev_io) {
    // SAFETY: the caller's promise.
    unsafe { open(l).stop_io(Handle::from_ptr(w)) }
}

/// Starts watching the signal, whose handler it replaces. A signal belongs to one loop at a time.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_signal_start(l: *mut ev_loop, w: *mut ev_signal) {
    // SAFETY: the caller's promise.
    unsafe { open(l).start_signal(Handle::from_ptr(w)) }
}

/// Stops the watcher, and withdraws its pending events.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_signal_stop(l: *mut ev_loop, w: *mut ev_signal) {
    // SAFETY: the caller's promise.
    unsafe { open(l).stop_signal(Handle::from_ptr(w)) }
}

/// Starts watching a child process. Only the default loop can.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_child_start(l: *mut ev_loop, w: *mut ev_child) {
    // SAFETY: the caller's promise.
    unsafe { open(l).start_child(Handle::from_ptr(w)) }
}

/// Stops the watcher, and withdraws its pending events.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_child_stop(l: *mut ev_loop, w: *mut ev_child) {
    // SAFETY: the caller's promise.
    unsafe { open(l).stop_child(Handle::from_ptr(w)) }
}

/// Reads the file's attributes, and starts watching for them to change.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_stat_start(l: *mut ev_loop, w: *mut ev_stat) {
    // SAFETY: the caller's promise.
    unsafe { open(l).start_stat(Handle::from_ptr(w)) }
}

/// Stops the watcher, and withdraws its pending events.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_stat_stop(l: *mut ev_loop, w: *mut ev_stat) {
    // SAFETY: the caller's promise.
    unsafe { open(l).stop_stat(Handle::from_ptr(w)) }
}

/// Reads the file's attributes into `attr` now, without reporting a change.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_stat_stat(l: *mut ev_loop, w: *mut ev_stat) {
    // SAFETY: the caller's promise.
    unsafe { open(l).read_attributes(Handle::from_ptr(w)) }
}

/// Starts a watcher that runs whenever nothing of its priority or above is pending.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_idle_start(l: *mut ev_loop, w: *mut ev_idle) {
    // SAFETY: the caller's promise.
    unsafe { open(l).start_idle(Handle::from_ptr(w)) }
}

/// Stops the watcher, and withdraws its pending events.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_idle_stop(l: *mut ev_loop, w: *mut ev_idle) {
    // SAFETY: the caller's promise.
    unsafe { open(l).stop_idle(Handle::from_ptr(w)) }
}

/// Starts a watcher that runs before each poll.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_prepare_start(l: *mut ev_loop, w: *mut ev_prepare) {
    // SAFETY: the caller's promise.
    unsafe { open(l).start_prepare(Handle::from_ptr(w)) }
}

/// Stops the watcher, and withdraws its pending events.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_prepare_stop(l: *mut ev_loop, w: *mut ev_prepare) {
    // SAFETY: the caller's promise.
    unsafe { open(l).stop_prepare(Handle::from_ptr(w)) }
}

/// Starts a watcher that runs after each poll.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_check_start(l: *mut ev_loop, w: *mut ev_check) {
    // SAFETY: the caller's promise.
    unsafe { open(l).start_check(Handle::from_ptr(w)) }
}

/// Stops the watcher, and withdraws its pending events.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_check_stop(l: *mut ev_loop, w: *mut ev_check) {
    // SAFETY: the caller's promise.
    unsafe { open(l).stop_check(Handle::from_ptr(w)) }
}

/// Starts a watcher that runs in the first iteration after a fork.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_fork_start(l: *mut ev_loop, w: *mut ev_fork) {
    // SAFETY: the caller's promise.
    unsafe { open(l).start_fork(Handle::from_ptr(w)) }
}

/// Stops the watcher, and withdraws its pending events.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_fork_stop(l: *mut ev_loop, w: *mut ev_fork) {
    // SAFETY: the caller's promise.
    unsafe { open(l).stop_fork(Handle::from_ptr(w)) }
}

/// Starts a watcher that runs when the loop is destroyed.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_cleanup_start(l: *mut ev_loop, w: *mut ev_cleanup) {
    // SAFETY: the caller's promise.
    unsafe { open(l).start_cleanup(Handle::from_ptr(w)) }
}

/// Stops the watcher, and withdraws its pending events.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_cleanup_stop(l: *mut ev_loop, w: *mut ev_cleanup) {
    // SAFETY: the caller's promise.
    unsafe { open(l).stop_cleanup(Handle::from_ptr(w)) }
}

/// Starts watching another loop, which must use epoll. With a null callback, that loop is swept whenever it
/// has ready descriptors.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_embed_start(l: *mut ev_loop, w: *mut ev_embed) {
    // SAFETY: the caller's promise.
    unsafe { open(l).start_embed(Handle::from_ptr(w)) }
}

/// Stops the watcher, and withdraws its pending events.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_embed_stop(l: *mut ev_loop, w: *mut ev_embed) {
    // SAFETY: the caller's promise.
    unsafe { open(l).stop_embed(Handle::from_ptr(w)) }
}

/// Runs one iteration of the embedded loop, without sleeping.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_embed_sweep(l: *mut ev_loop, w: *mut ev_embed) {
    // SAFETY: the caller's promise.
    let _ = (l, unsafe { Handle::from_ptr(w).sweep() });
}

/// Starts a watcher that `ev_async_send` can wake.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_async_start(l: *mut ev_loop, w: *mut ev_async) {
    // SAFETY: the caller's promise.
    unsafe { open(l).start_async(Handle::from_ptr(w)) }
}

/// Stops the watcher, and withdraws its pending events.
///
/// # Safety
/// `l` is a live loop. `w` is initialised, and stays in place while it is active or pending.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_async_stop(l: *mut ev_loop, w: *mut ev_async) {
    // SAFETY: the caller's promise.
    unsafe { open(l).stop_async(Handle::from_ptr(w)) }
}

/// Has the watcher's callback run soon; sends that come close together are merged. Safe in any thread and
/// in a signal handler. It makes a system call only if the loop sleeps.
///
/// # Safety
/// The loop and the watcher last until this call has returned.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_async_send(l: *mut ev_loop, w: *mut ev_async) {
    // SAFETY: the caller's promise.
    unsafe { open(l).send_async(Handle::from_ptr(w)) }
}
