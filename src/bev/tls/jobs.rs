//! Shaking hands, decrypting and encrypting, and telling the program how that went.

use super::openssl::Stop;
use super::{Ending, Job, Phase, Tls};
use crate::bev::flow::Pause;
use crate::bev::{Bev, Options, Side, Trigger, Ways, What};
use crate::buffer::{self, End};
use crate::sys::Errno;

/// The most plain text in a record.
const RECORD: usize = 16384;
/// Writes up to this size do not pay for clearing a whole record's worth of stack.
const SHORT_RECORD: usize = 512;
/// How many records a socket moves each way before others get their turn.
const RECORDS_PER_TURN: usize = 16;

impl Tls {
    pub(super) fn run(&self, bev: &Bev, job: Job) {
        match (self.failure(job), job) {
            (Some((what, errno)), _) => self.end(bev, job, (job.side().what() | what, errno)),
            (None, Job::Decrypt) => self.decrypt(bev),
            (None, Job::Handshake) => self.shake_hands(bev),
            (None, Job::Encrypt) => self.encrypt(bev),
        }
    }

    fn shake_hands(&self, bev: &Bev) {
        let outcome = if self.phase.get() == Phase::Renegotiating {
            self.metered(bev, || self.continue_renegotiation())
        } else {
            self.phase.set(Phase::Handshaking);
            self.metered(bev, || self.ssl.handshake())
        };
        match outcome {
            _ if bev.is_closed() => {}
            Ok(()) => {
                self.open(bev.options());
                bev.notify_event(What::CONNECTED, Trigger::NONE);
            }
            Err(stop) => self.on_stop(bev, Job::Handshake, stop),
        }
    }

    /// Only inside a read does OpenSSL accept data that was sent before the peer knew of the handshake.
    fn continue_renegotiation(&self) -> Result<(), Stop> {
        let opened = self.ssl.open_record();
        self.starved.set(false);
        match opened {
            Ok(_) | Err(Stop::Needs(Side::Read)) if !self.ssl.is_in_handshake() => Ok(()),
            Ok(_) => Err(Stop::Needs(Side::Read)),
            Err(stop) => Err(stop),
        }
    }

    /// Makes one read callback for each record, since some programs send one message in each.
    fn decrypt(&self, bev: &Bev) {
        let records = match self.under {
            // What an underlying stream has read must not pile up.
            Some(_) => usize::MAX,
            None if bev.options().any(Options::DEFER_CALLBACKS) => 1,
            None => RECORDS_PER_TURN,
        };
        for _ in 0..records {
            if !self.decrypt_record(bev) {
                return;
            }
            bev.notify(Side::Read, Trigger::NONE);
            if !self.is_wanted(bev, Job::Decrypt) || !self.is_ready(Job::Decrypt) {
                return;
            }
        }
    }

    /// Returns whether the input grew.
    fn decrypt_record(&self, bev: &Bev) -> bool {
        if bev.input_room() == Some(0) {
            bev.heed_high_watermark();
            return false;
        }
        let Some(allowed) = bev.allowance(Side::Read) else { return false };
        let size = match self.metered(bev, || self.ssl.open_record()) {
            Ok(size) => size.min(allowed).min(bev.input_room().unwrap_or(usize::MAX)),
            Err(stop) => {
                self.on_stop(bev, Job::Decrypt, stop);
                return false;
            }
        };
        self.starved.set(false);
        self.need(Job::Decrypt).set(Some(Side::Read));
        if bev.is_closed() || size == 0 {
            return false;
        }
        // Memory comes first: without it the bytes stay with OpenSSL.
        let mut stopped = None;
        let added = bev
            .input()
            .add_exactly(size, |room| self.ssl.read(room).map_err(|stop| stopped = Some(stop)).ok());
        match (added, stopped) {
            (Ok(_), _) => return true,
            (Err(_), Some(stop)) => self.on_stop(bev, Job::Decrypt, stop),
            (Err(error), None) => self.on_buffer_error(bev, Side::Read, error),
        }
        false
    }

    fn encrypt(&self, bev: &Bev) {
        let Some(allowed) = bev.allowance(Side::Write) else { return };
        let turn = if self.under.is_some() { bev.output().len() } else { RECORDS_PER_TURN * RECORD };
        let (most, mut sent) = (allowed.min(turn), 0);
        self.encrypting.set(true);
        let mut outcome = Ok(0);
        while sent < most && self.is_wanted(bev, Job::Encrypt) {
            let wanted = match self.unfinished.get() {
                0 => (most - sent).min(RECORD),
                repeated => repeated,
            };
            let size = wanted.min(bev.output().len());
            outcome = if size <= SHORT_RECORD {
                self.encrypt_record::<SHORT_RECORD>(bev, size)
            } else {
                self.encrypt_record::<RECORD>(bev, size)
            };
            let Ok(count @ 1..) = outcome else { break };
            sent += count;
        }
        self.encrypting.set(false);
        if let Err(stop) = outcome {
            self.on_stop(bev, Job::Encrypt, stop);
        }
        if sent > 0 && self.failure(Job::Encrypt).is_none() {
            bev.notify(Side::Write, self.trigger(Job::Encrypt));
        }
    }

