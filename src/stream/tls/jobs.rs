//! Shaking hands, decrypting and encrypting, and telling the program how that went.

use super::{Ending, Job, Phase, Tls};
use crate::buffer::{self, End};
use crate::mem::Vec;
use crate::probe::Work;
use crate::stream::flow::Pause;
use crate::stream::layout::openssl::Stop;
use crate::stream::{Bev, Side, Trigger, Ways, What};
use crate::sys::Errno;

/// The most plain text in a record.
const RECORD: usize = 16384;
/// A longer record is put together on the heap, since threads may have little stack.
const SHORT_RECORD: usize = 512;
/// How much a socket encrypts before others get their turn.
pub(super) const LONGEST_TURN: usize = 16 * RECORD;

impl Tls {
    pub(super) fn run(&self, bev: &Bev, job: Job) {
        let _work = Work::Tls.begin();
        match (self.failure(job), job) {
            (Some((what, errno)), _) => self.end(bev, job, (job.side().what() | what, errno)),
            (None, Job::Decrypt) => self.decrypt(bev),
            (None, Job::Handshake) => self.run_handshake(bev),
            (None, Job::Encrypt) => self.encrypt(bev),
        }
    }

    fn run_handshake(&self, bev: &Bev) {
        let outcome = if self.phase.get() == Phase::Renegotiating {
            self.metered(bev, || self.continue_renegotiation())
        } else {
            self.phase.set(Phase::Handshaking);
            self.metered(bev, || self.ssl.handshake())
        };
        match outcome {
            _ if bev.is_closed() => {}
            Ok(()) => {
                self.open();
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

    /// A descriptor gives one record for each read callback, since some programs send one message in each.
    /// What an underlying stream has read must not pile up, so all of it goes to one callback.
    fn decrypt(&self, bev: &Bev) {
        let mut grew = false;
        let outcome = loop {
            let outcome = self.decrypt_record(bev);
            let Ok(1..) = outcome else { break outcome };
            grew = true;
            if self.under.is_none() || !self.is_wanted(bev, Job::Decrypt) || !self.is_ready(Job::Decrypt) {
                break outcome;
            }
        };
        if grew {
            bev.notify(Side::Read, Trigger::NONE);
        }
        // The callback may have begun another connection.
        if let Some(stop) = outcome.err().filter(|_| self.phase.get() != Phase::Fresh) {
            self.on_stop(bev, Job::Decrypt, stop);
        }
    }

    /// Returns how many bytes the input grew by.
    fn decrypt_record(&self, bev: &Bev) -> Result<usize, Stop> {
        if bev.input_room() == Some(0) {
            bev.apply_high_watermark();
            return Ok(0);
        }
        let Some(allowed) = bev.allowance(Side::Read) else { return Ok(0) };
        let opened = self.metered(bev, || self.ssl.open_record())?;
        // With more room than one read takes, programs count on the rest of the record too.
        let room = bev.input_room().filter(|&room| room <= buffer::READ_SIZE);
        let size = opened.min(allowed).min(room.unwrap_or(usize::MAX));
        self.starved.set(false);
        self.need(Job::Decrypt).set(Some(Side::Read));
        if bev.is_closed() || size == 0 {
            return Ok(0);
        }
        // Memory comes first: without it the bytes stay with OpenSSL.
        let mut stopped = None;
        let added = bev
            .input()
            .add_exactly(size, |room| self.ssl.read(room).map_err(|stop| stopped = Some(stop)).ok());
        match (added, stopped) {
            (Ok(_), _) => return Ok(size),
            (Err(_), Some(stop)) => return Err(stop),
            (Err(error), None) => self.on_buffer_error(bev, Side::Read, error),
        }
        Ok(0)
    }

    fn encrypt(&self, bev: &Bev) {
        let Some(allowed) = bev.allowance(Side::Write) else { return };
        let turn = if self.under.is_some() { bev.output().len() } else { LONGEST_TURN };
        let (most, mut sent) = (allowed.min(turn), 0);
        self.encrypting.set(true);
        let (mut outcome, mut long_record) = (Ok(0), Vec::new());
        while sent < most && self.is_wanted(bev, Job::Encrypt) {
            let wanted = match self.unfinished.get() {
                0 => (most - sent).min(RECORD),
                repeated => repeated,
            };
            let size = wanted.min(bev.output().len());
            outcome = if size <= SHORT_RECORD {
                self.encrypt_record(bev, &mut [0; SHORT_RECORD][..size])
            } else if long_record.resize(size, 0).is_ok() {
                self.encrypt_record(bev, &mut long_record)
            } else {
                self.on_buffer_error(bev, Side::Write, buffer::Error::NoMemory);
                Ok(0)
            };
            let Ok(count @ 1..) = outcome else { break };
            sent += count;
        }
        self.encrypting.set(false);
        if let Err(stop) = outcome {
            self.on_stop(bev, Job::Encrypt, stop);
        }
        if sent > 0 && self.failure(Job::Encrypt).is_none() {
            bev.notify(Side::Write, Trigger::DEFER);
        }
    }

    /// Sends a copy, so that small extents share a record and callbacks may use the output meanwhile.
    #[inline(never)]
    fn encrypt_record(&self, bev: &Bev, copy: &mut [u8]) -> Result<usize, Stop> {
        let output = bev.output();
        output.unfreeze(End::Front);
        if let Err(error) = output.copy_out(0, copy) {
            self.on_buffer_error(bev, Side::Write, error);
            return Ok(0);
        }
        // OpenSSL may have encrypted these bytes before it has to wait, so they must stay where they are.
        output.freeze(End::Front);
        self.unfinished.set(copy.len());
        let count = self.metered(bev, || self.ssl.write(copy))?;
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
            self.end(
                bev,
                job,
                (if what.intersects(What::ERROR) { what } else { self.dirty_shutdown() }, errno),
            );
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
