//! `event2/ws.h`: WebSocket sessions on a server.

use core::ffi::{c_char, c_int, c_uchar, c_void};
use core::{ptr, slice};

use super::bytes;
use crate::engine::call::Callback;
use crate::http::wire::websocket::{CloseCode, Opcode};
use crate::http::{Request as evhttp_request, Session as evws_connection};
use crate::mem::{Counted, Live};
use crate::stream::{Options, Stream as bufferevent};

/// Answers a WebSocket handshake with 101 and the request's output headers, and makes its connection a session.
/// The program checks `Origin`, and adds `Sec-WebSocket-Protocol`, before this call.
///
/// `cb` gets each whole message, with `WS_TEXT_FRAME` or `WS_BINARY_FRAME`. The bytes last until it returns, and
/// have no terminator. With `BEV_OPT_THREADSAFE` in `options`, any thread may send and close, and `cb` runs under
/// the bufferevent's lock.
///
/// Returns null after it has sent an error: 400 or 426 for a bad handshake, 503 during a stop, or 500.
/// Either way, `req` is the program's no longer.
///
/// # Safety
/// `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evws_new_session(
    req: Counted<evhttp_request>,
    cb: Option<unsafe extern "C" fn(*mut evws_connection, c_int, *const c_uchar, usize, *mut c_void)>,
    arg: *mut c_void,
    options: c_int,
) -> *mut evws_connection {
    let locked = Options::from_c(options).intersects(Options::THREADSAFE);
    // SAFETY: the caller's promise.
    let session = evws_connection::open(&req.share(), unsafe { Callback::new(cb, arg) }, locked);
    session.map_or(ptr::null_mut(), |session| session.as_ptr())
}

/// Sends a text message, unless the session is closing. If memory runs out, the session ends.
///
/// # Safety
/// `text` is a C string in UTF-8.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evws_send_text(evws: Counted<evws_connection>, text: *const c_char) {
    // SAFETY: the caller's promise.
    evws.share().send(Opcode::Text, unsafe { bytes(text) }.unwrap_or_default());
}

/// As `evws_send_text`, for a binary message.
///
/// # Safety
/// `data` is readable for `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evws_send_binary(evws: Counted<evws_connection>, data: *const c_char, size: usize) {
    // SAFETY: the caller's promise.
    let payload = if size == 0 { &[] } else { unsafe { slice::from_raw_parts(data.cast(), size) } };
    evws.share().send(Opcode::Binary, payload);
}

/// Sends a close frame behind the messages so far, and receives no more. The session ends when that has left.
/// The frame has no code if `reason` is `WS_CR_NONE`, or another that RFC 6455 keeps out of frames.
#[unsafe(no_mangle)]
pub extern "C" fn evws_close(evws: Counted<evws_connection>, reason: u16) {
    evws.share().close(CloseCode(reason));
}

/// Calls `cb` once when the session ends, for whatever reason. The library frees the session afterwards.
///
/// # Safety
/// `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evws_connection_set_closecb(
    evws: Live<evws_connection>,
    cb: Option<unsafe extern "C" fn(*mut evws_connection, *mut c_void)>,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    evws.set_on_close(unsafe { Callback::new(cb, arg) });
}

/// Ends the session now: calls its close callback, drops what is unsent, and closes its socket.
#[unsafe(no_mangle)]
pub extern "C" fn evws_connection_free(evws: Counted<evws_connection>) {
    evws.share().free();
}

/// Returns the session's bufferevent, whose output holds what is unsent. A timeout on it ends the session.
#[unsafe(no_mangle)]
pub extern "C" fn evws_connection_get_bufferevent(evws: Live<evws_connection>) -> *mut bufferevent {
    evws.stream().as_ptr()
}
