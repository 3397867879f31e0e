//! `eventide stack`: what each loop is doing now. It writes nothing into the process.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::probe::layout::Work;
use crate::probe::{Callee, Live, State, Target};
use crate::stacks::{Capture, Stacks};
use crate::text::time;

/// What the library says that a busy loop is in, and since when.
pub type Activity = Option<(Callee, Option<u64>)>;

/// A loop, with its stack from the same iteration.
pub struct Sighting {
    pub live: Live,
    pub activity: Activity,
    pub capture: Result<Capture>,
    /// The loop turns over so fast that the stack is from a later iteration.
    is_blurred: bool,
}

impl Sighting {
    /// `None` if the loop has moved on meanwhile.
    pub fn take(target: &mut Target, live: &Live) -> Result<Option<Self>> {
        let sighting = Self::at_once(target, live);
        let is_same = |now: &Live| (now.id, now.woke, now.state) == (live.id, live.woke, live.state);
        Ok(target.loops()?.iter().any(is_same).then_some(sighting))
    }

    fn at_once(target: &Target, live: &Live) -> Self {
        let capture = Capture::take(&target.process, &live.task);
        Self {
            live: live.clone(),
            activity: live.busy_for().and_then(|_| target.activity(live)),
            capture,
            is_blurred: false,
        }
    }

    /// Words such as ", in read_request for 2 s", or none, and the lines of the stack.
    pub fn describe(&self, stacks: &mut Stacks) -> (String, Vec<String>) {
        let stack = self.capture.as_ref().map(|capture| stacks.unwind(capture));
        let found = || Some((stacks.callback(stack.as_ref().ok()?)?, None));
        let words = match self.activity.clone().or_else(found).filter(|_| self.live.state != State::Waiting) {
            Some((Callee::Work(Work::Outside), _)) => {
                ", in the program's own code between two runs of the loop".into()
            }
            Some((callee, Some(since))) if since < self.live.at => {
                format!(", in {} for {}", stacks.symbols.name(&callee), time(self.live.at - since))
            }
            Some((callee, _)) => format!(", in {}", stacks.symbols.name(&callee)),
            None => String::new(),
        };
        let lines = match &stack {
            Ok(stack) => stacks.outline(stack).iter().map(|(name, _)| format!("    {name}")).collect(),
            Err(error) => vec![format!("    [no stack: {error}]")],
        };
        (words, lines)
    }
}

/// The heading and the stack of one loop.
fn lines(sighting: &Sighting, stacks: &mut Stacks) -> Vec<String> {
    let (live, (words, stack)) = (&sighting.live, sighting.describe(stacks));
    let ago = time(live.at.saturating_sub(live.woke));
    let state = match (live.state, live.woke) {
        _ if sighting.is_blurred => "serving events, in short iterations; this is one moment".into(),
        (State::Waiting, 0) => "waiting for its first events".into(),
        (State::Waiting, _) => format!("waiting for events; it last woke {ago} ago"),
        (State::Returned, _) => format!("not running; it last woke {ago} ago"),
        (_, 0) => format!("busy before its first poll{words}"),
        _ => format!("busy for {ago}{words}"),
    };
    let heading = format!("{}, {} loop {}: {state}", live.task, live.library, live.id.1);
    [heading].into_iter().chain(stack).collect()
}

/// A loop that turns over faster than a stack is taken gets a few tries, and then a stack from just after.
fn sight(target: &mut Target, mut live: Live) -> Result<Sighting> {
    for _ in 0..3 {
        if let Some(sighting) = Sighting::take(target, &live)? {
            return Ok(sighting);
        }
        live = target.loops()?.into_iter().find(|now| now.id == live.id).unwrap_or(live);
    }
    Ok(Sighting { is_blurred: true, activity: None, ..Sighting::at_once(target, &live) })
}

pub fn of_one(target: &mut Target, stacks: &mut Stacks, live: &Live) -> Result<Vec<String>> {
    Ok(lines(&sight(target, live.clone())?, stacks))
}

pub fn run(pid: u32) -> Result<ExitCode> {
    const MOST: usize = 256;
    let mut target = Target::open(pid)?;
    let mut loops = target.loops()?;
    let count = loops.len();
    loops.sort_by_key(|live| (std::cmp::Reverse(live.busy_for()), live.state == State::Returned));
    // All are taken before any is named, which is slower.
    let sightings =
        loops.into_iter().take(MOST).map(|live| sight(&mut target, live)).collect::<Result<Vec<_>>>()?;
    let (mut out, mut stacks) = (io::stdout().lock(), Stacks::of(&target));
    writeln!(out, "{}, on eventide {}", target.process, target.release)?;
    for sighting in &sightings {
        writeln!(out, "\n{}", lines(sighting, &mut stacks).join("\n"))?;
    }
    match count {
        0 => writeln!(out, "\nIt has run no loop yet.")?,
        1..=MOST => {}
        _ => writeln!(out, "\nThese are the {MOST} busiest of its {count} loops.")?,
    }
    Ok(ExitCode::SUCCESS)
}
