//! `event2/dns.h` and `event2/dns_compat.h`: the resolver and the server.

pub mod compat;
mod connect;
mod global;
pub mod lookup;
pub mod resolver;
pub mod server;

use super::resolver::Resolver;
use crate::mem::Shared;

/// A handle that keeps the resolver through any hook that frees it.
///
/// # Safety
/// `base` is a live resolver.
pub unsafe fn retain(base: *mut Resolver) -> Shared<Resolver> {
    // SAFETY: the caller's promise.
    unsafe { Shared::retain_raw(base) }
}
