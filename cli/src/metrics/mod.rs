//! `eventide metrics`: a running process's figures in the text format of Prometheus.

mod families;
mod server;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use crate::meter::Meter;
use crate::note;
use crate::probe::{Callee, Key, Live, Spent, Tally, Target};
use crate::signals::Signals;

#[derive(Default)]
struct LoopSums {
    busy: u64,
    cpu: u64,
    polls: u64,
    iterations: Tally,
    lateness: Tally,
}

/// From the start of the command. The library's own sums have gaps, and wrap round.
#[derive(Default)]
struct Sums {
    span: u64,
    loops: BTreeMap<Key, (Live, LoopSums)>,
    /// By name.
    callbacks: BTreeMap<String, Spent>,
    work: BTreeMap<String, u64>,
}

/// Bounds the number of series, whatever the process does.
const MOST_CALLBACKS: usize = 2048;

impl Sums {
    fn lap(&mut self, meter: &mut Meter) -> Result<String> {
        let usage = meter.lap()?;
        self.span += usage.span;
        let mut before = std::mem::take(&mut self.loops);
        for (live, each) in usage.loops.iter().filter_map(|each| Some((each.live.clone()?, each))) {
            let mut sums = before.remove(&live.id).map(|(_, sums)| sums).unwrap_or_default();
            sums.busy += each.timed.busy;
            sums.cpu += each.cpu.unwrap_or(0);
            sums.polls = sums.polls.saturating_add(each.timed.polls);
            sums.iterations.add(&each.timed.iterations);
            sums.lateness.add(&each.timed.lateness);
            self.loops.insert(live.id, (live, sums));
        }
        for (callee, spent) in usage.by_callee() {
            if let Callee::Work(work) = callee {
                let sum = self.work.entry(format!("{work:?}").to_lowercase()).or_default();
                *sum = sum.saturating_add(spent.own);
                continue;
            }
            let name = meter.stacks.symbols.name(&callee).function;
            if self.callbacks.len() < MOST_CALLBACKS || self.callbacks.contains_key(&name) {
                self.callbacks.entry(name).or_default().add(&spent);
            }
        }
        families::render(&meter.target, self)
    }
}

pub fn run(pid: u32, listen: Option<SocketAddr>, interval: u64) -> Result<ExitCode> {
    let signals = Signals::stops();
    let target = Target::open(pid)?;
    let bind = |address| TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"));
    let listener = listen.map(bind).transpose()?;
    let (mut meter, mut sums) = (Meter::start(target, false)?, Sums::default());
    meter.target.news();
    let Some(listener) = listener else {
        signals.next(interval);
        io::stdout().write_all(sums.lap(&mut meter)?.as_bytes())?;
        meter.target.news().into_iter().for_each(note);
        return Ok(ExitCode::SUCCESS);
    };
    let page = Arc::new(Mutex::new(sums.lap(&mut meter)?));
    note(format_args!(
        "serving the metrics of {} at http://{}/metrics",
        meter.target.process,
        listener.local_addr()?
    ));
    server::start(listener, page.clone());
    while signals.next(interval).is_none() {
        let text = sums.lap(&mut meter)?;
        *page.lock().expect("a panic aborts") = text;
        meter.target.news().into_iter().for_each(note);
    }
    Ok(ExitCode::SUCCESS)
}
