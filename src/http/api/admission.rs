//! A server's say in which connections and methods it serves, and in how it refuses the others.

use core::ffi::{c_char, c_int, c_void};

use crate::buffer::Buffer as evbuffer;
use crate::engine::call::Callback;
use crate::http::layout::{ExtensionMethod as evhttp_ext_method, MethodNamer};
use crate::http::{Request as evhttp_request, Server as evhttp};
use crate::mem::Live;

/// Serves at most this many connections at a time, WebSockets included. On another, the request gets 503.
/// Zero or less lifts the limit, which is the default.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_set_max_connections(http: Live<evhttp>, max_connections: c_int) {
    http.admission.set_limit(max_connections.try_into().unwrap_or(0));
}

/// Returns how many connections are being served. Those past the limit do not count.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_get_connection_count(http: Live<evhttp>) -> c_int {
    http.connection_count().try_into().unwrap_or(c_int::MAX)
}

/// Calls `cb` when the first bytes of a request arrive, before they are parsed. If it returns -1, the
/// connection closes. It may give the request a header or a chunk callback, whose argument is `http`.
///
/// # Safety
/// `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_set_newreqcb(
    http: Live<evhttp>,
    cb: Option<unsafe extern "C" fn(*mut evhttp_request, *mut c_void) -> c_int>,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    http.admission.set_on_new_request(unsafe { Callback::new(cb, arg) });
}

/// Lets `cb` write the HTML of each error page into the buffer that it gets, with the status and the reason.
/// If it adds nothing or returns a negative number, the usual page is sent.
///
/// # Safety
/// `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_set_errorcb(
    http: Live<evhttp>,
    cb: Option<
        unsafe extern "C" fn(*mut evhttp_request, *mut evbuffer, c_int, *const c_char, *mut c_void) -> c_int,
    >,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    http.page_writer.set(unsafe { Callback::new(cb, arg) });
}

/// Asks `cmp` about each method that the library does not know. It returns -1, or sets `type` to a bit above
/// `EVHTTP_REQ_MAX` and returns 0. `evhttp_set_allowed_methods` has to allow that bit too.
///
/// # Safety
/// `cmp` may be called while the server lives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_set_ext_method_cmp(
    http: Live<evhttp>,
    cmp: Option<unsafe extern "C" fn(*mut evhttp_ext_method) -> c_int>,
) {
    // SAFETY: the caller's promise.
    http.method_namer.set(unsafe { MethodNamer::new(cmp) });
}
