//! The calls of `event2/bufferevent.h` that need a resolver.

use core::ffi::{c_char, c_int};

use libc::addrinfo;

use crate::dns::{self, Resolver as evdns_base};
use crate::mem::Shared;
use crate::stream::api::{bufferevent, stream};
use crate::sys::convert::{c_str, status};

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

/// Like `bufferevent_socket_connect_hostname`, with the family and the `EVUTIL_AI_*` flags of `hints_in`.
///
/// # Safety
/// As `bufferevent_socket_connect_hostname`. `hints_in` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_socket_connect_hostname_hints(
    bev: *mut bufferevent,
    dns_base: *mut evdns_base,
    hints_in: *const addrinfo,
    hostname: *const c_char,
    port: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    let (bev, resolver, hints, host) =
        unsafe { (stream(bev), Shared::try_retain_raw(dns_base), hints_in.as_ref(), c_str(hostname)) };
    let Ok(port) = port.try_into() else { return -1 };
    status(dns::connect_with_hints(&bev, resolver.as_ref(), hints.into(), host, port))
}
