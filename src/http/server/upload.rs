//! A request that is with the program before its body has ended: routed, paused, or answered early.

use libc::timeval;

use crate::engine::time::Span;
use crate::http::connection::{Guest, Phase};
use crate::http::wire::framing::Framing;
use crate::http::{Connection, Request};
use crate::mem::Shared;
use crate::mem::cell::cloned;
use crate::stream::Ways;
use crate::sys::Errno;

/// How long a peer that has had its last reply may be silent, and how long it may go on sending.
const LINGER_SILENCE: timeval = timeval { tv_sec: 2, tv_usec: 0 };
const LONGEST_LINGER: Span = Span::from_secs(30);

impl Shared<Request> {
    /// The server's connection on which this request is arriving.
    fn arriving_on(&self) -> Result<Shared<Connection>, Errno> {
        self.connection().filter(|it| !it.is_outgoing() && it.is_receiving()).ok_or(Errno::INVAL)
    }

    /// Has the completion that `set_callbacks` gives stand in for the handler, and hear if the request is lost.
    pub fn route(&self, set_callbacks: impl FnOnce()) -> Result<(), Errno> {
        let connection = self.arriving_on()?;
        set_callbacks();
        connection.reader.is_piecemeal.set(self.has_chunk_callback());
        connection.guest.set(Some(Guest::Upload(self.clone())));
        Ok(())
    }

    /// Stops reading a routed request, or goes on from the loop.
    pub fn set_paused(&self, paused: bool) -> Result<(), Errno> {
        let connection = self.arriving_on().ok().filter(|it| it.has_guest()).ok_or(Errno::INVAL)?;
        if paused {
            connection.phase.set(Phase::Paused);
            connection.timer.delete();
            connection.stream.disable_briefly(Ways::READ);
        } else if connection.phase.get() == Phase::Paused {
            connection.call_after(None, |connection, _| connection.resume());
        }
        Ok(())
    }
}

impl Shared<Connection> {
    fn resume(&self) {
        let Some(request) = cloned(&self.current).filter(|_| self.phase.get() == Phase::Paused) else {
            return;
        };
        self.phase.set(Phase::Reading);
        if self.stream.enable(Ways::READ).is_err() {
            return self.free();
        }
        self.release_head(&request);
        self.take_waiting_input();
    }

    /// Gives up reading a request whose head has arrived, so that it can be answered now. Returns whether there
    /// was one. If some of its body is missing, no other request can follow.
    #[cold]
    pub(super) fn turn_to_reply(&self) -> bool {
        if self.is_outgoing() || !self.is_receiving() {
            return false;
        }
        let is_whole = match self.held_framing.take() {
            Some(framing) => framing == Framing::Length(0),
            None if self.reader.is_in_head() => return false,
            None => self.reader.is_at_end(),
        };
        self.guest.set(None);
        self.stop_reading();
        self.stream.read_in_bulk(!is_whole);
        if !is_whole {
            self.is_last.set(true);
            self.overrun.set(true);
        }
        true
    }

    /// Ends the output, and drops input until the peer closes. To close on unread input would send a reset,
    /// which can destroy what the peer has yet to read (RFC 9112, 9.6).
    #[inline(never)]
    pub(in crate::http) fn linger(&self) {
        if self.phase.get() == Phase::Freed {
            return;
        }
        self.phase.set(Phase::Lingering);
        self.take_stream();
        self.overrun.set(true);
        self.stream.input().clear();
        if self.stream.end_tls_sessions() {
            self.shut_down();
        }
        let timed = self.stream.set_timeouts(Some(LINGER_SILENCE), None);
        if timed.and(self.stream.enable(Ways::READ)).is_err() {
            self.free();
        } else if self.phase.get() == Phase::Lingering {
            self.call_after(Some(LONGEST_LINGER.into()), |this, _| this.free());
        }
    }
}
