//! Times a running process, one stretch after another.

use anyhow::Result;

use crate::probe::{Lease, Live, Reading, Target, Usage};
use crate::stacks::Stacks;

pub struct Meter {
    pub target: Target,
    pub stacks: Stacks,
    /// The start of the present stretch.
    pub start: Reading,
    _lease: Lease,
}

impl Meter {
    pub fn start(mut target: Target, with_tracing: bool) -> Result<Self> {
        let mut stacks = Stacks::of(&target);
        // Such a loop will not notice the lease, so its stack has to say what it is in, while it still is.
        let is_stuck = |live: &&Live| live.busy_for() > Some(crate::clock::MILLISECOND);
        for live in target.loops()?.iter().filter(is_stuck).take(16) {
            if target.record(live).is_none() {
                stacks.stuck_in(live);
            }
        }
        let start = target.read()?;
        Ok(Self { _lease: target.lease(with_tracing)?, target, stacks, start })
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
        let usage = self.until(&reading);
        self.start = reading;
        Ok(usage)
    }
}
