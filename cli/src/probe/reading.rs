//! All that a process's recordings held at one moment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use super::layout::{Loop, Summary, Text, Thread, Work, numbered};
use super::target::library_name;
use super::{Key, Live, Recording, Spent, Tally};
use crate::printable::Printable;

/// What a loop spends time in.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Callee {
    Work(Work),
    /// A function of a running process.
    Address(u64),
    /// A function by its file, and the address that it has there.
    InFile(PathBuf, u64),
    /// It began before anything was timed, and the stack does not say what it is.
    Unknown,
}

impl Callee {
    pub fn at(address: u64) -> Self {
        Work::at(address).map_or(Self::Address(address), Self::Work)
    }
}

/// A loop's record, whose sums run from its first period of timing.
#[derive(Clone, Default)]
pub struct Timed {
    pub thread: Thread,
    /// Safe to print. Only a shared recording has it.
    pub program: String,
    pub library: &'static str,
    pub busy: u64,
    pub waited: u64,
    pub polls: u64,
    pub expired_timers: u64,
    pub iterations: Tally,
    pub lateness: Tally,
    /// Whether it is being kept up to date. If not, the fields below mean nothing.
    pub is_current: bool,
    /// The site that it is in, and since when.
    pub place: (u64, u64),
    /// The same for the innermost callback.
    pub call: (u64, u64),
}

#[derive(Clone)]
pub struct SiteReading {
    pub callee: Callee,
    pub event_loop: Option<Key>,
    pub spent: Spent,
}

#[derive(Default)]
pub struct Reading {
    pub at: u64,
    pub loops: BTreeMap<Key, Timed>,
    pub sites: BTreeMap<Key, SiteReading>,
    /// Each with its thread's time on a CPU.
    pub live: Vec<(Option<u64>, Live)>,
    pub dropped_calls: u64,
    pub dropped_loops: u64,
}

fn text<const N: usize>(text: &Text<N>) -> OsString {
    OsString::from_vec(text.bytes().collect())
}

impl Timed {
    fn read(record: &Loop, period: Option<u64>) -> Self {
        Self {
            thread: Thread::unpack(record.thread.get()),
            program: Printable::new(&text(&record.program)).to_string(),
            library: if record.is_linked_in.get() == 0 {
                library_name(&record.is_libev)
            } else {
                "linked in"
            },
            busy: record.busy.get(),
            waited: record.waited.get(),
            polls: record.polls.get(),
            expired_timers: record.expired_timers.get(),
            iterations: Tally::read(&record.iterations),
            lateness: Tally::read(&record.lateness),
            is_current: record.period.get() != 0 && period.is_none_or(|period| period == record.period.get()),
            place: (record.site.get(), record.since.get()),
            call: (record.call.get(), record.call_since.get()),
        }
    }
}

impl Reading {
    /// Reads what belongs to the process that has `summary`, or with none, all of a shared recording.
    pub fn add(&mut self, index: usize, recording: &Recording, summary: Option<&Summary>) -> io::Result<()> {
        let head = recording.head()?;
        // In this order, a call that ends between the reads is not counted both as ended and as running.
        let (sites, loops) = (recording.sites(&head)?, recording.loops(&head)?);
        let modules = if summary.is_none() { recording.modules(&head)? } else { Vec::new() };
        let is_wanted = |pid: u64| summary.is_none_or(|summary| summary.pid.get() == pid);
        for (number, record) in (1..).zip(&loops) {
            let timed = Timed::read(record, summary.map(|summary| summary.period.get()));
            if timed.thread.tid != 0 && is_wanted(timed.thread.pid.into()) {
                self.loops.insert((index, number), timed);
            }
        }
        for (number, site) in (1..).zip(&sites).filter(|(_, site)| is_wanted(site.pid.get())) {
            let callee = match Callee::at(site.address.get()) {
                Callee::Address(0) => continue,
                Callee::Address(_) if summary.is_none() => {
                    let path = numbered(&modules, site.module.get()).map(text).unwrap_or_default();
                    Callee::InFile(path.into(), site.offset.get())
                }
                callee => callee,
            };
            let event_loop = Some((index, site.event_loop.get())).filter(|&(_, number)| number != 0);
            let spent =
                Spent { started: site.started.get(), own: site.own.get(), calls: Tally::read(&site.calls) };
            self.sites.insert((index, number), SiteReading { callee, event_loop, spent });
        }
        self.dropped_calls = self.dropped_calls.saturating_add(head.dropped_calls.get());
        let without_room = head.loops.get().saturating_sub(loops.len() as u64);
        self.dropped_loops = self.dropped_loops.saturating_add(without_room);
        Ok(())
    }

    /// Counts the time up to `end` towards what the loop was last seen doing.
    pub fn extend(&mut self, key: Key, end: u64) {
        let Some(timed) = self.loops.get_mut(&key).filter(|timed| timed.is_current) else { return };
        let (site, more) = (timed.place.0, end.saturating_sub(timed.place.1));
        timed.place.1 = end;
        let sum = if site == 0 { &mut timed.waited } else { &mut timed.busy };
        *sum = sum.saturating_add(more);
        if let Some(site) = self.sites.get_mut(&(key.0, site)) {
            site.spent.own = site.spent.own.saturating_add(more);
        }
    }
}
