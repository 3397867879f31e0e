//! A reply that has gone through a filter is written only once it has left the streams below.

use crate::bev::{Side, Ways};
use crate::http::Connection;
use crate::mem::Shared;

impl Shared<Connection> {
    /// The connection's own output is empty.
    #[inline(never)]
    pub(in crate::http) fn on_reply_passed_down(&self) {
        let unsent = self.stream.unsent_below();
        let moved = self.unsent_below.replace(unsent) != unsent;
        if unsent == 0 {
            self.timer.delete();
            return self.on_reply_written();
        }
        self.stream.disable(Ways::WRITE);
        self.stream.relay_next_write();
        if let Some(timeout) = self.stream.timeout(Side::Write).filter(|_| moved) {
            self.wake_after(Some(timeout));
        }
    }

    /// Stands in for the write timeout, which knows nothing of the streams below.
    pub(in crate::http) fn check_progress_below(&self) {
        if self.stream.unsent_below() == self.unsent_below.get() {
            self.abandon();
        } else {
            self.on_reply_passed_down();
        }
    }
}
