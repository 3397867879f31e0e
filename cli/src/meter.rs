//! Times a running process, one stretch after another.

use std::thread;
use std::time::Duration;

use anyhow::Result;

use crate::probe::{Lease, Reading, Target, Usage};
use crate::stacks::Stacks;

/// A busy loop starts timing at its next poll.
const SETTLING: Duration = Duration::from_millis(20);

pub struct Meter {
    pub target: Target,
    pub stacks: Stacks,
    /// The start of the present stretch.
    pub start: Reading,
    _lease: Lease,
}

impl Meter {
    pub fn start(mut target: Target, with_tracing: bool) -> Result<Self> {
        let (lease, mut stacks) = (target.lease(with_tracing)?, Stacks::of(&target));
        thread::sleep(SETTLING);
        // A loop that has not noticed the lease by now is stuck, and its stack has to say in what.
        for live in target.loops()?.iter().filter(|live| live.busy_for().is_some()).take(16) {
            if target.record(live).is_none() {
                stacks.stuck_in(live);
            }
        }
        let start = target.read()?;
        target.start_stretch()?;
        Ok(Self { _lease: lease, target, stacks, start })
    }

    /// What has happened from the start of the stretch up to `reading`.
    pub fn until(&mut self, reading: &Reading) -> Usage {
        Usage::between(&self.start, reading, |live| {
            let is_still = reading.live.iter().any(|(_, now)| (now.id, now.woke) == (live.id, live.woke));
            if is_still { self.stacks.stuck_in(live) } else { self.stacks.was_stuck_in(live) }
        })
    }

    /// Ends the stretch, and starts the next.
    pub fn lap(&mut self) -> Result<Usage> {
        let reading = self.target.read()?;
        self.target.start_stretch()?;
        let usage = self.until(&reading);
        self.start = reading;
        Ok(usage)
    }
}