    /// Sends a copy, so that small extents share a record and callbacks may use the output meanwhile.
    #[inline(never)]
    fn encrypt_record<const ROOM: usize>(&self, bev: &Bev, size: usize) -> Result<usize, Stop> {
        let (output, mut copy) = (bev.output(), [0; ROOM]);
        output.unfreeze(End::Front);
        if let Err(error) = output.copy_out(0, &mut copy[..size]) {
            self.on_buffer_error(bev, Side::Write, error);
            return Ok(0);
        }
        // OpenSSL may have encrypted these bytes before it has to wait, so they must stay where they are.
        output.freeze(End::Front);
        self.unfinished.set(size);
        let count = self.metered(bev, || self.ssl.write(&copy[..size]))?;
        self.need(Job::Encrypt).set(None);
        // The write may have finished a handshake, and read beyond it.
        self.starved.set(false);
        self.drop_unfinished_write(bev);
        output.drain(count).map_err(|error| Stop::Carrier(error.into()))?;
        Ok(count)
    }

    /// Rate limits count what the carrier moves.
    fn metered<R>(&self, bev: &Bev, call: impl FnOnce() -> R) -> R {
        if bev.extra().is_none() {
            return call();
        }
        let (before, result, after) = (self.ssl.traffic(), call(), self.ssl.traffic());
        for side in Side::BOTH {
            if let count @ 1.. = after[side].saturating_sub(before[side]) {
                bev.spend(side, count as usize);
            }
        }
        result
    }

    fn on_stop(&self, bev: &Bev, job: Job, stop: Stop) {
        let way = job.side().what();
        match stop {
            _ if bev.is_closed() => {}
            Stop::Needs(side) => {
                self.need(job).set(Some(side));
                if side == Side::Read {
                    self.on_starved(bev, job);
                }
            }
            Stop::Closed if job == Job::Decrypt => self.end(bev, job, (way | What::EOF, Errno(0))),
            Stop::Closed => self.fail(bev, job, Ways::BOTH, (What::EOF, Errno(0))),
            Stop::Carrier(errno) => {
                let peer_left = matches!(errno.0, 0 | libc::ECONNRESET | libc::EPIPE);
                let what = if peer_left { self.dirty_shutdown() } else { What::ERROR };
                // A peer that refuses an upload has often said why, and the program may still ask to read that.
                let ways = if job == Job::Encrypt { Ways::WRITE } else { Ways::BOTH };
                self.fail(bev, job, ways, (what, errno));
            }
            Stop::Protocol => self.fail(bev, job, Ways::BOTH, (What::ERROR, Errno(0))),
            Stop::Suspended => self.end(bev, job, (way | What::ERROR, Errno(0))),
        }
    }

    fn on_starved(&self, bev: &Bev, job: Job) {
        if self.ssl.has_open_record() {
            return;
        }
        self.starved.set(true);
        if let Some((what, errno)) = self.input_ending.get()
            && self.under.as_ref().is_some_and(|under| under.input().is_empty())
        {
            // The reference names no direction here.
            self.end(bev, job, (if what.any(What::ERROR) { what } else { self.dirty_shutdown() }, errno));
        }
    }

    fn dirty_shutdown(&self) -> What {
        if self.ssl.allows_dirty_shutdown.get() { What::EOF } else { What::ERROR }
    }

    /// The session is unharmed, so the program may enable `side` again.
    fn on_buffer_error(&self, bev: &Bev, side: Side, error: buffer::Error) {
        bev.disable(side.way());
        Errno::from(error).set();
        bev.notify_event(side.what() | What::ERROR, Trigger::DEFER);
    }

    /// Stops both directions, and ends `ways` for good.
    fn fail(&self, bev: &Bev, job: Job, ways: Ways, (what, errno): Ending) {
        self.set_failure(ways, Some((what, errno)));
        self.drop_unfinished_write(bev);
        self.halt(bev);
        self.end(bev, job, (job.side().what() | what, errno));
    }

    /// Stops `job` until the program enables its direction again, which stays enabled as on the reference.
    fn end(&self, bev: &Bev, job: Job, (what, errno): Ending) {
        // The next attempt finds the same end, with no help from the carrier.
        self.need(job).set(None);
        if self.phase.get() == Phase::Open {
            bev.pause(job.side(), Pause::ENDED);
        } else {
            self.halt(bev);
        }
        errno.set();
        bev.notify_event(what, self.trigger(job));
    }

    pub(super) fn halt(&self, bev: &Bev) {
        self.stopped.set(Ways::BOTH);
        Side::BOTH.into_iter().for_each(|side| bev.pause(side, Pause::ENDED));
        // With no job left there is nothing to add, so nothing can fail.
        let _ = self.settle(bev);
    }

    /// Encrypting for an underlying stream happens inside the program's own write.
    fn trigger(&self, job: Job) -> Trigger {
        Trigger::DEFER.when(job == Job::Encrypt && self.under.is_some())
    }
}
