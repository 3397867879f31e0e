//! Setting and triggering callbacks.

use core::ffi::{c_int, c_short, c_void};

use super::{bufferevent, bufferevent_data_cb, bufferevent_event_cb, stream};
use crate::mem::Counted;
use crate::stream::{Side, Trigger, Ways, What};
use crate::sys::convert::store;

/// Sets the callbacks, any of which may be NULL, and their argument.
///
/// # Safety
/// `bev` is a live bufferevent. The functions may be called with `cbarg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_setcb(
    bev: *mut bufferevent,
    readcb: bufferevent_data_cb,
    writecb: bufferevent_data_cb,
    eventcb: bufferevent_event_cb,
    cbarg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    let bev = unsafe { stream(bev) };
    let _guard = bev.guard();
    // SAFETY: the caller's promise.
    unsafe { bev.fields.set_callbacks([readcb, writecb], eventcb, cbarg) };
    if writecb.is_some() {
        bev.watch(Side::Write).insist_on_poll();
    }
}

/// Reads back what `bufferevent_setcb` set.
///
/// # Safety
/// `bev` is a live bufferevent. Each other pointer is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_getcb(
    bev: *mut bufferevent,
    readcb: *mut bufferevent_data_cb,
    writecb: *mut bufferevent_data_cb,
    eventcb: *mut bufferevent_event_cb,
    cbarg: *mut *mut c_void,
) {
    // SAFETY: the caller's promise.
    let bev = unsafe { stream(bev) };
    let _guard = bev.guard();
    let ([read, write], event, arg) = bev.fields.callbacks();
    // SAFETY: the caller's promise.
    unsafe {
        store(readcb, read);
        store(writecb, write);
        store(eventcb, event);
        store(cbarg, arg);
    }
}

/// Calls the read callback, the write callback or both, if their low watermarks allow. `options` are
/// `BEV_TRIG_*` flags.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_trigger(bev: Counted<bufferevent>, ways: c_short, options: c_int) {
    bev.share().trigger(Ways(ways), Trigger(options));
}

/// Calls the event callback with `what`; from the loop if `options` has `BEV_TRIG_DEFER_CALLBACKS`.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_trigger_event(bev: Counted<bufferevent>, what: c_short, options: c_int) {
    bev.share().trigger_event(What(what), Trigger(options));
}
