//! A running process that is on eventide.

use std::collections::HashMap;
use std::io;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::layout::{Block, Loop, OwnRecording, SharedRecording, Status, Summary, Thread, Word, Work};
use super::{Callee, Key, Lease, Reading, Recording, copies};
use crate::census;
use crate::clock::{self, SECOND};
use crate::process::threads::{Task, Threads};
use crate::process::{Forks, Process};

pub struct Target {
    pub process: Arc<Process>,
    /// Safe to print.
    pub release: String,
    /// Where eventide's own code is, unless it is linked into the program's.
    pub libraries: Vec<Range<u64>>,
    /// libevent and libev each bring their own.
    blocks: Vec<(u64, Recording)>,
    threads: Threads,
    forks: Option<(Forks, u64)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Waiting,
    Busy,
    /// The program calls the loop again and again, and is in its own code between two calls.
    BetweenRuns,
    Returned,
}

/// A loop as it is now.
#[derive(Clone)]
pub struct Live {
    /// With the loop's serial number.
    pub id: Key,
    pub record: Option<Key>,
    pub task: Task,
    pub library: &'static str,
    pub state: State,
    /// When its last poll returned, or zero.
    pub woke: u64,
    /// When this was read.
    pub at: u64,
    pub events: u64,
    pub timers: u64,
    pub streams: u64,
    pub buffered: u64,
}

impl Live {
    /// For how long it has kept its events waiting.
    pub fn busy_for(&self) -> Option<u64> {
        let is_busy = matches!(self.state, State::Busy | State::BetweenRuns) && self.woke != 0;
        is_busy.then(|| self.at.saturating_sub(self.woke))
    }
}

pub fn library_name(is_libev: &Word) -> &'static str {
    if is_libev.get() == 0 { "libevent" } else { "libev" }
}

impl Target {
    pub fn open(pid: u32) -> Result<Self> {
        let process = Process::open(pid)?;
        let marked = copies::marked(&process)?;
        let Some((_, first)) = marked.first() else { bail!("{}", census::explain(&process)?.0) };
        let memory = process.memory()?;
        let (mut blocks, mut libraries) = (Vec::new(), Vec::new());
        for (module, mark) in marked.iter().take(16) {
            if !mark.is_native {
                bail!(
                    "{process} has another word size than this command. Use a build of the command like it"
                );
            }
            if !mark.is_readable() {
                bail!(
                    "{process} runs on eventide {}, which this command, of {}, cannot read. \
                     Use the command of that release, or restart the program on this one",
                    mark.release,
                    env!("CARGO_PKG_VERSION")
                );
            }
            let summary: Summary = memory.record(mark.block).map_err(|error| process.loss(&error))?;
            let (address, shape) = match summary.shared.get() {
                0 => (mark.block.wrapping_add(offset_of!(Block, recording) as u64), OwnRecording::SHAPE),
                shared => (shared, SharedRecording::SHAPE),
            };
            blocks.push((
                mark.block,
                Recording { memory: memory.clone(), address, shape, anchor: mark.anchor.clone() },
            ));
            libraries.extend(crate::inspect::library_named(module.file_name()).map(|_| module.range.clone()));
        }
        let (release, threads) = (first.release.clone(), Threads::of(process.pid));
        let mut target =
            Self { process: Arc::new(process), release, libraries, blocks, threads, forks: None };
        if target.loops()?.is_empty()
            && let (reason, false) = census::explain(&target.process)?
        {
            bail!("{reason}");
        }
        Ok(target)
    }

    /// Words a failure to read the process.
    pub fn explained<T>(&self, result: io::Result<T>) -> Result<T> {
        result.map_err(|error| self.process.loss(&error))
    }

    pub fn recordings(&self) -> impl Iterator<Item = &Recording> {
        self.blocks.iter().map(|(_, recording)| recording)
    }

    pub fn lease(&self, with_tracing: bool) -> Result<Lease> {
        self.explained(Lease::take(self.recordings().cloned().collect(), with_tracing))
    }

    pub fn start_stretch(&self) -> Result<()> {
        self.explained(self.recordings().try_for_each(Recording::start_stretch))
    }

    pub fn thread(&mut self, inner_id: u32) -> Option<Task> {
        self.threads.find(inner_id)
    }

    /// Those that have run, in a thread that is still there. The oldest come first.
    pub fn loops(&mut self) -> Result<Vec<Live>> {
        let mut loops = Vec::new();
        for index in 0..self.blocks.len() {
            let read = self.read_loops(index, &mut loops);
            self.explained(read)?;
        }
        // A thread that has gone on to another loop is not coming back to this one.
        let mut latest = HashMap::new();
        for each in &loops {
            latest.entry(each.task.tid).and_modify(|woke| *woke = each.woke.max(*woke)).or_insert(each.woke);
        }
        for each in &mut loops {
            if each.state == State::BetweenRuns && each.woke < latest[&each.task.tid] {
                each.state = State::Returned;
            }
        }
        loops.sort_by_key(|each| each.id);
        Ok(loops)
    }

