//! What a TLS stream waits for, and what runs when that comes.
//!
//! Over a descriptor the two watches poll it. Over another stream they are timers, and that stream's
//! callbacks stand in for the poll. Either way a job that need not wait gets a turn of its watch.

use super::jobs::LONGEST_TURN;
use super::{Job, Phase, Tls};
use crate::event;
use crate::stream::flow::Pause;
use crate::stream::transport::Transport;
use crate::stream::{Bev, Side, Trigger, Ways, What};
use crate::sys::{Errno, Fd, Result};

impl Bev {
    fn iteration(&self) -> u32 {
        self.base().map_or(0, |base| base.iteration())
    }
}

impl Tls {
    pub(super) fn is_wanted(&self, bev: &Bev, job: Job) -> bool {
        let phase = self.phase.get();
        let wanted = match job {
            Job::Decrypt => matches!(phase, Phase::Open | Phase::Renegotiating) && bev.is_flowing(Side::Read),
            Job::Handshake if phase == Phase::Open || self.stopped.get() == Ways::BOTH || bev.is_closed() => {
                false
            }
            // It cannot get past data that the program has yet to read.
            Job::Handshake => !(self.ssl.has_open_record() && self.ssl.is_in_handshake()),
            Job::Encrypt => {
                (phase == Phase::Open || self.unfinished.get() != 0)
                    && bev.is_flowing(Side::Write)
                    && !bev.output().is_empty()
            }
        };
        wanted && (self.under.is_some() || bev.watch(Side::Read).fd().0 >= 0)
    }

    /// Whether `job` can get on without more news from the carrier.
    pub(super) fn is_ready(&self, job: Job) -> bool {
        let under = self.under.as_ref();
        match self.need(job).get().filter(|_| self.failure(job).is_none()) {
            None => true,
            Some(Side::Write) => under.is_some_and(|under| under.output_room() != Some(0)),
            Some(Side::Read) => {
                under.is_some_and(|under| !under.input().is_empty() || self.input_ending.get().is_some())
                    || job == Job::Decrypt && !self.starved.get() && self.ssl.holds_input()
            }
        }
    }

    /// The watch that runs `job`.
    fn side_of(&self, job: Job) -> Side {
        self.need(job).get().unwrap_or(Side::Write)
    }

    /// Makes the watches agree with the jobs. Every change of state ends with this.
    pub(super) fn settle(&self, bev: &Bev) -> Result<()> {
        if bev.is_closed() {
            return Ok(());
        }
        let (mut awaited, mut due) = (Ways::NONE, Ways::NONE);
        for job in Job::ALL.into_iter().filter(|&job| self.is_wanted(bev, job)) {
            awaited |= self.need(job).get().map_or(Ways::NONE, Side::way);
            due |= self.side_of(job).way().when(self.is_ready(job));
        }
        let mut outcome = Ok(());
        for side in Side::BOTH {
            let watch = bev.watch(side);
            if !awaited.intersects(side.way()) {
                if !due.intersects(side.way()) {
                    bev.unwatch(side);
                }
            } else if !watch.is_added() && (self.under.is_none() || bev.timeout(side).is_some()) {
                outcome = outcome.and(bev.arm(side));
            }
            // A descriptor gets its turn after the next poll. Another stream needs no poll, but must not starve it.
            match due.intersects(side.way()) {
                true if self.under.is_none() || self.ran_in[side].get() == bev.iteration() => {
                    watch.presume(side.readiness(), false)
                }
                true => watch.activate(side.readiness()),
                false => {}
            }
        }
        // Last, because a pair hands over its data at once, which calls the program.
        match &self.under {
            Some(under) if awaited.intersects(Ways::READ) => {
                under.resume_if_paused(Side::Read, Pause::WRAPPER)
            }
            Some(under) => under.pause(Side::Read, Pause::WRAPPER),
            None => {}
        }
        outcome
    }

    /// [`Tls::settle`] where no caller could hear of a failure.
    pub(super) fn settle_or_fail(&self, bev: &Bev) {
        if let Err(errno) = self.settle(bev) {
            self.halt(bev);
            errno.set();
            bev.notify_event(What::ERROR, Trigger::DEFER);
        }
    }

