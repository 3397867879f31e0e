//! libevent's loop.
//!
//! A public method takes the base's lock itself. One that is handed a `Guard`, or is private, runs under it.

#[allow(unsafe_code, non_camel_case_types)]
pub mod api;
#[allow(unsafe_code)]
pub mod layout;

mod active;
mod base;
mod clock;
mod config;
pub mod debug;
mod descriptors;
mod dispatch;
mod inspect;
mod lifetime;
mod pending;
mod shortcuts;
mod signals;
mod timeout;
mod turns;
mod watch;

pub use base::{Base, Finalizers};
pub use config::{Config, Features, Flags, METHODS};
pub use dispatch::{Ended, Mode};
pub use inspect::Counters;
pub use pending::Wait;
pub use timeout::Timeout;
pub use watch::{Deferred, Scheduled, Watch};

use crate::event::layout::State;
pub use crate::event::layout::{Callback, Turn, What};

pub type Event = crate::event::layout::Event<Base>;
type Task = crate::event::layout::Task<Base>;
