//! The cache of `evdns_getaddrinfo`.

use core::ffi::{c_char, c_int};

use libc::addrinfo;

use crate::dns::resolver::{Finding, Resolver as evdns_base, expiry};
use crate::mem::{NoMemory, Vec};
use crate::sys::convert::c_str;
use crate::util::layout::entries;

/// Has lookups of `nodename` give the addresses and canonical name in `res`, which are copied, for `ttl` seconds
/// or until the room is needed. A null `res` or a `ttl` below 1 removes the name. This turns the cache on, unless
/// `EVDNS_BASE_NO_CACHE` or a `cache-size` of 0 has ruled it out.
///
/// # Safety
/// `dns_base` is a live resolver. `nodename` is a C string. `res` is null or a list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_cache_write(
    dns_base: *mut evdns_base,
    nodename: *mut c_char,
    res: *mut addrinfo,
    ttl: c_int,
) {
    // SAFETY: the caller's promise.
    let (resolver, name, list, canonical) = unsafe {
        let first = res.as_ref();
        (
            super::retain(dns_base),
            c_str(nodename),
            entries(first),
            first.and_then(|it| c_str(it.ai_canonname)),
        )
    };
    let copy = || {
        let mut addresses = Vec::new();
        for mut address in list.map(|entry| entry.address) {
            address.set_port(0);
            if !addresses.contains(&address) {
                addresses.push(address)?;
            }
        }
        Ok::<_, NoMemory>(Finding {
            name: Vec::from_slice(name.unwrap_or_default().to_bytes())?,
            family: libc::AF_UNSPEC,
            addresses,
            canonical: Vec::from_slice(canonical.unwrap_or_default().to_bytes())?,
            expires: expiry(ttl.try_into().unwrap_or(0)),
        })
    };
    match copy() {
        Ok(finding) => resolver.write_cache(finding),
        // What it was to replace must not stay.
        Err(NoMemory) => resolver.clear_cache(),
    }
}

/// Stores in `res` the cached addresses of `nodename` that fit `hints`, with `port`, as a list to free with
/// `evutil_freeaddrinfo`.
///
/// Returns 0, or -1 if the cache cannot tell, `EVUTIL_EAI_ADDRFAMILY` if the name has addresses of the other
/// family alone, or `EVUTIL_EAI_MEMORY`. `res` is then null.
///
/// # Safety
/// `base` is a live resolver. `nodename` is a C string. `hints` is null or readable, and `res` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_cache_lookup(
    base: *mut evdns_base,
    nodename: *const c_char,
    hints: *mut addrinfo,
    port: u16,
    res: *mut *mut addrinfo,
) -> c_int {
    // SAFETY: the caller's promise.
    let (resolver, name, hints) = unsafe { (super::retain(base), c_str(nodename), hints.as_ref()) };
    let found =
        name.and_then(|name| resolver.read_cache(name.to_bytes(), port, &hints.into())).unwrap_or(Err(-1));
    let code = found.as_ref().err().copied().unwrap_or(0);
    // SAFETY: the caller's promise.
    unsafe { res.write(found.unwrap_or_default().into_raw()) };
    code
}
