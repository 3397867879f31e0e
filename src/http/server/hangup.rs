//! Tells a program that set a close callback when the client of an unanswered request has gone.
//!
//! The connection's stream stays disabled and nothing is read, so the program may still take it over.

use core::cell::Cell;

use crate::engine::time::Span;
use crate::event::{Watch, What};
use crate::http::connection::Phase;
use crate::http::request::Bit;
use crate::http::{Connection, Method, Request};
use crate::mem::cell::cloned;
use crate::mem::{Shared, Weak};
use crate::stream::Ways;
use crate::sys::{Fd, poll};

/// Most requests are answered by then, and cost no system call.
const FIRST_LOOK: Span = Span::from_millis(10);
/// A socket with unread input is always ready, so it is looked at by the clock, less and less often.
const RAREST_LOOK: Span = Span::from_millis(1000);

/// What every reply begins with.
pub(super) const FIRST_BYTE: &[u8] = b"H";

pub(in crate::http) struct HangupWatch {
    connection: Weak<Connection>,
    watch: Watch,
    pause: Cell<Span>,
}

impl Shared<HangupWatch> {
    /// Looks again when `fd` is readable, or else after a pause.
    fn wait(&self, connection: &Connection, fd: Option<Fd>) {
        let (base, what) = (connection.base(), What::READ.when(fd.is_some()));
        Watch::bind(self, |this| &this.watch, base.as_ref(), fd.unwrap_or(Fd::NONE), what, Self::look);
        self.watch.set_background();
        let pause = self.pause.get();
        if fd.is_none() {
            self.pause.set((pause + pause).min(RAREST_LOOK));
        }
        // Without the memory to wait, the program hears of the close when it replies.
        let _ = self.watch.add(fd.is_none().then(|| pause.into()));
    }

    fn look(&self, _: What) {
        let Some(connection) = self.connection.upgrade() else { return };
        let (Some(request), fd) = (connection.unanswered(), connection.stream.fd()) else { return };
        let mut state = [libc::pollfd { fd: fd.0, events: libc::POLLIN | libc::POLLRDHUP, revents: 0 }];
        let polled = poll::poll(&mut state, 0);
        let has = |bits| state[0].revents & bits != 0;
        if fd == Fd::NONE || has(libc::POLLNVAL) {
        } else if has(libc::POLLERR | libc::POLLHUP) {
            connection.on_client_gone();
        } else {
            self.wait(&connection, (polled == Ok(0)).then_some(fd));
            if has(libc::POLLRDHUP) && !request.may_leave_http() {
                self.pause.set(if connection.send_first_byte() { FIRST_LOOK } else { self.pause.get() });
            }
        }
    }
}

impl Request {
    /// Programs write the reply to such a request themselves.
    fn may_leave_http(&self) -> bool {
        self.method() == Some(Method::Connect) || self.input_headers.contains(b"Upgrade")
    }
}

impl Shared<Connection> {
    /// Starts to look out, if a request waits and the program would hear of a close.
    #[inline]
    pub(in crate::http) fn watch_for_hangup(&self) {
        if self.unanswered().is_none() || cloned(&self.hangup).is_some() {
            return;
        }
        let hangup =
            HangupWatch { connection: self.downgrade(), watch: Watch::new(), pause: FIRST_LOOK.into() };
        if let Ok(hangup) = Shared::new(hangup)
            && self.unanswered().is_some()
        {
            self.stop_watching_for_hangup();
            self.hangup.set(Some(hangup.clone()));
            hangup.wait(self, None);
        }
    }

    #[inline]
    pub(in crate::http) fn stop_watching_for_hangup(&self) {
        if let Some(hangup) = self.hangup.take() {
            hangup.watch.delete();
        }
    }

    #[inline]
    fn unanswered(&self) -> Option<Shared<Request>> {
        let is_wanted = self.phase.get() == Phase::Handling
            && cloned(&self.on_close).is_some()
            && self.stream.fields.is_handled_by(self);
        is_wanted.then(|| cloned(&self.current))?.filter(|request| !request.has(Bit::Finished))
    }

    /// A client that has closed its socket and one that only sends no more look the same until they are
    /// written to. The first answers with a reset. Returns whether this call was the one to write.
    fn send_first_byte(&self) -> bool {
        if self.sent_first_byte.get() || self.stream.output().add(FIRST_BYTE).is_err() {
            return false;
        }
        self.sent_first_byte.set(true);
        self.stream.enable(Ways::WRITE).is_ok()
    }

    /// Closes the socket. The connection lasts as long as its request, because on the reference a request
    /// that has no reply yet always has one.
    pub(super) fn on_client_gone(&self) {
        self.stop_watching_for_hangup();
        self.client_gone.set(true);
        self.stream.disable(Ways::BOTH);
        if let Some(callback) = self.on_close.take() {
            callback.call(self);
        }
        let fd = self.stream.fd();
        if self.phase.get() != Phase::Freed && fd != Fd::NONE && self.owns_tls_sessions() {
            // Whatever else fails, the descriptor counts as given up only if the stream has let go of it.
            let _ = self.stream.set_fd(Fd::NONE);
            if self.stream.fd() == Fd::NONE {
                let _ = fd.close();
            }
        }
    }
}
