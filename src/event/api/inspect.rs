//! Questions about events and bases.

use core::ffi::{c_int, c_short, c_uint, c_void};
use core::{fmt, ptr};

use libc::{FILE, timeval};

use super::events::event_callback_fn;
use super::handle;
use crate::event::layout::State;
use crate::event::layout::declared::event;
use crate::event::{Base as event_base, Counters, Event, What, debug};
use crate::mem::Live;
use crate::sys::convert::store;

/// Visits one event. Any result but 0 ends the visit.
pub type event_base_foreach_event_cb =
    Option<unsafe extern "C" fn(base: *const event_base, ev: *const event, arg: *mut c_void) -> c_int>;

/// # Safety
/// `ev` was set up.
unsafe fn checked<'a>(ev: *const event, caller: &str) -> &'a Event {
    // SAFETY: the caller's promise.
    let event = unsafe { handle(ev) };
    debug::require_initialized(event, caller);
    event
}

/// An open stream of the program's.
struct Stream(*mut FILE);

impl fmt::Write for Stream {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: the stream is open, and `text` is readable for its length.
        let written = unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), self.0) };
        if written == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

/// Returns those of `events` that `ev` is pending or active for. If `EV_TIMEOUT` is among them and `tv` is
/// not null, stores the deadline there, as a time of day.
///
/// # Safety
/// `ev` was set up. `tv` is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_pending(ev: *const event, events: c_short, tv: *mut timeval) -> c_int {
    // SAFETY: the caller's promise.
    let event = unsafe { handle(ev) };
    let found = event.pending(What(events));
    if found.intersects(What::TIMEOUT)
        && !tv.is_null()
        && let Some(deadline) = event.wall_deadline()
    {
        // SAFETY: the caller's promise.
        unsafe { tv.write(deadline) };
    }
    found.0.into()
}

/// Returns whether `ev` was set up. The answer means something only if the memory was zeroed before.
///
/// # Safety
/// `ev` is readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_initialized(ev: *const event) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { handle(ev) }.is(State::INITIALIZED).into()
}

/// Returns the descriptor or signal number of `ev`, or -1.
///
/// # Safety
/// `ev` was set up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_get_fd(ev: *const event) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { checked(ev, "event_get_fd") }.fd.get().0
}

/// Returns the base of `ev`.
///
/// # Safety
/// `ev` was set up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_get_base(ev: *const event) -> *mut event_base {
    // SAFETY: the caller's promise.
    unsafe { checked(ev, "event_get_base") }.base_ptr()
}

/// Returns the `EV_*` flags that `ev` was set up with.
///
/// # Safety
/// `ev` was set up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_get_events(ev: *const event) -> c_short {
    // SAFETY: the caller's promise.
    unsafe { checked(ev, "event_get_events") }.what.get().0
}

/// Returns the callback of `ev`.
///
/// # Safety
/// `ev` was set up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_get_callback(ev: *const event) -> event_callback_fn {
    // SAFETY: the caller's promise.
    unsafe { checked(ev, "event_get_callback") }.callback().0
}

/// Returns the argument of the callback of `ev`.
///
/// # Safety
/// `ev` was set up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_get_callback_arg(ev: *const event) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { checked(ev, "event_get_callback_arg") }.callback().1
}

/// Returns the priority of `ev`.
///
/// # Safety
/// `ev` was set up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_get_priority(ev: *const event) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { checked(ev, "event_get_priority") }.priority.get().into()
}

/// Stores what `ev` was set up with in those outputs that are not null.
///
/// # Safety
/// `ev` was set up. Each output is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_get_assignment(
    ev: *const event,
    base_out: *mut *mut event_base,
    fd_out: *mut c_int,
    events_out: *mut c_short,
    callback_out: *mut event_callback_fn,
    arg_out: *mut *mut c_void,
) {
    // SAFETY: the caller's promise.
    unsafe {
        store(base_out, event_get_base(ev));
        store(fd_out, event_get_fd(ev));
        store(events_out, event_get_events(ev));
        store(callback_out, event_get_callback(ev));
        store(arg_out, event_get_callback_arg(ev));
    }
}

/// Returns the size of `struct event` in this library.
#[unsafe(no_mangle)]
pub extern "C" fn event_get_struct_event_size() -> usize {
    size_of::<event>()
}

/// Returns the event whose callback the calling thread is in, or null.
#[unsafe(no_mangle)]
pub extern "C" fn event_base_get_running_event(base: Live<event_base>) -> *mut event {
    ptr::with_exposed_provenance_mut(base.locked(|base| base.running_event()))
}

/// Returns the sum of the `EVENT_BASE_COUNT_*` counters in `flags`. The added count includes an event once
/// for its descriptor or signal, once for its timeout, and once while it is active.
///
/// # Safety
/// `base` is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_get_num_events(base: *mut event_base, flags: c_uint) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { base.as_ref() }.map_or(0, |base| base.locked(|base| base.count(Counters(flags))))
}

/// Returns the sum of the highest values that those counters have had, and with `clear` forgets them.
///
/// # Safety
/// `base` is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_get_max_events(
    base: *mut event_base,
    flags: c_uint,
    clear: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { base.as_ref() }.map_or(0, |base| base.locked(|base| base.peak(Counters(flags), clear != 0)))
}

/// Calls `visit` for each pending or active event, with the base locked. Returns the first result that is
/// not 0, or 0; or -1 if `base` or `visit` is null.
///
/// # Safety
/// `base` is null or live. `visit` accepts `arg`, and adds, deletes and activates nothing on `base`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_foreach_event(
    base: *mut event_base,
    visit: event_base_foreach_event_cb,
    arg: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    let (Some(dispatcher), Some(visit)) = (unsafe { base.as_ref().map(|base| base.dispatcher()) }, visit)
    else {
        return -1;
    };
    // SAFETY: the caller's promise.
    let mut verdicts =
        dispatcher.get().events().map(|event| unsafe { visit(base, event.as_ptr().cast(), arg) });
    verdicts.find(|&verdict| verdict != 0).unwrap_or(0)
}

/// Lists the pending and the active events on `output`, for people to read.
///
/// # Safety
/// `base` is live, and `output` is open for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn event_base_dump_events(base: *mut event_base, output: *mut FILE) {
    // SAFETY: the caller's promise. A failed write shows in the stream's error flag.
    let _ = unsafe { (*base).dispatcher() }.get().dump(&mut Stream(output));
}
