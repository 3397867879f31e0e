//! evhttp: an HTTP/1 server and client over bufferevents.
//!
//! A [`Server`], a [`Connection`] and a [`Request`] each hold a count of themselves until they are
//! freed. Any callback may free any of them, so code that has called out checks its connection's
//! phase before it goes on.

#[allow(unsafe_code, non_camel_case_types)]
pub mod api;
#[allow(unsafe_code)]
pub mod layout;
#[forbid(unsafe_code)]
pub mod wire;

mod client;
mod connection;
mod headers;
mod reader;
mod request;
mod server;
mod socket;
mod uri;
mod websocket;

pub use client::Client;
pub use connection::{Connection, Options};
pub use headers::{QueryFlags, add_header, parse_query};
pub use request::Request;
pub use server::{Outbox, Port, RouteError, Server};
pub use uri::{Uri, UriFlags};
pub use websocket::Session;

pub use crate::http::layout::{HeaderList, OnRequest, RequestError};
pub use crate::http::wire::Method;
