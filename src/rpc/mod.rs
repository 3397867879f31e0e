//! evrpc: calls over HTTP whose messages are tagged fields.
//!
//! A [`Service`] answers each [`Incoming`] call, and a [`Pool`] sends each [`Outgoing`] one. Any callback
//! may free either, so a call checks its stage after it has called out.

#[allow(unsafe_code, non_camel_case_types)]
pub mod api;
#[allow(unsafe_code)]
pub mod layout;
#[forbid(unsafe_code)]
pub mod wire;

mod hooks;
mod incoming;
mod notes;
mod outgoing;
mod pool;
mod service;
pub mod tag;

pub use hooks::{Direction, HookId, Hooks, Side, Verdict};
pub use incoming::Incoming;
pub use layout::{Completion, Definition, Hook, Messages, Registered, Status};
pub use notes::Notes;
pub use outgoing::Outgoing;
pub use pool::Pool;
pub use service::Service;

use crate::mem::{NoMemory, Vec};

/// The path to which calls of the procedure `name` are posted.
fn path_of(name: &[u8]) -> Result<Vec<u8>, NoMemory> {
    let mut path = Vec::from_slice(b"/.rpc.")?;
    path.extend_from_slice(name)?;
    Ok(path)
}
