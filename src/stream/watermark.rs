//! Watermarks, and reminding a program that leaves its input full.

use core::cell::Cell;

use super::flow::Pause;
use super::{Bev, Side, Stream, Trigger, Ways};
use crate::engine::time::{Instant, Span};
use crate::event::{self, Timeout, Watch};
use crate::mem::{Shared, Weak};
use crate::sys::{Fd, Result};

/// A reminder waits for this share of the time for which the program has taken nothing, so a program that
/// polls for a busy device loses no more than that, and one that waits for long does not spin.
const DELAY_DIVISOR: i64 = 16;
const SHORTEST_DELAY: Span = Span::from_millis(1);
const LONGEST_DELAY: Span = Span::from_millis(256);

/// Calls the read callback again, since no more data can arrive to do that.
pub(super) struct Reminder {
    timer: Watch,
    stream: Weak<Stream>,
    full_since: Cell<Option<Instant>>,
}

impl Bev {
    /// A `high` of zero is no limit.
    pub fn set_watermark(&self, ways: Ways, low: usize, high: usize) {
        let _guard = self.guard();
        for side in ways.sides() {
            self.fields.watermarks[side].low.set(low);
            self.fields.watermarks[side].high.set(high);
        }
        if ways.intersects(Ways::READ) {
            self.follow_input();
            self.apply_high_watermark();
        }
    }

    /// The low and the high watermark.
    pub fn watermark(&self, side: Side) -> (usize, usize) {
        let _guard = self.guard();
        (self.fields.watermarks[side].low.get(), self.fields.watermarks[side].high.get())
    }

    #[inline]
    pub(super) fn is_past_low_watermark(&self, side: Side) -> bool {
        let low = self.fields.watermarks[side].low.get();
        match side {
            Side::Read => low == 0 || self.input().len() >= low,
            Side::Write => self.output().len() <= low,
        }
    }

    /// The bytes that fit under the input's high watermark, if it has one.
    #[inline]
    pub(super) fn input_room(&self) -> Option<usize> {
        let high = self.fields.watermarks[Side::Read].high.get();
        (high != 0).then(|| high.saturating_sub(self.input().len()))
    }

    pub(super) fn output_room(&self) -> Option<usize> {
        let high = self.fields.watermarks[Side::Write].high.get();
        (high != 0).then(|| high.saturating_sub(self.output().len()))
    }

    pub(super) fn apply_high_watermark(&self) {
        if self.input_room() == Some(0) {
            self.pause(Side::Read, Pause::WATERMARK);
        } else {
            self.cancel_reminder();
            self.resume(Side::Read, Pause::WATERMARK);
        }
    }

    /// The read callback left the input full, so it is called again.
    pub(super) fn remind(&self, took_some: bool) {
        if took_some {
            self.cancel_reminder();
        }
        if took_some || self.remind_later() != Ok(true) {
            self.notify(Side::Read, Trigger::DEFER);
        }
    }

    /// Returns false while it is too soon to wait.
    fn remind_later(&self) -> Result<bool> {
        let slot = &self.make_extra()?.reminder;
        let reminder = match slot.get() {
            Some(reminder) => reminder,
            None => {
                let (timer, stream) = (Watch::new(), self.downgrade());
                let reminder = Shared::new(Reminder { timer, stream, full_since: Cell::new(None) })?;
                slot.get_or_init(|| reminder)
            }
        };
        let now = Instant::now();
        let since = reminder.full_since.get().unwrap_or(now);
        reminder.full_since.set(Some(since));
        let delay = Span((now - since).0 / DELAY_DIVISOR).min(LONGEST_DELAY);
        if delay < SHORTEST_DELAY {
            return Ok(false);
        }
        let base = self.base();
        Watch::bind(reminder, |it| &it.timer, base.as_ref(), Fd::NONE, event::What::NONE, Reminder::ring);
        reminder.timer.add(Some(Timeout::from(delay))).map(|()| true)
    }

    #[inline]
    pub(super) fn cancel_reminder(&self) {
        if let Some(reminder) = self.extra().and_then(|extra| extra.reminder.get())
            && reminder.full_since.take().is_some()
        {
            reminder.timer.delete();
        }
    }
}

impl Reminder {
    fn ring(this: &Shared<Self>, _: event::What) {
        if let Some(bev) = this.stream.upgrade() {
            bev.trigger(Ways::READ, Trigger::DEFER);
        }
    }
}
