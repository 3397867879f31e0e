//! libevent's loop.

pub mod lookup;
