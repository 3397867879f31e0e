//! `ev_periodic`: a second timer queue, on the wall clock.

use super::clock::{due_by, instant, span};
use super::failure::require;
use super::{Events, Flags, Loop, Periodic};
use crate::probe;
use crate::sys::clock;

/// Doubles cannot hold a finer grid at today's times.
const MIN_INTERVAL: f64 = 1.0 / 8192.0;

/// The first `offset` plus a multiple of `interval` after `now`, or `now` if doubles cannot express it.
fn next_on_grid(offset: f64, interval: f64, now: f64) -> f64 {
    let interval = interval.max(MIN_INTERVAL);
    let steps = ((now - offset) / interval) as i64;
    // The cast rounds towards zero, and the division may be off by one.
    let points = (-1..=2).map(|more| offset + interval * steps.saturating_add(more) as f64);
    points.filter(|&at| at > now).reduce(f64::min).unwrap_or(now)
}

/// When a repeating watcher is due next. That is never before `now`, or it would fire without end.
fn next_time<'t>(watcher: Periodic<'t>, now: f64) -> Option<f64> {
    if let Some(at) = watcher.ask_next_time(now) {
        return Some(at.max(now));
    }
    let interval = watcher.interval.get();
    (interval != 0.0).then(|| next_on_grid(watcher.offset.get(), interval, now))
}

impl<'t> Loop<'t> {
    pub fn start_periodic(&self, watcher: Periodic<'t>) {
        if watcher.is_active() {
            return;
        }
        let sound = watcher.has_rescheduler() || watcher.interval.get() >= 0.0;
        require(sound, "an ev_periodic was started with a negative interval");
        self.open_clock_notice();
        watcher.at.set(next_time(watcher, self.now()).unwrap_or(watcher.offset.get()));
        let started = self.try_start(watcher.base(), || {
            self.periodics.reserve(1)?;
            self.periodics.insert(watcher, instant(watcher.at.get()));
            Ok(())
        });
        self.report(watcher.base(), started);
    }

    pub fn stop_periodic(&self, watcher: Periodic<'t>) {
        self.stop(watcher.base(), || {
            self.periodics.remove(watcher);
            true
        });
    }

    pub fn restart_periodic(&self, watcher: Periodic<'t>) {
        self.stop_periodic(watcher);
        self.start_periodic(watcher);
    }

    /// Without it, the loop looks at the clock every so often.
    pub(super) fn open_clock_notice(&self) {
        if !self.flags.intersects(Flags::NO_TIMERFD) {
            let _ = self.open_own(&self.clock_notice, clock::notice_of_setting);
        }
    }

    /// Repeating watchers start over from the present; the others keep their time.
    #[cold]
    pub(super) fn reschedule_periodics(&self) {
        let now = self.now();
        self.periodics.reschedule_all(instant(now), |watcher| {
            watcher.at.set(next_time(watcher, now).unwrap_or(watcher.at.get()));
            instant(watcher.at.get())
        });
    }

    pub(super) fn feed_due_periodics<const PROFILED: bool>(&self) {
        let now = self.now();
        self.pending.feed_in_order(Events::PERIODIC, || {
            let watcher = self.periodics.pop_due(due_by(now))?;
            if PROFILED {
                probe::timer_expired(watcher.address(), span(now - watcher.at.get()).0);
            }
            if let Some(at) = next_time(watcher, now) {
                watcher.at.set(at);
                self.periodics.insert(watcher, instant(at));
            } else {
                self.active.set(self.active.get() - 1);
            }
            Some(watcher.base())
        });
    }
}
