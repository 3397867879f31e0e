//! What `top` shows of one stretch of time, in any of its forms.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;

use super::Blocking;
use crate::clock::MILLISECOND;
use crate::meter::Meter;
use crate::probe::{Callee, Key, Live, LoopUsage, Spent, Usage};
use crate::symbols::Name;
use crate::text::share;

/// A loop that has been busy for longer is pointed out.
const STALL: u64 = 100 * MILLISECOND;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Time,
    Calls,
    Longest,
}

#[derive(Clone)]
pub struct Callback {
    pub name: Name,
    pub is_work: bool,
    pub spent: Spent,
    /// Parts of `spent.own`. In the rest the thread waited for a CPU.
    pub on_cpu: u64,
    pub blocked: u64,
}

pub struct View {
    pub pid: u32,
    pub program: String,
    pub release: String,
    pub usage: Usage,
    /// One for each of `usage.rows`.
    callbacks: Vec<Callback>,
    /// What each stalled loop is in.
    pub stalls: BTreeMap<Key, Name>,
}

impl View {
    pub fn take(meter: &mut Meter, blocking: &mut Blocking) -> Result<Self> {
        let usage = meter.lap()?;
        let mut stalls = BTreeMap::new();
        let live = usage.loops.iter().filter_map(|each| each.live.as_ref());
        for live in live.filter(|live| live.busy_for() > Some(STALL)).take(16) {
            let callee =
                meter.target.activity(live).map_or_else(|| meter.stacks.stuck_in(live), |(callee, _)| callee);
            stalls.insert(live.id, callee);
        }
        let symbols = &mut meter.stacks.symbols;
        let mut runnable = vec![0u64; usage.loops.len()];
        let mut callbacks = Vec::new();
        for row in &usage.rows {
            let live = row.event_loop.and_then(|index| usage.loops[index].live.as_ref());
            let blocked =
                (row.spent.own as f64 * live.map_or(0.0, |live| blocking.share(live.id, row.site))) as u64;
            let on_cpu = row.spent.own.saturating_sub(blocked);
            row.event_loop.inspect(|&index| runnable[index] = runnable[index].saturating_add(on_cpu));
            let (name, is_work) = (symbols.name(&row.callee), matches!(row.callee, Callee::Work(_)));
            callbacks.push(Callback { name, is_work, spent: row.spent.clone(), on_cpu, blocked });
        }
        // Where the scheduler says that the thread ran for less, it waited for a CPU.
        for (row, callback) in usage.rows.iter().zip(&mut callbacks) {
            let ran = row.event_loop.and_then(|index| Some(share(usage.loops[index].cpu?, runnable[index])));
            callback.on_cpu = (callback.on_cpu as f64 * ran.unwrap_or(1.0).min(1.0)) as u64;
        }
        blocking.end_stretch();
        let stalls = stalls.into_iter().map(|(id, callee)| (id, symbols.name(&callee))).collect();
        let (process, release) = (&meter.target.process, meter.target.release.clone());
        Ok(Self { pid: process.pid, program: process.name.clone(), release, usage, callbacks, stalls })
    }

    pub fn loops(&self) -> impl Iterator<Item = (&Live, &LoopUsage)> {
        self.usage.loops.iter().filter_map(|each| Some((each.live.as_ref()?, each)))
    }

    /// Those of one loop, or of all added up.
    pub fn callbacks(&self, of: Option<Key>, order: Order) -> Vec<Callback> {
        let mut sums = BTreeMap::<&Callee, Callback>::new();
        for (row, callback) in self.usage.rows.iter().zip(&self.callbacks) {
            let id = row.event_loop.and_then(|index| Some(self.usage.loops[index].live.as_ref()?.id));
            if of.is_none() || of == id {
                let add = |sum: &mut Callback| {
                    sum.spent.add(&callback.spent);
                    sum.on_cpu = sum.on_cpu.saturating_add(callback.on_cpu);
                    sum.blocked = sum.blocked.saturating_add(callback.blocked);
                };
                sums.entry(&row.callee).and_modify(add).or_insert_with(|| callback.clone());
            }
        }
        let mut sums: Vec<_> = sums.into_values().collect();
        sums.sort_by_key(|Callback { spent, .. }| {
            Reverse(match order {
                Order::Time => spent.own,
                Order::Calls => spent.started,
                Order::Longest => spent.calls.longest,
            })
        });
        sums
    }
}
