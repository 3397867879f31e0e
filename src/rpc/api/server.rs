//! Offering procedures, and answering their calls.

use core::ffi::{c_char, c_int, c_void};
use core::ptr::{self, NonNull};

use crate::buffer::Buffer as evbuffer;
use crate::http::Server as evhttp;
use crate::mem::{CString, Counted, Live, Shared};
use crate::rpc::{Definition as evrpc, Incoming as evrpc_req_generic, Registered, Service as evrpc_base};
use crate::sys::convert::{c_str, status};

/// Makes a base for the procedures that `server` is to offer. Returns null if memory runs out.
///
/// # Safety
/// `server` is a live HTTP server.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_init(server: *mut evhttp) -> *mut evrpc_base {
    // SAFETY: the caller's promise.
    let server = unsafe { Shared::try_retain_raw(server) };
    server.and_then(|server| evrpc_base::new(&server).ok()).map_or(ptr::null_mut(), |base| base.as_ptr())
}

/// Frees a base with its procedures and hooks. Paused calls are refused and freed. A call that a handler
/// holds still needs `EVRPC_REQUEST_DONE`, which refuses it.
#[unsafe(no_mangle)]
pub extern "C" fn evrpc_free(base: Counted<evrpc_base>) {
    base.share().free();
}

/// What `EVRPC_REGISTER` calls. A name that is taken keeps its first handler. Returns 0, or -1 if memory
/// runs out.
///
/// # Safety
/// `base` is a live RPC base. `name` is a C string. The functions may be called with their arguments, and
/// with the messages that they make.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_register_generic(
    base: *mut evrpc_base,
    name: *const c_char,
    handler: Option<unsafe extern "C" fn(*mut evrpc_req_generic, *mut c_void)>,
    arg: *mut c_void,
    request_new: Option<unsafe extern "C" fn(*mut c_void) -> *mut c_void>,
    request_new_arg: *mut c_void,
    request_free: Option<unsafe extern "C" fn(*mut c_void)>,
    request_unmarshal: Option<unsafe extern "C" fn(*mut c_void, *mut evbuffer) -> c_int>,
    reply_new: Option<unsafe extern "C" fn(*mut c_void) -> *mut c_void>,
    reply_new_arg: *mut c_void,
    reply_free: Option<unsafe extern "C" fn(*mut c_void)>,
    reply_complete: Option<unsafe extern "C" fn(*mut c_void) -> c_int>,
    reply_marshal: Option<unsafe extern "C" fn(*mut evbuffer, *mut c_void)>,
) -> c_int {
    // SAFETY: the caller's promise.
    let (base, name) = unsafe { (Shared::retain_raw(base), c_str(name)) };
    let Some(Ok(name)) = name.map(|name| CString::new(name.to_bytes())) else { return -1 };
    let definition = evrpc {
        unused_link: [0; 2],
        name: name.into(),
        request_new,
        request_new_argument: request_new_arg,
        request_free,
        request_unmarshal,
        reply_new,
        reply_new_argument: reply_new_arg,
        reply_free,
        reply_complete,
        reply_marshal,
        handler,
        argument: arg,
        service: ptr::null_mut(),
    };
    // SAFETY: the caller's promise.
    unsafe { Registered::new(definition) }.map_or(-1, |registered| status(base.register(registered)))
}

/// Offers a procedure that the program has described itself. The base frees `rpc` and its `uri`, which is
/// the bare name, when it is unregistered.
///
/// Returns 0, or -1 if memory runs out; `rpc` then stays the caller's.
///
/// # Safety
/// `base` is a live RPC base. `rpc` and its `uri` come from the allocator that the library uses. Its functions
/// may be called as for `evrpc_register_generic`, and `handler` with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_register_rpc(
    base: *mut evrpc_base,
    rpc: *mut evrpc,
    handler: Option<unsafe extern "C" fn(*mut evrpc_req_generic, *mut c_void)>,
    arg: *mut c_void,
) -> c_int {
    let Some(definition) = NonNull::new(rpc) else { return -1 };
    // SAFETY: the caller's promise.
    let (base, registered) = unsafe {
        ((*rpc).handler, (*rpc).argument) = (handler, arg);
        (Shared::retain_raw(base), Registered::lent(definition))
    };
    status(base.register(registered))
}

/// Stops offering a procedure. Its calls in progress go on. Returns 0, or -1 if there is no such name.
///
/// # Safety
/// `base` is a live RPC base. `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_unregister_rpc(base: *mut evrpc_base, name: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    let (base, name) = unsafe { (Shared::retain_raw(base), c_str(name)) };
    if name.is_some_and(|name| base.unregister(name.to_bytes())) { 0 } else { -1 }
}

/// Sends a call's reply, or status 503 if the reply lacks a required field. The library frees the call
/// and both its messages.
///
/// # Safety
/// `req` was given to a handler, and has not been answered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_request_done(req: *mut evrpc_req_generic) {
    // SAFETY: the caller's promise.
    unsafe { Shared::retain_raw(req) }.answer();
}

/// The message that the client sent.
#[unsafe(no_mangle)]
pub extern "C" fn evrpc_get_request(req: Live<evrpc_req_generic>) -> *mut c_void {
    req.fields.request_ptr()
}

/// The message for the handler to fill in.
#[unsafe(no_mangle)]
pub extern "C" fn evrpc_get_reply(req: Live<evrpc_req_generic>) -> *mut c_void {
    req.fields.reply_ptr()
}
