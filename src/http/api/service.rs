//! `event2/eventide_http.h`: what a service needs beyond libevent.

use core::ffi::{c_int, c_void};

use libc::timeval;

use crate::buffer::Buffer as evbuffer;
use crate::engine::call::Callback;
use crate::event::Timeout;
use crate::http::{Outbox as eventide_http_reply, Request as evhttp_request, Server as evhttp};
use crate::mem::{Counted, Live, Shared};
use crate::sys::convert::{or_null, status};

/// Calls `cb` for each request with an allowed method once its head has arrived, before its body is read or
/// `100 Continue` is sent. It may reply, call `eventide_http_route`, or leave the request to the handlers.
///
/// A reply before the end of the body closes the connection, and the rest of the body is dropped.
///
/// # Safety
/// `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eventide_http_set_headcb(
    http: Live<evhttp>,
    cb: Option<unsafe extern "C" fn(*mut evhttp_request, *mut c_void)>,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    http.admission.set_on_head(unsafe { Callback::new(cb, arg) });
}

/// Takes a request from the head callback, in place of the server's handlers.
///
/// `on_piece` is called whenever more of the body is in the input buffer, where what it leaves stays. With
/// null, the body is collected. `on_end` is called once: as the request's handler, or with null if the request
/// is lost first, and must not be used again. Neither is called once the program has replied or freed `req`.
///
/// Returns 0, or -1 if `on_end` is null or the request is not arriving.
///
/// # Safety
/// Both callbacks may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eventide_http_route(
    req: Counted<evhttp_request>,
    on_piece: Option<unsafe extern "C" fn(*mut evhttp_request, *mut c_void)>,
    on_end: Option<unsafe extern "C" fn(*mut evhttp_request, *mut c_void)>,
    arg: *mut c_void,
) -> c_int {
    let request = req.share();
    // SAFETY: the caller's promise.
    let set_callbacks = || unsafe {
        request.set_on_done(on_end, arg);
        request.set_on_chunk(on_piece);
    };
    if on_end.is_some() { status(request.route(set_callbacks)) } else { -1 }
}

/// Stops reading a routed request, or with `paused` 0 goes on from the loop. A pause has no timeout, and one
/// that starts in the head callback also holds back `100 Continue`.
///
/// Returns 0, or -1 if the request is not routed or has ended.
#[unsafe(no_mangle)]
pub extern "C" fn eventide_http_pause(req: Counted<evhttp_request>, paused: c_int) -> c_int {
    status(req.share().set_paused(paused != 0))
}

/// Leaves the reply to `req` to another thread, which makes it with `eventide_http_send`.
///
/// Until its first call of that, the thread may read the request's method, URI, input headers and input buffer,
/// and change its output headers, whatever becomes of the client or the server. The loop's thread leaves it alone.
///
/// Returns null, with `req` still the caller's, if memory runs out, the reply has begun, or the base was made
/// before `evthread_use_pthreads`.
#[unsafe(no_mangle)]
pub extern "C" fn eventide_http_hand_over(req: Counted<evhttp_request>) -> *mut eventide_http_reply {
    or_null(eventide_http_reply::new(&req.share()).map(Shared::into_raw))
}

/// Moves `data`, which may be null, to the end of the reply. Any thread may call this. The first call gives the
/// status. A negative `code` in any call closes the connection, so that the client sees a reply that was cut off.
///
/// The last call has `more` 0, never waits, and frees `reply`: make it even after a failure. The others stream the
/// reply, and outside the loop's thread wait while the client is more than about 512 KiB behind.
///
/// Returns 0, or -1 if the connection is known to have closed.
///
/// # Safety
/// `reply` has not had its last call. `data` is null or a live buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eventide_http_send(
    reply: *mut eventide_http_reply,
    code: c_int,
    data: *mut evbuffer,
    more: c_int,
) -> c_int {
    // SAFETY: the caller's promise. The last call gives up the count of `eventide_http_hand_over`.
    let (outbox, data) = unsafe {
        (if more == 0 { Shared::from_raw(reply) } else { Shared::retain_raw(reply) }, data.as_ref())
    };
    status(outbox.post(code, data, more != 0))
}

/// Stops a server gracefully. It frees its bound sockets, closes idle connections, sends each WebSocket 1001,
/// and closes every other connection after its current request. After `within`, unless that is null, it cuts off
/// those that are left.
///
/// Then the loop calls `cb` with the number that were cut off, unless the server has been freed. `cb` may free it.
/// Another call replaces the deadline and the callback. Returns 0, or -1 with nothing changed.
///
/// # Safety
/// `within` is null or readable. `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eventide_http_stop(
    http: Counted<evhttp>,
    within: *const timeval,
    cb: Option<unsafe extern "C" fn(*mut evhttp, c_int, *mut c_void)>,
    arg: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    let (within, callback) = unsafe { (within.as_ref().map(Timeout::from), Callback::new(cb, arg)) };
    status(http.share().stop(within, callback))
}
