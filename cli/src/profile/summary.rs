//! Turns a recording into plain values. The processes that wrote it are not trusted: every number is
//! checked or saturates, and all text is escaped.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use super::layout::{self, Recording, Text, Thread};
use super::names::{Name, Names};
use super::supervise::Run;
use crate::printable::Printable;

#[derive(Clone, Copy, Default)]
pub struct Durations {
    pub count: u64,
    pub total: u64,
    pub longest: u64,
}

impl Durations {
    fn add(&mut self, more: &layout::Durations) -> Self {
        self.count = self.count.saturating_add(more.count.load(Relaxed));
        self.total = self.total.saturating_add(more.total.load(Relaxed));
        self.longest = self.longest.max(more.longest.load(Relaxed));
        *self
    }

    /// For a call that was counted, and never timed.
    fn add_unfinished(&mut self, duration: u64) {
        self.total = self.total.saturating_add(duration);
        self.longest = self.longest.max(duration);
    }

    pub fn mean(&self) -> u64 {
        self.total.checked_div(self.count).unwrap_or(0)
    }
}

pub struct Callback {
    pub name: Name,
    pub calls: Durations,
}

pub struct Loop {
    pub thread: Thread,
    pub program: String,
    pub library: &'static str,
    pub polls: u64,
    /// From its first poll to the last sign of it.
    pub span: u64,
    pub busy: u64,
    pub lateness: Durations,
}

/// A call that had not returned when the run ended.
pub struct Unfinished {
    pub thread: Thread,
    pub name: Name,
    pub start: u64,
    /// Known if we saw its process end, or it still runs.
    pub duration: Option<u64>,
}

pub struct Summary {
    pub start: u64,
    pub span: u64,
    pub was_attached: bool,
    /// The most costly first.
    pub callbacks: Vec<Callback>,
    /// By the numbers that the trace uses.
    pub names: BTreeMap<u64, Name>,
    /// The oldest first.
    pub loops: Vec<Loop>,
    pub unfinished: Vec<Unfinished>,
    pub dropped_calls: u64,
    pub dropped_polls: u64,
}

fn text<const N: usize>(text: &Text<N>) -> OsString {
    OsString::from_vec(text.bytes().collect())
}

/// Until when `thread` is known to have been alive.
fn alive_until(thread: Thread, run: &Run) -> Option<u64> {
    if Path::new(&format!("/proc/{}/task/{}", thread.pid, thread.tid)).exists() {
        return Some(run.end);
    }
    (thread.pid == run.pid).then_some(run.program_end)
}

impl Summary {
    pub fn read(recording: &Recording, run: &Run) -> Self {
        // The times are read first: naming is slow, and a program that still runs would move on.
        let loops = read_loops(recording, run);
        let in_calls: Vec<_> = (recording.activities().iter())
            .map(|at| {
                (at.callback.load(Relaxed), Thread::unpack(at.thread.load(Relaxed)), at.since.load(Relaxed))
            })
            .filter(|&(callback, _, since)| callback != 0 && since <= run.end)
            .map(|(callback, thread, since)| {
                (callback, thread, since, alive_until(thread, run).map(|end| end.saturating_sub(since)))
            })
            .collect();
        // Each start of a program has records of its own, for the same functions.
        let mut functions = BTreeMap::<(PathBuf, u64), (Durations, Vec<u64>)>::new();
        for (number, record) in recording.callbacks.iter() {
            let (calls, numbers) =
                functions.entry((text(&record.module).into(), record.offset.load(Relaxed))).or_default();
            calls.add(&record.calls);
            let unfinished = in_calls.iter().filter(|(callback, ..)| *callback == number);
            unfinished
                .filter_map(|&(.., duration)| duration)
                .for_each(|duration| calls.add_unfinished(duration));
            numbers.push(number);
        }

        let (mut lookup, mut names, mut callbacks) = (Names::default(), BTreeMap::new(), Vec::new());
        for ((module, offset), (calls, numbers)) in functions {
            let name = lookup.name(&module, offset);
            names.extend(numbers.into_iter().map(|number| (number, name.clone())));
            callbacks.push(Callback { name, calls });
        }
        callbacks.sort_by_key(|callback| Reverse(callback.calls.total));
        let unfinished = in_calls.into_iter().filter_map(|(callback, thread, start, duration)| {
            Some(Unfinished { thread, name: names.get(&callback)?.clone(), start, duration })
        });
        Self {
            start: run.start,
            span: run.end - run.start,
            was_attached: recording.attached.load(Relaxed) != 0,
            callbacks,
            loops,
            unfinished: unfinished.collect(),
            names,
            dropped_calls: recording.callbacks.refused.load(Relaxed),
            dropped_polls: recording.loops.refused.load(Relaxed),
        }
    }
}

fn read_loops(recording: &Recording, run: &Run) -> Vec<Loop> {
    let mut records: Vec<_> = recording.loops.iter().collect();
    records.sort_by_cached_key(|(_, record)| record.first_poll.load(Relaxed));
    let read = |(number, record): (u64, &layout::Loop)| {
        let thread = Thread::unpack(record.thread.load(Relaxed));
        let activity = recording.activity(thread);
        let is_calling = activity.callback.load(Relaxed) != 0 && activity.event_loop.load(Relaxed) == number;
        let (last_seen, waiting_since) = (record.last_seen.load(Relaxed), record.waiting_since.load(Relaxed));
        // A loop that was cut off went on as it was until then.
        let cut_off = alive_until(thread, run).filter(|_| is_calling || waiting_since != 0);
        let end = cut_off.unwrap_or(0).max(last_seen);
        let last_wait = if waiting_since == 0 { 0 } else { end.saturating_sub(waiting_since) };
        let span = end.saturating_sub(record.first_poll.load(Relaxed));
        Loop {
            thread,
            program: Printable::new(&text(&record.program)).to_string(),
            library: match text(&record.library).as_encoded_bytes() {
                [] => "linked in",
                name if name.starts_with(b"libev.") => "libev",
                _ => "libevent",
            },
            polls: record.polls.load(Relaxed),
            span,
            busy: span.saturating_sub(record.waited.load(Relaxed)).saturating_sub(last_wait),
            lateness: Durations::default().add(&record.lateness),
        }
    };
    records.into_iter().map(read).collect()
}
