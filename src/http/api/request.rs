//! Requests: making them, their callbacks, and their fields.

use core::ffi::{c_char, c_int, c_uint, c_void};
use core::ptr;

/// The header defines the enum. A program may pass any value of it.
use c_uint as evhttp_cmd_type;

use super::{bytes, connection, request};
use crate::buffer::Buffer as evbuffer;
use crate::http::{
    Connection as evhttp_connection, HeaderList as evkeyvalq, Method, Request as evhttp_request,
    RequestError as evhttp_request_error, Uri as evhttp_uri,
};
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
///
/// # Safety
/// `req` is a live request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_free(req: *mut evhttp_request) {
    // SAFETY: the caller's promise.
    unsafe { request(req) }.free();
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
    let Some((method, target)) = Method::from_bit(method).zip(target) else {
        request.release();
        return -1;
    };
    status(connection.make_request(&request, method, target))
}

/// Gives up and frees a request whose callback has not run, which it now never will. If the request is in
/// progress its connection is reset, and its error callback is told. A chunk callback may call this.
///
/// # Safety
/// `req` is a live request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_cancel_request(req: *mut evhttp_request) {
    // SAFETY: the caller's promise.
    unsafe { request(req) }.cancel();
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
///
/// # Safety
/// `req` is a live request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_own(req: *mut evhttp_request) {
    // SAFETY: the caller's promise.
    unsafe { &*req }.own();
}

/// Returns 1 after `evhttp_request_own`, else 0.
///
/// # Safety
/// `req` is a live request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_is_owned(req: *mut evhttp_request) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { &*req }.is_owned().into()
}

/// Returns the connection that the request is on, or null.
///
/// # Safety
/// `req` is a live request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_get_connection(req: *mut evhttp_request) -> *mut evhttp_connection {
    // SAFETY: the caller's promise.
    unsafe { &*req }.connection_ptr()
}

/// Returns the target, as the request line has it.
///
/// # Safety
/// `req` is a live request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_get_uri(req: *const evhttp_request) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { &*req }.target.as_ptr()
}

/// Returns the parsed target of a request that a server received.
///
/// # Safety
/// `req` is a live request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_get_evhttp_uri(req: *const evhttp_request) -> *const evhttp_uri {
    // SAFETY: the caller's promise.
    unsafe { &*req }.uri_ptr()
}

/// Returns the method.
///
/// # Safety
/// `req` is a live request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_get_command(req: *const evhttp_request) -> evhttp_cmd_type {
    // SAFETY: the caller's promise.
    unsafe { &*req }.method_bit.get()
}

/// Returns the status code, or 0 before there is a response.
///
/// # Safety
/// `req` is a live request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_get_response_code(req: *const evhttp_request) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { &*req }.status()
}

/// Returns the reason phrase, or null before there is a response.
///
/// # Safety
/// `req` is a live request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_get_response_code_line(req: *const evhttp_request) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { &*req }.reason.as_ptr()
}

/// Returns the headers that were received.
///
/// # Safety
/// `req` is a live request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_get_input_headers(req: *mut evhttp_request) -> *mut evkeyvalq {
    // SAFETY: the caller's promise.
    ptr::from_ref(&unsafe { &*req }.input_headers).cast_mut()
}

/// Returns the headers to send.
///
/// # Safety
/// `req` is a live request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_get_output_headers(req: *mut evhttp_request) -> *mut evkeyvalq {
    // SAFETY: the caller's promise.
    ptr::from_ref(&unsafe { &*req }.output_headers).cast_mut()
}

/// Returns the body that was received.
///
/// # Safety
/// `req` is a live request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_get_input_buffer(req: *mut evhttp_request) -> *mut evbuffer {
    // SAFETY: the caller's promise.
    unsafe { &*req }.input.as_ptr()
}

/// Returns the body to send.
///
/// # Safety
/// `req` is a live request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_get_output_buffer(req: *mut evhttp_request) -> *mut evbuffer {
    // SAFETY: the caller's promise.
    unsafe { &*req }.output.as_ptr()
}

/// Returns the host of an absolute target, or else that of the `Host` header, without a port. Returns null
/// if there is neither, or memory runs out.
///
/// # Safety
/// `req` is a live request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_request_get_host(req: *mut evhttp_request) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { &*req }.host().unwrap_or(ptr::null())
}
