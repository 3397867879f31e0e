//! Connections: making a client's, and the settings of either kind.

use core::ffi::{c_char, c_int, c_void};
use core::ptr;

use libc::{sockaddr, timeval};

use super::connection;
use super::server::seconds;
use crate::dns::Resolver as evdns_base;
use crate::engine::call::Callback;
use crate::engine::time::Span;
use crate::event::Base as event_base;
use crate::http::layout::{ExtensionMethod as evhttp_ext_method, MethodNamer};
use crate::http::{Client, Connection as evhttp_connection, Options, Server as evhttp};
use crate::mem::{Counted, Live, Shared};
use crate::stream::api::base_or_current;
use crate::stream::{Side, Stream as bufferevent, tls};
use crate::sys::Errno;
use crate::sys::address::SocketAddress;
use crate::sys::convert::{c_str, or_null, store};

/// Makes a connection to `port` of `address`, which opens with its first request. Without `dnsbase`,
/// looking up a name blocks. Returns null if memory runs out.
///
/// # Safety
/// `base` and `dnsbase` are null or live. `address` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_connection_base_new(
    base: *mut event_base,
    dnsbase: *mut evdns_base,
    address: *const c_char,
    port: u16,
) -> *mut evhttp_connection {
    // SAFETY: the caller's promise.
    unsafe { outgoing(base, dnsbase, ptr::null_mut(), address, port) }
}

/// As `evhttp_connection_base_new`, over `bev`, for instance one with TLS. It must have no descriptor yet,
/// and is freed with the connection. If this call fails, it stays the caller's.
///
/// A null `bev` stands for a plain one, unless this thread's last `bufferevent_openssl_*_new` call has just
/// returned it: then this fails too, and nothing is sent in the clear.
///
/// # Safety
/// `base`, `dnsbase` and `bev` are null or live. `address` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_connection_base_bufferevent_new(
    base: *mut event_base,
    dnsbase: *mut evdns_base,
    bev: *mut bufferevent,
    address: *const c_char,
    port: u16,
) -> *mut evhttp_connection {
    if bev.is_null() && tls::ending::take_failure() {
        return ptr::null_mut();
    }
    // SAFETY: the caller's promise.
    unsafe { outgoing(base, dnsbase, bev, address, port) }
}

/// As `evhttp_connection_base_bufferevent_new`, to the Unix socket at `path`. Returns null if that is too long.
///
/// # Safety
/// `base` and `bev` are null or live. `path` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_connection_base_bufferevent_unix_new(
    base: *mut event_base,
    bev: *mut bufferevent,
    path: *const c_char,
) -> *mut evhttp_connection {
    // SAFETY: the caller's promise.
    let Some(address) = unsafe { c_str(path) }.and_then(SocketAddress::of_path) else {
        return ptr::null_mut();
    };
    // SAFETY: the caller's promise.
    let made = unsafe { evhttp_connection_base_bufferevent_new(base, ptr::null_mut(), bev, path, 0) };
    // SAFETY: it is null or live.
    unsafe { made.as_ref() }.inspect(|connection| connection.fix_address(address));
    made
}

/// Makes a connection over `bev`, which is connected already and is freed with it. If that socket closes, the
/// next request connects to the same address. Returns null, with `bev` still the caller's, if memory runs out.
///
/// # Safety
/// `base`, `dnsbase` and `bev` are null or live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_connection_base_bufferevent_reuse_new(
    base: *mut event_base,
    dnsbase: *mut evdns_base,
    bev: *mut bufferevent,
) -> *mut evhttp_connection {
    // The stream has its base, and there is no name to look up.
    let _ = (base, dnsbase);
    // SAFETY: the caller's promise.
    let stream = unsafe { Shared::try_retain_raw(bev) };
    stream.map_or(ptr::null_mut(), |stream| or_null(evhttp_connection::over(stream).map(|it| it.as_ptr())))
}

