//! Tells the time that a callback is blocked from that in which it runs. The library cannot without a system
//! call, so this looks from outside, now and then, at what each loop is in and whether its thread sleeps.

use std::collections::HashMap;

use anyhow::Result;

use crate::clock::MILLISECOND;
use crate::probe::{Key, Target};

/// A site of a loop, or with none, whatever it was in before it was timed.
type Place = (Key, Option<u64>);

const FEW: f64 = 10.0;

/// For each place, how often it was found blocked, and how often at all.
#[derive(Default)]
pub struct Blocking {
    latest: HashMap<Place, (f64, f64)>,
    /// From the earlier stretches, each with less weight than the next. A rare callback needs them.
    earlier: HashMap<Place, (f64, f64)>,
}

impl Blocking {
    pub const PERIOD: u64 = 10 * MILLISECOND;

    pub fn sample(&mut self, target: &mut Target) -> Result<()> {
        for live in target.loops()?.iter().filter(|live| live.busy_for().is_some()) {
            let look = || target.record(live).map(|record| (record.site.get(), record.since.get()));
            let before = look();
            // If it has moved on meanwhile it was not blocked, though it may sleep now.
            let is_blocked = live.task.is_blocked() && look() == before;
            let (blocked, all) = self.latest.entry((live.id, before.map(|(site, _)| site))).or_default();
            (*blocked, *all) = (*blocked + f64::from(u8::from(is_blocked)), *all + 1.0);
        }
        Ok(())
    }

    pub fn share(&self, event_loop: Key, site: Option<Key>) -> f64 {
        let place = (event_loop, site.map(|(_, number)| number));
        let [latest, earlier] =
            [&self.latest, &self.earlier].map(|looks| looks.get(&place).copied().unwrap_or_default());
        // What came before counts for at most a few looks, so that a change shows at once.
        let weight = (FEW / earlier.1).min(1.0);
        (latest.0 + weight * earlier.0) / (latest.1 + weight * earlier.1).max(1.0)
    }

    pub fn end_stretch(&mut self) {
        if self.earlier.len() > 1 << 16 {
            self.earlier.clear();
        }
        for (place, (blocked, all)) in self.latest.drain() {
            let sums = self.earlier.entry(place).or_default();
            *sums = (sums.0 * 0.9 + blocked, sums.1 * 0.9 + all);
        }
    }
}
