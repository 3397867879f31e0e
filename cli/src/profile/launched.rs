//! Profiles a program from its start, with all that it forks and starts.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::flame::{Flame, Subject};
use super::supervise::{self, Run};
use super::{Extras, Options, Profile, Unfinished, memory, report};
use crate::clock::{self, SECOND};
use crate::launch::Launch;
use crate::note;
use crate::printable::Printable;
use crate::probe::layout::{Thread, VARIABLE, Work};
use crate::probe::{Callee, Lease, Reading, Recording, Target, Usage};
use crate::symbols::Symbols;

pub fn launch(mut launch: Launch, options: &Options) -> Result<ExitCode> {
    let mut extras = Extras::prepare(options)?;
    let recording = memory::create().context("cannot make the memory for the recording")?;
    launch.command.env(OsStr::from_bytes(VARIABLE.to_bytes()), memory::paths(&recording));
    let program = Path::new(launch.command.get_program()).file_name().unwrap_or_default();
    let title = Printable::new(program).to_string();
    let mut calls = recording.calls()?;
    let lease = Lease::take(vec![recording.clone()], extras.trace.is_some())?;

    let mut family = Family { recording: &recording, members: HashMap::new(), loops: 0, next_look: 0 };
    let run = supervise::supervise(launch, || {
        let (flame, _) = extras.flame.as_mut()?;
        family.sample(flame);
        Some(flame.pause())
    })?;
    drop(lease);
    // The times are read first: naming is slow, and a program that still runs would move on.
    let mut reading = Reading { at: run.end, ..Reading::default() };
    reading.add(0, &recording, None)?;
    if let Some((trace, _)) = &mut extras.trace {
        // The second look passes over the entries that a killed process left half written.
        trace.drain(0, &mut calls).and_then(|()| trace.drain(0, &mut calls))?;
    }
    if let Some((flame, _)) = &mut extras.flame {
        family.members.into_values().for_each(|(_, subject)| flame.finish(subject));
    }
    let profile = conclude(reading, &run);
    if recording.head()?.attached.get() == 0 {
        note("nothing was recorded, because no process loaded eventide. `eventide check PROGRAM` says why.");
    } else {
        let _ = io::stderr().write_all(report::render(&profile).as_bytes());
    }
    extras.write(&profile, &title)?;
    Ok(ExitCode::from(run.status))
}

/// Until when `thread` is known to have been alive.
fn alive_until(thread: Thread, run: &Run) -> Option<u64> {
    if Path::new(&format!("/proc/{}/task/{}", thread.pid, thread.tid)).exists() {
        return Some(run.end);
    }
    (thread.pid == run.pid).then_some(run.program_end)
}

fn conclude(mut reading: Reading, run: &Run) -> Profile {
    let callee = |reading: &Reading, site| reading.sites.get(&(0, site)).map(|site| site.callee.clone());
    let mut unfinished = Vec::new();
    for (key, timed) in reading.loops.clone().into_iter().filter(|(_, timed)| timed.is_current) {
        let (thread, (site, start)) = (timed.thread, timed.call);
        let end = alive_until(thread, run);
        // A loop that was cut off went on as it was until then. One that had returned did not.
        if let Some(end) =
            end.filter(|_| callee(&reading, timed.place.0) != Some(Callee::Work(Work::Outside)))
        {
            reading.extend(key, end);
        }
        if let Some(callee) = callee(&reading, site).filter(|_| start <= run.end) {
            unfinished.push(Unfinished {
                thread: Some(thread),
                callee,
                start,
                duration: end.map(|end| end.saturating_sub(start)),
            });
        }
    }
    for site in reading.sites.values().filter(|site| !matches!(site.callee, Callee::Work(_))) {
        let has_open_call = site.spent.started as u32 != site.spent.calls.count() as u32;
        if has_open_call && !unfinished.iter().any(|call| call.callee == site.callee) {
            unfinished.push(Unfinished {
                thread: None,
                callee: site.callee.clone(),
                start: 0,
                duration: None,
            });
        }
    }
    let usage =
        Usage::between(&Reading { at: run.start, ..Reading::default() }, &reading, |_| Callee::Unknown);
    let mut symbols = Symbols::default();
    let names =
        reading.sites.values().map(|site| (site.callee.clone(), symbols.name(&site.callee))).collect();
    let sites = reading.sites.into_iter().map(|(key, site)| (key, site.callee)).collect();
    Profile { start: run.start, usage, names, sites, unfinished }
}

/// The processes that run loops, whose stacks are sampled.
struct Family<'a> {
    recording: &'a Recording,
    members: HashMap<u32, (Target, Subject)>,
    /// How many loops the recording had at the last look.
    loops: u64,
    next_look: u64,
}

impl Family<'_> {
    fn sample(&mut self, flame: &mut Flame) {
        let _ = self.find_members();
        let gone = self.members.extract_if(|_, (target, subject)| flame.sample(target, subject).is_err());
        for (_, (_, subject)) in gone.collect::<Vec<_>>() {
            flame.finish(subject);
        }
    }

    fn find_members(&mut self) -> io::Result<()> {
        let head = self.recording.head()?;
        if head.loops.get() == self.loops && clock::now() < self.next_look {
            return Ok(());
        }
        (self.loops, self.next_look) = (head.loops.get(), clock::now() + SECOND);
        let inode = self.recording.memory.0.metadata()?.ino();
        let loops = self.recording.loops(&head)?;
        let running = loops.iter().filter(|record| record.period.get() != 0);
        let pids: HashSet<_> = running.map(|record| Thread::unpack(record.thread.get()).pid).collect();
        for pid in pids {
            // An id may have been used again, or come from another namespace.
            if !self.members.contains_key(&pid)
                && crate::process::maps_file(pid, inode)
                && let Ok(target) = Target::open(pid)
            {
                let subject = Subject::new(&target);
                self.members.insert(pid, (target, subject));
            }
        }
        Ok(())
    }
}
