//! `event2/http_compat.h`: the calls that use the current base.

use core::ffi::c_char;
use core::ptr;

use crate::event::{Base as event_base, api as event};
use crate::http::{Connection as evhttp_connection, Server as evhttp, api as http};
use crate::sys::Errno;
use crate::sys::convert::{c_str, or_null};

/// Makes a server on the current base that listens on `port` of `address`, or returns null.
///
/// # Safety
/// `address` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_start(address: *const c_char, port: u16) -> *mut evhttp {
    // SAFETY: the caller's promise.
    let address = unsafe { c_str(address) };
    or_null(evhttp::new(event::current_base()).map_err(Errno::from).and_then(|server| {
        server.bind(address, port).inspect_err(|_| server.free()).map(|_| server.as_ptr())
    }))
}

/// As `evhttp_connection_base_new`, on the current base and without a resolver.
///
/// # Safety
/// `address` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_connection_new(address: *const c_char, port: u16) -> *mut evhttp_connection {
    // SAFETY: the caller's promise.
    unsafe { http::evhttp_connection_base_new(ptr::null_mut(), ptr::null_mut(), address, port) }
}

/// Moves a connection that has not been used yet to `base`.
///
/// # Safety
/// `evcon` is a live connection. `base` is a live base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_connection_set_base(evcon: *mut evhttp_connection, base: *mut event_base) {
    // SAFETY: the caller's promise.
    if let (connection, Some(base)) = unsafe { (&*evcon, event::base(base)) } {
        connection.set_base(&base);
    }
}
