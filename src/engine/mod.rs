//! What both loops are made of. Nothing here knows either ABI.

pub mod io;
pub mod time;
pub mod timers;
pub mod waker;

/// The signal hub. Its handler walks a list of pointers, so its code lives in `raw`.
pub use crate::raw::signal_hub as signals;
