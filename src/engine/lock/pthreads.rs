//! The threading callbacks on top of pthreads.

use core::ffi::{c_int, c_uint, c_void};
use core::mem::MaybeUninit;
use core::ptr;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use libc::{pthread_cond_t, timeval};

use super::callbacks::{AlreadyChosen, CONDITIONS, LOCKS, THREAD_ID};
use crate::mem::{Box, hooks};

/// Whether the holder of a new mutex runs with the priority of those who wait for it.
pub static INHERIT_PRIORITY: AtomicBool = AtomicBool::new(false);

pub fn choose() -> Result<(), AlreadyChosen> {
    // SAFETY: the functions below keep the callbacks' contracts, and pthread_self is the default identity.
    unsafe {
        LOCKS.choose(Some((new_mutex, free_mutex, lock, unlock)))?;
        CONDITIONS.choose(Some((new_condition, free_condition, signal, wait)))?;
        THREAD_ID.set(None);
    }
    Ok(())
}

extern "C" fn new_mutex(_kind: c_uint) -> *mut c_void {
    let Ok(mut mutex) = Box::new(libc::PTHREAD_MUTEX_INITIALIZER) else { return ptr::null_mut() };
    let mut attributes = MaybeUninit::uninit();
    // SAFETY: the attributes are initialised before use, and the mutex stays where it is.
    let failed = unsafe {
        libc::pthread_mutexattr_init(attributes.as_mut_ptr());
        libc::pthread_mutexattr_settype(attributes.as_mut_ptr(), libc::PTHREAD_MUTEX_RECURSIVE);
        if INHERIT_PRIORITY.load(Relaxed) {
            libc::pthread_mutexattr_setprotocol(attributes.as_mut_ptr(), libc::PTHREAD_PRIO_INHERIT);
        }
        libc::pthread_mutex_init(&mut *mutex, attributes.as_ptr()) != 0
    };
    if failed { ptr::null_mut() } else { Box::into_raw(mutex).cast() }
}

unsafe extern "C" fn free_mutex(mutex: *mut c_void, _kind: c_uint) {
    // SAFETY: it came from `new_mutex`, and is unheld.
    unsafe {
        libc::pthread_mutex_destroy(mutex.cast());
        hooks::free(mutex.cast());
    }
}

/// Only the library calls this, and never with a mode.
unsafe extern "C" fn lock(_mode: c_uint, mutex: *mut c_void) -> c_int {
    // SAFETY: it came from `new_mutex`.
    unsafe { libc::pthread_mutex_lock(mutex.cast()) }
}

unsafe extern "C" fn unlock(_mode: c_uint, mutex: *mut c_void) -> c_int {
    // SAFETY: it came from `new_mutex`.
    unsafe { libc::pthread_mutex_unlock(mutex.cast()) }
}

extern "C" fn new_condition(_kind: c_uint) -> *mut c_void {
    Box::new(libc::PTHREAD_COND_INITIALIZER)
        .map_or(ptr::null_mut(), |condition| Box::into_raw(condition).cast())
}

unsafe extern "C" fn free_condition(condition: *mut c_void) {
    // SAFETY: it came from `new_condition`, and has no waiters.
    unsafe {
        libc::pthread_cond_destroy(condition.cast());
        hooks::free(condition.cast());
    }
}

/// Wakes every waiter, which is also a valid way to wake one.
unsafe extern "C" fn signal(condition: *mut c_void, _broadcast: c_int) -> c_int {
    // SAFETY: it came from `new_condition`.
    unsafe { libc::pthread_cond_broadcast(condition.cast::<pthread_cond_t>()) }
}

/// Only the library calls this, and never with a timeout.
unsafe extern "C" fn wait(condition: *mut c_void, mutex: *mut c_void, _timeout: *const timeval) -> c_int {
    // SAFETY: both came from this module, and the mutex is held.
    unsafe { libc::pthread_cond_wait(condition.cast(), mutex.cast()) }
}
