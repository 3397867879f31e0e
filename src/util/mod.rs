//! The `evutil_*` calls: addresses, time, text, sockets and randomness. None of them needs a loop.

#[allow(unsafe_code, non_camel_case_types)]
pub mod api;
#[allow(unsafe_code)]
pub mod layout;
#[forbid(unsafe_code)]
pub mod wire;

pub mod lookup;
