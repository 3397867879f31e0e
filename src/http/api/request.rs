//! Requests: making them, their callbacks, and their fields.

use core::ffi::{c_char, c_int, c_uint, c_void};
use core::ptr;

/// The header defines the enum. A program may pass any value of it.
use c_uint as evhttp_cmd_type;

use super::{bytes, connection, request};
use crate::buffer::Buffer as evbuffer;
use crate::http::{
    Connection as evhttp_connection, HeaderList as evkeyvalq, Request as evhttp_request,
    RequestError as evhttp_request_error, Uri as evhttp_uri,
};
use crate::mem::{Const, Counted, Live};
use crate::sys::convert::{or_null, status};

/// Makes a request for `evhttp_make_request`, or returns null.
///
/// `cb` gets the request with its response, or null if it failed. If the server refused every attempt to
/// connect, or none was answered in time, `cb` gets the request with a response code of 0.
///
/// # Safety
/// `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_new(
    cb: Option<unsafe extern "C" fn(*mut evhttp_request, *mut c_void)>,
    arg: *mut c_void,
) -> *mut evhttp_request {
    // SAFETY: the caller's promise.
    let made = evhttp_request::new(None).inspect(|request| unsafe { request.set_on_done(cb, arg) });
    or_null(made.map(|request| request.as_ptr()))
}

/// Frees a request that was never sent, that the program owns, or whose client has gone.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_request_free(req: Counted<evhttp_request>) {
    req.share().free();
}

/// Queues `req` on `evcon`, which connects if it has to and frees `req` after its callback. The program
/// adds the `Host` header itself.
///
/// Returns 0, or -1 with `req` freed and no callback called. A target with a CR or an LF is refused.
///
/// # Safety
/// `evcon` is a live connection. `req` is a live request. `target` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_make_request(
    evcon: *mut evhttp_connection,
    req: *mut evhttp_request,
    method: evhttp_cmd_type,
    target: *const c_char,
) -> c_int {
    // SAFETY: the caller's promise.
    let (connection, request, target) = unsafe { (connection(evcon), request(req), bytes(target)) };
    let Some(target) = target else {
        request.release();
        return -1;
    };
    status(connection.make_request(&request, method, target))
}

/// Gives up and frees a request whose callback has not run, which it now never will. If the request is in
/// progress its connection is reset, and its error callback is told. A chunk callback may call this.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_cancel_request(req: Counted<evhttp_request>) {
    req.share().cancel();
}

/// Calls `cb` for each whole chunk of the response, or each piece of a body that is not chunked. The input
/// buffer is emptied after each call.
///
/// # Safety
/// `req` is a live request. `cb` may be called with the argument of `evhttp_request_new`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_set_chunked_cb(
    req: *mut evhttp_request,
    cb: Option<unsafe extern "C" fn(*mut evhttp_request, *mut c_void)>,
) {
    // SAFETY: the caller's promise.
    unsafe { (*req).set_on_chunk(cb) }
}

/// Calls `cb` for the head of each response, interim ones too. A negative result fails the request.
///
/// # Safety
/// `req` is a live request. `cb` may be called with the argument of `evhttp_request_new`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_set_header_cb(
    req: *mut evhttp_request,
    cb: Option<unsafe extern "C" fn(*mut evhttp_request, *mut c_void) -> c_int>,
) {
    // SAFETY: the caller's promise.
    unsafe { (*req).set_on_head(cb) }
}

/// Tells `cb` why the request failed, just before its own callback gets null.
///
/// # Safety
/// `req` is a live request. `cb` may be called with the argument of `evhttp_request_new`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_set_error_cb(
    req: *mut evhttp_request,
    cb: Option<unsafe extern "C" fn(evhttp_request_error, *mut c_void)>,
) {
    // SAFETY: the caller's promise.
    unsafe { (*req).set_on_error(cb) }
}

/// Calls `cb` when the whole reply to `req` has been written, just before `req` is freed.
///
/// # Safety
/// `req` is a live request. `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_set_on_complete_cb(
    req: *mut evhttp_request,
    cb: Option<unsafe extern "C" fn(*mut evhttp_request, *mut c_void)>,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    unsafe { (*req).set_on_sent(cb, arg) }
}

/// Keeps the request past its callback and its connection, until `evhttp_request_free`.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_request_own(req: Live<evhttp_request>) {
    req.own();
}

/// Returns 1 after `evhttp_request_own`, else 0.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_request_is_owned(req: Live<evhttp_request>) -> c_int {
    req.is_owned().into()
}

/// Returns the connection that the request is on, or null.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_request_get_connection(req: Live<evhttp_request>) -> *mut evhttp_connection {
    req.connection_ptr()
}

/// Returns the target, as the request line has it.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_request_get_uri(req: Live<Const<evhttp_request>>) -> *const c_char {
    req.target.as_ptr()
}

/// Returns the parsed target of a request that a server received.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_request_get_evhttp_uri(req: Live<Const<evhttp_request>>) -> *const evhttp_uri {
    req.uri_ptr()
}

/// Returns the method.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_request_get_command(req: Live<Const<evhttp_request>>) -> evhttp_cmd_type {
    req.method_bit.get()
}

/// Returns the status code, or 0 before there is a response.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_request_get_response_code(req: Live<Const<evhttp_request>>) -> c_int {
    req.status()
}

/// Returns the reason phrase, or null before there is a response.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_request_get_response_code_line(req: Live<Const<evhttp_request>>) -> *const c_char {
    req.reason.as_ptr()
}

/// Returns the headers that were received.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_request_get_input_headers(req: Live<evhttp_request>) -> *mut evkeyvalq {
    ptr::from_ref(&req.input_headers).cast_mut()
}

/// Returns the headers to send.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_request_get_output_headers(req: Live<evhttp_request>) -> *mut evkeyvalq {
    ptr::from_ref(&req.output_headers).cast_mut()
}

/// Returns the body that was received.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_request_get_input_buffer(req: Live<evhttp_request>) -> *mut evbuffer {
    req.input.as_ptr()
}

/// Returns the body to send.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_request_get_output_buffer(req: Live<evhttp_request>) -> *mut evbuffer {
    req.output.as_ptr()
}

/// Returns the host of an absolute target, or else that of the `Host` header, without a port. Returns null
/// if there is neither, or memory runs out.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_request_get_host(req: Live<evhttp_request>) -> *const c_char {
    req.host().unwrap_or(ptr::null())
}
