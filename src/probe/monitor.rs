//! What a loop tells the command about itself.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Relaxed, Release};

use super::layout::{self, Block, Status, Work, Writers, numbered};
use super::slow::{self, SlowIteration};
use super::timeline::{Timeline, this_thread};
use super::{BLOCK, is_on, lease, now};
use crate::sys::process;

/// Values of `listed` that are no place in the list.
const NO_ROOM: u64 = u64::MAX - 1;
const CLOSED: u64 = u64::MAX;

/// No place in the list before this one is free, races aside.
static FIRST_FREE: AtomicUsize = AtomicUsize::new(0);

/// Part of a loop, which must not move once it has run. The calls come in this order: `enter`; then for each
/// poll `end_iteration`, `sleep` if it may, and `wake`; and `leave`.
pub struct Monitor(Status);

impl Default for Monitor {
    fn default() -> Self {
        let status: Status = layout::zeroed();
        status.serial.set(BLOCK.summary.loops_made.add(1, Writers::Many) + 1);
        Self(status)
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.close();
    }
}

impl Monitor {
    pub fn mark_as_libev(&self) {
        self.0.is_libev.set(1);
    }

    /// The program has called the loop.
    #[inline]
    pub fn enter(&self) {
        self.0.runs.add(1, Writers::One);
        self.0.phase.set(Status::BUSY);
        if self.0.listed.get() == 0 {
            self.list();
        }
        if is_on() {
            self.timed(now(), |timeline, now| {
                timeline.come_back(now);
                slow::start_over(timeline, now);
            });
        }
    }

    /// The loop is about to poll. `watched` counts all that it waits for, timers too. What this returns is to be logged, with no lock held.
    #[inline(always)]
    #[must_use]
    pub fn end_iteration(&self, watched: usize, timers: usize) -> Option<SlowIteration> {
        self.0.events.set(watched.saturating_sub(timers) as u64);
        self.0.timers.set(timers as u64);
        // A callback may have forked.
        self.0.tid.set(process::kernel_thread_id().into());
        if !is_on() {
            return None;
        }
        self.timed(now(), |timeline, now| {
            timeline.end_iteration(now);
            slow::consider_iteration(timeline, now)
        })?
    }

    #[inline(always)]
    pub fn sleep(&self) {
        self.0.phase.set(Status::WAITING);
        if is_on() {
            self.begin_waiting();
        }
    }

    /// The poll has returned. `now` is the loop's own reading of the monotonic clock.
    #[inline(always)]
    pub fn wake(&self, now: i64) {
        self.0.woke.set(now as u64);
        self.0.phase.0.store(Status::BUSY, Release);
        if is_on() || lease::has_news() {
            self.begin_iteration(now as u64);
        }
    }

    /// The loop returns to the program. What this returns is to be logged too.
    #[inline]
    #[must_use]
    pub fn leave(&self) -> Option<SlowIteration> {
        self.0.phase.set(Status::OUTSIDE);
        if !is_on() {
            return None;
        }
        self.timed(now(), |timeline, now| {
            timeline.switch(timeline.site(Work::Outside), now);
            slow::consider_iteration(timeline, now)
        })?
    }

    /// The program has freed the loop.
    pub fn close(&self) {
        match self.0.listed.0.swap(CLOSED, Relaxed) {
            CLOSED => return,
            NO_ROOM => _ = BLOCK.summary.unlisted.0.fetch_sub(1, Relaxed),
            0 => {}
            number => {
                numbered(&BLOCK.loops, number).inspect(|place| place.set(0));
                FIRST_FREE.fetch_min(number as usize - 1, Relaxed);
            }
        }
        Timeline::of(&self.0).into_iter().for_each(Timeline::release);
    }

    /// Adds to the number of the loop's streams, and to what they hold. Any thread may.
    pub fn count_streams(&self, streams: i64, buffered_kib: i64) {
        for (word, more) in [(&self.0.streams, streams), (&self.0.buffered_kib, buffered_kib)] {
            if more != 0 {
                word.add(more as u64, Writers::Many);
            }
        }
    }

    #[cold]
    fn list(&self) {
        self.0.tid.set(process::kernel_thread_id().into());
        let address = core::ptr::from_ref(&self.0).addr() as u64;
        let take = |place: &layout::Word| {
            place.get() == 0 && place.0.compare_exchange(0, address, Relaxed, Relaxed).is_ok()
        };
        let first = FIRST_FREE.load(Relaxed);
        let index = (first..Block::LOOPS).find(|&index| take(&BLOCK.loops[index]));
        let _ = FIRST_FREE.compare_exchange(first, index.unwrap_or(Block::LOOPS), Relaxed, Relaxed);
        let number = index.map_or(NO_ROOM, |index| index as u64 + 1);
        self.0.listed.set(number);
        BLOCK.summary.list_length.0.fetch_max(number.min(Block::LOOPS as u64), Relaxed);
        BLOCK.summary.unlisted.add(index.is_none().into(), Writers::Many);
    }

    #[cold]
    #[inline(never)]
    fn timed<R>(&self, now: u64, work: fn(Timeline, u64) -> R) -> Option<R> {
        let timeline = if self.0.listed.get() == CLOSED { None } else { Timeline::resume(&self.0, now) };
        timeline.map(|timeline| work(timeline, now))
    }

    #[cold]
    #[inline(never)]
    fn begin_waiting(&self) {
        if let Some(timeline) = Timeline::of(&self.0).filter(|found| found.is_running_in(this_thread())) {
            timeline.begin_waiting();
        }
    }

    #[cold]
    #[inline(never)]
    fn begin_iteration(&self, now: u64) {
        lease::review(now);
        if is_on() {
            self.timed(now, Timeline::begin_iteration);
        }
    }
}
