//! What a bufferevent is connected to.

use core::ffi::{c_char, c_int};

use libc::sockaddr;

use super::{bufferevent, handed_out, stream};
use crate::abi::{c_str, status};
use crate::dns::{self, Resolver as evdns_base};
use crate::mem::Shared;
use crate::sys::address::SocketAddress;
use crate::sys::{Errno, Fd};

/// Starts to connect, on a new non-blocking socket if `bev` has none. A NULL `address` means that its
/// socket is connecting already. The event callback gets `BEV_EVENT_CONNECTED` or `BEV_EVENT_ERROR`.
///
/// Returns 0, or -1 with `errno` set and no callback to come.
///
/// # Safety
/// `bev` is a live bufferevent. `address` is null or readable for `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_socket_connect(
    bev: *mut bufferevent,
    address: *const sockaddr,
    size: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    let (bev, copy) = unsafe { (stream(bev), SocketAddress::from_raw(address, size as usize)) };
    let outcome =
        if copy.is_none() && !address.is_null() { Err(Errno::INVAL) } else { bev.connect(copy.as_ref()) };
    status(outcome.map_err(Errno::set))
}

/// Looks up `hostname` for `AF_INET`, `AF_INET6` or `AF_UNSPEC`, and connects to the first of its addresses
/// that answers. With a NULL `dns_base` the lookup blocks. A failed lookup is a `BEV_EVENT_ERROR`, which may
/// come before this returns.
///
/// Returns 0, or -1 for a bad family or port, or lack of memory.
///
/// # Safety
/// `bev` is a live bufferevent. `dns_base` is null or live. `hostname` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_socket_connect_hostname(
    bev: *mut bufferevent,
    dns_base: *mut evdns_base,
    family: c_int,
    hostname: *const c_char,
    port: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    let (bev, resolver, host) = unsafe { (stream(bev), Shared::try_retain_raw(dns_base), c_str(hostname)) };
    let Ok(port) = port.try_into() else { return -1 };
    status(dns::connect(&bev, resolver.as_ref(), family, host, port))
}

/// Returns the `EVUTIL_EAI_*` code of the last lookup by `bufferevent_socket_connect_hostname`, or 0.
///
/// # Safety
/// `bev` is a live bufferevent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_socket_get_dns_error(bev: *mut bufferevent) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { stream(bev) }.dns_error()
}

/// Moves `bev`, or the socket bufferevent under it, to another descriptor. The old one stays open.
///
/// Returns 0, or -1 on failure or for a pair.
///
/// # Safety
/// `bev` is a live bufferevent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_setfd(bev: *mut bufferevent, fd: c_int) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { stream(bev) }.replace_fd(Fd(fd)))
}

/// Returns the descriptor of `bev` or of the bufferevent under it, or -1.
///
/// # Safety
/// `bev` is a live bufferevent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_getfd(bev: *mut bufferevent) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { stream(bev) }.fd().0
}

/// Returns the bufferevent that `bev` is built on, or NULL.
///
/// # Safety
/// `bev` is a live bufferevent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_get_underlying(bev: *mut bufferevent) -> *mut bufferevent {
    // SAFETY: the caller's promise.
    handed_out(unsafe { stream(bev) }.underlying())
}
