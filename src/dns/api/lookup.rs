//! Starting and cancelling lookups.

use core::ffi::{c_char, c_int, c_void};
use core::net::IpAddr;
use core::ptr;

use libc::{addrinfo, in_addr, in6_addr};

use super::{global, retain};
use crate::dns::layout::{OnAddresses, OnRecords};
use crate::dns::resolver::{
    AddressLookup as evdns_getaddrinfo_request, Options, Query as evdns_request, Receiver,
    Resolver as evdns_base, Subject,
};
use crate::dns::wire::Type;
use crate::mem::Shared;
use crate::sys::convert::c_str;

const QUERY_NO_SEARCH: c_int = 1;

/// Receives the outcome of a lookup, once, from the loop. `result` is a `DNS_ERR_*` code.
///
/// On success, `addresses` holds `count` items until the callback returns: `struct in_addr` if `kind` is
/// `DNS_IPv4_A`, `struct in6_addr` for `DNS_IPv6_AAAA`, and one `char *` for `DNS_PTR`. By default there are at most
/// 32. In the second call that `DNS_CNAME_CALLBACK` asks for, `kind` is `DNS_CNAME` and `addresses` is the name
/// itself. `ttl` is how many seconds the outcome may be cached.
pub type evdns_callback_type = Option<
    unsafe extern "C" fn(
        result: c_int,
        kind: c_char,
        count: c_int,
        ttl: c_int,
        addresses: *mut c_void,
        arg: *mut c_void,
    ),
>;

/// Receives 0 and a list to free with `evutil_freeaddrinfo`, or an `EVUTIL_EAI_*` code and null.
pub type evdns_getaddrinfo_cb =
    Option<unsafe extern "C" fn(result: c_int, res: *mut addrinfo, arg: *mut c_void)>;

/// # Safety
/// `base` is a live resolver, and `callback` may be called with `arg`.
unsafe fn start(
    base: *mut evdns_base,
    subject: Option<Subject>,
    flags: c_int,
    callback: evdns_callback_type,
    arg: *mut c_void,
) -> *mut evdns_request {
    // SAFETY: the caller's promise.
    let (resolver, callback) = unsafe { (retain(base), OnRecords::new(callback, arg)) };
    subject
        .and_then(|subject| resolver.resolve(subject, Options(flags), callback))
        .map_or(ptr::null_mut(), |query| query.as_ptr())
}

/// # Safety
/// `name` is null, or a C string that lasts for `'a`.
unsafe fn forward<'a>(kind: Type, name: *const c_char, flags: c_int) -> Option<Subject<'a>> {
    // SAFETY: the caller's promise.
    let name = unsafe { c_str(name) }?.to_bytes();
    Some(if flags & QUERY_NO_SEARCH == 0 {
        Subject::Searched(kind, name)
    } else {
        Subject::Exact(kind, name)
    })
}

/// Looks up the IPv4 addresses of `name`. `flags` are `DNS_QUERY_*` and `DNS_CNAME_CALLBACK`.
///
/// Returns a handle that is good until the callback returns. For a name or label that is too long, or lack
/// of memory, it returns null, and the callback is never called.
///
/// # Safety
/// `base` is a live resolver, `name` is a C string, and `callback` may be called with `ptr`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_resolve_ipv4(
    base: *mut evdns_base,
    name: *const c_char,
    flags: c_int,
    callback: evdns_callback_type,
    ptr: *mut c_void,
) -> *mut evdns_request {
    // SAFETY: the caller's promise.
    unsafe { start(base, forward(Type::A, name, flags), flags, callback, ptr) }
}

/// Like `evdns_base_resolve_ipv4`, for IPv6 addresses.
///
/// # Safety
/// As for `evdns_base_resolve_ipv4`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_resolve_ipv6(
    base: *mut evdns_base,
    name: *const c_char,
    flags: c_int,
    callback: evdns_callback_type,
    ptr: *mut c_void,
) -> *mut evdns_request {
    // SAFETY: the caller's promise.
    unsafe { start(base, forward(Type::AAAA, name, flags), flags, callback, ptr) }
}

