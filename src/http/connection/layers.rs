//! A message that has gone through a filter is written only once it has left the streams below.

use super::Connection;
use crate::mem::Shared;
use crate::stream::{Side, Trigger, Ways, What};

impl Shared<Connection> {
    /// A filter has taken all of the output as it was added.
    #[inline(never)]
    pub(super) fn on_output_taken(&self) {
        self.unsent_at_timeout.iter().for_each(|seen| seen.set(0));
        self.stream.trigger(Ways::WRITE, Trigger::DEFER);
        if self.is_outgoing() {
            self.stream.relay_next_write();
        }
    }

    /// A client listens while its request is below, but the wait for the response starts afresh as that leaves.
    pub(super) fn follow_request_below(&self) {
        if self.stream.unsent_below() != 0 {
            self.stream.relay_next_write();
        }
        // A program that holds the response back has disabled reading.
        if self.stream.enabled().intersects(Ways::READ)
            && !self.input_ended.get()
            && self.stream.enable(Ways::READ).is_err()
        {
            self.on_outgoing_end(What::ERROR);
        }
    }

    /// Whether output waits below, and some has left since `side` last timed out.
    pub(super) fn moves_below(&self, side: Side) -> bool {
        let unsent = self.stream.unsent_below();
        self.unsent_at_timeout[side].replace(unsent) != unsent && unsent != 0
    }

    /// The connection's own output is empty.
    #[inline(never)]
    pub(super) fn on_reply_passed_down(&self) {
        let unsent = self.stream.unsent_below();
        let moved = self.unsent_below.replace(unsent) != unsent;
        if unsent == 0 {
            self.timer.delete();
            return self.on_reply_written();
        }
        self.stream.disable(Ways::WRITE);
        self.stream.relay_next_write();
        if let Some(timeout) = self.stream.timeout(Side::Write).filter(|_| moved) {
            self.call_after(Some(timeout), |this, _| this.check_progress_below());
        }
    }

    /// Stands in for the write timeout, which knows nothing of the streams below.
    fn check_progress_below(&self) {
        if self.stream.unsent_below() == self.unsent_below.get() {
            self.abandon();
        } else {
            self.on_reply_passed_down();
        }
    }
}
