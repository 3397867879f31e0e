//! Answering a request.

use core::ffi::{c_char, c_int, c_void};
use core::ptr;

use super::{bytes, request};
use crate::buffer::Buffer as evbuffer;
use crate::engine::call::Callback;
use crate::http::{Connection as evhttp_connection, Request as evhttp_request};
use crate::mem::Counted;

/// Sends the whole reply: the output headers, and as its body the output buffer and then `databuf`, which
/// is left empty. A null `reason` stands for the usual one.
///
/// The library frees `req` once the reply is written or the client has gone, even if the program owns it.
///
/// # Safety
/// `req` is a live request. `reason` is null or a C string. `databuf` is null or a live buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_send_reply(
    req: *mut evhttp_request,
    code: c_int,
    reason: *const c_char,
    databuf: *mut evbuffer,
) {
    // SAFETY: the caller's promise.
    unsafe { request(req).send_reply(code, bytes(reason), databuf.as_ref()) }
}

/// As `evhttp_send_reply`, with a small HTML page about the error in place of the output headers and the
/// body. The connection closes afterwards.
///
/// # Safety
/// `req` is a live request. `reason` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_send_error(req: *mut evhttp_request, error: c_int, reason: *const c_char) {
    // SAFETY: the caller's promise.
    unsafe { request(req).send_error(error, bytes(reason)) }
}

/// Sends the head of a reply whose body follows in pieces. It is chunked, unless the output headers give a
/// length or the client speaks HTTP/1.0.
///
/// If the client goes, the close callback runs and the connection of `req` becomes null. The program still
/// ends the reply, or frees `req`.
///
/// # Safety
/// `req` is a live request. `reason` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_send_reply_start(
    req: *mut evhttp_request,
    code: c_int,
    reason: *const c_char,
) {
    // SAFETY: the caller's promise.
    unsafe { request(req).start_reply(code, bytes(reason)) }
}

/// Moves the contents of `databuf` into a started reply. An empty buffer sends nothing.
///
/// # Safety
/// `req` is a live request. `databuf` is a live buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_send_reply_chunk(req: *mut evhttp_request, databuf: *mut evbuffer) {
    // SAFETY: the caller's promise.
    unsafe { evhttp_send_reply_chunk_with_cb(req, databuf, None, ptr::null_mut()) }
}

/// As `evhttp_send_reply_chunk`, and calls `cb` once everything so far is written, unless more is sent
/// first.
///
/// # Safety
/// `req` is a live request. `databuf` is a live buffer. `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_send_reply_chunk_with_cb(
    req: *mut evhttp_request,
    databuf: *mut evbuffer,
    cb: Option<unsafe extern "C" fn(*mut evhttp_connection, *mut c_void)>,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    unsafe { request(req).send_chunk(&*databuf, Callback::new(cb, arg).map(Into::into)) }
}

/// Ends a started reply. The library frees `req`, as after `evhttp_send_reply`.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_send_reply_end(req: Counted<evhttp_request>) {
    req.share().end_reply();
}
