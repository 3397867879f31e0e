//! The seam between a stream and whatever carries its bytes.

use super::{Bev, Flush, Side, Trigger, UNSUPPORTED, Ways, What};
use crate::event;
use crate::sys::{Fd, Result};

/// Every method runs with the stream's lock held. The defaults suit a transport with no descriptor of its
/// own, whose two watches are plain timers.
pub(super) trait Transport {
    /// `side` is enabled and not paused: move bytes, and restart its timeout. It may be running already.
    fn start(&self, bev: &Bev, side: Side) -> Result<()>;

    /// `side` was disabled or paused.
    fn stop(&self, bev: &Bev, side: Side) {
        bev.watch(side).delete();
    }

    fn output_grew(&self, bev: &Bev);

    /// The input changed while it has a high watermark.
    fn input_changed(&self, _: &Bev) {}

    /// The watch of `side` fired.
    fn on_ready(&self, bev: &Bev, side: Side, _: event::What) {
        bev.time_out(side);
    }

    /// The underlying stream has input, or has sent output.
    fn on_underlying_ready(&self, _: &Bev, _: Side) {}

    fn on_underlying_event(&self, bev: &Bev, what: What) {
        bev.notify_event(what, Trigger::NONE);
    }

    /// The program set the timeout of `side`.
    fn timeout_changed(&self, bev: &Bev, side: Side) -> Result<()> {
        let waiting = bev.is_flowing(side) && (side == Side::Read || !bev.output().is_empty());
        if waiting && bev.timeout(side).is_some() {
            return bev.arm(side);
        }
        bev.watch(side).delete();
        Ok(())
    }

    /// Returns whether any data was produced.
    fn flush(&self, _: &Bev, _: Ways, _: Flush) -> Result<bool> {
        Ok(false)
    }

    fn fd(&self, bev: &Bev) -> Fd {
        self.underlying().map_or_else(|| bev.watch(Side::Read).fd(), Bev::fd)
    }

    fn set_fd(&self, _: &Bev, fd: Fd) -> Result<()> {
        self.underlying().ok_or(UNSUPPORTED)?.set_fd(fd)
    }

    fn underlying(&self) -> Option<&Bev> {
        None
    }

    /// The last user has gone: let go of other streams. The watches are already deleted.
    fn close(&self, _: &Bev) {}

    /// Runs once after [`Transport::close`], from the loop: release what `CLOSE_ON_FREE` and the program's
    /// context stand for.
    fn finalize(&self, _: &Bev) {}
}
