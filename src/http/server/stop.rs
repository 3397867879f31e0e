//! A graceful stop.

use core::cell::Cell;
use core::ffi::c_int;

use super::Server;
use crate::engine::call::Callback;
use crate::engine::time::Span;
use crate::event::{Timeout, Watch, What};
use crate::http::Connection;
use crate::http::connection::{Guest, Phase};
use crate::http::wire::websocket::CloseCode;
use crate::mem::cell::cloned;
use crate::mem::{Shared, Weak};
use crate::sys::{Errno, Fd};

/// An idle connection gets this long for a request that is on its way.
const IDLE_GRACE: Span = Span::from_millis(10);
/// The same before its first, which a client does not send again, and which may follow a TLS handshake.
const NEW_GRACE: Span = Span::from_millis(1000);
/// Stands for no deadline, and keeps the loop running.
const NEVER: Span = Span::from_secs(1 << 30);

/// Gets the number of connections that the deadline cut off.
pub type OnStopped = Callback<fn(Shared<Server>, c_int)>;

pub(super) struct Stop {
    server: Weak<Server>,
    /// Runs at the deadline, or when no connection is left.
    end: Watch,
    callback: Cell<Option<OnStopped>>,
}

impl Server {
    #[inline]
    pub(super) fn on_last_connection_gone(&self) {
        if let Some(stop) = cloned(&self.stop) {
            stop.end.activate(What::TIMEOUT);
        }
    }
}

impl Shared<Server> {
    /// If this fails, nothing has changed. A second call replaces the deadline and the callback.
    pub fn stop(&self, within: Option<Timeout>, callback: Option<OnStopped>) -> Result<(), Errno> {
        let base = self.base.as_ref().ok_or(Errno::INVAL)?;
        let stop =
            Shared::new(Stop { server: self.downgrade(), end: Watch::new(), callback: callback.into() })?;
        Watch::bind(&stop, |it| &it.end, Some(base), Fd::NONE, What::NONE, |it, _| it.finish());
        stop.end.add(within.or(Some(NEVER.into())))?;
        self.stop.set(Some(stop));
        self.close_ports();
        self.connections.iter().for_each(|connection| connection.wind_down());
        if self.connections.is_empty() {
            self.on_last_connection_gone();
        }
        Ok(())
    }
}

impl Stop {
    fn finish(&self) {
        let Some(server) = self.server.upgrade() else { return };
        server.stop.set(None);
        let mut cut: c_int = 0;
        while let Some(connection) = server.connections.pop_front() {
            let is_idle = connection.awaits_request() && !connection.pipeline.owes_replies();
            cut += c_int::from(!is_idle && connection.phase.get() != Phase::Lingering);
            connection.abandon();
        }
        if let Some(callback) = self.callback.take().filter(|_| !server.is_freed()) {
            callback.call(&server, cut);
        }
    }
}

impl Shared<Connection> {
    fn wind_down(&self) {
        self.spent.set(true);
        let was_told = self.is_last.replace(true) && !self.is_surplus.get();
        if let Some(Guest::WebSocket(session)) = cloned(&self.guest) {
            session.close(CloseCode::GOING_AWAY);
        } else if self.awaits_request() && !was_told {
            self.close_if_idle_after(if self.has_no_delay.get() { IDLE_GRACE } else { NEW_GRACE });
        }
    }

    fn close_if_idle_after(&self, grace: Span) {
        self.call_after(Some(grace.into()), |this, _| match this.awaits_request() {
            true if this.pipeline.owes_replies() => this.close_if_idle_after(IDLE_GRACE),
            true => this.abandon(),
            false => {}
        });
    }

    fn awaits_request(&self) -> bool {
        self.phase.get() == Phase::Reading
            && self.stream.input().is_empty()
            && (self.is_idle() || !self.reader.has_begun())
    }
}
