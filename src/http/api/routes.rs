//! A server's handlers, virtual hosts and aliases.

use core::ffi::{c_char, c_int, c_void};

use super::{bytes, server};
use crate::engine::call::Callback;
use crate::http::{Request as evhttp_request, RouteError, Server as evhttp};
use crate::sys::convert::status;

/// Sends `cb` the requests whose path, once decoded, is exactly `path`.
///
/// Returns 0, -1 if the path has a handler already, or -2 on any other failure.
///
/// # Safety
/// `http` is a live server. `path` is a C string. `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_set_cb(
    http: *mut evhttp,
    path: *const c_char,
    cb: Option<unsafe extern "C" fn(*mut evhttp_request, *mut c_void)>,
    arg: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    let (server, path, callback) = unsafe { (&*http, bytes(path), Callback::new(cb, arg).map(Into::into)) };
    match path.zip(callback).map(|(path, callback)| server.add_route(path, callback)) {
        Some(Ok(())) => 0,
        Some(Err(RouteError::Exists)) => -1,
        Some(Err(RouteError::NoMemory)) | None => -2,
    }
}

/// Removes the handler of `path`. Returns 0, or -1 if there is none.
///
/// # Safety
/// `http` is a live server. `path` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_del_cb(http: *mut evhttp, path: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    if unsafe { bytes(path).is_some_and(|path| (*http).remove_route(path)) } { 0 } else { -1 }
}

/// Sends `cb` the requests whose path has no handler. Without one, they get 404.
///
/// # Safety
/// `http` is a live server. `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_set_gencb(
    http: *mut evhttp,
    cb: Option<unsafe extern "C" fn(*mut evhttp_request, *mut c_void)>,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    unsafe { (*http).set_fallback(Callback::new(cb, arg).map(Into::into)) }
}

/// Sends the handlers of `vhost` the requests whose host matches `pattern`, ignoring case. `*` stands for
/// any text, but a pattern that ends in one matches nothing. A virtual host may have its own, and is freed
/// with its server.
///
/// Returns 0, or -1 if `vhost` has sockets or is already part of a server.
///
/// # Safety
/// `http` is a live server. `vhost` is a live server. `pattern` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_add_virtual_host(
    http: *mut evhttp,
    pattern: *const c_char,
    vhost: *mut evhttp,
) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { server(http).add_host(bytes(pattern).unwrap_or_default(), &server(vhost)) })
}

/// Gives `vhost` back to the caller. Returns 0, or -1 if it is no virtual host of `http`.
///
/// # Safety
/// `http` is a live server. `vhost` is a live server.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_remove_virtual_host(http: *mut evhttp, vhost: *mut evhttp) -> c_int {
    // SAFETY: the caller's promise.
    if unsafe { server(http).remove_host(&server(vhost)) } { 0 } else { -1 }
}

/// Adds a host name for a server or a virtual host. Aliases are tried before patterns. Returns 0 or -1.
///
/// # Safety
/// `http` is a live server. `alias` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_add_server_alias(http: *mut evhttp, alias: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { (*http).add_alias(bytes(alias).unwrap_or_default()) })
}

/// Removes an alias, ignoring case. Returns 0, or -1 if there is none.
///
/// # Safety
/// `http` is a live server. `alias` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_remove_server_alias(http: *mut evhttp, alias: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    if unsafe { bytes(alias).is_some_and(|alias| (*http).remove_alias(alias)) } { 0 } else { -1 }
}
