//! The command's side of the library's `probe`: finds it in a process, asks it to time callbacks, and turns
//! what it holds into plain values. The process is not trusted: every number is checked or saturates.

// The library writes and this command reads, so each leaves half of the file unused.
#[allow(dead_code)]
#[path = "../../../src/probe/layout/records.rs"]
pub mod layout;

pub mod copies;
mod reading;
mod recording;
mod tally;
mod target;
mod usage;

pub use self::reading::{Callee, Reading};
pub use self::recording::{Lease, Recording, Ring};
pub use self::tally::Tally;
pub use self::target::{Live, State, Target};
pub use self::usage::{LoopUsage, Spent, Usage};

/// Names a record: the index of the library's copy in the process, and the record's number there.
pub type Key = (usize, u64);
