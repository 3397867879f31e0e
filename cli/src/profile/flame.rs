//! Samples the stacks of the loops' threads, on the CPU and blocked, and draws them as a flame graph.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};

use anyhow::Result;
use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap};
use inferno::flamegraph::{self, TextTruncateDirection};

use crate::clock::{self, SECOND};
use crate::probe::{State, Target};
use crate::process::threads::Task;
use crate::stacks::{self, Capture, Owner, Running, Sampler, Stack, Stacks};
use crate::text::time;

/// Samples of further stacks are dropped.
const MOST_STACKS: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Thread,
    Code(Owner),
    Blocked,
}

/// A stack by its thread's name and its addresses.
type Path = (String, Running, Vec<u64>);

struct Followed {
    task: Task,
    sampler: Option<Sampler>,
    samples: u64,
}

/// What has been gathered from one process. Naming is slow, and waits until the end.
pub struct Subject {
    stacks: Stacks,
    threads: HashMap<u32, Followed>,
    /// With nanoseconds.
    seen: HashMap<Path, (Stack, u64)>,
    last_look: Option<u64>,
}

impl Subject {
    pub fn new(target: &Target) -> Self {
        Self { stacks: Stacks::of(target), threads: HashMap::new(), seen: HashMap::new(), last_look: None }
    }

    fn count(&mut self, thread: &str, capture: &Capture, weight: u64) {
        let stack = self.stacks.unwind(capture);
        let path = (thread.into(), capture.running, stack.frames.iter().map(|frame| frame.address).collect());
        let has_room = self.seen.len() < MOST_STACKS;
        match self.seen.entry(path) {
            Entry::Occupied(known) => known.into_mut().1 += weight,
            Entry::Vacant(new) if has_room => _ = new.insert((stack, weight)),
            Entry::Vacant(_) => {}
        }
    }
}

pub struct Flame {
    period: u64,
    /// Nanoseconds for each stack, whose frames are parted by semicolons.
    folded: BTreeMap<String, u64>,
    kinds: HashMap<String, Kind>,
    remarks: BTreeSet<String>,
}

impl Flame {
    /// Fails at once if this user cannot sample.
    pub fn new(period: u64) -> Result<Self> {
        stacks::require_support()?;
        Sampler::open(0, period)?;
        Ok(Self { period, folded: BTreeMap::new(), kinds: HashMap::new(), remarks: BTreeSet::new() })
    }

    /// Until the next call of [`Flame::sample`].
    pub fn pause(&self) -> u64 {
        clock::uneven(self.period)
    }

    pub fn sample(&mut self, target: &mut Target, subject: &mut Subject) -> Result<()> {
        let (loops, now) = (target.loops(), clock::now());
        let elapsed = subject.last_look.replace(now).map_or(self.period, |last| now - last);
        let mut blocked = HashMap::new();
        for live in loops.iter().flatten() {
            if matches!(live.state, State::Busy | State::BetweenRuns)
                && let Some(capture) = Capture::asleep(&target.process, &live.task)
            {
                blocked.insert(live.task.tid, (live, capture));
            }
            let open = || Sampler::open(live.task.tid, self.period);
            let mut follow = || {
                let sampler = open().map_err(|error| self.remarks.insert(error.to_string())).ok();
                Followed { task: live.task.clone(), sampler, samples: 0 }
            };
            subject.threads.entry(live.task.tid).or_insert_with(&mut follow).task = live.task.clone();
        }
        // A loop that has gone to sleep since it was seen busy was not blocked.
        let after = if blocked.is_empty() { Vec::new() } else { target.loops().unwrap_or_default() };
        for (live, capture) in blocked.into_values() {
            if after.iter().any(|now| (now.id, now.woke, now.state) == (live.id, live.woke, live.state)) {
                subject.count(&live.task.name, &capture, elapsed);
            }
        }
        for (tid, mut followed) in std::mem::take(&mut subject.threads) {
            // The kernel adds more meanwhile, so this takes a bounded number.
            for _ in 0..32 {
                let Some(capture) = followed.sampler.as_mut().and_then(|it| it.next(&target.process)) else {
                    break;
                };
                followed.samples += 1;
                subject.count(&followed.task.name, &capture, self.period);
            }
            if loops.iter().flatten().any(|live| live.task.tid == tid) {
                subject.threads.insert(tid, followed);
            } else {
                self.part_with(&followed);
            }
        }
        loops.map(drop)
    }

