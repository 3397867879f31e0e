//! What has moved into a server's connection, and has to hear when that ends.

use super::Connection;
use crate::http::{Outbox, Request, RequestError, Session};
use crate::mem::Shared;
use crate::mem::cell::lend;

#[derive(Clone)]
pub(in crate::http) enum Guest {
    /// A request that the program has routed, and whose body has yet to end.
    Upload(Shared<Request>),
    Worker(Shared<Outbox>),
    WebSocket(Shared<Session>),
}

impl Connection {
    pub(in crate::http) fn has_guest(&self) -> bool {
        lend(&self.guest, |guest| guest.is_some())
    }

    /// Tells the guest, once, that the connection serves it no longer.
    #[inline]
    pub(in crate::http) fn dismiss_guest(&self) {
        if let Some(guest) = self.guest.take() {
            guest.dismiss();
        }
    }
}

impl Guest {
    #[inline(never)]
    fn dismiss(self) {
        match self {
            Self::Upload(request) => request.report_failure(RequestError::Eof),
            Self::Worker(outbox) => outbox.on_connection_end(),
            Self::WebSocket(session) => session.end(),
        }
    }
}
