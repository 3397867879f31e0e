//! What happened between two readings.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::reading::Timed;
use super::{Callee, Key, Live, Reading, Tally};

/// The time that went into a callback, or into a kind of work.
#[derive(Clone, Default)]
pub struct Spent {
    pub started: u64,
    /// Without what was nested in it, and with a call that is still running.
    pub own: u64,
    /// Whole calls that have returned.
    pub calls: Tally,
}

impl Spent {
    pub fn add(&mut self, more: &Self) {
        self.started = self.started.saturating_add(more.started);
        self.own = self.own.saturating_add(more.own);
        self.calls.add(&more.calls);
    }
}

pub struct Row {
    pub site: Option<Key>,
    /// The index of its loop in [`Usage::loops`].
    pub event_loop: Option<usize>,
    pub callee: Callee,
    pub spent: Spent,
}

pub struct LoopUsage {
    /// `None` if it has gone.
    pub live: Option<Live>,
    /// Its sums are those of this time alone.
    pub timed: Timed,
    /// Its thread's time on a CPU.
    pub cpu: Option<u64>,
}

pub struct Usage {
    pub span: u64,
    pub loops: Vec<LoopUsage>,
    pub rows: Vec<Row>,
    pub dropped_calls: u64,
    pub dropped_loops: u64,
}

impl Timed {
    fn since(&self, earlier: &Self, span: u64) -> Self {
        Self {
            busy: self.busy.saturating_sub(earlier.busy).min(span),
            waited: self.waited.saturating_sub(earlier.waited).min(span),
            polls: self.polls.saturating_sub(earlier.polls),
            expired_timers: self.expired_timers.saturating_sub(earlier.expired_timers),
            iterations: self.iterations.since(&earlier.iterations),
            lateness: self.lateness.since(&earlier.lateness),
            ..self.clone()
        }
    }
}

impl Usage {
    /// A loop that has been busy since before it was timed has no record of that time. `stuck_in` names what
    /// it is in.
    pub fn between(earlier: &Reading, later: &Reading, mut stuck_in: impl FnMut(&Live) -> Callee) -> Self {
        let span = later.at.saturating_sub(earlier.at);
        let dropped_calls = later.dropped_calls.saturating_sub(earlier.dropped_calls);
        let (loops, rows, dropped_loops) = (Vec::new(), Vec::new(), later.dropped_loops);
        let mut usage = Self { span, loops, rows, dropped_calls, dropped_loops };
        let nothing = Timed::default();
        let timed_since =
            |key: Key| Some(later.loops.get(&key)?.since(earlier.loops.get(&key).unwrap_or(&nothing), span));

        let mut indexes = BTreeMap::new();
        let before: BTreeMap<_, _> = earlier.live.iter().map(|(cpu, live)| (live.id, (*cpu, live))).collect();
        for (cpu, live) in &later.live {
            let (index, before) = (usage.loops.len(), before.get(&live.id));
            let mut timed = live.record.and_then(timed_since).unwrap_or_default();
            timed.library = live.library;
            if let Some((_, before)) = before {
                let untimed = span.saturating_sub(timed.busy.saturating_add(timed.waited));
                let record = before.record.and_then(|key| earlier.loops.get(&key));
                let was_stuck = before.busy_for().is_some() && !record.is_some_and(|timed| timed.is_current);
                if was_stuck && (timed.is_current || live.woke == before.woke) {
                    timed.busy += untimed;
                    let (callee, spent) = (stuck_in(before), Spent { own: untimed, ..Spent::default() });
                    usage.rows.push(Row { site: None, event_loop: Some(index), callee, spent });
                } else {
                    timed.waited += untimed;
                }
            }
            let cpu_before =
                before.filter(|(_, before)| before.task.tid == live.task.tid).and_then(|(cpu, _)| *cpu);
            let cpu = cpu.zip(cpu_before).map(|(now, before)| now.saturating_sub(before));
            indexes.extend(live.record.map(|key| (key, index)));
            usage.loops.push(LoopUsage { live: Some(live.clone()), timed, cpu });
        }
        let listed: HashSet<_> = indexes.keys().copied().collect();
        for &key in later.loops.keys().filter(|key| !listed.contains(key)) {
            if let Some(timed) = timed_since(key).filter(|timed| timed.polls > 0 || timed.waited > 0) {
                indexes.insert(key, usage.loops.len());
                usage.loops.push(LoopUsage { live: None, timed, cpu: None });
            }
        }

        let none = Spent::default();
        for (key, site) in &later.sites {
            let (now, before) = (&site.spent, earlier.sites.get(key).map_or(&none, |site| &site.spent));
            let own = now.own.saturating_sub(before.own);
            let spent = Spent {
                started: now.started.saturating_sub(before.started),
                own: if site.event_loop.is_some() { own.min(span) } else { own },
                calls: now.calls.since(&before.calls),
            };
            if spent.started > 0 || spent.own > 0 {
                let event_loop = site.event_loop.and_then(|key| indexes.get(&key).copied());
                usage.rows.push(Row { site: Some(*key), event_loop, callee: site.callee.clone(), spent });
            }
        }
        usage
    }

    /// The rows of all loops added up, with the most time first.
    pub fn by_callee(&self) -> Vec<(Callee, Spent)> {
        let mut sums = BTreeMap::<Callee, Spent>::new();
        self.rows.iter().for_each(|row| sums.entry(row.callee.clone()).or_default().add(&row.spent));
        let mut sums: Vec<_> = sums.into_iter().collect();
        sums.sort_by_key(|(_, spent)| Reverse(spent.own));
        sums
    }

    pub fn busy(&self) -> u64 {
        self.loops.iter().fold(0, |sum, each| sum.saturating_add(each.timed.busy))
    }

    /// A sentence for each limit that was reached.
    pub fn losses(&self) -> Vec<String> {
        let dropped =
            [(self.dropped_calls, "calls", "different callbacks"), (self.dropped_loops, "loops", "loops")];
        let line = |(count, what, kinds)| {
            format!("Dropped {count} {what}: there were more {kinds} than the recording holds.")
        };
        dropped.into_iter().filter(|&(count, ..)| count > 0).map(line).collect()
    }
}
