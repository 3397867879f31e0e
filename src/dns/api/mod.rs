//! `event2/dns.h` and `event2/dns_compat.h`: the resolver and the server.

mod cache;
pub mod compat;
mod connect;
mod global;
pub mod lookup;
pub mod resolver;
pub mod server;

use super::resolver::Resolver;
use crate::mem::Shared;

/// `EVENTIDE_DNS_2_2`.
const AS_2_2: core::ffi::c_int = 0x20000;

/// A handle that keeps the resolver through any hook that frees it.
///
/// # Safety
/// `base` is a live resolver.
pub unsafe fn retain(base: *mut Resolver) -> Shared<Resolver> {
    // SAFETY: the caller's promise.
    unsafe { Shared::retain_raw(base) }
}
