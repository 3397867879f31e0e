//! When bytes may move: a direction flows while it is enabled and nothing has paused it.

use libc::timeval;

use super::{Bev, Options, Side, Trigger, Ways, What};
use crate::event::Timeout;
use crate::flags;
use crate::sys::{Errno, Result};

flags! {
    /// Why the library holds back a direction that the program may have enabled.
    pub(super) struct Pause: u8 {
        const WATERMARK = 1;
        const BUCKET = 2;
        const GROUP = 4;
        const LOOKUP = 8;
        /// The stream on top of this one is not reading.
        const WRAPPER = 16;
        /// TLS reported an end or an error. Enabling the direction tries again.
        const ENDED = 32;
    }
}

/// How soon a stopped descriptor leaves the kernel's set.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Removal {
    #[default]
    AtOnce,
    /// When it is in the way. The stream is most likely about to be freed.
    Lazy,
    /// The same, and starting again costs nothing. The library will soon read the same file again.
    Brief,
}

impl Bev {
    pub fn enabled(&self) -> Ways {
        let _guard = self.guard();
        Ways(self.fields.enabled.get())
    }

    /// Also restarts the timeouts of `ways`.
    pub fn enable(&self, ways: Ways) -> Result<()> {
        let _guard = self.guard();
        self.fields.enabled.set(self.fields.enabled.get() | ways.0);
        let mut outcome = Ok(());
        for side in ways.sides() {
            self.pauses[side].set(self.pauses[side].get() - Pause::ENDED);
            if self.is_flowing(side) {
                outcome = outcome.and(self.transport().start(self, side));
            }
        }
        outcome
    }

    /// The descriptor may then be replaced, or given to another thread.
    pub fn disable(&self, ways: Ways) {
        self.turn_off(ways, Removal::AtOnce);
    }

    /// [`Bev::disable`] for a protocol that will soon read the same descriptor again.
    #[inline]
    pub fn disable_briefly(&self, ways: Ways) {
        self.turn_off(ways, Removal::Brief);
    }

    fn turn_off(&self, ways: Ways, removal: Removal) {
        let _guard = self.guard();
        if ways.intersects(Ways::READ) {
            self.read_removal.set(removal);
        }
        self.fields.enabled.set(self.fields.enabled.get() & !ways.0);
        if !self.is_closed() {
            ways.sides().for_each(|side| self.transport().stop(self, side));
        }
        if ways.intersects(Ways::READ) {
            self.cancel_reminder();
        }
    }

    /// A zero timeout is none.
    pub fn set_timeouts(&self, read: Option<timeval>, write: Option<timeval>) -> Result<()> {
        let _guard = self.guard();
        let mut outcome = Ok(());
        for side in Side::BOTH {
            self.fields.timeouts[side].set([read, write][side].unwrap_or(timeval { tv_sec: 0, tv_usec: 0 }));
            if !self.is_closed() {
                outcome = outcome.and(self.transport().timeout_changed(self, side));
            }
        }
        outcome
    }

    #[inline]
    pub(super) fn is_enabled(&self, side: Side) -> bool {
        Ways(self.fields.enabled.get()).intersects(side.way()) && !self.is_closed()
    }

    #[inline]
    pub(super) fn is_flowing(&self, side: Side) -> bool {
        self.is_enabled(side) && self.pauses[side].get().is_empty()
    }

    pub(super) fn pause(&self, side: Side, reason: Pause) {
        let before = self.pauses[side].replace(self.pauses[side].get() | reason);
        if side == Side::Read && (before.is_empty() || reason != Pause::WATERMARK) {
            let is_brief = reason == Pause::WATERMARK && self.is_enabled(side);
            self.read_removal.set(if is_brief { Removal::Brief } else { Removal::AtOnce });
        }
        if (before.is_empty() || before == Pause::WATERMARK && reason != before) && !self.is_closed() {
            self.transport().stop(self, side);
        }
    }

    pub(super) fn resume(&self, side: Side, reason: Pause) {
        self.pauses[side].set(self.pauses[side].get() - reason);
        if self.is_flowing(side) {
            self.report_shortage(side, self.transport().start(self, side));
        }
    }

    /// Takes the result of a start that has no caller to fail, so that a lack of memory is not a silent stall.
    #[inline]
    pub(super) fn report_shortage(&self, side: Side, started: Result<()>) {
        if let Err(errno @ (Errno::NOMEM | Errno(libc::ENOSPC))) = started {
            self.disable(side.way());
            errno.set();
            self.notify_event(side.what() | What::ERROR, Trigger::DEFER);
        }
    }

    #[inline]
    pub fn timeout(&self, side: Side) -> Option<Timeout> {
        let timeout = self.fields.timeouts[side].get();
        (timeout.tv_sec != 0 || timeout.tv_usec != 0).then(|| Timeout::from(&timeout))
    }

    /// Adds the watch of `side`, and restarts its timeout.
    #[inline]
    pub(super) fn arm(&self, side: Side) -> Result<()> {
        self.watch(side).add(self.timeout(side))
    }

    /// Takes the watch of `side` out of the loop, and out of the kernel's set unless the stop is brief.
    #[inline]
    pub(super) fn unwatch(&self, side: Side) {
        // A borrowed descriptor may be closed and reopened at any time, which the poller would not notice.
        let is_ours = self.options().intersects(Options::CLOSE_ON_FREE | Options::STABLE_FD);
        match self.read_removal.get() {
            Removal::Brief if side == Side::Read && is_ours => self.watch(side).park(),
            Removal::Lazy if side == Side::Read => self.watch(side).delete(),
            _ => self.watch(side).delete_at_once(),
        }
    }

    /// [`Bev::arm`] for a watch that is only a timer.
    pub(super) fn restart_timer(&self, side: Side) -> Result<()> {
        if self.is_flowing(side) && self.timeout(side).is_some() { self.arm(side) } else { Ok(()) }
    }

    pub(super) fn time_out(&self, side: Side) {
        self.give_up(side, What::TIMEOUT);
    }

    /// Disables `side` and tells the program why. For an error, `errno` is set already.
    pub(super) fn give_up(&self, side: Side, why: What) {
        Errno::preserved(|| self.turn_off(side.way(), Removal::Lazy));
        self.notify_event(side.what() | why, Trigger::NONE);
    }
}
