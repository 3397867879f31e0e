//! evdns: a stub resolver, `getaddrinfo` on top of it, and a small server.
//!
//! The wire format and the files are parsed in [`wire`]; the rest keeps the state and does the I/O.

#[allow(unsafe_code, non_camel_case_types)]
pub mod api;
#[allow(unsafe_code)]
pub mod layout;
#[forbid(unsafe_code)]
pub mod wire;

mod connect;
mod framed;
pub mod resolver;
pub mod server;

pub use connect::{connect, connect_with_hints};
pub use resolver::Resolver;

/// The most of a datagram that is read, unless a resolver has offered to take more.
const RECEIVE_LIMIT: usize = 1500;

/// How many datagrams a socket may deliver before the loop serves others.
const DATAGRAMS_PER_TURN: usize = 64;
