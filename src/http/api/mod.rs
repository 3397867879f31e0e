//! `event2/http.h` and its kin: the HTTP server and client, header lists, URIs and WebSocket.

mod admission;
mod compat;
mod connection;
mod headers;
mod reply;
mod request;
mod routes;
mod server;
mod service;
mod text;
mod uri;
mod websocket;

use core::ffi::c_char;

pub(super) use connection::evhttp_connection_base_new;

use super::{Connection, Request, Server};
use crate::mem::Shared;
use crate::sys::convert::c_str;

/// # Safety
/// `http` is a live server.
pub unsafe fn server(http: *const Server) -> Shared<Server> {
    // SAFETY: the caller's promise.
    unsafe { Shared::retain_raw(http) }
}

/// # Safety
/// `evcon` is a live connection.
pub unsafe fn connection(evcon: *const Connection) -> Shared<Connection> {
    // SAFETY: the caller's promise.
    unsafe { Shared::retain_raw(evcon) }
}

/// # Safety
/// `req` is a live request.
#[inline]
pub unsafe fn request(req: *const Request) -> Shared<Request> {
    // SAFETY: the caller's promise.
    unsafe { Shared::retain_raw(req) }
}

/// # Safety
/// `text` is null, or a C string that lasts for `'a`.
#[inline]
unsafe fn bytes<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    unsafe { c_str(text) }.map(|text| text.to_bytes())
}
