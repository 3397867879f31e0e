//! Setting up, adding, deleting and ending events.

use core::ffi::{c_int, c_short, c_uint, c_void};
use core::ptr;

use libc::timeval;

use super::current::current_base_ptr;
use super::handle;
use crate::event::layout::declared::event;
use crate::event::layout::{Finalizer, FinalizerFn, State};
use crate::event::{Base as event_base, Event, Wait, What, debug};
use crate::sys::Fd;
use crate::sys::convert::status;

/// Called with the event's descriptor or signal, the `EV_*` flags that made it active, and its argument.
pub type event_callback_fn = Option<unsafe extern "C" fn(fd: c_int, events: c_short, arg: *mut c_void)>;

/// Called once, with a finalized event and its argument.
pub type event_finalize_callback_fn = Option<unsafe extern "C" fn(ev: *mut event, arg: *mut c_void)>;

/// # Safety
/// As for `event_free_finalize` if `free`, else as for `event_finalize`.
unsafe fn finalize(ev: *mut event, cb: event_finalize_callback_fn, free: bool) -> c_int {
    // SAFETY: the two function types differ only in what a pointer points to; the rest is the caller's promise.
    unsafe {
        let function = core::mem::transmute::<event_finalize_callback_fn, Option<FinalizerFn>>(cb);
        status(handle(ev).finalize(Finalizer::new(function, free)))
    }
}

/// Returns a value that, as the argument of `event_new` or `event_assign`, stands for the event itself.
#[unsafe(no_mangle)]
pub extern "C" fn event_self_cbarg() -> *mut c_void {
    static MARK: u8 = 0;
    ptr::from_ref(&MARK).cast_mut().cast()
}

/// Sets up the program's own `ev` to call `callback` for the `EV_*` conditions in `events` on `fd`, which is
/// a descriptor, a signal number, or -1. The event is not pending yet. A null `base` means the current base.
///
/// Returns 0, or -1 if `events` mixes a signal with I/O.
///
/// # Safety
/// `ev` is writable, and neither pending nor active. `base` outlives its use, and `callback` accepts `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_assign(
    ev: *mut event,
    base: *mut event_base,
    fd: c_int,
    events: c_short,
    callback: event_callback_fn,
    arg: *mut c_void,
) -> c_int {
    debug::require_not_added(ev.cast(), "event_assign");
    let base = if base.is_null() { current_base_ptr() } else { base };
    let arg = if arg == event_self_cbarg() { ev.cast() } else { arg };
    // SAFETY: the caller's promise.
    unsafe {
        let event = Event::initialize(ev.cast(), Fd(fd), What(events), callback, arg);
        base.as_ref().inspect(|base| event.join(base));
        status(event.assign())
    }
}

/// Allocates an event and sets it up as `event_assign` does. Returns null on failure.
///
/// # Safety
/// `base` outlives the event's use, and `callback` accepts `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_new(
    base: *mut event_base,
    fd: c_int,
    events: c_short,
    callback: event_callback_fn,
    arg: *mut c_void,
) -> *mut event {
    let Ok(ev) = Event::allocate().map(<*mut c_void>::cast) else { return ptr::null_mut() };
    // SAFETY: the memory is fresh, and the rest is the caller's promise.
    unsafe {
        if event_assign(ev, base, fd, events, callback, arg) != 0 {
            Event::free(ev.cast());
            return ptr::null_mut();
        }
    }
    ev
}

/// Deletes `ev` as `event_del` does, and frees it.
///
/// # Safety
/// `ev` is null or came from `event_new`, its base is live, and it is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_free(ev: *mut event) {
    if !ev.is_null() {
        // SAFETY: the caller's promise.
        let event = unsafe { handle(ev) };
        event.retire(!event.what.get().intersects(What::FINALIZE));
        // SAFETY: it is in no list now.
        unsafe { Event::free(ev.cast()) }
    }
}

/// Moves `ev` to `base`, at the middle priority. Returns 0, or -1 if it is pending or active.
///
/// # Safety
/// `ev` was set up, and `base` outlives its use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_set(base: *mut event_base, ev: *mut event) -> c_int {
    // SAFETY: the caller's promise.
    let (base, event) = unsafe { (base.as_ref(), handle(ev)) };
    let Some(base) = base.filter(|_| event.state.get() == State::INITIALIZED) else { return -1 };
    debug::require_initialized(event, "event_base_set");
    // SAFETY: the caller's promise.
    unsafe { event.join(base) };
    0
}