    fn read_loops(&mut self, index: usize, loops: &mut Vec<Live>) -> io::Result<()> {
        let (block, recording) = &self.blocks[index];
        recording.check_anchor()?;
        let memory = &recording.memory;
        let length = memory.record::<Summary>(*block)?.list_length.get().min(Block::LOOPS as u64) as usize;
        let list = memory.records::<Word>(block.wrapping_add(offset_of!(Block, loops) as u64), length)?;
        for (number, address) in (1..).zip(list).filter(|(_, address)| address.get() != 0) {
            // Before the read, so that a delay of ours cannot look like one of the loop's.
            let at = self.process.now();
            // The loop may have been freed since the list was read.
            let status = memory.record::<Status>(address.get()).ok();
            let Some(status) = status.filter(|status| status.listed.get() == number) else { continue };
            let Some(task) = self.threads.find(status.tid.get() as u32) else { continue };
            let signed = |word: &Word| (word.get() as i64).max(0) as u64;
            loops.push(Live {
                id: (index, status.serial.get()),
                record: Some((index, status.record.get())).filter(|&(_, number)| number != 0),
                task,
                library: library_name(&status.is_libev),
                state: match status.phase.get() {
                    Status::WAITING => State::Waiting,
                    Status::BUSY => State::Busy,
                    _ if status.runs.get() > 1 => State::BetweenRuns,
                    _ => State::Returned,
                },
                woke: status.woke.get(),
                at,
                events: status.events.get(),
                timers: status.timers.get(),
                streams: signed(&status.streams),
                buffered: signed(&status.buffered_kib).saturating_mul(1024),
            });
        }
        Ok(())
    }

    /// The loop's record, if that is being kept up to date.
    pub fn record(&self, live: &Live) -> Option<Loop> {
        let (index, number) = live.record?;
        let (block, recording) = &self.blocks[index];
        let period = recording.memory.record::<Summary>(*block).ok()?.period.get();
        recording.event_loop(number).filter(|record| period != 0 && record.period.get() == period)
    }

    /// The thread that ran the record's loop last. `None` if it is another process's, in a shared recording.
    pub fn thread_of(&self, (index, number): Key) -> Option<Thread> {
        let (block, recording) = &self.blocks[index];
        let pid = recording.memory.record::<Summary>(*block).ok()?.pid.get();
        Some(Thread::unpack(recording.event_loop(number)?.thread.get()))
            .filter(|thread| u64::from(thread.pid) == pid)
    }

    pub fn callee(&self, (index, number): Key) -> Option<Callee> {
        Some(Callee::at(self.blocks[index].1.site(number)?.address.get()))
    }

    /// What a busy loop is in and since when, as far as the library knows.
    pub fn activity(&self, live: &Live) -> Option<(Callee, Option<u64>)> {
        if live.state == State::BetweenRuns {
            return Some((Callee::Work(Work::Outside), None));
        }
        let record = self.record(live)?;
        match record.call.get() {
            0 => Some((self.callee((live.id.0, record.site.get()))?, None)),
            call => Some((self.callee((live.id.0, call))?, Some(record.call_since.get()))),
        }
    }

    pub fn read(&mut self) -> Result<Reading> {
        let mut reading = Reading::default();
        for (index, (block, recording)) in self.blocks.iter().enumerate() {
            let summary: Summary = self.explained(recording.memory.record(*block))?;
            self.explained(reading.add(index, recording, Some(&summary)))?;
            reading.dropped_loops = reading.dropped_loops.max(summary.unlisted.get());
        }
        reading.at = self.process.now();
        let loops = self.loops()?;
        for live in &loops {
            if let Some(record) = live.record.filter(|_| live.state != State::Returned) {
                reading.extend(record, reading.at);
            }
        }
        reading.live = loops.into_iter().map(|live| (live.task.cpu_time(), live)).collect();
        Ok(reading)
    }

    /// A message if the process has forked since the last call. It looks at most once a second.
    pub fn news(&mut self) -> Option<String> {
        let (forks, next_look) = self.forks.get_or_insert_with(|| (Forks::from_now(), clock::now() + SECOND));
        if clock::now() < *next_look {
            return None;
        }
        *next_look = clock::now() + SECOND;
        let child = forks.news(&self.process).into_iter().min()?;
        Some(format!("{} has forked, and its child is left out. Give {child} to look at that", self.process))
    }
}
