//! Pools of connections, and the calls that are made over them.

use core::ffi::{c_char, c_int, c_void};
use core::ptr;

use crate::buffer::Buffer as evbuffer;
use crate::event::{Base as event_base, api as event};
use crate::http::Connection as evhttp_connection;
use crate::mem::{Counted, Live, Shared};
use crate::rpc::{
    Completion, Messages, Outgoing as evrpc_request_wrapper, Pool as evrpc_pool, Status as evrpc_status,
};
use crate::sys::convert::{c_str, or_null, status};

/// Makes a pool with no connections yet. Returns null if memory runs out.
///
/// # Safety
/// `base` is a live base, or null to leave each connection on its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_pool_new(base: *mut event_base) -> *mut evrpc_pool {
    // SAFETY: the caller's promise.
    or_null(evrpc_pool::new(unsafe { event::base(base) }).map(|pool| pool.as_ptr()))
}

/// Frees a pool with its connections and hooks. Its calls end without their callbacks.
#[unsafe(no_mangle)]
pub extern "C" fn evrpc_pool_free(pool: Counted<evrpc_pool>) {
    pool.share().free();
}

/// Gives the pool a client's connection, which moves to the pool's base. A waiting call starts on it.
#[unsafe(no_mangle)]
pub extern "C" fn evrpc_pool_add_connection(pool: Counted<evrpc_pool>, evcon: Counted<evhttp_connection>) {
    let (pool, connection) = (pool.share(), evcon.share());
    pool.add_connection(&connection);
}

/// Takes a connection back, for the program to free. A call that is on it goes on.
#[unsafe(no_mangle)]
pub extern "C" fn evrpc_pool_remove_connection(pool: Counted<evrpc_pool>, evcon: Counted<evhttp_connection>) {
    let (pool, connection) = (pool.share(), evcon.share());
    pool.remove_connection(&connection);
}

/// Limits the time from sending a call to its whole reply. 0 means no limit, and -1 restores the default.
/// This also becomes the timeout of the pool's connections, and of later ones that have none of their own.
#[unsafe(no_mangle)]
pub extern "C" fn evrpc_pool_set_timeout(pool: Counted<evrpc_pool>, seconds: c_int) {
    pool.share().set_timeout(seconds);
}

/// What `EVRPC_MAKE_CTX` calls: prepares a call, which only `evrpc_make_request` frees.
/// Returns null if memory runs out.
///
/// # Safety
/// `pool` is a live pool or null. `name` is a C string. Until the call ends, the functions may be called
/// with the two messages, and `cb` with `arg` too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_make_request_ctx(
    pool: *mut evrpc_pool,
    request: *mut c_void,
    reply: *mut c_void,
    name: *const c_char,
    request_marshal: Option<unsafe extern "C" fn(*mut evbuffer, *mut c_void)>,
    reply_clear: Option<unsafe extern "C" fn(*mut c_void)>,
    reply_unmarshal: Option<unsafe extern "C" fn(*mut c_void, *mut evbuffer) -> c_int>,
    cb: Option<unsafe extern "C" fn(*mut evrpc_status, *mut c_void, *mut c_void, *mut c_void)>,
    arg: *mut c_void,
) -> *mut evrpc_request_wrapper {
    // SAFETY: the caller's promise.
    let (pool, name, messages, completion) = unsafe {
        let messages = Messages::new(request, reply, request_marshal, reply_clear, reply_unmarshal);
        (Shared::try_retain_raw(pool), c_str(name), messages, Completion::new(cb, arg))
    };
    let call =
        name.and_then(|name| evrpc_request_wrapper::new(pool, name.to_bytes(), messages, completion).ok());
    call.map_or(ptr::null_mut(), |call| call.as_ptr())
}

/// Sends a prepared call over the first idle connection of its pool, or queues it until there is one.
///
/// Returns 0, and the callback then runs once, perhaps before this returns. Returns -1, with no callback,
/// if `ctx` is null or has no pool.
///
/// # Safety
/// `ctx` is null, or a prepared call that has not been made.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_make_request(ctx: *mut evrpc_request_wrapper) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { Shared::try_retain_raw(ctx) }.map_or(-1, |call| status(call.make()))
}

/// What `EVRPC_MAKE_REQUEST` calls: prepares a call and makes it. Returns 0, or -1 with no callback.
///
/// # Safety
/// As for `evrpc_make_request_ctx`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_send_request_generic(
    pool: *mut evrpc_pool,
    request: *mut c_void,
    reply: *mut c_void,
    cb: Option<unsafe extern "C" fn(*mut evrpc_status, *mut c_void, *mut c_void, *mut c_void)>,
    arg: *mut c_void,
    name: *const c_char,
    marshal: Option<unsafe extern "C" fn(*mut evbuffer, *mut c_void)>,
    clear: Option<unsafe extern "C" fn(*mut c_void)>,
    unmarshal: Option<unsafe extern "C" fn(*mut c_void, *mut evbuffer) -> c_int>,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        evrpc_make_request(evrpc_make_request_ctx(
            pool, request, reply, name, marshal, clear, unmarshal, cb, arg,
        ))
    }
}

/// The pool of a call.
#[unsafe(no_mangle)]
pub extern "C" fn evrpc_request_get_pool(ctx: Live<evrpc_request_wrapper>) -> *mut evrpc_pool {
    ctx.pool().map_or(ptr::null_mut(), |pool| pool.as_ptr())
}

/// Chooses another pool for a prepared call. Once the call has been made, this does nothing.
///
/// # Safety
/// `ctx` is a live call on a client. `pool` is a live pool or null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_request_set_pool(ctx: *mut evrpc_request_wrapper, pool: *mut evrpc_pool) {
    // SAFETY: the caller's promise.
    unsafe { (*ctx).set_pool(Shared::try_retain_raw(pool)) }
}

/// Replaces the callback of a call.
///
/// # Safety
/// `ctx` is a live call on a client. `cb` may be called with its messages and `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_request_set_cb(
    ctx: *mut evrpc_request_wrapper,
    cb: Option<unsafe extern "C" fn(*mut evrpc_status, *mut c_void, *mut c_void, *mut c_void)>,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    unsafe { (*ctx).set_completion(Completion::new(cb, arg)) }
}
