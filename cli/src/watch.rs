//! `eventide watch`: tells of each stall while it lasts, and again when it ends.
//!
//! Looking often finds a stall in time for its stack. The library keeps the length of each long iteration, so
//! that one which ends between two looks is told too.

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;

use anyhow::Result;

use crate::clock::{self, MILLISECOND};
use crate::note;
use crate::probe::layout::{Stall, Thread};
use crate::probe::{Callee, Key, Live, Ring, Target};
use crate::process::threads::Task;
use crate::signals::Signals;
use crate::stack::Sighting;
use crate::stacks::Stacks;
use crate::text::time;

/// Further stalls wait for the next look, so that Ctrl-C is heard.
const STACKS_IN_A_LOOK: usize = 16;

enum News {
    Stalled(Box<Sighting>),
    /// With the number of callbacks, and the longest part and its share, if the library timed it.
    Ended {
        task: Option<Task>,
        length: u64,
        calls: Option<(u32, Option<Callee>, u8)>,
    },
}

struct Watch {
    target: Target,
    limit: u64,
    rings: Vec<Ring>,
    /// The loops whose stall has been told, as they were last seen in it.
    stalled: HashMap<Key, Live>,
    /// For each loop, the start of the last stall whose end has been told.
    ended: HashMap<Key, u64>,
    printer: SyncSender<(String, News)>,
}

pub fn run(pid: u32, limit: u64, duration: Option<u64>) -> Result<ExitCode> {
    let signals = Signals::stops();
    let target = Target::open(pid)?;
    let rings = target.explained(target.recordings().map(|recording| recording.stalls()).collect())?;
    let _lease = target.lease(false)?;
    note(format_args!("watching {} for stalls of more than {}; Ctrl-C ends", target.process, time(limit)));
    let (process, libraries) = (target.process.clone(), target.libraries.clone());
    // Names can take a second to look up, and the loops are not left alone for so long.
    let (sender, receiver) = mpsc::sync_channel(256);
    let printer = thread::spawn(move || print(&receiver, Stacks::new(&process, &libraries)));
    let (stalled, ended) = Default::default();
    let mut watch = Watch { target, limit, rings, stalled, ended, printer: sender };

    let end = duration.map_or(u64::MAX, |duration| clock::now().saturating_add(duration));
    let pause = (limit / 4).clamp(MILLISECOND, 20 * MILLISECOND);
    let mut outcome = Ok(());
    while outcome.is_ok() && clock::now() < end && !printer.is_finished() && signals.next(pause).is_none() {
        outcome = watch.look();
    }
    drop(watch);
    printer.join().expect("a panic aborts")?;
    outcome.map(|()| ExitCode::SUCCESS)
}

impl Watch {
    fn tell(&self, at: u64, news: News) {
        let _ = self.printer.send((clock::time_of_day(self.target.process.now().saturating_sub(at)), news));
    }

    fn look(&mut self) -> Result<()> {
        // In this order, the ring has the length of any stall that the loops show to have ended.
        let loops = self.target.loops()?;
        self.tell_of_timed_ends(&loops)?;

        let goes_on = |old: &Live| {
            loops.iter().find(|live| (live.id, live.woke) == (old.id, old.woke) && live.busy_for().is_some())
        };
        for (id, old) in std::mem::take(&mut self.stalled) {
            if let Some(live) = goes_on(&old) {
                self.stalled.insert(id, live.clone());
            } else {
                let length = old.busy_for().unwrap_or(0);
                self.tell(old.at, News::Ended { task: Some(old.task), length, calls: None });
            }
        }
        self.ended.retain(|id, _| loops.iter().any(|live| live.id == *id));

        let is_news = |live: &&Live| {
            live.busy_for() > Some(self.limit)
                && !self.stalled.contains_key(&live.id)
                && self.ended.get(&live.id) != Some(&live.woke)
        };
        for live in loops.iter().filter(is_news).take(STACKS_IN_A_LOOK).collect::<Vec<_>>() {
            if let Some(sighting) = Sighting::take(&mut self.target, live)? {
                self.tell(live.at, News::Stalled(sighting.into()));
                self.stalled.insert(live.id, live.clone());
            }
        }
        self.target.news().into_iter().for_each(note);
        Ok(())
    }

    fn tell_of_timed_ends(&mut self, loops: &[Live]) -> Result<()> {
        let mut stalls = Vec::new();
        for (index, ring) in self.rings.iter_mut().enumerate() {
            self.target.explained(ring.drain(|words| stalls.push((index, Stall::unpack(words)))))?;
            if let lost @ 1.. = std::mem::take(&mut ring.lost) {
                note(format_args!("fell behind, and missed {lost} iterations of more than 1 ms"));
            }
        }
        for (index, stall) in stalls.into_iter().filter(|(_, stall)| stall.duration > self.limit) {
            let record = (index, stall.event_loop.into());
            let live = loops.iter().find(|live| live.record == Some(record));
            if let Some(live) = live {
                self.stalled.retain(|id, old| (*id, old.woke) != (live.id, stall.start));
                self.ended.insert(live.id, stall.start);
            }
            let thread = self.target.thread_of(record);
            let Some(Thread { tid, .. }) = thread else { continue };
            let task = live.map(|live| live.task.clone()).or_else(|| self.target.thread(tid));
            let calls =
                Some((stall.calls, self.target.callee((index, stall.worst_site.into())), stall.worst_share));
            self.tell(
                stall.start.saturating_add(stall.duration),
                News::Ended { task, length: stall.duration, calls },
            );
        }
        Ok(())
    }
}

fn print(receiver: &Receiver<(String, News)>, mut stacks: Stacks) -> io::Result<()> {
    for (when, news) in receiver {
        let text = match news {
            News::Stalled(sighting) => {
                let (words, stack) = sighting.describe(&mut stacks);
                let so_far = time(sighting.live.busy_for().unwrap_or(0));
                format!("{}: stalled for {so_far} so far{words}\n{}", sighting.live.task, stack.join("\n"))
            }
            News::Ended { task, length, calls } => {
                let thread = task.map_or("a thread that has ended".into(), |task| task.to_string());
                let detail = match calls {
                    Some((count, Some(worst), share)) => {
                        let (plural, name) = (if count == 1 { "" } else { "s" }, stacks.symbols.name(&worst));
                        format!(", with {count} callback{plural}; the longest part, {share}%, was {name}")
                    }
                    _ => String::new(),
                };
                format!("{thread}: stall ended after {}{detail}", time(length))
            }
        };
        writeln!(io::stdout(), "{when} {text}")?;
    }
    Ok(())
}