/// # Safety
/// As for `evhttp_connection_base_bufferevent_new`.
unsafe fn outgoing(
    base: *mut event_base,
    dnsbase: *mut evdns_base,
    bev: *mut bufferevent,
    address: *const c_char,
    port: u16,
) -> *mut evhttp_connection {
    // SAFETY: the caller's promise.
    let (base, resolver, stream, host) = unsafe {
        (base_or_current(base), Shared::try_retain_raw(dnsbase), Shared::try_retain_raw(bev), c_str(address))
    };
    let made = host
        .ok_or(Errno::INVAL)
        .and_then(|host| Ok(evhttp_connection::outgoing(base.as_ref(), resolver, stream, host, port)?));
    or_null(made.map(|connection| connection.as_ptr()))
}

/// Closes and frees a connection, with the requests on it that the program does not own. Only the close
/// callback is called.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_connection_free(evcon: Counted<evhttp_connection>) {
    evcon.share().free();
}

/// Lets a client's connection free itself when its socket has closed and no request is left.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_connection_free_on_completion(evcon: Live<evhttp_connection>) {
    if let Some(client) = evcon.client() {
        client.disowned.set(true);
    }
}

/// Returns the connection's bufferevent.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_connection_get_bufferevent(evcon: Live<evhttp_connection>) -> *mut bufferevent {
    evcon.stop_joining_replies();
    evcon.stream().as_ptr()
}

/// Returns the server that accepted the connection, or null for a client's.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_connection_get_server(evcon: Live<evhttp_connection>) -> *mut evhttp {
    evcon.server().map_or(ptr::null_mut(), Shared::as_ptr)
}

/// Returns the base that the connection runs on.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_connection_get_base(evcon: Live<evhttp_connection>) -> *mut event_base {
    evcon.base().map_or(ptr::null_mut(), |base| base.as_ptr())
}

/// Gives the host and port that a client was made for, or that a server accepted from. The string belongs
/// to the connection.
///
/// # Safety
/// `evcon` is a live connection. `address` and `port` are writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_connection_get_peer(
    evcon: *mut evhttp_connection,
    address: *mut *mut c_char,
    port: *mut u16,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let (host, number) = (*evcon).peer();
        store(address, host.as_ptr().cast_mut());
        store(port, number);
    }
}

/// Returns the peer's socket address, or null while that is unknown.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_connection_get_addr(evcon: Live<evhttp_connection>) -> *const sockaddr {
    evcon.address_ptr()
}

/// Calls `cb` each time that the connection's socket is about to close after it was connected.
///
/// A server's connection also calls it when the client goes while its request waits for a reply. The request
/// and the connection then last until the program replies or frees the request.
///
/// # Safety
/// `evcon` is a live connection. `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_connection_set_closecb(
    evcon: *mut evhttp_connection,
    cb: Option<unsafe extern "C" fn(*mut evhttp_connection, *mut c_void)>,
    arg: *mut c_void,
) {
    // SAFETY: the caller's promise.
    unsafe { connection(evcon).set_on_close(Callback::new(cb, arg)) }
}

/// Replaces the `EVHTTP_CON_*` flags. Returns 0, or 1 if a flag is unknown.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_connection_set_flags(evcon: Live<evhttp_connection>, flags: c_int) -> c_int {
    evcon.set_options(Options(flags)).is_err().into()
}

/// Limits the head of each incoming message, not counting line endings. The default is 1 MiB, and a
/// negative size lifts the limit.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_connection_set_max_headers_size(evcon: Live<evhttp_connection>, size: isize) {
    evcon.change_limits(|limits| limits.with_head(size));
}

/// Limits the body of each incoming message. A negative size lifts the limit. By default a body that is
/// kept in memory may have 1 GiB, and one that the chunk callback takes has no limit.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_connection_set_max_body_size(evcon: Live<evhttp_connection>, size: isize) {
    evcon.change_limits(|limits| limits.with_body(size));
}

/// As `evhttp_connection_set_timeout_tv`, in seconds. -1 stands for null.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_connection_set_timeout(evcon: Counted<evhttp_connection>, timeout_in_secs: c_int) {
    evcon.share().set_timeout(seconds(timeout_in_secs));
}

