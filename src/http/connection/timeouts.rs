//! How long a connection may stall.

use libc::timeval;

use super::{Connection, DEFAULT_TIMEOUT, Phase};
use crate::stream::Side;
use crate::sys::Errno;

impl Connection {
    pub fn timeout(&self) -> Option<timeval> {
        self.timeout.get()
    }

    /// Also replaces the timeouts of both sides.
    pub fn set_timeout(&self, timeout: Option<timeval>) {
        self.timeout.set(timeout);
        // Null gives a server's connection the default too.
        let fallback = Some(DEFAULT_TIMEOUT).filter(|_| timeout.is_none());
        self.side_timeouts.iter().for_each(|side| side.set(fallback));
        self.on_timeouts_changed();
    }

    pub fn set_side_timeout(&self, side: Side, timeout: Option<timeval>) {
        self.side_timeouts[side].set(timeout.or(Some(DEFAULT_TIMEOUT)));
        self.on_timeouts_changed();
    }

    /// A client's, for its next attempt or the one under way.
    pub fn set_connect_timeout(&self, timeout: Option<timeval>) {
        if let Some(client) = self.client() {
            client.set_connect_timeout(timeout);
            if self.phase.get() == Phase::Connecting {
                self.on_timeouts_changed();
            }
        }
    }

    fn on_timeouts_changed(&self) {
        let applied = match self.client() {
            Some(client) if self.phase.get() == Phase::Connecting => self.apply_connect_timeout(client),
            _ => self.apply_timeouts(self.is_outgoing().then_some(DEFAULT_TIMEOUT)),
        };
        if applied.is_err() {
            crate::warn!("evhttp: cannot arm a connection's timeout");
        }
    }

    /// The program's choice, in which zero stands for none.
    #[inline]
    pub(in crate::http) fn chosen_timeout(&self, side: Side) -> Option<timeval> {
        self.side_timeouts[side].get().or(self.timeout.get())
    }

    pub(in crate::http) fn apply_timeouts(&self, default: Option<timeval>) -> Result<(), Errno> {
        let [read, write] = Side::BOTH.map(|side| self.chosen_timeout(side).or(default));
        self.stream.set_timeouts(read, write)
    }
}
