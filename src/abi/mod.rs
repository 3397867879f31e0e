//! The C interface, one module per header: turn pointers into handles, call down, turn the result into a code.

mod convert;

pub mod buffer;
pub mod ev;
pub mod event;
pub mod tag;
pub mod util;

pub use convert::{c_str, or_null, status, store};
