//! `event2/dns_compat.h`: the same functions on one global resolver.

use core::ffi::{c_char, c_int, c_ulong, c_void};
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Release};

use libc::{in_addr, in6_addr};

use super::global::GLOBAL;
use super::lookup::*;
use super::resolver::*;
use super::retain;
use super::server::{evdns_add_server_port_with_base, evdns_request_callback_fn_type};
use crate::dns::resolver::{Parts, Resolver as evdns_base, SYSTEM_FILE};
use crate::dns::server::Port as evdns_server_port;
use crate::event::api::current_base;
use crate::sys::convert::status;

/// Runs `call` on the global resolver, which is made if there is none. Gives -1 if it cannot be.
fn on_global(call: impl FnOnce(*mut evdns_base) -> c_int) -> c_int {
    if evdns_get_global_base().is_null() {
        let Ok(resolver) = evdns_base::new(None, current_base, true) else { return -1 };
        GLOBAL.store(resolver.into_raw(), Release);
    }
    call(evdns_get_global_base())
}

fn started<T>(request: *mut T) -> c_int {
    if request.is_null() { -1 } else { 0 }
}

/// Returns the global resolver, or null if none has been made.
#[unsafe(no_mangle)]
pub extern "C" fn evdns_get_global_base() -> *mut evdns_base {
    GLOBAL.load(Acquire)
}

/// Sets the global resolver up from /etc/resolv.conf and /etc/hosts. Returns 0, or -1 if
/// `evdns_base_resolv_conf_parse` would report anything.
///
/// # Safety
/// No other thread makes or frees the global resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_init() -> c_int {
    // SAFETY: the caller's promise.
    on_global(|base| status(unsafe { retain(base) }.read_resolv_conf(Some(SYSTEM_FILE), Parts::ALL)))
}

/// Frees the global resolver, if there is one, as `evdns_base_free` does.
///
/// # Safety
/// No other thread uses the global resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_shutdown(fail_requests: c_int) {
    let base = evdns_get_global_base();
    if !base.is_null() {
        // SAFETY: the caller's promise.
        unsafe { evdns_base_free(base, fail_requests) }
    }
}

/// `evdns_base_nameserver_add` on the global resolver.
///
/// # Safety
/// No other thread makes or frees the global resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_nameserver_add(address: c_ulong) -> c_int {
    // SAFETY: the caller's promise.
    on_global(|base| unsafe { evdns_base_nameserver_add(base, address) })
}

/// `evdns_base_nameserver_ip_add` on the global resolver.
///
/// # Safety
/// As for that function. No other thread makes or frees the global resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_nameserver_ip_add(ip_as_string: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    on_global(|base| unsafe { evdns_base_nameserver_ip_add(base, ip_as_string) })
}

/// `evdns_base_count_nameservers` on the global resolver.
///
/// # Safety
/// No other thread makes or frees the global resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_count_nameservers() -> c_int {
    // SAFETY: the caller's promise.
    on_global(|base| unsafe { evdns_base_count_nameservers(base) })
}

/// `evdns_base_clear_nameservers_and_suspend` on the global resolver.
///
/// # Safety
/// No other thread makes or frees the global resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_clear_nameservers_and_suspend() -> c_int {
    // SAFETY: the caller's promise.
    on_global(|base| unsafe { evdns_base_clear_nameservers_and_suspend(base) })
}

/// `evdns_base_resume` on the global resolver.
///
/// # Safety
/// No other thread makes or frees the global resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_resume() -> c_int {
    // SAFETY: the caller's promise.
    on_global(|base| unsafe { evdns_base_resume(base) })
}

/// `evdns_base_resolve_ipv4` on the global resolver. Returns 0, or -1 if it was refused.
///
/// # Safety
/// As for that function. No other thread makes or frees the global resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_resolve_ipv4(
    name: *const c_char,
    flags: c_int,
    callback: evdns_callback_type,
    ptr: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    on_global(|base| started(unsafe { evdns_base_resolve_ipv4(base, name, flags, callback, ptr) }))
}

/// `evdns_base_resolve_ipv6` on the global resolver. Returns 0, or -1 if it was refused.
///
/// # Safety
/// As for that function. No other thread makes or frees the global resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_resolve_ipv6(
    name: *const c_char,
    flags: c_int,
    callback: evdns_callback_type,
    ptr: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    on_global(|base| started(unsafe { evdns_base_resolve_ipv6(base, name, flags, callback, ptr) }))
}

/// `evdns_base_resolve_reverse` on the global resolver. Returns 0, or -1 if it was refused.
///
/// # Safety
/// As for that function. No other thread makes or frees the global resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_resolve_reverse(
    address: *const in_addr,
    flags: c_int,
    callback: evdns_callback_type,
    ptr: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    on_global(|base| started(unsafe { evdns_base_resolve_reverse(base, address, flags, callback, ptr) }))
}

/// `evdns_base_resolve_reverse_ipv6` on the global resolver. Returns 0, or -1 if it was refused.
///
/// # Safety
/// As for that function. No other thread makes or frees the global resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_resolve_reverse_ipv6(
    address: *const in6_addr,
    flags: c_int,
    callback: evdns_callback_type,
    ptr: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    on_global(|base| started(unsafe { evdns_base_resolve_reverse_ipv6(base, address, flags, callback, ptr) }))
}

/// `evdns_base_set_option` on the global resolver. `flags` is unused.
///
/// # Safety
/// As for that function. No other thread makes or frees the global resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_set_option(option: *const c_char, val: *const c_char, flags: c_int) -> c_int {
    let _ = flags;
    // SAFETY: the caller's promise.
    on_global(|base| unsafe { evdns_base_set_option(base, option, val) })
}

/// `evdns_base_resolv_conf_parse` on the global resolver.
///
/// # Safety
/// As for that function. No other thread makes or frees the global resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_resolv_conf_parse(flags: c_int, filename: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    on_global(|base| unsafe { evdns_base_resolv_conf_parse(base, flags, filename) })
}

/// `evdns_base_search_clear` on the global resolver.
///
/// # Safety
/// No other thread makes or frees the global resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_search_clear() {
    on_global(|base| {
        // SAFETY: the caller's promise.
        unsafe { evdns_base_search_clear(base) };
        0
    });
}

/// `evdns_base_search_add` on the global resolver.
///
/// # Safety
/// As for that function. No other thread makes or frees the global resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_search_add(domain: *const c_char) {
    on_global(|base| {
        // SAFETY: the caller's promise.
        unsafe { evdns_base_search_add(base, domain) };
        0
    });
}

/// `evdns_base_search_ndots_set` on the global resolver.
///
/// # Safety
/// No other thread makes or frees the global resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_search_ndots_set(ndots: c_int) {
    on_global(|base| {
        // SAFETY: the caller's promise.
        unsafe { evdns_base_search_ndots_set(base, ndots) };
        0
    });
}

/// `evdns_add_server_port_with_base` on the current base.
///
/// # Safety
/// `callback` may be called with `user_data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_add_server_port(
    socket: c_int,
    flags: c_int,
    callback: evdns_request_callback_fn_type,
    user_data: *mut c_void,
) -> *mut evdns_server_port {
    // SAFETY: the caller's promise.
    unsafe { evdns_add_server_port_with_base(ptr::null_mut(), socket, flags, callback, user_data) }
}
