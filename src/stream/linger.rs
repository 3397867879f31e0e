//! Sending what a filter or layered TLS had passed down when the program freed it.
//!
//! Such a stream calls its write callback once its own output is empty, and programs free it there to
//! close after a reply. The streams below then live on by themselves until their output has left.

use libc::timeval;

use super::kind::Kind;
use super::{Bev, Options, Owner, Side, Ways, What};
use crate::event::{self, Deferred, Scheduled};
use crate::mem::Shared;

/// How long a peer may take nothing, if the program set no write timeout.
const PATIENCE: timeval = timeval { tv_sec: 60, tv_usec: 0 };

/// The last user of a stream. The base keeps it.
struct Linger {
    stream: Bev,
    end: Deferred,
}

impl Bev {
    /// This stream is being freed with all of its output passed down, which has to leave.
    pub(super) fn promise_output_below(&self) {
        if self.output().is_empty() {
            self.layers_below().for_each(|below| below.owes_output.set(true));
        }
    }

    /// The program is freeing this stream, and may close a descriptor of its own next.
    pub(super) fn secure_owed_output(&self) {
        let borrows =
            matches!(self.kind, Kind::Socket(_)) && !self.options().intersects(Options::CLOSE_ON_FREE);
        if !self.owes_output.get() || !borrows {
            return;
        }
        match self.fd().duplicate() {
            Ok(duplicate) => {
                self.fields.watches.iter().for_each(event::Watch::delete_at_once);
                self.watch_descriptor(duplicate.release());
                self.own_descriptor();
            }
            Err(_) => self.owes_output.set(false),
        }
    }

    /// Gives up the use that the stream above held. If the program goes on with this one, it owes nothing.
    pub(super) fn leave_from_above(&self) {
        if !self.decref() {
            self.owes_output.set(false);
            self.layers_below().for_each(|below| below.owes_output.set(false));
        }
    }

    /// Whether a stream below holds output that it could not send once the program has freed it.
    pub(super) fn could_strand_output(&self) -> bool {
        self.layers_below().any(|below| !below.output().is_empty() && !below.can_outlive_its_user())
    }

    /// After a free, the program may free what it lent the stream.
    fn can_outlive_its_user(&self) -> bool {
        match &self.kind {
            Kind::Socket(_) | Kind::Pair(_) => true,
            Kind::Filter(filter) => filter.owns_its_context(),
            Kind::Tls(_) => self.options().intersects(Options::CLOSE_ON_FREE),
        }
    }

    /// The last user is leaving. Returns whether the stream has taken that use over.
    pub(super) fn lingers(&self) -> bool {
        self.owes_output.take()
            && !self.output().is_empty()
            && self.is_enabled(Side::Write)
            && self.can_outlive_its_user()
            && self.begin_lingering().is_some()
    }

    #[cold]
    fn begin_lingering(&self) -> Option<()> {
        let base = self.base()?;
        let linger = Shared::new(Linger { stream: self.clone(), end: Deferred::new() }).ok()?;
        self.disable(Ways::READ);
        let end = |linger: &Shared<Linger>, _| linger.finish();
        if Deferred::schedule_at_close(&linger, |it| &it.end, &base, end) != Scheduled::Queued {
            return None;
        }
        self.input().remove_callbacks();
        self.output().remove_callbacks();
        self.set_watermark(Ways::WRITE, 0, 0);
        self.set_owner(&linger, Ways::WRITE);
        let patience =
            Some(self.fields.timeouts[Side::Write].get()).filter(|_| self.timeout(Side::Write).is_some());
        if self.set_timeouts(None, patience.or(Some(PATIENCE))).and(self.enable(Ways::WRITE)).is_err() {
            linger.run_soon();
        }
        // The program may leave its loop next.
        self.write_now();
        Some(())
    }

    fn write_now(&self) {
        if self.watch(Side::Write).pending(event::What::WRITE) == event::What::WRITE
            && !self.watch(Side::Write).is_added()
        {
            self.transport().on_ready(self, Side::Write, event::What::WRITE);
        }
    }
}

impl Linger {
    fn run_soon(&self) {
        self.stream.base().inspect(|base| self.end.run_soon(base));
    }

    fn finish(&self) {
        let _guard = self.stream.guard();
        self.stream.promise_output_below();
        self.stream.free();
    }
}

impl Owner for Linger {
    fn on_write(this: &Shared<Self>, stream: &Bev) {
        if stream.output().is_empty() {
            this.run_soon();
        }
    }

    fn on_event(this: &Shared<Self>, stream: &Bev, what: What) {
        if what != What::CONNECTED && !what.intersects(What::READING)
            || stream.is_layered() && what.intersects(What::ERROR)
        {
            this.run_soon();
        }
    }
}
