//! Profiles a process that is already running.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::flame::Subject;
use super::{Extras, Options, Profile, Unfinished, report};
use crate::clock::{self, MILLISECOND};
use crate::meter::Meter;
use crate::note;
use crate::probe::layout::Thread;
use crate::probe::{Reading, Ring, Target};
use crate::signals::Signals;

/// The records are in the process, so what it did after the last reading is lost if it ends.
const READ_EVERY: u64 = 50 * MILLISECOND;
const DRAIN_EVERY: u64 = 2 * MILLISECOND;

struct Session {
    meter: Meter,
    extras: Extras,
    subject: Subject,
    rings: Vec<Ring>,
    latest: Reading,
    /// From the ids of threads in the process's namespace to ours.
    outer_ids: HashMap<u32, u32>,
}

pub fn attach(pid: u32, duration: Option<u64>, options: &Options) -> Result<ExitCode> {
    let signals = Signals::stops();
    let target = Target::open(pid)?;
    let extras = Extras::prepare(options)?;
    if duration.is_none() {
        note(format_args!("profiling {}; Ctrl-C ends", target.process));
    }
    let subject = Subject::new(&target);
    let rings = target.explained(target.recordings().map(|recording| recording.calls()).collect())?;
    let meter = Meter::start(target, extras.trace.is_some())?;
    let latest = Reading::default();
    let end = duration.map_or(u64::MAX, |duration| clock::now().saturating_add(duration));
    let mut session = Session { meter, extras, subject, rings, latest, outer_ids: HashMap::new() };
    let outcome = session.follow(&signals, end);
    session.report()?;
    outcome.map(|()| ExitCode::SUCCESS)
}

impl Session {
    fn follow(&mut self, signals: &Signals, end: u64) -> Result<()> {
        let (mut next_reading, mut next_sample) = (0, 0);
        loop {
            let now = clock::now();
            if let Some((flame, _)) = self.extras.flame.as_mut().filter(|_| now >= next_sample) {
                flame.sample(&mut self.meter.target, &mut self.subject)?;
                next_sample = now + flame.pause();
            }
            if now >= next_reading {
                self.read()?;
                next_reading = clock::now() + READ_EVERY;
            }
            self.drain()?;
            let wakes = [
                Some(end.min(next_reading)),
                self.extras.flame.as_ref().map(|_| next_sample),
                self.extras.trace.as_ref().map(|_| now + DRAIN_EVERY),
            ];
            let wake = wakes.into_iter().flatten().min().unwrap_or(end);
            if signals.next(wake.saturating_sub(clock::now())).is_some() || clock::now() >= end {
                // The second look takes the entries that were being written during the first.
                return self.read().and_then(|()| self.drain()).and_then(|()| self.drain());
            }
        }
    }

    fn read(&mut self) -> Result<()> {
        let Meter { target, stacks, .. } = &mut self.meter;
        self.latest = target.read()?;
        // Files and threads are looked up while they are still there.
        for site in self.latest.sites.values() {
            if let crate::probe::Callee::Address(address) = site.callee {
                stacks.symbols.spot(address);
            }
        }
        for tid in self.latest.loops.values().map(|timed| timed.thread.tid) {
            self.outer_ids.extend(target.thread(tid).map(|task| (tid, task.tid)));
        }
        target.news().into_iter().for_each(note);
        Ok(())
    }

    fn drain(&mut self) -> Result<()> {
        let Some((trace, _)) = &mut self.extras.trace else { return Ok(()) };
        let mut rings = self.rings.iter_mut().enumerate();
        self.meter.target.explained(rings.try_for_each(|(index, ring)| trace.drain(index, ring)))
    }

    fn report(mut self) -> Result<()> {
        let (process, start) = (self.meter.target.process.clone(), self.meter.start.at);
        let outer = |thread: Thread| Thread {
            pid: process.pid,
            tid: self.outer_ids.get(&thread.tid).copied().unwrap_or(thread.tid),
        };
        let mut usage = self.meter.until(&self.latest);
        let sites: BTreeMap<_, _> =
            self.latest.sites.iter().map(|(key, site)| (*key, site.callee.clone())).collect();
        let mut unfinished = Vec::new();
        for each in &mut usage.loops {
            let timed = &mut each.timed;
            timed.program.clone_from(&process.name);
            timed.thread = outer(timed.thread);
            let Some(live) = &each.live else { continue };
            timed.thread.tid = live.task.tid;
            let call = match timed.is_current {
                true => sites.get(&(live.id.0, timed.call.0)).map(|callee| (callee.clone(), timed.call.1)),
                false => live.busy_for().map(|_| (self.meter.stacks.was_stuck_in(live), live.woke)),
            };
            // A short call that happened to be running is no news.
            let is_long = |(_, since): &(_, u64)| self.latest.at.saturating_sub(*since) > MILLISECOND;
            unfinished.extend(call.filter(is_long).map(|(callee, since)| Unfinished {
                thread: Some(timed.thread),
                callee,
                start: since,
                duration: Some(self.latest.at - since),
            }));
        }
        let callees =
            (usage.rows.iter().map(|row| &row.callee)).chain(unfinished.iter().map(|call| &call.callee));
        let names = callees.map(|callee| (callee.clone(), self.meter.stacks.symbols.name(callee))).collect();
        let profile = Profile { start, usage, names, sites, unfinished };
        let _ = io::stderr().write_all(report::render(&profile).as_bytes());

        if let Some((trace, _)) = &mut self.extras.trace {
            trace.keep_within(start..self.latest.at);
            trace.rename_threads(outer);
        }
        if let Some((flame, _)) = &mut self.extras.flame {
            flame.finish(self.subject);
        }
        self.extras.write(&profile, &format!("{}, process {}", process.name, process.pid))
    }
}
