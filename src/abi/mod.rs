//! The C interface, one module per header: turn pointers into handles, call down, turn the result into a code.

mod convert;

pub mod buffer;
pub mod bufferevent;
pub mod bufferevent_ssl;
pub mod dns;
pub mod ev;
pub mod event;
pub mod event_compat;
pub mod event_struct;
pub mod http;
pub mod http_compat;
pub mod listener;
pub mod rpc;
pub mod tag;
pub mod thread;
pub mod util;

pub use convert::{c_str, or_null, status, store};
