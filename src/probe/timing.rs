//! Times one call of the program's, or one piece of the library's own work.

use super::layout::{Call, Slot, Thread, Work, Writers};
use super::timeline::{Timeline, this_thread};
use super::{is_on, lateness, lease, now, recording, relays, sites, slow};

/// A call that has begun.
pub struct Timing {
    address: u64,
    site: u64,
    start: u64,
    thread: Thread,
    nest: Option<Nest>,
}

/// The loop that makes a call, and what its record said before.
struct Nest {
    timeline: Timeline,
    site: u64,
    call: u64,
    call_since: u64,
}

impl Timing {
    /// `None` for one of the library's own functions: the callbacks that it makes are timed instead.
    #[cold]
    #[inline(never)]
    pub fn begin(address: usize, subject: usize) -> Option<Self> {
        lateness::runs(subject);
        (!relays::contains(address)).then(|| Self::start(address as u64))
    }

    #[cold]
    #[inline(never)]
    fn start(address: u64) -> Self {
        let thread = this_thread();
        let timeline = Timeline::current_in(thread);
        let site = sites::number(timeline.map_or(0, |timeline| timeline.number), address);
        match sites::get(site) {
            Some((site, writers)) => site.started.add(1, writers),
            None => recording().head.dropped_calls.add(1, Writers::Many),
        };
        let start = now();
        let nest = timeline.map(|timeline| {
            let record = timeline.record;
            let (call, call_since) = (record.call.get(), record.call_since.get());
            if Work::at(address).is_none() {
                record.call_since.set(start);
                record.call.set(site);
            }
            Nest { timeline, site: timeline.switch(site, start), call, call_since }
        });
        Self { address, site, start, thread, nest }
    }

    #[cold]
    #[inline(never)]
    pub fn end(&self) {
        let &Self { address, site: number, start, thread, .. } = self;
        let end = now();
        let (duration, is_callback) = (end.saturating_sub(start), Work::at(address).is_none());
        // A callback that forks returns twice. The call is the parent's.
        if this_thread() != thread {
            return;
        }
        let nest = self.nest.as_ref().filter(|nest| nest.timeline.is_running_in(thread));
        if let Some(&Nest { timeline, site, call, call_since }) = nest {
            // The callback may have run another loop.
            timeline.make_current();
            timeline.switch(site, end);
            timeline.record.call.set(call);
            timeline.record.call_since.set(call_since);
            if is_callback {
                timeline.note_call(number, duration);
            }
        }
        if let Some((site, writers)) = sites::get(number) {
            if is_callback {
                site.calls.note(duration, recording().head, writers);
            }
            if self.nest.is_none() {
                site.own.add(duration, writers);
            }
        }
        if is_callback {
            if lease::is_tracing(end) {
                let call = Call { thread, site: number, start, duration };
                Slot::push(recording().calls, &recording().head.calls, call.pack());
            }
            // A loop may go on for ever without polling.
            lease::review(end);
            slow::consider_call(address, duration, end, nest.map(|nest| nest.timeline));
        }
    }
}

/// Ends a piece of work when it is dropped.
pub struct Working(Option<Timing>);

impl Work {
    /// Counts the time until the result is dropped as this kind of work, less the callbacks within.
    #[inline(always)]
    #[must_use]
    pub fn begin(self) -> Working {
        Working(if is_on() { Some(Timing::start(self as u64)) } else { None })
    }
}

impl Drop for Working {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(timing) = &self.0 {
            timing.end();
        }
    }
}
