//! One event engine behind the C ABIs of libevent 2.1 and libev 4.
//!
//! The rooms are listed from the bottom up: each uses only those before it. The C interface in their `api`
//! modules is the only stable one; the rest is public for the tests. `docs/architecture.md` is the tour.

#![no_std]
#![deny(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

// Tests unwind, and need std for it. The shipped library aborts, and links nothing but libc.
#[cfg(panic = "unwind")]
extern crate std;

mod flags;

#[allow(unsafe_code)]
pub mod sys;

#[allow(unsafe_code)]
pub mod mem;

pub mod probe;

pub mod engine;

pub mod util;

pub mod event;

pub mod ev;

pub mod buffer;

pub mod stream;

pub mod dns;

pub mod http;

pub mod rpc;

#[cfg(doctest)]
#[doc = include_str!("../tests/soundness.md")]
mod soundness {}