    /// Accounts for the time in the kernel that a user may not sample.
    fn part_with(&mut self, Followed { task, sampler, samples }: &Followed) {
        if let Some(sampler) = sampler.as_ref().filter(|sampler| !sampler.sees_kernel()) {
            let unseen = sampler.cpu_time().saturating_sub(samples * self.period);
            self.add(
                [(task.name.clone(), Kind::Thread), ("[kernel]".into(), Kind::Code(Owner::System))],
                unseen,
            );
            self.remarks
                .insert("time in the kernel has no stacks. For those, run this command with sudo".into());
        }
    }

    pub fn finish(&mut self, subject: Subject) {
        subject.threads.values().for_each(|followed| self.part_with(followed));
        if subject.seen.len() == MOST_STACKS {
            self.remarks.insert(format!("the flame graph has only the first {MOST_STACKS} different stacks"));
        }
        for ((thread, running, _), (stack, weight)) in &subject.seen {
            let mut frames = vec![(thread.clone(), Kind::Thread)];
            let outline = subject.stacks.outline(stack).into_iter().rev();
            frames.extend(outline.map(|(name, owner)| (name.function, Kind::Code(owner))));
            frames.extend(match running {
                Running::InProgram => None,
                Running::InKernel => Some(("[kernel]".into(), Kind::Code(Owner::System))),
                Running::Blocked => Some(("[blocked]".into(), Kind::Blocked)),
            });
            self.add(frames, *weight);
        }
    }

    fn add(&mut self, frames: impl IntoIterator<Item = (String, Kind)>, weight: u64) {
        let label = |(name, kind): (String, Kind)| {
            // The folded format gives meaning to semicolons, and to spaces before a number or after a `#`.
            let label = name.replace(';', ":").replace(' ', "\u{a0}");
            self.kinds.entry(label.clone()).or_insert(kind);
            label
        };
        let path = frames.into_iter().map(label).collect::<Vec<_>>().join(";");
        *self.folded.entry(path).or_default() += weight;
    }

    pub fn remarks(&self) -> impl Iterator<Item = &String> {
        self.remarks.iter()
    }

    pub fn write(&self, out: &mut dyn Write, title: &str, span: u64) -> io::Result<()> {
        let samples = |weight: u64| (weight + self.period / 2) / self.period;
        let counted = self.folded.iter().filter(|(_, weight)| samples(**weight) > 0);
        let mut lines: Vec<_> =
            counted.map(|(path, weight)| format!("{path} {}", samples(*weight))).collect();
        if lines.is_empty() {
            lines.push("[no\u{a0}sample\u{a0}found\u{a0}a\u{a0}loop\u{a0}busy] 1".into());
        }
        let mut palette = PaletteMap::default();
        palette.insert("", color("", Kind::Thread));
        self.kinds.iter().for_each(|(name, kind)| _ = palette.insert(name, color(name, *kind)));
        let mut options = flamegraph::Options::default();
        options.title = title.into();
        options.subtitle = Some(format!(
            "{} at {} samples a second. Orange is the program, green eventide, grey the system, blue blocked.",
            time(span),
            SECOND / self.period
        ));
        options.palette_map = Some(&mut palette);
        options.bgcolors = Some(BackgroundColor::Flat(Color { r: 255, g: 255, b: 255 }));
        options.text_truncate_direction = TextTruncateDirection::Right;
        flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), out)
    }
}

/// Neighbours of one kind differ in shade.
fn color(name: &str, kind: Kind) -> Color {
    let shade = (BuildHasherDefault::<DefaultHasher>::default().hash_one(name) % 40) as u8;
    let (r, g, b) = match kind {
        Kind::Thread => (225, 225, 225),
        Kind::Code(Owner::Program) => (250, 140 + 2 * shade, 70 + shade),
        Kind::Code(Owner::Eventide) => (110 + shade, 195 + shade / 2, 150 + shade / 2),
        Kind::Code(Owner::System) => (180 + shade, 180 + shade, 190 + shade),
        Kind::Blocked => (120, 170, 245),
    };
    Color { r, g, b }
}
