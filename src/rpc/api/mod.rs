//! `event2/rpc.h`: remote procedure calls over HTTP.

mod client;
mod hooks;
mod server;
mod tag;
