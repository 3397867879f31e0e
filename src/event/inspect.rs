//! Questions about events and bases: what is pending, how many there are, and the listing of them.

use core::cell::Cell;
use core::ffi::{c_int, c_uint};
use core::fmt;

use libc::timeval;

use super::{Event, EventRef, Loop, State, What};
use crate::engine::timers::Timer;
use crate::flags;

flags! {
    /// The `EVENT_BASE_COUNT_*` flags. Virtual events exist on Windows only.
    pub struct Counters: c_uint {
        const ACTIVE = 1;
        const ADDED = 4;
    }
}

/// A count, and the highest that it has been.
#[derive(Default)]
pub(super) struct Gauge {
    now: Cell<u32>,
    peak: Cell<u32>,
}

impl Gauge {
    #[inline(always)]
    pub fn get(&self) -> usize {
        self.now.get() as usize
    }

    #[inline(always)]
    pub fn raise(&self, counts: bool) {
        let now = self.now.get() + u32::from(counts);
        self.now.set(now);
        if now > self.peak.get() {
            self.peak.set(now);
        }
    }

    #[inline(always)]
    pub fn lower(&self, counts: bool) {
        self.now.set(self.now.get() - u32::from(counts));
    }
}

impl Event {
    /// Which of `asked` the event is pending or active for.
    pub fn pending(&self, asked: What) -> What {
        self.locked_for("event_pending", |locked| locked.get().1.awaited(asked)).unwrap_or_default()
    }

    /// The last deadline that the event was given, on the wall clock.
    pub fn wall_deadline(&self) -> Option<timeval> {
        self.with_base(|base, event| base.clock.to_wall(event.deadline()))
    }
}

impl EventRef<'_> {
    pub(super) fn awaited(self, asked: What) -> What {
        let found = (self.what.get() & What::WATCHABLE).when(self.is(State::INSERTED))
            | self.result.get().when(self.is(State::QUEUED))
            | What::TIMEOUT.when(self.is(State::ARMED));
        found & asked & (What::WATCHABLE | What::TIMEOUT)
    }
}

impl<'t> Loop<'t> {
    pub fn count(&'t self, counters: Counters) -> c_int {
        self.sum(counters, |gauge| gauge.now.get())
    }

    pub fn peak(&'t self, counters: Counters, reset: bool) -> c_int {
        self.sum(counters, |gauge| if reset { gauge.peak.take() } else { gauge.peak.get() })
    }

    fn sum(&'t self, counters: Counters, read: impl Fn(&Gauge) -> u32) -> c_int {
        self.queue_requested_exit();
        let gauges = [(Counters::ACTIVE, &self.active), (Counters::ADDED, &self.added)];
        let sum: u64 = gauges
            .iter()
            .filter(|(counter, _)| counters.intersects(*counter))
            .map(|(_, gauge)| u64::from(read(gauge)))
            .sum();
        sum.try_into().unwrap_or(c_int::MAX)
    }

    /// The address of the event whose callback this thread is in, or zero.
    pub fn running_event(&self) -> usize {
        if self.runs_elsewhere() { 0 } else { self.running.get() }
    }

    /// Every pending or active event, once.
    pub fn events(&self) -> impl Iterator<Item = EventRef<'t>> {
        let timers = self.timers.iter().filter(|event| !event.is(State::INSERTED));
        let active = self.queues.iter().chain(self.turns.iter()).filter_map(|task| task.event());
        self.inserted().chain(timers).chain(active.filter(|event| !event.is(State::INSERTED | State::ARMED)))
    }

    /// Lists the events in the reference's format.
    pub fn dump(&self, out: &mut impl fmt::Write) -> fmt::Result {
        writeln!(out, "Inserted events:")?;
        for event in self.events().filter(|event| event.is(State::INSERTED | State::ARMED | State::PRESUMED))
        {
            write!(out, "  {:p} [{}]", event.as_ptr(), Subject(event))?;
            write_names(out, event.what.get() - What::TIMEOUT)?;
            if event.is(State::ARMED) {
                let deadline = self.clock.to_wall(event.deadline());
                write!(out, " Timeout={}.{:06}", deadline.tv_sec, deadline.tv_usec)?;
            }
            writeln!(out)?;
        }
        writeln!(out, "Active events:")?;
        for event in self.events().filter(|event| event.is(State::ACTIVE | State::LATER)) {
            write!(out, "  {:p} [{}, priority={}]", event.as_ptr(), Subject(event), event.priority.get())?;
            write_names(out, event.result.get() - What::PERSIST)?;
            writeln!(out, " active{}", if event.is(State::LATER) { " [NextTime]" } else { "" })?;
        }
        Ok(())
    }
}

struct Subject<'t>(EventRef<'t>);

impl fmt::Display for Subject<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{} {}",
            if self.0.what.get().intersects(What::SIGNAL) { "sig" } else { "fd " },
            self.0.fd.get()
        )
    }
}

fn write_names(out: &mut impl fmt::Write, what: What) -> fmt::Result {
    let names = [
        (What::READ, " Read"),
        (What::WRITE, " Write"),
        (What::CLOSED, " EOF"),
        (What::SIGNAL, " Signal"),
        (What::PERSIST, " Persist"),
        (What::TIMEOUT, " Timeout"),
    ];
    names.iter().filter(|(flag, _)| what.intersects(*flag)).try_for_each(|(_, name)| out.write_str(name))
}
