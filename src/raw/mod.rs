//! Safe types over what C owns: the program's structs, locks, hooks and callbacks.

pub mod addrinfo;
pub mod anchor;
pub mod buffer;
pub mod bufferevent;
pub mod callback;
pub mod cell;
pub mod dns;
pub mod embedded;
pub mod event;
pub mod global;
pub mod http;
pub mod list;
pub mod listener;
pub mod lock;
pub mod log;
pub mod profile;
pub mod rpc;
pub mod shared_list;
pub mod signal_hub;
pub mod watcher;