/// Looks up the name of an IPv4 address. `flags` and the result are as for `evdns_base_resolve_ipv4`.
///
/// # Safety
/// `base` is a live resolver, `address` is readable, and `callback` may be called with `ptr`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_resolve_reverse(
    base: *mut evdns_base,
    address: *const in_addr,
    flags: c_int,
    callback: evdns_callback_type,
    ptr: *mut c_void,
) -> *mut evdns_request {
    // SAFETY: the caller's promise.
    unsafe {
        start(
            base,
            address.cast::<[u8; 4]>().as_ref().map(|&octets| Subject::NameOf(IpAddr::from(octets))),
            flags,
            callback,
            ptr,
        )
    }
}

/// Like `evdns_base_resolve_reverse`, for an IPv6 address.
///
/// # Safety
/// As for `evdns_base_resolve_reverse`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_resolve_reverse_ipv6(
    base: *mut evdns_base,
    address: *const in6_addr,
    flags: c_int,
    callback: evdns_callback_type,
    ptr: *mut c_void,
) -> *mut evdns_request {
    // SAFETY: the caller's promise.
    unsafe {
        start(
            base,
            address.cast::<[u8; 16]>().as_ref().map(|&octets| Subject::NameOf(IpAddr::from(octets))),
            flags,
            callback,
            ptr,
        )
    }
}

/// Ends a lookup. The loop calls its callback with `DNS_ERR_CANCEL`, or with the outcome if that had
/// already arrived. `base` is unused.
///
/// # Safety
/// `req` is a lookup that was not forgotten, and whose callback has not returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_cancel_request(base: *mut evdns_base, req: *mut evdns_request) {
    let _ = base;
    // SAFETY: the caller's promise.
    if let Some(query) = unsafe { Shared::try_retain_raw(req) } {
        query.cancel();
    }
}

/// Works as `getaddrinfo` without blocking, from literals, the hosts entries, the cache if there is one, and then
/// the name servers. IPv4 addresses from a server come before its IPv6 ones. All are those of one name of the search.
///
/// If the outcome is known at once, it calls `cb` and then returns null. Otherwise the loop calls `cb`,
/// and the handle is good until then.
///
/// # Safety
/// `dns_base` is a live resolver, or null for the global one. Each name is null or a C string.
/// `hints_in` is null or readable. `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_getaddrinfo(
    dns_base: *mut evdns_base,
    nodename: *const c_char,
    servname: *const c_char,
    hints_in: *const addrinfo,
    cb: evdns_getaddrinfo_cb,
    arg: *mut c_void,
) -> *mut evdns_getaddrinfo_request {
    // SAFETY: the caller's promise.
    let (resolver, host, service, hints, callback) = unsafe {
        (
            global::or_global(dns_base),
            c_str(nodename),
            c_str(servname),
            hints_in.as_ref(),
            OnAddresses::new(cb, arg),
        )
    };
    let Some(resolver) = resolver else {
        callback.call(Err(libc::EAI_FAIL));
        return ptr::null_mut();
    };
    let lookup = resolver.look_up_addresses(host, service, hints.into(), Receiver::Program(callback));
    lookup.map_or(ptr::null_mut(), |lookup| lookup.as_ptr())
}

/// Ends a lookup. The loop calls its callback with `EVUTIL_EAI_CANCEL`, unless that is already running.
///
/// # Safety
/// `req` is a lookup that was not forgotten, and whose callback has not returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_getaddrinfo_cancel(req: *mut evdns_getaddrinfo_request) {
    // SAFETY: the caller's promise.
    if let Some(lookup) = unsafe { Shared::try_retain_raw(req) } {
        lookup.cancel();
    }
}
