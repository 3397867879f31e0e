//! event2/bufferevent_compat.h.

use core::ffi::{c_int, c_void};

use libc::timeval;

use super::{bufferevent, bufferevent_data_cb, bufferevent_event_cb, handed_out};
use crate::event::api::current_base;
use crate::mem::Counted;
use crate::stream::{Options, socket};
use crate::sys::Fd;

/// Makes a socket bufferevent on the current base, and sets its callbacks. Returns NULL on failure.
///
/// New code uses `bufferevent_socket_new`.
///
/// # Safety
/// The functions may be called with `cbarg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_new(
    fd: c_int,
    readcb: bufferevent_data_cb,
    writecb: bufferevent_data_cb,
    errorcb: bufferevent_event_cb,
    cbarg: *mut c_void,
) -> *mut bufferevent {
    let bev = socket::new(current_base().as_ref(), Fd(fd), Options::NONE).ok();
    // SAFETY: the caller's promise.
    handed_out(bev.inspect(|bev| unsafe { bev.fields.set_callbacks([readcb, writecb], errorcb, cbarg) }))
}

/// `bufferevent_set_timeouts` in whole seconds.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_settimeout(bev: Counted<bufferevent>, read: c_int, write: c_int) {
    let [read, write] = [read, write].map(|seconds| Some(timeval { tv_sec: seconds.into(), tv_usec: 0 }));
    let _ = bev.share().set_timeouts(read, write);
}
