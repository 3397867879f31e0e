//! What both loops are made of. Nothing here knows either ABI.

#[allow(unsafe_code)]
pub mod call;
pub mod io;
#[allow(unsafe_code)]
pub mod lock;
#[allow(unsafe_code)]
pub mod signals;
pub mod time;
pub mod timers;
pub mod waker;
