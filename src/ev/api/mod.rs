//! ev.h, and the event.h that comes with libev.

pub mod emulation;
pub mod loops;
pub mod pending;
pub mod process;
pub mod timers;
pub mod watchers;

use super::Loop as ev_loop;

type ev_tstamp = f64;