/// Sets how long connecting, reading or writing may stall. Null stands for a client's defaults: 45 seconds
/// to connect, and 50 otherwise.
///
/// # Safety
/// `evcon` is a live connection. `tv` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_connection_set_timeout_tv(evcon: *mut evhttp_connection, tv: *const timeval) {
    // SAFETY: the caller's promise.
    unsafe { connection(evcon).set_timeout(tv.as_ref().copied()) }
}

/// Sets how long connecting may take, whatever the other timeouts are. Null stands for 45 seconds.
///
/// # Safety
/// `tv` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_connection_set_connect_timeout_tv(
    evcon: Counted<evhttp_connection>,
    tv: *const timeval,
) {
    // SAFETY: the caller's promise.
    evcon.share().set_connect_timeout(unsafe { tv.as_ref() }.copied());
}

/// Sets how long reading may stall. Null stands for 50 seconds.
///
/// # Safety
/// `tv` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_connection_set_read_timeout_tv(
    evcon: Counted<evhttp_connection>,
    tv: *const timeval,
) {
    // SAFETY: the caller's promise.
    evcon.share().set_side_timeout(Side::Read, unsafe { tv.as_ref() }.copied());
}

/// Sets how long writing may stall. Null stands for 50 seconds.
///
/// # Safety
/// `tv` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_connection_set_write_timeout_tv(
    evcon: Counted<evhttp_connection>,
    tv: *const timeval,
) {
    // SAFETY: the caller's promise.
    evcon.share().set_side_timeout(Side::Write, unsafe { tv.as_ref() }.copied());
}

/// Asks `cmp` about each request whose method is above `EVHTTP_REQ_MAX`. It gets a null `method`, and returns -1,
/// or sets `method` and `flags` and returns 0.
///
/// # Safety
/// `cmp` may be called while the connection lives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_connection_set_ext_method_cmp(
    evcon: Live<evhttp_connection>,
    cmp: Option<unsafe extern "C" fn(*mut evhttp_ext_method) -> c_int>,
) {
    if let Some(client) = evcon.client() {
        // SAFETY: the caller's promise.
        client.method_namer.set(unsafe { MethodNamer::new(cmp) });
    }
}

/// Looks the host up in one address family only: `AF_INET` or `AF_INET6`. The default is `AF_UNSPEC`.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_connection_set_family(evcon: Live<evhttp_connection>, family: c_int) {
    if let Some(client) = evcon.client() {
        client.family.set(family);
    }
}

/// Connects from this local address.
///
/// # Safety
/// `evcon` is a live connection. `address` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_connection_set_local_address(
    evcon: *mut evhttp_connection,
    address: *const c_char,
) {
    // SAFETY: the caller's promise.
    let (connection, address) = unsafe { (&*evcon, c_str(address)) };
    if let Some(client) = connection.client() {
        client.set_local_host(address);
    }
}

/// Connects from this local port.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_connection_set_local_port(evcon: Live<evhttp_connection>, port: u16) {
    if let Some(client) = evcon.client() {
        client.local_port.set(port);
    }
}

/// Sets how often to connect again after a refusal or a timeout. The default is 0, and -1 means for ever.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_connection_set_retries(evcon: Live<evhttp_connection>, retry_max: c_int) {
    if let Some(client) = evcon.client() {
        client.max_retries.set(retry_max);
    }
}

/// Sets the delay before the first retry. It doubles with each, up to an hour. Null stands for 2 seconds.
///
/// # Safety
/// `evcon` is a live connection. `tv` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_connection_set_initial_retry_tv(
    evcon: *mut evhttp_connection,
    tv: *const timeval,
) {
    // SAFETY: the caller's promise.
    let (connection, delay) = unsafe { (&*evcon, tv.as_ref().copied()) };
    if let Some(client) = connection.client() {
        client.first_retry_delay.set(delay.map_or(Client::DEFAULT_RETRY_DELAY, Span::from));
    }
}
