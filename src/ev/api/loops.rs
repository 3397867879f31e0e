//! Making, running and destroying loops.

use core::ffi::{c_int, c_uint, c_void};
use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use super::{ev_loop, ev_tstamp, open};
use crate::ev::layout::LoopHook;
use crate::ev::{Break, Dispatcher, Flags, Role, Run};
use crate::mem::{Live, Shared};
use crate::sys::convert::or_null;

/// A program may hold the one true copy of this, by a copy relocation, so the link leaves it preemptible.
/// cbindgen:ignore
#[unsafe(no_mangle)]
pub static ev_default_loop_ptr: AtomicPtr<ev_loop> = AtomicPtr::new(ptr::null_mut());

/// Returns the default loop, the one that reaps children. The first call makes it, with `flags`, and takes
/// over SIGCHLD. Returns null if it cannot be made.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_default_loop(flags: c_uint) -> *mut ev_loop {
    if ev_default_loop_ptr.load(Relaxed).is_null() {
        let made = ev_loop::new(Flags(flags), Role::Default);
        ev_default_loop_ptr.store(or_null(made.map(Shared::into_raw)), Relaxed);
    }
    ev_default_loop_ptr.load(Relaxed)
}

/// Makes a loop from `EVFLAG_*` and `EVBACKEND_*` bits, which `LIBEV_FLAGS` replaces if it is set. Returns
/// null if no such backend exists, or for lack of memory or descriptors.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_loop_new(flags: c_uint) -> *mut ev_loop {
    or_null(ev_loop::new(Flags(flags), Role::Plain).map(Shared::into_raw))
}

/// Runs the cleanup watchers and frees the loop. Other watchers are forgotten, not stopped.
///
/// # Safety
/// `l` is null or a live loop, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_loop_destroy(l: *mut ev_loop) {
    // SAFETY: the caller's promise.
    let Some(mut dispatcher) = (unsafe { Dispatcher::new(l) }) else { return };
    if dispatcher.destroy() {
        let _ = ev_default_loop_ptr.compare_exchange(l, ptr::null_mut(), Relaxed, Relaxed);
        // SAFETY: only the call that closes the loop takes back the program's count.
        drop(unsafe { Shared::from_raw(l) });
    }
}

/// Has the next iteration run the fork watchers and renew the kernel state. A forked child that goes on
/// using a loop calls this first.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_loop_fork(l: Live<ev_loop>) {
    l.open().note_fork();
}

/// Returns the `EVBACKEND_*` bit of the loop's backend.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_backend(l: Live<ev_loop>) -> c_uint {
    l.open().backend().0
}

/// Runs iterations until `ev_break`, or until no watcher holds a reference; `EVRUN_*` flags make it one
/// iteration. Callbacks may call it again. Returns nonzero if references remain.
///
/// # Safety
/// `l` is a live loop.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_run(l: *mut ev_loop, flags: c_int) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { Dispatcher::new(l) }.map_or(0, |mut dispatcher| dispatcher.run(Run(flags)))
}

/// Makes `ev_run` return once the pending callbacks have run. `how` is an `EVBREAK_*` value.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_break(l: Live<ev_loop>, how: c_int) {
    l.open().request_break(Break::from(how));
}

/// Adds a reference, which keeps `ev_run` going as an active watcher does.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_ref(l: Live<ev_loop>) {
    l.open().add_references(1);
}

/// Takes a reference away, so that one active watcher no longer keeps `ev_run` going.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_unref(l: Live<ev_loop>) {
    l.open().add_references(-1);
}

/// Returns how often the loop has polled.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_iteration(l: Live<ev_loop>) -> c_uint {
    l.open().iteration()
}

/// Returns how many calls of `ev_run` have not returned.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_depth(l: Live<ev_loop>) -> c_uint {
    l.open().depth()
}

/// Checks the loop's structures, and aborts with a message if they are damaged.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_verify(l: Live<ev_loop>) {
    l.open().check_invariants();
}

/// Has the loop sleep so that it polls at most once per `interval`, unless a timer is due sooner.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_set_io_collect_interval(l: Live<ev_loop>, interval: ev_tstamp) {
    l.open().settings.io_collect.set(interval);
}

/// Lets timers wait so that the loop wakes for them at most once per `interval`.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_set_timeout_collect_interval(l: Live<ev_loop>, interval: ev_tstamp) {
    l.open().settings.timeout_collect.set(interval);
}

/// Stores a pointer of the program's in the loop.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_set_userdata(l: Live<ev_loop>, data: *mut c_void) {
    l.open().settings.user_data.set(data);
}

/// Returns what `ev_set_userdata` stored, or null.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub extern "C" fn ev_userdata(l: Live<ev_loop>) -> *mut c_void {
    l.open().settings.user_data.get()
}

/// Has `ev_run` call `invoke_pending_cb` wherever it would call `ev_invoke_pending`.
///
/// # Safety
/// `l` is a live loop, and the function may be called with it.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_set_invoke_pending_cb(
    l: *mut ev_loop,
    invoke_pending_cb: Option<unsafe extern "C" fn(l: *mut ev_loop)>,
) {
    // SAFETY: the caller's promise.
    unsafe { open(l).settings.invoke_pending.set(LoopHook::new(invoke_pending_cb)) }
}

/// Has `release` called just before each poll and `acquire` just after, so that other threads can use the
/// loop in between, under a lock of the program's.
///
/// # Safety
/// `l` is a live loop, and the functions may be called with it.
/// cbindgen:postfix=EV_NOEXCEPT
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_set_loop_release_cb(
    l: *mut ev_loop,
    release: Option<unsafe extern "C" fn(l: *mut ev_loop)>,
    acquire: Option<unsafe extern "C" fn(l: *mut ev_loop)>,
) {
    // SAFETY: the caller's promise.
    unsafe {
        open(l).settings.release.set(LoopHook::new(release));
        open(l).settings.acquire.set(LoopHook::new(acquire));
    }
}
