//! The stacks of another process's threads, taken without stopping them.
//!
//! Stopping a thread makes some system calls fail with `EINTR`, and cuts others short. So a thread that sleeps
//! is read where it lies, and for one that runs the kernel copies the registers and the stack at a tick of its
//! clock. The copy is unwound with the tables that C++ exceptions use, which `strip` leaves in place.

mod frame_table;
mod outline;
mod sampler;
mod unwind;
mod x86_64;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

pub use self::frame_table::FrameTable;
pub use self::outline::Owner;
use self::outline::is_system;
pub use self::sampler::Sampler;
use self::x86_64::Registers;
use crate::clock::{self, MILLISECOND};
use crate::probe::layout::Work;
use crate::probe::{Callee, Key, Live, State, Target};
use crate::process::Process;
use crate::process::threads::Task;
use crate::symbols::{Name, Spot, Symbols};

/// How much of a stack is copied. Frames beyond that are read from the running process.
const COPIED: usize = 60 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Running {
    InProgram,
    InKernel,
    Blocked,
}

/// A thread at one moment.
pub struct Capture {
    registers: Registers,
    /// From the stack pointer up.
    stack: Vec<u8>,
    pub running: Running,
}

pub fn require_support() -> Result<()> {
    ensure!(cfg!(target_arch = "x86_64"), "this command can unwind stacks only on x86-64");
    Ok(())
}

impl Capture {
    /// `None` unless the thread slept throughout.
    pub fn asleep(process: &Process, task: &Task) -> Option<Self> {
        let (sp, pc) = task.sleeping_at()?;
        let stack = process.memory().ok()?.bytes(sp, COPIED);
        let capture = Self { registers: Registers::at(sp, pc), stack, running: Running::Blocked };
        (task.sleeping_at() == Some((sp, pc))).then_some(capture)
    }

    pub fn take(process: &Process, task: &Task) -> Result<Self> {
        require_support()?;
        if let Some(capture) = Self::asleep(process, task) {
            return Ok(capture);
        }
        let mut sampler = Sampler::open(task.tid, MILLISECOND / 2);
        let deadline = clock::now() + if sampler.is_ok() { 1000 } else { 20 } * MILLISECOND;
        while clock::now() < deadline {
            thread::sleep(Duration::from_micros(300));
            let sampled = sampler.as_mut().ok().and_then(|sampler| sampler.next(process));
            if let Some(capture) = sampled.or_else(|| Self::asleep(process, task)) {
                return Ok(capture);
            }
        }
        match sampler?.sees_kernel() {
            true => bail!("the thread has not run for a second, and may have ended"),
            false => bail!(
                "the thread stays in the kernel, where only root may sample it. Run this command with sudo"
            ),
        }
    }
}

pub struct Frame {
    /// Inside the instruction that runs, or that made the call.
    pub address: u64,
    pub spot: Spot,
    /// The kernel made it, to run a signal handler.
    is_signal: bool,
}

/// From the innermost frame outwards.
pub struct Stack {
    pub frames: Vec<Frame>,
    /// Whether it reaches the start of the thread.
    pub is_whole: bool,
}

/// Unwinds and names the stacks of one process.
pub struct Stacks {
    pub symbols: Symbols,
    pub process: Arc<Process>,
    libraries: Vec<Range<u64>>,
    /// For each loop, the start of the iteration in which it was last looked at, and what it was in.
    stuck: HashMap<Key, (u64, Callee)>,
}

impl Stacks {
    pub fn new(process: &Arc<Process>, libraries: &[Range<u64>]) -> Self {
        let (symbols, stuck) = (Symbols::of(process), HashMap::new());
        Self { symbols, process: process.clone(), libraries: libraries.into(), stuck }
    }

    pub fn of(target: &Target) -> Self {
        Self::new(&target.process, &target.libraries)
    }

    pub fn unwind(&mut self, capture: &Capture) -> Stack {
        unwind::unwind(capture, &self.process, &mut self.symbols)
    }

    pub fn take(&mut self, task: &Task) -> Result<Stack> {
        Ok(self.unwind(&Capture::take(&self.process, task)?))
    }

    pub fn outline(&self, stack: &Stack) -> Vec<(Name, Owner)> {
        outline::outline(stack, |frame| self.is_ours(frame))
    }

    fn is_ours(&self, frame: &Frame) -> bool {
        self.libraries.iter().any(|range| range.contains(&frame.address))
    }

    /// The outermost function that eventide has called, other than those of the libraries that it uses itself.
    pub fn callback(&self, stack: &Stack) -> Option<Callee> {
        let pair = stack
            .frames
            .windows(2)
            .rfind(|pair| self.is_ours(&pair[1]) && !self.is_ours(&pair[0]) && !is_system(&pair[0].spot))?;
        let Frame { address, spot, .. } = &pair[0];
        let start = spot.binary.as_ref()?.frames.function_start(spot.offset)?;
        Some(Callee::Address(address.wrapping_sub(spot.offset).wrapping_add(start)))
    }

    /// What a loop is in that became busy before it was timed. Its stack is taken once.
    pub fn stuck_in(&mut self, live: &Live) -> Callee {
        if live.state == State::Busy && self.stuck.get(&live.id).is_none_or(|(woke, _)| *woke != live.woke) {
            let found = self.take(&live.task).ok().and_then(|stack| self.callback(&stack));
            self.stuck.insert(live.id, (live.woke, found.unwrap_or(Callee::Unknown)));
        }
        self.was_stuck_in(live)
    }

    /// The same for a loop that has moved on.
    pub fn was_stuck_in(&self, live: &Live) -> Callee {
        match self.stuck.get(&live.id) {
            _ if live.state == State::BetweenRuns => Callee::Work(Work::Outside),
            Some((woke, callee)) if *woke == live.woke => callee.clone(),
            _ => Callee::Unknown,
        }
    }
}
