//! Streams on top of other streams: filters, and TLS over a bufferevent.

use super::flow::Pause;
use super::kind::Kind;
use super::{Bev, Options, Owner, Side, Stream, Trigger, Ways, What};

impl Bev {
    pub fn underlying(&self) -> Option<Bev> {
        self.transport().underlying().cloned()
    }

    #[inline]
    pub fn is_layered(&self) -> bool {
        !matches!(self.kind, Kind::Socket(_)) && self.underlying().is_some()
    }

    /// The streams under this one, from the top.
    pub fn layers_below(&self) -> impl Iterator<Item = Bev> {
        core::iter::successors(self.underlying(), Bev::underlying)
    }

    /// The output that this stream has passed down, and that has yet to leave.
    pub fn unsent_below(&self) -> usize {
        self.layers_below().fold(0, |sum, stream| sum.saturating_add(stream.output().len()))
    }

    /// A stream reports a write when it passes bytes down, and is silent when they leave. After this call,
    /// it also reports the next write of any stream below.
    pub fn relay_next_write(&self) {
        let _guard = self.guard();
        self.relays_write.set(true);
        self.underlying().inspect(Bev::relay_next_write);
    }

    /// Takes a use of `under` and its callbacks. It reads only while this stream lifts its pause.
    pub(super) fn take_underlying(&self, under: &Bev) {
        let _guard = self.guard();
        under.incref();
        under.set_owner(self, Ways::BOTH);
        // Paused first: enabling a pair would hand over its data at once.
        under.pause(Side::Read, Pause::WRAPPER);
        under.report_shortage(Side::Write, under.enable(Ways::BOTH));
    }

    /// Lets go of `under`, and frees it if this stream owns it. The use of it lasts until this one is finalized.
    pub(super) fn release_underlying(&self, under: &Bev) {
        if self.options().intersects(Options::CLOSE_ON_FREE) {
            under.free();
        } else {
            if under.fields.is_handled_by(self) {
                under.clear_callbacks();
            }
            under.resume(Side::Read, Pause::WRAPPER);
        }
    }
}

/// A stream hears from its underlying stream as any owner does.
impl Owner for Stream {
    fn on_read(bev: &Bev, _: &Bev) {
        let _guard = bev.guard();
        bev.transport().on_underlying_ready(bev, Side::Read);
    }

    fn on_write(bev: &Bev, _: &Bev) {
        let _guard = bev.guard();
        bev.transport().on_underlying_ready(bev, Side::Write);
        if bev.relays_write.take() {
            bev.notify(Side::Write, Trigger::DEFER);
        }
    }

    fn on_event(bev: &Bev, _: &Bev, what: What) {
        let _guard = bev.guard();
        bev.transport().on_underlying_event(bev, what);
    }
}
