//! Making a server, and giving it sockets and settings.

use core::ffi::{c_char, c_int, c_void};
use core::ptr;

use libc::timeval;

use super::server;
use crate::engine::call::Callback;
use crate::event::Base as event_base;
use crate::http::layout::StreamMaker;
use crate::http::{Port as evhttp_bound_socket, Server as evhttp};
use crate::mem::{Counted, Live, Shared};
use crate::stream::api::base_or_current;
use crate::stream::{Listener as evconnlistener, Side, Stream as bufferevent};
use crate::sys::Fd;
use crate::sys::convert::{c_str, or_null};

/// The timeout of the calls that take seconds, for which -1 means none.
pub(super) fn seconds(count: c_int) -> Option<timeval> {
    (count != -1).then(|| timeval { tv_sec: count.into(), tv_usec: 0 })
}

/// Makes a server with no sockets yet. Returns null if memory runs out.
///
/// # Safety
/// `base` is a live base, or null for a virtual host or the current base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_new(base: *mut event_base) -> *mut evhttp {
    // SAFETY: the caller's promise.
    or_null(evhttp::new(unsafe { base_or_current(base) }).map(|server| server.as_ptr()))
}

/// Frees a server with its sockets, connections and virtual hosts, and the requests on them that the
/// program does not own.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_free(http: Counted<evhttp>) {
    http.share().free();
}

/// Listens on `port` of `address`, or of every IPv4 address if that is null. Looking up a name blocks.
///
/// Returns 0, or -1 with `errno` set.
///
/// # Safety
/// `http` is a live server. `address` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_bind_socket(http: *mut evhttp, address: *const c_char, port: u16) -> c_int {
    // SAFETY: the caller's promise.
    if unsafe { evhttp_bind_socket_with_handle(http, address, port) }.is_null() { -1 } else { 0 }
}

/// As `evhttp_bind_socket`. Returns a handle that lasts as long as the socket, or null.
///
/// # Safety
/// `http` is a live server. `address` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_bind_socket_with_handle(
    http: *mut evhttp,
    address: *const c_char,
    port: u16,
) -> *mut evhttp_bound_socket {
    // SAFETY: the caller's promise.
    let bound = unsafe { server(http).bind(c_str(address), port) };
    or_null(bound.map(|port| port.as_ptr()).inspect_err(|error| error.set()))
}

/// Accepts from a non-blocking socket that listens already. The server closes it in the end.
///
/// Returns 0, or -1 with the socket still the caller's.
///
/// # Safety
/// `http` is a live server.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_accept_socket(http: *mut evhttp, fd: c_int) -> c_int {
    // SAFETY: the caller's promise.
    if unsafe { evhttp_accept_socket_with_handle(http, fd) }.is_null() { -1 } else { 0 }
}

/// As `evhttp_accept_socket`. Returns a handle that lasts as long as the socket, or null.
///
/// # Safety
/// `http` is a live server.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_accept_socket_with_handle(
    http: *mut evhttp,
    fd: c_int,
) -> *mut evhttp_bound_socket {
    // SAFETY: the caller's promise.
    or_null(unsafe { server(http) }.accept_from(Fd(fd)).map(|port| port.as_ptr()))
}

/// Accepts from `listener`, replacing its callback. The server frees it in the end. Returns a handle, or
/// null.
///
/// # Safety
/// `http` is a live server. `listener` is a live listener.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_bind_listener(
    http: *mut evhttp,
    listener: *mut evconnlistener,
) -> *mut evhttp_bound_socket {
    // SAFETY: the caller's promise.
    let (server, listener) = unsafe { (server(http), Shared::retain_raw(listener)) };
    or_null(server.add_listener(&listener).map(|port| {
        // SAFETY: the server takes over the caller's count.
        drop(unsafe { Shared::from_raw(listener.as_ptr()) });
        port.as_ptr()
    }))
}

/// Returns the listener behind a bound socket.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_bound_socket_get_listener(bound: Live<evhttp_bound_socket>) -> *mut evconnlistener {
    bound.listener.as_ptr()
}

/// Returns the descriptor of a bound socket.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_bound_socket_get_fd(bound: Live<evhttp_bound_socket>) -> c_int {
    bound.listener.fd().0
}

/// As `evhttp_set_bevcb`, for the connections of one socket. If `cb` returns null, the server's is asked.
///
/// # Safety
/// `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_bound_set_bevcb(
    bound: Live<evhttp_bound_socket>,
    cb: Option<unsafe extern "C" fn(*mut event_base, *mut c_void) -> *mut bufferevent>,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    bound.stream_maker.set(unsafe { Callback::new(cb, arg).map(|callback| StreamMaker::new(callback)) });
}

