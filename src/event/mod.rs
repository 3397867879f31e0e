//! libevent's loop.
//!
//! A [`Base`] is what others hold, and its methods take the lock. The [`Loop`] inside it is lent only under the lock.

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
mod phases;
mod requests;
mod shortcuts;
mod signalfd;
mod signals;
mod timeout;
mod turns;
mod watch;

pub use base::{Finalizers, Loop};
pub use config::{Config, Features, Flags, METHODS};
pub use dispatch::{Ended, Mode};
pub use inspect::Counters;
pub use layout::{Base, Deferred, Dispatcher, Event, EventRef, Scheduled, StreamWatch, Turn, Watch, What};
use layout::{State, TaskRef};
pub use pending::Wait;
pub use timeout::Timeout;
