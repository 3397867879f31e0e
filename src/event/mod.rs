//! libevent's loop.
//!
//! A public method takes the base's lock itself. One that is handed a `Guard`, or is private, runs under it.

mod active;
mod base;
mod clock;
mod config;
pub mod debug;
mod descriptors;
mod dispatch;
mod inspect;
mod lifetime;
pub mod lookup;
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

use crate::raw::event::State;
pub use crate::raw::event::{Callback, Turn, What};

pub type Event = crate::raw::event::Event<Base>;
type Task = crate::raw::event::Task<Base>;
