//! The blocking host lookup.

use core::ffi::{c_char, c_int};

use libc::addrinfo;

use crate::sys::convert::{c_str, store};
use crate::util::layout::{self, EAI_ADDRFAMILY, EAI_CANCEL, SystemList};

/// Looks up a host and a service as `getaddrinfo` does, blocking until the system's resolver answers.
/// Null `hints` stand for all zeros. Returns 0 and a list in `*res`, or an `EVUTIL_EAI_*` code.
///
/// # Safety
/// Each name is null or a C string. `hints` is null or readable. `res` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_getaddrinfo(
    nodename: *const c_char,
    servname: *const c_char,
    hints: *const addrinfo,
    res: *mut *mut addrinfo,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let found = SystemList::look_up(c_str(nodename), c_str(servname), &hints.as_ref().into());
        found.map(|list| store(res, list.into_raw())).err().unwrap_or(0)
    }
}

/// Frees a list from `evutil_getaddrinfo` or `evdns_getaddrinfo`.
///
/// # Safety
/// `ai` is null or such a list, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_freeaddrinfo(ai: *mut addrinfo) {
    // SAFETY: the caller's promise.
    unsafe { layout::free(ai) }
}

/// Returns a constant text for an `EVUTIL_EAI_*` code.
#[unsafe(no_mangle)]
pub extern "C" fn evutil_gai_strerror(err: c_int) -> *const c_char {
    // These end up in logs that people match on, so they are the ones that the reference prints.
    let text = match err {
        0 => c"No error",
        EAI_CANCEL => c"Request canceled",
        EAI_ADDRFAMILY => c"address family for nodename not supported",
        libc::EAI_AGAIN => c"temporary failure in name resolution",
        libc::EAI_BADFLAGS => c"invalid value for ai_flags",
        libc::EAI_FAIL => c"non-recoverable failure in name resolution",
        libc::EAI_FAMILY => c"ai_family not supported",
        libc::EAI_MEMORY => c"memory allocation failure",
        libc::EAI_NODATA => c"no address associated with nodename",
        libc::EAI_NONAME => c"nodename nor servname provided, or not known",
        libc::EAI_SERVICE => c"servname not supported for ai_socktype",
        libc::EAI_SOCKTYPE => c"ai_socktype not supported",
        libc::EAI_SYSTEM => c"system error",
        // SAFETY: libc has a constant text for any number.
        _ => return unsafe { libc::gai_strerror(err) },
    };
    text.as_ptr()
}
