//! `event2/thread.h`: choosing how the library locks.

use core::ffi::{c_int, c_uint, c_ulong, c_void};
use core::sync::atomic::Ordering::Relaxed;

use libc::timeval;

use crate::engine::lock::callbacks::{AlreadyChosen, CONDITIONS, LOCKS, THREAD_ID};
use crate::engine::lock::{debugging, pthreads};
use crate::event::Base as event_base;
use crate::sys::convert::status;
use crate::warn;

/// How to make and use locks. The library asks for recursive ones only.
#[repr(C)]
pub struct evthread_lock_callbacks {
    /// `EVTHREAD_LOCK_API_VERSION`.
    pub lock_api_version: c_int,
    /// The `EVTHREAD_LOCKTYPE_*` flags that `alloc` accepts.
    pub supported_locktypes: c_uint,
    /// Returns a new lock, or null.
    pub alloc: Option<unsafe extern "C" fn(locktype: c_uint) -> *mut c_void>,
    pub free: Option<unsafe extern "C" fn(lock: *mut c_void, locktype: c_uint)>,
    /// Returns 0 once the lock is taken. With `EVTHREAD_TRY` in `mode` it fails rather than waits.
    pub lock: Option<unsafe extern "C" fn(mode: c_uint, lock: *mut c_void) -> c_int>,
    pub unlock: Option<unsafe extern "C" fn(mode: c_uint, lock: *mut c_void) -> c_int>,
}

/// How to make and use condition variables.
#[repr(C)]
pub struct evthread_condition_callbacks {
    /// `EVTHREAD_CONDITION_API_VERSION`.
    pub condition_api_version: c_int,
    /// Returns a new condition, or null. `condtype` is 0.
    pub alloc_condition: Option<unsafe extern "C" fn(condtype: c_uint) -> *mut c_void>,
    pub free_condition: Option<unsafe extern "C" fn(cond: *mut c_void)>,
    /// Wakes one waiter, or with `broadcast` all of them. Returns 0 or -1.
    pub signal_condition: Option<unsafe extern "C" fn(cond: *mut c_void, broadcast: c_int) -> c_int>,
    /// Releases `lock`, which is held once, waits, and takes it again. Returns 0, 1 after `timeout`, or -1.
    pub wait_condition:
        Option<unsafe extern "C" fn(cond: *mut c_void, lock: *mut c_void, timeout: *const timeval) -> c_int>,
}

fn chosen(outcome: Result<(), AlreadyChosen>) -> c_int {
    status(outcome.inspect_err(|_| warn!("threading callbacks cannot be changed once they are set")))
}

/// Gives locks to the bases and other objects that are made from now on. Null turns locking off.
///
/// Returns 0, or -1 if a function is missing or other callbacks were set before.
///
/// # Safety
/// `cbs` is null or readable, and its functions behave as described. Locking is turned off only while no
/// lock exists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evthread_set_lock_callbacks(cbs: *const evthread_lock_callbacks) -> c_int {
    // SAFETY: the caller's promise.
    let table = match unsafe { cbs.as_ref() }.map(|cbs| (cbs.alloc, cbs.free, cbs.lock, cbs.unlock)) {
        Some((Some(alloc), Some(free), Some(lock), Some(unlock))) => Some((alloc, free, lock, unlock)),
        Some(_) => return -1,
        None => None,
    };
    // SAFETY: the caller's promise.
    chosen(unsafe { LOCKS.choose(table) })
}

/// Sets the condition variables with which `event_del` waits for a callback. Null turns them off.
///
/// Returns 0, or -1 if a function is missing or other callbacks were set before.
///
/// # Safety
/// `cbs` is null or readable, and its functions behave as described, with the locks of
/// `evthread_set_lock_callbacks`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evthread_set_condition_callbacks(cbs: *const evthread_condition_callbacks) -> c_int {
    // SAFETY: the caller's promise.
    let cbs = unsafe { cbs.as_ref() };
    let table = match cbs
        .map(|cbs| (cbs.alloc_condition, cbs.free_condition, cbs.signal_condition, cbs.wait_condition))
    {
        Some((Some(alloc), Some(free), Some(signal), Some(wait))) => Some((alloc, free, signal, wait)),
        Some(_) => return -1,
        None => None,
    };
    // SAFETY: the caller's promise.
    chosen(unsafe { CONDITIONS.choose(table) })
}

/// Sets the function that tells threads apart. Without one the library uses `pthread_self`.
///
/// # Safety
/// `id_fn` stays callable, and no loop is running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evthread_set_id_callback(id_fn: Option<unsafe extern "C" fn() -> c_ulong>) {
    // SAFETY: the caller's promise.
    unsafe { THREAD_ID.set(id_fn) }
}

/// Sets all threading callbacks to use pthreads. Bases that exist already stay without a lock.
///
/// Returns 0, or -1 if other callbacks were set before.
#[unsafe(no_mangle)]
pub extern "C" fn evthread_use_pthreads() -> c_int {
    chosen(pthreads::choose())
}

/// Like `evthread_use_pthreads`. With `EVTHREAD_PTHREAD_PRIO_INHERIT` in `flags`, a thread that holds one of the
/// library's locks runs with the priority of those that wait for it.
#[unsafe(no_mangle)]
pub extern "C" fn evthread_use_pthreads_with_flags(flags: c_int) -> c_int {
    chosen(pthreads::choose().map(|()| pthreads::INHERIT_PRIORITY.store(flags & 1 != 0, Relaxed)))
}

/// Checks the locks that are made from now on, and aborts when one is released by a thread that does not
/// hold it, or freed while it is held.
#[unsafe(no_mangle)]
pub extern "C" fn evthread_enable_lock_debugging() {
    debugging::enable();
}

/// The old spelling of `evthread_enable_lock_debugging`.
#[unsafe(no_mangle)]
pub extern "C" fn evthread_enable_lock_debuging() {
    debugging::enable();
}

/// Returns 0, or -1 for a null `base`. Every base can be woken from another thread already.
#[unsafe(no_mangle)]
pub extern "C" fn evthread_make_base_notifiable(base: *mut event_base) -> c_int {
    if base.is_null() { -1 } else { 0 }
}