/// Calls `cb` for each of the server's sockets. It must not add or remove any.
///
/// # Safety
/// `http` is a live server. `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_foreach_bound_socket(
    http: *mut evhttp,
    cb: Option<unsafe extern "C" fn(*mut evhttp_bound_socket, *mut c_void)>,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    let (server, callback) = unsafe { (server(http), Callback::<fn(Shared<_>)>::new(cb, arg)) };
    if let Some(callback) = callback {
        (0..).map_while(|index| server.port(index)).for_each(|port| callback.call(&port));
    }
}

/// Stops accepting from a socket, and frees its listener. Connections that came from it stay open.
///
/// # Safety
/// `http` is a live server. `bound` is a live bound socket.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_del_accept_socket(http: *mut evhttp, bound: *mut evhttp_bound_socket) {
    // SAFETY: the caller's promise.
    unsafe { server(http).remove_port(&Shared::retain_raw(bound)) }
}

/// Limits the head of a request on each new connection, not counting line endings. A longer one gets 400.
/// The default is 1 MiB, and a negative size lifts the limit.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_set_max_headers_size(http: Live<evhttp>, size: isize) {
    http.change_limits(|limits| limits.with_head(size));
}

/// Limits the body of a request on each new connection. A longer one gets 413. The default is 1 GiB, and a
/// negative size lifts the limit.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_set_max_body_size(http: Live<evhttp>, size: isize) {
    http.change_limits(|limits| limits.with_body(size));
}

/// Sets the `Content-Type` of a reply that names none. With null, none is added.
///
/// # Safety
/// `http` is a live server. `content_type` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_set_default_content_type(http: *mut evhttp, content_type: *const c_char) {
    // SAFETY: the caller's promise.
    if unsafe { (*http).set_content_type(c_str(content_type)) }.is_err() {
        crate::warn!("evhttp_set_default_content_type: out of memory");
    }
}

/// Sets the methods that reach handlers, as a mask of `EVHTTP_REQ_*`. Others get 501. The default is GET,
/// POST, HEAD, PUT and DELETE.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_set_allowed_methods(http: Live<evhttp>, methods: u32) {
    http.methods.set(methods);
}

/// Lets `cb` make the bufferevent of each new connection, for instance one with TLS. It must have no
/// descriptor yet. If `cb` returns null, the connection gets a plain one, unless a
/// `bufferevent_openssl_*_new` call failed in `cb`: then it is closed.
///
/// # Safety
/// `http` is a live server. `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_set_bevcb(
    http: *mut evhttp,
    cb: Option<unsafe extern "C" fn(*mut event_base, *mut c_void) -> *mut bufferevent>,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    unsafe { (*http).stream_maker.set(Callback::new(cb, arg).map(|callback| StreamMaker::new(callback))) }
}

/// As `evhttp_set_timeout_tv`, in seconds. -1 stands for null.
///
/// # Safety
/// `http` is a live server.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_set_timeout(http: *mut evhttp, timeout_in_secs: c_int) {
    // SAFETY: the caller's promise.
    unsafe {
        evhttp_set_timeout_tv(http, seconds(timeout_in_secs).as_ref().map_or(ptr::null(), ptr::from_ref))
    }
}

/// Closes each new connection when reading or writing stalls for this long. With null or zero, connections
/// never time out. By default, only a request that has begun times out, after 10 minutes of silence.
///
/// # Safety
/// `http` is a live server. `tv` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_set_timeout_tv(http: *mut evhttp, tv: *const timeval) {
    // SAFETY: the caller's promise.
    let (server, timeout) = unsafe { (&*http, tv.as_ref()) };
    Side::BOTH.into_iter().for_each(|side| server.set_timeout(side, timeout));
}

/// As `evhttp_set_timeout_tv`, for reading alone.
///
/// # Safety
/// `tv` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_set_read_timeout_tv(http: Live<evhttp>, tv: *const timeval) {
    // SAFETY: the caller's promise.
    http.set_timeout(Side::Read, unsafe { tv.as_ref() });
}

/// As `evhttp_set_timeout_tv`, for writing alone.
///
/// # Safety
/// `tv` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_set_write_timeout_tv(http: Live<evhttp>, tv: *const timeval) {
    // SAFETY: the caller's promise.
    http.set_timeout(Side::Write, unsafe { tv.as_ref() });
}

/// Replaces the server's `EVHTTP_SERVER_*` flags. Returns 0, or 1 if a flag is unknown.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_set_flags(http: Live<evhttp>, flags: c_int) -> c_int {
    const LINGERING_CLOSE: c_int = 1;
    if flags & !LINGERING_CLOSE != 0 {
        return 1;
    }
    http.lingers.set(flags == LINGERING_CLOSE);
    0
}