/// Makes `ev` pending. With a `timeout` it also fires after that delay; adding it again moves the deadline,
/// and adding it without one leaves the deadline alone. Inside a callback the delay counts from the last
/// poll.
///
/// Returns 0, or -1 with `ev` unchanged.
///
/// # Safety
/// `ev` was set up, and stays in place while it is pending or active. `timeout` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_add(ev: *mut event, timeout: *const timeval) -> c_int {
    // Out of line and reached by a jump, so that a push-back needs no stack frame.
    #[inline(never)]
    fn add(event: &Event, timeout: Option<&timeval>) -> c_int {
        status(event.add(timeout))
    }
    // SAFETY: the caller's promise.
    let (event, timeout) = unsafe { (handle(ev), timeout.as_ref()) };
    if event.try_push_back_timer(timeout).is_some() { 0 } else { add(event, timeout) }
}

/// Cancels the timeout of `ev`, and leaves it pending for the rest. Returns 0, or -1 if it has no base.
///
/// # Safety
/// `ev` was set up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_remove_timer(ev: *mut event) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { handle(ev) }.remove_timer())
}

/// Makes `ev` neither pending nor active. If its callback is running in another thread, waits for it to
/// return, unless `ev` has `EV_FINALIZE`. Returns 0, or -1 if it has no base.
///
/// # Safety
/// `ev` was set up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_del(ev: *mut event) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { handle(ev) }.delete(Wait::ByDefault))
}

/// Like `event_del`, but never waits.
///
/// # Safety
/// `ev` was set up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_del_noblock(ev: *mut event) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { handle(ev) }.delete(Wait::Never))
}

/// Like `event_del`, but waits even if `ev` has `EV_FINALIZE`.
///
/// # Safety
/// `ev` was set up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_del_block(ev: *mut event) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { handle(ev) }.delete(Wait::Always))
}

/// Queues the callback of `ev` with the flags `res`, whether or not it is pending. The callback of a signal
/// event runs `ncalls` times; other events ignore that number.
///
/// # Safety
/// `ev` was set up, and stays in place while it is active.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_active(ev: *mut event, res: c_int, ncalls: c_short) {
    // SAFETY: the caller's promise.
    unsafe { handle(ev) }.activate(What(res as c_short), ncalls.max(0) as u32);
}

/// Sets the priority of `ev`; 0 is the most urgent. Returns 0, or -1 if it is active or its base lacks that
/// priority.
///
/// # Safety
/// `ev` was set up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_priority_set(ev: *mut event, priority: c_int) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { handle(ev) }.set_priority(priority))
}

/// Deletes `ev` for good without waiting, and has the loop call `cb` once no callback of `ev` is running.
/// `cb` may free it. `flags` is unused. Returns 0, or -1 if it has no base.
///
/// # Safety
/// `ev` was set up, and stays in place until `cb` runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_finalize(
    flags: c_uint,
    ev: *mut event,
    cb: event_finalize_callback_fn,
) -> c_int {
    let _ = flags;
    // SAFETY: the caller's promise.
    unsafe { finalize(ev, cb, false) }
}

/// Like `event_finalize`, and the loop frees `ev` after `cb`.
///
/// # Safety
/// `ev` came from `event_new`, and only `cb` uses it again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_free_finalize(
    flags: c_uint,
    ev: *mut event,
    cb: event_finalize_callback_fn,
) -> c_int {
    let _ = flags;
    // SAFETY: the caller's promise.
    unsafe { finalize(ev, cb, true) }
}

/// Turns on checks that abort when an event is used before it is set up, or is set up again while it is
/// pending. Calling this twice, or after the first base or event, is a fatal error.
#[unsafe(no_mangle)]
pub extern "C" fn event_enable_debug_mode() {
    debug::enable();
}

/// Makes debug mode forget `ev`, whose memory is about to go or be reused, and marks it as not set up.
///
/// # Safety
/// `ev` is an event that is not pending.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_debug_unassign(ev: *mut event) {
    debug::require_not_added(ev.cast(), "event_debug_unassign");
    // SAFETY: the caller's promise.
    let event = unsafe { handle(ev) };
    debug::note_teardown(event);
    event.unmark(State::INITIALIZED);
}
