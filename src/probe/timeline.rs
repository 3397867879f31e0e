//! A loop's record while it is timed. Each moment belongs to one site or to waiting, so the parts add up.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::layout::{Loop, Slot, Stall, Status, Thread, Work, Writers, numbered};
use super::{BLOCK, origin, recording, sites};
use crate::sys::thread_word::ThreadWord;
use crate::sys::{Errno, process};

const WAITING: u64 = 0;
/// The period of a record that has been claimed, and has not started.
const CLAIMED: u64 = u64::MAX;

/// The number of the record of the loop that this thread ran last.
static CURRENT: ThreadWord = ThreadWord::unset();

/// How many records this process has given up, so that they are looked for only if there are some.
static FREED: AtomicUsize = AtomicUsize::new(0);

/// Without a word for each thread, callbacks are timed apart from their loops.
pub fn prepare() {
    let _ = CURRENT.create();
}

#[inline]
pub fn this_thread() -> Thread {
    Thread { pid: BLOCK.summary.pid.get() as u32, tid: process::kernel_thread_id() }
}

#[derive(Clone, Copy)]
pub struct Timeline {
    pub number: u64,
    pub record: &'static Loop,
}

impl Timeline {
    fn numbered(number: u64) -> Option<Self> {
        Some(Self { number, record: numbered(recording().loops, number)? })
    }

    /// The record of `status`, unless that came through `fork` and is still the parent's.
    pub fn of(status: &Status) -> Option<Self> {
        Self::numbered(status.record.get()).filter(|found| found.is_in_this_process())
    }

    fn is_in_this_process(self) -> bool {
        u64::from(Thread::unpack(self.record.thread.get()).pid) == BLOCK.summary.pid.get()
    }

    #[inline]
    pub fn is_running_in(self, thread: Thread) -> bool {
        let period = BLOCK.summary.period.get();
        period != 0 && self.record.period.get() == period && self.record.thread.get() == thread.pack()
    }

    #[inline]
    pub fn current() -> Option<Self> {
        Self::current_in(this_thread())
    }

    #[inline]
    pub fn current_in(thread: Thread) -> Option<Self> {
        Self::numbered(CURRENT.get() as u64).filter(|found| found.is_running_in(thread))
    }

    #[inline]
    pub fn make_current(self) {
        if CURRENT.get() as u64 != self.number {
            Errno::preserved(|| CURRENT.set(self.number as usize));
        }
    }

    /// The record of a loop that the calling thread runs, which starts at `now` if it has a gap behind it.
    pub fn resume(status: &Status, now: u64) -> Option<Self> {
        let thread = this_thread();
        let Some(this) = Self::of(status).or_else(|| Self::claim(status, thread)) else {
            Errno::preserved(|| CURRENT.set(0));
            return None;
        };
        if !this.is_running_in(thread) {
            let record = this.record;
            record.thread.set(thread.pack());
            record.since.set(now);
            record.site.set(this.site(Work::Loop));
            record.untold_since.set(now);
            [&record.woke, &record.call, &record.told].into_iter().for_each(|word| word.set(0));
            record.period.set(BLOCK.summary.period.get().max(1));
        }
        this.make_current();
        Some(this)
    }

    /// A freed loop's record is used again. In a shared one the thread must be the same, since it is a row of
    /// the report.
    #[cold]
    fn claim(status: &Status, thread: Thread) -> Option<Self> {
        if status.record.get() == sites::LOST {
            return None;
        }
        let (head, is_shared) = (recording().head, thread.pid != 0);
        let take = |found: &Self| {
            let last = found.record.thread.get();
            (if is_shared { last == thread.pack() } else { last != 0 })
                && found.record.period.0.compare_exchange(0, CLAIMED, Relaxed, Relaxed).is_ok()
        };
        let searched = if FREED.load(Relaxed) == 0 { 0 } else { head.loops.get() };
        let freed =
            (1..=searched).map_while(Self::numbered).find(take).inspect(|_| _ = FREED.fetch_sub(1, Relaxed));
        let found = freed.or_else(|| Self::numbered(head.loops.add(1, Writers::Many) + 1));
        status.record.set(found.map_or(sites::LOST, |found| found.number));
        let record = found?.record;
        record.period.set(CLAIMED);
        record.is_libev.set(status.is_libev.get());
        if is_shared {
            origin::describe_program(record);
        }
        found
    }

    pub fn release(self) {
        FREED.fetch_add(1, Relaxed);
        self.record.call.set(0);
        self.record.period.set(0);
    }

    #[inline]
    pub fn site(self, work: Work) -> u64 {
        sites::number(self.number, work as u64)
    }

    /// Gives the time up to `now` to the site that had it, and that from now on to `next`. Returns the former.
    #[inline]
    pub fn switch(self, next: u64, now: u64) -> u64 {
        let record = self.record;
        let (last, spent) = (record.site.get(), now.saturating_sub(record.since.get()));
        // A reader adds the time from `since` on to the sums, and in this order does not count it twice.
        record.since.set(record.since.get().max(now));
        record.site.set(next);
        if last == WAITING { &record.waited } else { &record.busy }.add(spent, Writers::One);
        if let Some((site, writers)) = sites::get(last) {
            site.own.add(spent, writers);
        }
        last
    }

    pub fn begin_iteration(self, now: u64) {
        let record = self.record;
        self.switch(self.site(Work::Loop), now);
        record.polls.add(1, Writers::One);
        record.woke.set(now);
        record.untold_since.set(now);
        for word in [&record.iteration_calls, &record.worst, &record.worst_site, &record.told] {
            word.set(0);
        }
    }

    #[inline]
    pub fn note_call(self, site: u64, duration: u64) {
        self.record.iteration_calls.add(1, Writers::One);
        self.note_part(site, duration);
    }

    /// The program has called the loop, and its own time since the last run is a part of the iteration.
    pub fn come_back(self, now: u64) {
        let away = now.saturating_sub(self.record.since.get());
        self.note_part(self.switch(self.site(Work::Loop), now), away);
    }

    #[inline]
    fn note_part(self, site: u64, duration: u64) {
        if duration > self.record.worst.get() {
            self.record.worst.set(duration);
            self.record.worst_site.set(site);
        }
    }

    pub fn end_iteration(self, now: u64) {
        let record = self.record;
        self.switch(self.site(Work::Loop), now);
        // A callback that was left by longjmp has certainly ended by now.
        record.call.set(0);
        let start = record.woke.get();
        if start == 0 {
            return;
        }
        record.woke.set(0);
        let duration = now.saturating_sub(start);
        record.iterations.note(duration, recording().head, Writers::One);
        if duration >= Stall::SHORTEST {
            let (event_loop, worst_site) = (self.number as u16, record.worst_site.get() as u16);
            let calls = record.iteration_calls.get().try_into().unwrap_or(u32::MAX);
            let worst_share = (record.worst.get() / (duration / 100)).min(100) as u8;
            let stall = Stall { event_loop, worst_site, worst_share, calls, start, duration };
            Slot::push(recording().stalls, &recording().head.stalls, stall.pack());
        }
    }

    /// The wait counts from the end of the iteration, which saves a reading of the clock.
    pub fn begin_waiting(self) {
        self.record.site.set(WAITING);
    }
}