    /// The carrier may be ready for `side`.
    fn serve(&self, bev: &Bev, side: Side) {
        for job in Job::ALL {
            if self.side_of(job) == side && self.is_wanted(bev, job) && !self.is_working() {
                self.run(bev, job);
            }
        }
        // Decrypting may have finished the handshake, after which no more input need come.
        if self.phase.get() == Phase::Renegotiating && !bev.is_closed() && !self.ssl.is_in_handshake() {
            self.need(Job::Handshake).set(None);
        }
        self.settle_or_fail(bev);
    }

    /// Whether we were called from inside a job.
    fn is_working(&self) -> bool {
        self.ssl.is_busy() || self.encrypting.get()
    }

    fn restart_timeout(bev: &Bev, side: Side) -> Result<()> {
        if bev.timeout(side).is_some() && bev.watch(side).is_added() { bev.arm(side) } else { Ok(()) }
    }

    fn time_out(&self, bev: &Bev, side: Side) {
        let shaking = self.phase.get() != Phase::Open;
        if self.under.is_none() {
            // Programs written against the reference count on the direction staying enabled.
            return bev.notify_event(What::TIMEOUT | side.what().when(!shaking), Trigger::NONE);
        }
        self.stopped.set(Ways::BOTH);
        bev.time_out(side);
    }
}

impl Transport for Tls {
    fn start(&self, bev: &Bev, side: Side) -> Result<()> {
        self.stopped.set(self.stopped.get() - side.way());
        Self::restart_timeout(bev, side).and(self.settle(bev))
    }

    fn stop(&self, bev: &Bev, side: Side) {
        self.stopped.set(self.stopped.get() | side.way());
        // Stopping adds no watch, so it has no failure of its own.
        let _ = self.settle(bev);
    }

    fn output_grew(&self, bev: &Bev) {
        let job = Job::Encrypt;
        if self.under.is_some() && !self.is_working() && self.is_wanted(bev, job) && self.is_ready(job) {
            self.run(bev, job);
        }
        if self.under.is_none() && bev.output().len() > LONGEST_TURN / 2 {
            bev.watch(Side::Write).end_rounds();
        }
        self.settle_or_fail(bev);
    }

    fn on_ready(&self, bev: &Bev, side: Side, what: event::What) {
        if what == event::What::TIMEOUT {
            return self.time_out(bev, side);
        }
        if self.under.is_some() {
            self.ran_in[side].set(bev.iteration());
        }
        self.serve(bev, side);
    }

    fn on_underlying_ready(&self, bev: &Bev, side: Side) {
        bev.report_shortage(side, Self::restart_timeout(bev, side));
        self.serve(bev, side);
    }

    fn on_underlying_event(&self, bev: &Bev, what: What) {
        if what.intersects(What::READING) && what.intersects(What::EOF | What::ERROR) {
            self.input_ending.set(Some((what, Errno::last())));
            self.serve(bev, Side::Read);
        } else if what != What::CONNECTED {
            bev.notify_event(what - What::CONNECTED, Trigger::DEFER.when(self.is_working()));
        }
    }

    fn timeout_changed(&self, bev: &Bev, side: Side) -> Result<()> {
        if bev.timeout(side).is_none() {
            bev.watch(side).remove_timer();
        }
        Self::restart_timeout(bev, side).and(self.settle(bev))
    }

    fn set_fd(&self, bev: &Bev, fd: Fd) -> Result<()> {
        if self.ssl.is_busy() {
            return Err(Errno(libc::EBUSY));
        }
        bev.cancel_lookup();
        if bev.is_closed() {
            return Err(Errno::BADF);
        }
        let carried = match &self.under {
            Some(under) => under.set_fd(fd),
            None => {
                // Even if the rest fails, the old descriptor is the caller's to close.
                bev.watch_descriptor(fd);
                self.ssl.use_fd(fd)
            }
        };
        let restarted = carried.and_then(|()| self.restart(bev, fd));
        if let Err(errno) = restarted {
            self.set_failure(Ways::BOTH, Some((What::ERROR, errno)));
        }
        let enabled =
            self.under.as_ref().filter(|_| fd.0 >= 0).map_or(Ok(()), |under| under.enable(Ways::BOTH));
        restarted.and(enabled).and(self.settle(bev))
    }

    fn underlying(&self) -> Option<&Bev> {
        self.under.as_ref()
    }

    fn close(&self, bev: &Bev) {
        self.ssl.let_go();
        if let Some(under) = &self.under {
            bev.release_underlying(under);
        }
    }

    /// An owned `SSL` goes with the stream's memory.
    fn finalize(&self, bev: &Bev) {
        bev.close_owned_descriptor();
    }
}
